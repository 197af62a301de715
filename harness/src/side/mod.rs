//! One of the two programs, and what is seen of it.

mod contain;
pub(crate) mod environment;
pub(crate) mod launch;
pub mod supervisor;
pub(crate) mod workspace;

use std::collections::BTreeMap;
use std::path::Path;

use document::Json;

use crate::journal::{Journal, Purpose};
use crate::network::{Exchange, Log};
use crate::scenario::Scenario;
pub use environment::clock_variables;
pub use supervisor::Ending;

/// Linux takes at most 128 KiB in one argument.
const MAX_ARGUMENT_BYTES: usize = 100_000;

/// One of the two programs.
#[derive(Clone, Debug)]
pub struct Side {
    /// What reports call it.
    pub name: String,
    /// How it is started.
    pub program: Program,
}

/// How a [`Side`] is started.
#[derive(Clone, Debug)]
pub enum Program {
    /// A shell command. It gets a scenario's input on stdin.
    Shell(String),
    /// A program that takes the flags of `lockstep run`, and prints its report.
    Workflow {
        /// The program and its first arguments.
        command: Vec<String>,
        /// Whether it writes a [`Journal`] to the file after `--journal`.
        journal: bool,
    },
}

/// All that one side did in one scenario.
pub struct Observed {
    /// Each run, in turn.
    pub runs: Vec<Run>,
    /// Whether it wrote to its home or temporary folder, which are not compared.
    pub wrote_to_home: bool,
}

/// One run of a side.
pub struct Run {
    /// How it ended.
    pub ending: Ending,
    /// What it printed.
    pub stdout: Vec<u8>,
    /// The end of what it printed on stderr.
    pub stderr: String,
    /// What it sent.
    pub log: Log,
    /// What had become by its end of each file that the side changed; null for one that it removed.
    pub files: BTreeMap<String, Json>,
    /// What it said of itself.
    pub journal: Journal,
}

impl Program {
    /// The command line. `input_file` holds the scenario's input.
    pub(crate) fn command(
        &self,
        scenario: &Scenario,
        input_file: &Path,
        journal_file: &Path,
    ) -> Vec<String> {
        let (mut command, journal) = match self {
            Self::Shell(line) => return vec!["/bin/sh".into(), "-c".into(), line.clone()],
            Self::Workflow { command, journal } => (command.clone(), *journal),
        };
        command.push("--json".to_owned());
        command.extend(scenario.var_texts().map(|(name, value)| format!("--var={name}={value}")));
        match scenario.input_text() {
            input if input.is_empty() => {}
            input if input.len() < MAX_ARGUMENT_BYTES && !input.contains('\0') => {
                command.push(format!("--input={input}"));
            }
            _ => command.push(format!("--input-file={}", input_file.display())),
        }
        command.extend(journal.then(|| format!("--journal={}", journal_file.display())));
        command
    }
}

impl Run {
    /// What `exchange` was for, if the side said.
    pub(crate) fn purpose(&self, exchange: &Exchange) -> Option<&Purpose> {
        self.journal.requests.get(exchange.number?)
    }

    /// What `run --json` prints, if this run printed that.
    pub(crate) fn report(&self) -> Option<Json> {
        let is_report = |json: &Json| {
            ["success", "status", "output", "trace"].iter().all(|key| json.get(key).is_some())
        };
        Json::parse(&self.stdout).filter(is_report)
    }
}

impl Observed {
    /// Every exchange of every run.
    pub(crate) fn exchanges(&self) -> impl Iterator<Item = (&Run, &Exchange)> {
        self.runs
            .iter()
            .flat_map(|run| run.log.exchanges.iter().map(move |exchange| (run, exchange)))
    }
}
