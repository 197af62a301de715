//! Reads the command line, runs the workflow, and reports how it ended.

mod tools;
mod vars;
mod workflow;

use std::process::ExitCode;

fn main() -> ExitCode {
    runtime::schedule::main(&vars::declare(), vars::schedule(), workflow::run)
}
