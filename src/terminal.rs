//! Results go to stdout, and progress and errors to stderr. Styles show only on a terminal.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::ProgressBar;

use crate::failure::{Exit, Failure, Outcome};

const ERROR: Style = AnsiColor::Red.on_default().bold();
const HELP: Style = AnsiColor::Cyan.on_default().bold();

/// Prints a result. A reader that has seen enough is no failure.
pub(crate) fn print(text: &str) -> Outcome {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::new(Exit::Failed, format!("cannot write the result: {error}")))
        }
        _ => Ok(Exit::Success),
    }
}

pub(crate) fn print_json(document: &serde_json::Value) -> Outcome {
    // JSON needs no styles taken out, and the filter that does that would also drop a DEL.
    Ok(Exit::Passed(runtime::cli::print(&format!("{document}\n"))))
}

pub(crate) fn tell(text: &str) {
    _ = writeln!(anstream::stderr(), "{text}");
}

pub(crate) fn error(message: &str, help: Option<&str>) {
    tell(&format!("{ERROR}error{ERROR:#}: {message}"));
    help.into_iter().for_each(|help| tell(&format!("{HELP}help{HELP:#}: {help}")));
}

/// `text` as one word of a shell command.
pub(crate) fn quoted(text: impl AsRef<Path>) -> String {
    let text = text.as_ref().to_string_lossy();
    shlex::try_quote(&text).map_or_else(|_| text.to_string(), |word| word.into_owned())
}

/// A line that says what is being waited for: a spinner on a terminal, and plain lines elsewhere.
pub(crate) struct Progress(Option<ProgressBar>);

impl Progress {
    pub(crate) fn new() -> Self {
        Self(std::io::stderr().is_terminal().then(|| {
            let spinner = ProgressBar::new_spinner();
            spinner.enable_steady_tick(Duration::from_millis(100));
            spinner
        }))
    }

    /// A stage that may take long enough to be worth a line in a log.
    pub(crate) fn stage(&self, text: &str) {
        if self.0.is_some() { self.detail(text) } else { tell(text) }
    }

    pub(crate) fn detail(&self, text: &str) {
        self.0.iter().for_each(|spinner| spinner.set_message(text.to_owned()));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}
