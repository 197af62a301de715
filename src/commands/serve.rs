use std::path::PathBuf;

use runtime::cli::{Flags, parse_assignment};
use runtime::schedule::Job;

use crate::failure::{Exit, Failure, Outcome};
use crate::spec::Spec;

/// Run a spec live at each time of its schedule, until SIGTERM or Ctrl-C
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file, a folder that holds agent.yaml, or a template's name
    spec: PathBuf,
    /// Set a var for every run
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_assignment)]
    vars: Vec<(String, String)>,
    /// Read variables from FILE for each run, not from the .env beside the spec
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
}

impl Args {
    pub(crate) fn run(&self) -> Outcome {
        let spec = Spec::open(&self.spec)?;
        let (plan, default_env_file) = (&spec.plan, spec.beside(".env"));
        plan.workflow
            .unknown_var(&self.vars)
            .map_or(Ok(()), |misuse| Err(Failure::new(Exit::Usage, misuse)))?;
        let job = Job {
            workflow: &plan.workflow,
            schedule: plan
                .schedule
                .as_ref()
                .ok_or_else(|| Failure::new(Exit::Failed, "the spec has no trigger to serve"))?,
            flags: &Flags {
                vars: self.vars.clone(),
                env_file: self.env_file.clone(),
                ..Flags::default()
            },
            default_env_file: default_env_file.as_deref(),
            run: &|start| engine::interpret(plan, start, None),
        };
        Ok(job.serve().map(|()| Exit::Success)?)
    }
}
