//! The command line of an exported program.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use lexopt::prelude::*;

use crate::env::Env;
use crate::error::{Error, Flow, Kind, Result};
use crate::json;
use crate::outcome::Outcome;
use crate::run::{Run, Start, Workflow};
use crate::vars::Fallback;

const UNREADABLE: u8 = 1;
/// The exit status of a run that failed.
pub const FAILED: u8 = 2;
const USAGE: u8 = 64;

const OPTIONS: &str = "\
Options:
      --input TEXT       What expressions read as `input` and, if it is JSON, as `trigger`
      --input-file FILE  The same, from a file
      --var NAME=VALUE   Sets a var; a list is JSON, or items between commas
      --env-file FILE    Reads variables from FILE, not ./.env; the real environment wins
      --json             Prints status, output, error and trace as one JSON document
      --shard I/N        Does only the I-th of N shares of each shared loop, from 0 or from 1
      --approve-all      Answers yes wherever the workflow asks for approval
  -h, --help             Prints this text

Exit status: 0 completed, 1 a file is unreadable, 2 the run failed, 64 usage.
";

/// The flags of a run.
#[derive(Debug, Default)]
pub struct Flags {
    /// `--input`.
    pub input: Option<String>,
    /// `--input-file`.
    pub input_file: Option<PathBuf>,
    /// Each `--var`.
    pub vars: Vec<(String, String)>,
    /// `--env-file`.
    pub env_file: Option<PathBuf>,
    /// `--shard`, counting from 0.
    pub shard: Option<(u64, u64)>,
    /// `--json`.
    pub json: bool,
}

/// The commands that a program has, the default first, and what `--help` says of them.
pub struct Usage {
    /// Their names.
    pub commands: &'static [&'static str],
    /// Their help.
    pub help: &'static str,
}

/// Reads the command line, runs `steps` and reports.
pub fn main(workflow: &Workflow, steps: fn(&mut Run) -> Flow) -> ExitCode {
    let flags = match parse(workflow, &Usage { commands: &["run"], help: "" }, |_, _| Ok(false)) {
        Ok((_, flags)) => flags,
        Err(status) => return status.into(),
    };
    ExitCode::from(match flags.start(Some(Path::new(".env"))) {
        Ok(start) => report(&workflow.run(start, steps), flags.json),
        Err(error) => report_unreadable(error, flags.json),
    })
}

impl Flags {
    /// Reads the files that the flags name.
    pub fn start(&self, default_env_file: Option<&Path>) -> Result<Start> {
        let input = match &self.input_file {
            Some(file) => std::fs::read_to_string(file).map_err(|error| {
                Error::new(Kind::Setup, format!("input file {}: {error}", file.display()))
            })?,
            None => self.input.clone().unwrap_or_default(),
        };
        let env = Env::load(self.env_file.as_deref(), default_env_file)?;
        Ok(Start { input, vars: self.vars.clone(), env, shard: self.shard, ..Start::default() })
    }
}

/// The command and its flags, or else the status to exit with. `other` is offered each unknown option.
pub fn parse(
    workflow: &Workflow,
    usage: &Usage,
    other: impl FnMut(&str, &mut lexopt::Parser) -> Result<bool, lexopt::Error>,
) -> Result<(&'static str, Flags), u8> {
    match parse_flags(workflow, usage, other) {
        Ok(Some(parsed)) => Ok(parsed),
        Ok(None) => Err(print(&help(workflow, usage))),
        Err(error) => Err(complain(&format!("{error}\nTry --help."), USAGE)),
    }
}

/// Reads `I/N`, and counts from 0. `N/N` is `0/N`, so both ways of counting give each share once.
pub fn parse_shard(text: &str) -> Result<(u64, u64), String> {
    let numbers = text.split_once('/').and_then(|(i, n)| Some((i.parse().ok()?, n.parse().ok()?)));
    let usable = numbers.filter(|(share, shares): &(u64, u64)| *shares > 0 && share <= shares);
    usable
        .map(|(share, shares)| (share % shares, shares))
        .ok_or("write I/N, with I at most N".to_owned())
}

