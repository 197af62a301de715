//! The command line of an exported program.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use lexopt::prelude::*;

use crate::approval::Approver;
use crate::env::Env;
use crate::error::{Error, Flow, Kind, Result};
use crate::outcome::Outcome;
use crate::run::{Run, Start, Workflow};
use crate::vars::Fallback;
use crate::workflow::plain_trigger;
use crate::{files, json};

const UNREADABLE: u8 = 1;
/// The exit status of a run that failed.
pub const FAILED: u8 = 2;
/// The exit status of a command line that is wrong.
pub const USAGE: u8 = 64;

const OPTIONS: &str = "\
Options:
      --input TEXT       What expressions read as `input` and, if it is JSON, as `trigger`
      --input-file FILE  The same, from a file
      --header NAME=TEXT What expressions read under `trigger.headers`
  --var NAME=VALUE   Sets a var; a list is JSON, or items between commas
      --env-file FILE    Reads variables from FILE, not ./.env; the real environment wins
      --json             Prints status, output, error and trace as one JSON document
      --shard I/N        Does only the I-th of N shares of each shared loop, from 0 or from 1
      --approve-all      Answers yes wherever the workflow asks for approval
  --approve-later    Stores the run there, for someone to decide later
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
    /// Each `--header`.
    pub headers: Vec<(String, String)>,
    /// Each `--var`.
    pub vars: Vec<(String, String)>,
    /// `--env-file`.
    pub env_file: Option<PathBuf>,
    /// `--shard`, counting from 0.
    pub shard: Option<(u64, u64)>,
    /// `--json`.
    pub json: bool,
    /// `--approve-all` or `--approve-later`.
    pub approver: Approver,
}

/// A workflow, with the flags of its runs.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    /// What a run needs.
    pub workflow: &'a Workflow,
    /// The flags. The files that they name are read anew for each run.
    pub flags: &'a Flags,
    /// The env file where the flags name none.
    pub default_env_file: Option<&'a Path>,
    /// Does one run.
    pub run: &'a (dyn Fn(Start) -> Outcome + Sync),
}

/// Commands that a program has beside `run`, or in place of it.
pub trait Commands {
    /// The name of each, with how many words may follow it.
    fn names(&self) -> &'static [(&'static str, usize)];
    /// Their part of `--help`.
    fn help(&self) -> &'static str;
    /// Takes the option `name`, and gives whether it is one of theirs.
    fn option(&mut self, _name: &str, _parser: &mut lexopt::Parser) -> Result<bool, lexopt::Error> {
        Ok(false)
    }
    /// Does `command`, and gives the exit status.
    fn obey(&self, command: &str, words: &[String], program: Program<'_>) -> Result<u8>;
}

/// The command line of one program.
pub struct Cli {
    workflow: Workflow,
    steps: fn(&mut Run) -> Flow,
    commands: Vec<Box<dyn Commands>>,
}

impl Cli {
    /// A program whose only command is `run`.
    pub fn new(workflow: Workflow, steps: fn(&mut Run) -> Flow) -> Self {
        Self { workflow, steps, commands: Vec::new() }
    }

    /// Adds commands, in place of any of the same name.
    pub fn add(&mut self, commands: impl Commands + 'static) {
        self.commands.push(Box::new(commands));
    }

    /// Reads the command line, and does what it says.
    pub fn main(mut self) -> ExitCode {
        let (words, flags) = match self.parse() {
            Ok(Some(parsed)) => parsed,
            Ok(None) => return print(&self.help()).into(),
            Err(error) => return complain(&format!("{error}\nTry --help."), USAGE).into(),
        };
        let (workflow, steps) = (&self.workflow, self.steps);
        let run = &|start| workflow.run(start, steps);
        let program =
            Program { workflow, flags: &flags, default_env_file: Some(Path::new(".env")), run };
        let command = words.first().map_or("run", String::as_str);
        let done = match self.find(command) {
            Some((commands, _)) => {
                commands.obey(command, words.get(1..).unwrap_or_default(), program)
            }
            None => Ok(program.start().map_or_else(
                |error| report_unreadable(error, flags.json),
                |start| report(&run(start), flags.json),
            )),
        };
        done.unwrap_or_else(|error| complain(&error.message, FAILED)).into()
    }

    /// Whose `command` is, and how many words may follow it.
    fn find(&self, command: &str) -> Option<(&dyn Commands, usize)> {
        self.commands.iter().rev().find_map(|commands| {
            Some((&**commands, commands.names().iter().find(|(name, _)| *name == command)?.1))
        })
    }

