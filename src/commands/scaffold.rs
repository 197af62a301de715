use crate::failure::{Exit, Outcome};

/// Copy scaffold files into a project
#[derive(clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(&self) -> Outcome {
        Ok(Exit::Usage)
    }
}