/// Splits `NAME=VALUE`.
pub fn parse_assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// Prints the result on stdout and what failed on stderr, and gives the exit status.
pub fn report(outcome: &Outcome, as_json: bool) -> u8 {
    let printed = match as_json {
        true => print(&(json::compact(&outcome.to_json()) + "\n")),
        false if outcome.error.is_some() && outcome.trace.is_empty() => 0,
        false => print(&(json::pretty(&outcome.output) + "\n")),
    };
    report_notes(outcome).max(printed)
}

/// Prints on stderr what failed or was skipped, and gives the exit status.
pub fn report_notes(outcome: &Outcome) -> u8 {
    outcome.failed_items().for_each(|note| tell(&note));
    outcome.skipped.iter().for_each(|(step, why)| tell(&format!("skipped at {step}: {why}")));
    outcome.error.as_ref().map_or(0, |error| complain(error, FAILED))
}

/// Reports a file that a run could not read, and gives the exit status.
pub fn report_unreadable(error: Error, as_json: bool) -> u8 {
    report(&Outcome::not_started(error, &Default::default()), as_json);
    UNREADABLE
}

/// Writes to stdout, and gives the exit status. A reader that has seen enough is no failure.
pub fn print(text: &str) -> u8 {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            complain(&format!("cannot write the result: {error}"), FAILED)
        }
        _ => 0,
    }
}

/// Prints an error, and gives `status`.
pub fn complain(message: &str, status: u8) -> u8 {
    tell(&format!("error: {message}"));
    status
}

/// Writes a line to stderr, without the control characters by which data could steer a terminal.
pub fn tell(line: &str) {
    let line = line.replace(|c: char| c.is_control() && c != '\n', " ") + "\n";
    _ = io::stderr().write_all(line.as_bytes());
}

fn parse_flags(
    workflow: &Workflow,
    usage: &Usage,
    mut other: impl FnMut(&str, &mut lexopt::Parser) -> Result<bool, lexopt::Error>,
) -> Result<Option<(&'static str, Flags)>, lexopt::Error> {
    let (mut command, mut flags) = (None, Flags::default());
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("input") => flags.input = Some(parser.value()?.string()?),
            Long("input-file") => flags.input_file = Some(parser.value()?.into()),
            Long("var") => flags.vars.push(parser.value()?.parse_with(parse_assignment)?),
            Long("env-file") => flags.env_file = Some(parser.value()?.into()),
            Long("shard") => flags.shard = Some(parser.value()?.parse_with(parse_shard)?),
            Long("json") => flags.json = true,
            Long("approve-all") => {}
            Short('h') | Long("help") => return Ok(None),
            Value(ref word)
                if command.is_none() && usage.commands.iter().any(|known| word == known) =>
            {
                command = usage.commands.iter().copied().find(|known| word == known);
            }
            Long(name) => {
                let name = name.to_owned();
                if !other(&name, &mut parser)? {
                    return Err(Long(&name).unexpected());
                }
            }
            _ => return Err(argument.unexpected()),
        }
    }
    if flags.input.is_some() && flags.input_file.is_some() {
        return Err("give --input or --input-file, not both".into());
    }
    let unknown = workflow.unknown_var(&flags.vars);
    unknown.map_or(Ok(Some((command.unwrap_or("run"), flags))), |complaint| Err(complaint.into()))
}

fn help(workflow: &Workflow, usage: &Usage) -> String {
    let program = std::env::args_os().next().unwrap_or_default();
    let program = Path::new(&program).file_name().unwrap_or_default().display();
    let mut help = format!("Runs the workflow {}.\n\n", workflow.id);
    help += &format!(
        "Usage: {program} [{}] [OPTIONS]\n\n{}{OPTIONS}",
        usage.commands.join("|"),
        usage.help
    );
    if !workflow.vars.is_empty() {
        help += "\nVars:\n";
    }
    for var in &workflow.vars {
        let default = match &var.fallback {
            Fallback::Required => "required".to_owned(),
            Fallback::Env(name) => format!("default ${name}"),
            Fallback::Value(default) => {
                format!("default {}", json::compact(&default.constant().unwrap_or(false.into())))
            }
        };
        help += &format!("  {}: {}, {default}\n", var.name, var.kind.describe());
    }
    if !workflow.secrets.is_empty() {
        help += &format!("\nEnvironment: {}\n", workflow.secrets.join(", "));
    }
    help
}
