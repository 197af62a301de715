use std::path::{Path, PathBuf};

use harness::record::Recording;
use harness::scenario::Scenario;
use runtime::approval::Approver;
use runtime::cli::{self, Flags, parse_assignment};
use runtime::run::Start;
use runtime::vars::Fallback;

use crate::failure::{Exit, Failure, Outcome};
use crate::launch::Launch;
use crate::pairing;
use crate::playing::{self, Ended, Played, present};
use crate::recorder::Tape;
use crate::spec::Spec;

const DEFAULT_SCENARIO: &str = "default.yaml";

/// Run a spec once: live, offline against a scenario, or while recording one
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(crate) launch: Launch,
    /// What expressions read as `input` and, if it is JSON, as `trigger`
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    input: Option<String>,
    /// The same, from a file
    #[arg(long, value_name = "FILE", conflicts_with = "input")]
    input_file: Option<PathBuf>,
    /// What expressions read under `trigger.headers`
    #[arg(long = "header", value_name = "NAME=TEXT", value_parser = parse_assignment)]
    headers: Vec<(String, String)>,
    /// Answer yes wherever the workflow asks for approval
    #[arg(long)]
    approve_all: bool,
    /// Store the run there, for someone to decide later
    #[arg(long, conflicts_with = "approve_all")]
    approve_later: bool,
    /// Who answers the requests [default: live, or replay with --scenario or --fixtures]
    #[arg(long, value_name = "MODE", help_heading = "Scenarios")]
    tools: Option<Tools>,
    /// The scenario that answers: a file, or the name of one in the fixtures folder
    #[arg(long, value_name = "FILE", help_heading = "Scenarios")]
    scenario: Option<PathBuf>,
    /// The folder of scenarios, in place of fixtures/ beside the spec
    #[arg(long, value_name = "DIR", help_heading = "Scenarios")]
    fixtures: Option<PathBuf>,
    /// Record to FILE, in place of default.yaml in the fixtures folder
    #[arg(long, value_name = "FILE", help_heading = "Scenarios")]
    record: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Tools {
    /// The real services
    Live,
    /// The real services, or --scenario; the answers are written down as a scenario
    Record,
    /// --scenario, else default.yaml in the fixtures folder, else the built-in fakes
    Replay,
}

impl Args {
    pub(crate) fn run(&self) -> Outcome {
        let mode = self.mode()?;
        let (spec, flags) = self.launch.open()?;
        if mode != Tools::Live
            && (flags.shard.is_some() || self.approve_later || !self.headers.is_empty())
        {
            return Err(Failure::new(
                Exit::Usage,
                "--shard, --header and --approve-later go only with a live run",
            ));
        }
        let approver = match (self.approve_all, self.approve_later) {
            (true, _) => Approver::All,
            (_, true) => Approver::Later,
            _ => Approver::Terminal,
        };
        let (input, input_file) = (self.input.clone(), self.input_file.clone());
        let flags = Flags { input, input_file, headers: self.headers.clone(), approver, ..flags };
        let start = match flags.start(spec.beside(".env").as_deref()) {
            Ok(start) => start,
            Err(error) => return Ok(Exit::Passed(cli::report_unreadable(error, flags.json))),
        };
        let ended = match mode {
            Tools::Live => Ended::InProcess(Box::new(self.launch.interpret(&spec.plan, start))),
            Tools::Replay => self.replay(&spec, &start)?,
            Tools::Record => self.record(&spec, start)?,
        };
        Ok(Exit::Passed(ended.report(flags.json)))
    }

    /// A flag about scenarios never leaves a run live.
    fn mode(&self) -> Outcome<Tools> {
        let replays = (self.scenario.is_some() || self.fixtures.is_some()).then_some(Tools::Replay);
        let implied = self.record.as_ref().map(|_| Tools::Record).or(replays);
        match (self.tools, implied) {
            (Some(Tools::Live), Some(_)) | (Some(Tools::Replay), Some(Tools::Record)) => {
                Err(Failure::new(
                    Exit::Usage,
                    "--scenario and --fixtures go with replay or record, and --record with record",
                ))
            }
            (given, implied) => Ok(given.or(implied).unwrap_or(Tools::Live)),
        }
    }

    fn replay(&self, spec: &Spec, start: &Start) -> Outcome<Ended> {
        let default = self.fixtures(spec)?.join(DEFAULT_SCENARIO);
        let scenario = match &self.scenario {
            Some(argument) => spec.scenario(argument, &self.fixtures(spec)?)?.scenario,
            None if default.exists() || self.fixtures.is_some() => {
                spec.load_scenario(&default)?.scenario
            }
            None => pairing::plain_scenario(&spec.plan),
        };
        Ok(playing::against_fake(spec, self.with_flags(spec, start, scenario))?.ended)
    }

    fn record(&self, spec: &Spec, start: Start) -> Outcome<Ended> {
        if spec.own_file().is_none() && self.record.is_none() && self.fixtures.is_none() {
            return Err(Failure::new(
                Exit::Usage,
                "a built-in template has no folder to record into",
            )
            .help("pass --record FILE".to_owned()));
        }
        let folder = self.fixtures(spec)?;
        let tape = Tape::new(self.record.as_deref().unwrap_or(&folder.join(DEFAULT_SCENARIO)))?;
        let Played { ended, given, secrets, exchanges } = match &self.scenario {
            Some(argument) => playing::against_fake(
                spec,
                self.with_flags(spec, &start, spec.scenario(argument, &folder)?.scenario),
            )?,
            None => {
                let scenario = self.with_flags(spec, &start, Scenario::default());
                playing::against_real(spec, start, scenario)?
            }
        };
        if let Some((printed, exit)) = ended.to_record() {
            tape.write(Recording {
                given,
                secrets,
                candidates: Vec::new(),
                exchanges: &exchanges,
                started: None,
                exit: Some(exit),
                printed: Some(printed.as_bytes()),
            })?;
        }
        Ok(ended)
    }

    /// `scenario` with the input, the vars, and the variables that vars default to. The flags win.
    fn with_flags(&self, spec: &Spec, start: &Start, mut scenario: Scenario) -> Scenario {
        if self.approve_all {
            scenario.approvals.clear();
        }
        if self.input.is_some() || self.input_file.is_some() {
            scenario.input = Some(start.input.as_str().into());
            scenario.deliveries.clear();
            scenario.approvals.iter_mut().for_each(|approval| approval.via = None);
        }
        for var in &spec.plan.workflow.vars {
            if let Some((_, text)) = start.vars.iter().rfind(|(name, _)| *name == var.name) {
                let typed = var.kind.parse(text).ok().map(|value| pairing::to_json(&value));
                scenario
                    .vars
                    .insert(var.name.clone(), typed.unwrap_or_else(|| text.as_str().into()));
            }
            if let Fallback::Env(variable) = &var.fallback {
                let found = present(&start.env, [variable.as_str()]).into_iter();
                found.for_each(|(name, value)| _ = scenario.env.entry(name).or_insert(value));
            }
        }
        scenario
    }

    fn fixtures(&self, spec: &Spec) -> Outcome<PathBuf> {
        self.fixtures.as_deref().map(Path::to_owned).map_or_else(|| spec.scenario_folder(), Ok)
    }
}
