//! Results go to stdout, and progress and errors to stderr. Styles show only on a terminal.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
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

/// Takes progress in place of the terminal: what is going on, and how many of how many are done.
pub(crate) type Watcher = Arc<dyn Fn(&str, Option<(usize, usize)>) + Send + Sync>;

/// A line that says what is being waited for: a spinner on a terminal, and plain lines elsewhere.
pub(crate) enum Progress {
    Spinner(ProgressBar),
    Lines,
    Watched(Watcher),
}

impl Progress {
    pub(crate) fn new() -> Self {
        if !std::io::stderr().is_terminal() {
            return Self::Lines;
        }
        let spinner = ProgressBar::new_spinner();
        spinner.enable_steady_tick(Duration::from_millis(100));
        Self::Spinner(spinner)
    }

    /// A stage that may take long enough to be worth a line in a log.
    pub(crate) fn stage(&self, text: &str) {
        if matches!(self, Self::Lines) { tell(text) } else { self.detail(text, None) }
    }

    pub(crate) fn detail(&self, text: &str, share: Option<(usize, usize)>) {
        match self {
            Self::Spinner(spinner) => spinner.set_message(text.to_owned()),
            Self::Watched(watcher) => watcher(text, share),
            Self::Lines => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Self::Spinner(spinner) = self {
            spinner.finish_and_clear();
        }
    }
}
