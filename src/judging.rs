//! What `verify` and `diff` share: the bench, running scenarios on it, and writing the report.

use std::path::PathBuf;
use std::time::Duration;

use harness::bench::{Bench, Pair, in_parallel};
use harness::report::{Case, Check, Report};

use crate::failure::{Exit, Failure, Outcome};
use crate::project_file::replace_file;
use crate::spec::Named;
use crate::terminal::{self, Progress, quoted};

const DEFAULT_TIMEOUT: u32 = 60;

#[derive(clap::Args)]
pub(crate) struct Judging {
    /// How long one run of a side may take
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Print the report as one JSON document
    #[arg(long, help_heading = "Reports")]
    pub(crate) json: bool,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    junit: Option<PathBuf>,
    /// Also write one page that shows both sides' requests next to each other
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    html: Option<PathBuf>,
}

impl Default for Judging {
    fn default() -> Self {
        Self { timeout: DEFAULT_TIMEOUT, json: false, junit: None, html: None }
    }
}

/// The path of this program, by which it starts the engine's side and the supervisors.
pub(crate) fn this_program() -> Outcome<String> {
    let path = std::env::current_exe().map_err(|cause| {
        Failure::new(Exit::Failed, format!("cannot find this program: {cause}"))
    })?;
    Ok(path.display().to_string())
}

impl Judging {
    pub(crate) fn bench(&self) -> Outcome<Bench> {
        let supervisor = vec![this_program()?, crate::SUPERVISE.to_owned()];
        Ok(Bench::new(supervisor, Duration::from_secs(self.timeout.into()))?)
    }

    /// Runs `scenarios`. `command` is the start of the command that would run one of them again.
    pub(crate) fn check(
        &self,
        bench: &Bench,
        name: &str,
        pair: &Pair,
        scenarios: &[Named],
        command: &str,
    ) -> Outcome<Check> {
        let progress = Progress::new();
        let mut check = Check::new(name, pair, bench.is_isolated());
        check.cases = in_parallel(scenarios, |named| {
            progress.detail(&format!("Running {name}: {}", named.name));
            let trial = bench.trial(pair, &named.scenario)?;
            let mut case =
                Case::new(&named.name, pair, &named.scenario, trial, self.html.is_some());
            case.file = named
                .argument
                .as_ref()
                .filter(|at| at.is_file())
                .map(|file| file.display().to_string());
            let scenario = named.argument.as_ref().map(|at| format!(" --scenario {}", quoted(at)));
            case.reproduce = format!("{command}{}", scenario.unwrap_or_default());
            Ok(case)
        })?;
        if !bench.is_isolated() {
            check.notes.push(
                "not isolated: only proxy variables kept the sides from the real network"
                    .to_owned(),
            );
        }
        Ok(check)
    }

    pub(crate) fn finish(&self, report: &Report) -> Outcome {
        let on_github = std::env::var_os("GITHUB_ACTIONS").is_some_and(|set| set == "true");
        if self.json {
            terminal::print_json(&report.to_json())?;
        } else if on_github {
            terminal::print(&Report::shield_from_github(&report.to_terminal()))?;
        } else {
            terminal::print(&report.to_terminal())?;
        }
        // The runner reads commands from either stream, and stdout may have to stay one document.
        match Some(report.to_github()).filter(|annotations| on_github && !annotations.is_empty()) {
            Some(annotations) if self.json => terminal::tell(annotations.trim_end()),
            Some(annotations) => _ = terminal::print(&annotations)?,
            None => {}
        }
        let formats =
            [(&self.junit, Report::to_junit as fn(&Report) -> _), (&self.html, Report::to_html)];
        for (file, render) in formats {
            if let Some(file) = file {
                replace_file(file, &render(report).map_err(Failure::writing(file))?)?;
            }
        }
        Ok(report.verdict().into())
    }
}