    /// The command with the words after it, and the flags. `None` asks for help.
    fn parse(&mut self) -> Result<Option<(Vec<String>, Flags)>, lexopt::Error> {
        let (mut words, mut flags) = (Vec::<String>::new(), Flags::default());
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("input") => flags.input = Some(parser.value()?.string()?),
                Long("input-file") => flags.input_file = Some(parser.value()?.into()),
                Long("var") => flags.vars.push(parser.value()?.parse_with(parse_assignment)?),
                Long("env-file") => flags.env_file = Some(parser.value()?.into()),
                Long("shard") => flags.shard = Some(parser.value()?.parse_with(parse_shard)?),
                Long("json") => flags.json = true,
                Long("header") => flags.headers.push(parser.value()?.parse_with(parse_assignment)?),
                Long("approve-all") => flags.approver = Approver::All,
                Long("approve-later") => flags.approver = Approver::Later,
                Short('h') | Long("help") => return Ok(None),
                Value(word) => words.push(word.string()?),
                Long(name) => {
                    let (name, mut known) = (name.to_owned(), false);
                    for commands in &mut self.commands {
                        known = known || commands.option(&name, &mut parser)?;
                    }
                    if !known {
                        return Err(Long(&name).unexpected());
                    }
                }
                _ => return Err(argument.unexpected()),
            }
        }
        let expected = words.first().map_or(0, |command| {
            self.find(command).map_or(usize::from(command == "run"), |(_, most)| 1 + most)
        });
        if let Some(word) = words.get(expected) {
            return Err(Value(word.into()).unexpected());
        }
        if flags.input.is_some() && flags.input_file.is_some() {
            return Err("give --input or --input-file, not both".into());
        }
        let unknown = self.workflow.unknown_var(&flags.vars);
        unknown.map_or(Ok(Some((words, flags))), |complaint| Err(complaint.into()))
    }

    fn help(&self) -> String {
        let workflow = &self.workflow;
        let program = std::env::args_os().next().unwrap_or_default();
        let program = Path::new(&program).file_name().unwrap_or_default().display();
        let mut help = format!("Runs the workflow {}.\n\n", workflow.id);
        let command = if self.commands.is_empty() { "run" } else { "COMMAND" };
        help += &format!("Usage: {program} [{command}] [OPTIONS]\n\n");
        help.extend(self.commands.iter().map(|commands| commands.help()).chain([OPTIONS]));
        if !workflow.vars.is_empty() {
            help += "\nVars:\n";
        }
        for var in &workflow.vars {
            let default = match &var.fallback {
                Fallback::Required => "required".to_owned(),
                Fallback::Env(name) => format!("default ${name}"),
                Fallback::Value(default) => {
                    format!(
                        "default {}",
                        json::compact(&default.constant().unwrap_or(false.into()))
                    )
                }
            };
            help += &format!("  {}: {}, {default}\n", var.name, var.kind.describe());
        }
        if !workflow.secrets.is_empty() {
            help += &format!("\nEnvironment: {}\n", workflow.secrets.join(", "));
        }
        help
    }
}

impl Program<'_> {
    /// What the flags give a run.
    pub fn start(&self) -> Result<Start> {
        self.flags.start(self.default_env_file)
    }

    /// The same, for a run that has no terminal to ask.
    pub fn unattended(&self) -> Result<Start> {
        let approver =
            if self.flags.approver == Approver::All { Approver::All } else { Approver::Later };
        Ok(Start { approver, ..self.start()? })
    }
}

impl Flags {
    /// Reads the files that the flags name.
    pub fn start(&self, default_env_file: Option<&Path>) -> Result<Start> {
        let input = match &self.input_file {
            Some(file) => read_input(file)
                .map_err(|error| error.within(format!("input file {}", file.display())))?,
            None => self.input.clone().unwrap_or_default(),
        };
        let env = Env::load(self.env_file.as_deref(), default_env_file)?;
        let trigger = (!self.headers.is_empty())
            .then(|| json::compact(&plain_trigger(&input, &self.headers)));
        let (vars, shard, approver) = (self.vars.clone(), self.shard, self.approver);
        Ok(Start { input, trigger, vars, env, shard, approver, ..Start::default() })
    }
}

/// Any text is an input, so only the file's name can say that it was meant to be JSON.
fn read_input(file: &Path) -> Result<String> {
    let text = files::read_text(file)?;
    let is_json = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
    match is_json.then(|| json::parse(&text)) {
        Some(Err(why)) => Err(Error::new(Kind::Setup, format!("it is not JSON: {why}"))),
        _ => Ok(text),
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
    notes(outcome).iter().for_each(|note| tell(note));
    if outcome.error.is_some() { FAILED } else { 0 }
}

/// A line for each thing that failed, was skipped or waits.
pub fn notes(outcome: &Outcome) -> Vec<String> {
    let skipped = outcome.skipped.iter().map(|(step, why)| format!("skipped at {step}: {why}"));
    let pending = outcome
        .pending
        .iter()
        .map(|at| format!("{} waits for approval, under the key {}", at.question.step, at.key));
    let label = if outcome.rejected { "rejected" } else { "error" };
    let error = outcome.error.iter().map(|error| format!("{label}: {error}"));
    outcome.failed_items().chain(skipped).chain(pending).chain(error).collect()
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

/// `text` without the control characters by which data could steer a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

/// Writes a line to stderr.
pub fn tell(line: &str) {
    let line = printable(line) + "\n";
    _ = io::stderr().write_all(line.as_bytes());
}
