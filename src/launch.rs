//! What the commands that run a spec live have in common.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use engine::Plan;
use engine::journal::{Journal, Reach};
use runtime::cli::{Flags, Program, parse_assignment, parse_shard};
use runtime::outcome::Outcome as Ran;
use runtime::run::Start;

use crate::failure::{Exit, Failure, Outcome};
use crate::pairing;
use crate::spec::Spec;

#[derive(clap::Args)]
pub(crate) struct Launch {
    /// A file, a folder that holds agent.yaml, or a template's name
    spec: PathBuf,
    /// Set a var; a list is JSON, or items between commas
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_assignment)]
    vars: Vec<(String, String)>,
    /// Read variables from FILE, not the .env beside the spec. The real environment wins
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// Be the I-th of N shards, counting from 0 or from 1. Each has its own items and its own state
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<(u64, u64)>,
    /// Print one JSON document
    #[arg(long)]
    pub(crate) json: bool,
    /// Where to tell the harness what each request was for
    #[arg(long, hide = true)]
    journal: Option<PathBuf>,
}

impl Launch {
    /// The spec, and the flags of its runs.
    pub(crate) fn open(&self) -> Outcome<(Spec, Flags)> {
        let spec = Spec::open(&self.spec)?;
        if let Some(complaint) = spec.plan.workflow.unknown_var(&self.vars) {
            return Err(Failure::new(Exit::Usage, complaint));
        }
        let (vars, env_file) = (self.vars.clone(), self.env_file.clone());
        Ok((spec, Flags { vars, env_file, shard: self.shard, json: self.json, ..Flags::default() }))
    }

    /// Does `work` with the spec as a program, which is to the engine what an export is.
    pub(crate) fn with_program(
        &self,
        (spec, flags): &(Spec, Flags),
        work: impl FnOnce(Program<'_>) -> runtime::error::Result<u8>,
    ) -> Outcome {
        let (plan, default_env_file) = (&spec.plan, spec.beside(".env"));
        Ok(Exit::Passed(work(Program {
            workflow: &plan.workflow,
            flags,
            default_env_file: default_env_file.as_deref(),
            run: &|start| self.interpret(plan, start),
        })?))
    }

    pub(crate) fn interpret(&self, plan: &Plan, start: Start) -> Ran {
        match &self.journal {
            Some(file) => with_journal(plan, start, file),
            None => engine::interpret(plan, start, None),
        }
    }
}

/// Adds to the journal in `file`, which earlier runs of the same scenario may have begun.
fn with_journal(plan: &Plan, start: Start, file: &Path) -> Ran {
    let earlier = std::fs::read(file).ok().and_then(|notes| serde_json::from_slice(&notes).ok());
    let mut whole: harness::journal::Journal = earlier.unwrap_or_default();
    whole
        .reached
        .extend(start.trigger.as_ref().map(|_| pairing::reach_id(pairing::TRIGGER, &Reach::Ran)));
    let journal = Arc::new(Journal::new(harness::journal::JOURNAL_HEADER, whole.requests.len()));
    let ran = engine::interpret(plan, start, Some(Arc::clone(&journal)));
    pairing::add_to_journal(&mut whole, plan, journal.take());
    let notes = serde_json::to_vec(&whole).map_err(std::io::Error::from);
    match notes.and_then(|notes| std::fs::write(file, notes)) {
        Ok(()) => ran,
        Err(cause) => Ran::not_started(runtime::files::at(file)(cause), &Default::default()),
    }
}
