//! Reads the command line, runs the workflow once, and reports how it ended.

mod tools;
mod vars;
mod workflow;

use std::process::ExitCode;

fn main() -> ExitCode {
    runtime::cli::main(&vars::declare(), workflow::run)
}
