use crate::failure::{Exit, Outcome};

/// Pin the components that a spec uses
#[derive(clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(&self) -> Outcome {
        Ok(Exit::Usage)
    }
}
