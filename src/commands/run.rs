use std::path::{Path, PathBuf};
use std::sync::Arc;

use engine::journal::Journal;
use harness::network::{Exchange, Session, Upstream};
use harness::record::Recording;
use harness::scenario::Scenario;
use harness::secrets::Secrets;
use runtime::cli::{self, Flags, parse_assignment};
use runtime::clock::CLOCK_VARIABLE;
use runtime::env::Env;
use runtime::outcome::Outcome as Ran;
use runtime::run::Start;
use runtime::vars::Fallback;

use crate::failure::{Exit, Failure, Outcome};
use crate::recorder::{self, Tape};
use crate::spec::Spec;
use crate::{pairing, terminal};

const DEFAULT_SCENARIO: &str = "default.yaml";

/// Run a spec once: live, offline against a scenario, or while recording one
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file, a folder that holds agent.yaml, or a template's name
    spec: PathBuf,
    /// What expressions read as `input` and, if it is JSON, as `trigger`
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    input: Option<String>,
    /// The same, from a file
    #[arg(long, value_name = "FILE", conflicts_with = "input")]
    input_file: Option<PathBuf>,
    /// Set a var; a list is JSON, or items between commas
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_assignment)]
    vars: Vec<(String, String)>,
    /// Read variables from FILE, not the .env beside the spec. The real environment wins
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// Do only the I-th of N shares of each loop that has `shard`, counting from 0 or from 1
    #[arg(long, value_name = "I/N", value_parser = cli::parse_shard, conflicts_with_all = ["tools", "scenario", "fixtures", "record"])]
    shard: Option<(u64, u64)>,
    /// Print status, output, error and trace as one JSON document
    #[arg(long)]
    pub(crate) json: bool,
    /// Answer yes wherever the workflow asks for approval
    #[arg(long)]
    approve_all: bool,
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
    /// Where to tell the harness what each request was for
    #[arg(long, hide = true)]
    journal: Option<PathBuf>,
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
        let spec = Spec::open(&self.spec)?;
        if let Some(complaint) = spec.plan.workflow.unknown_var(&self.vars) {
            return Err(Failure::new(Exit::Usage, complaint));
        }
        let flags = Flags {
            input: self.input.clone(),
            input_file: self.input_file.clone(),
            vars: self.vars.clone(),
            env_file: self.env_file.clone(),
            shard: self.shard,
            json: self.json,
        };
        let start = match flags.start(spec.beside(".env").as_deref()) {
            Ok(start) => start,
            Err(error) => return Ok(Exit::Passed(cli::report_unreadable(error, self.json))),
        };
        let ran = match mode {
            Tools::Live => self.live(&spec, start)?,
            Tools::Replay => self.replay(&spec, start)?,
            Tools::Record => self.record(&spec, start)?,
        };
        Ok(Exit::Passed(cli::report(&ran, self.json)))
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

    fn live(&self, spec: &Spec, start: Start) -> Outcome<Ran> {
        let Some(file) = &self.journal else {
            return Ok(engine::interpret(&spec.plan, start, None));
        };
        let journal = Arc::new(Journal::new(harness::journal::JOURNAL_HEADER));
        let ran = engine::interpret(&spec.plan, start, Some(Arc::clone(&journal)));
        let notes = serde_json::to_vec(&pairing::journal(&spec.plan, journal.take()))
            .map_err(std::io::Error::from);
        notes.and_then(|notes| std::fs::write(file, notes)).map_err(Failure::writing(file))?;
        Ok(ran)
    }

    fn replay(&self, spec: &Spec, start: Start) -> Outcome<Ran> {
        let default = self.fixtures(spec)?.join(DEFAULT_SCENARIO);
        let scenario = match &self.scenario {
            Some(argument) => spec.scenario(argument, &self.fixtures(spec)?)?.scenario,
            None if default.exists() || self.fixtures.is_some() => {
                spec.load_scenario(&default)?.scenario
            }
            None => pairing::plain_scenario(&spec.plan),
        };
        Ok(self.against_fake(spec, &start, scenario)?.ran)
    }

    fn record(&self, spec: &Spec, start: Start) -> Outcome<Ran> {
        if spec.own_file().is_none() && self.record.is_none() && self.fixtures.is_none() {
            return Err(Failure::new(
                Exit::Usage,
                "a built-in template has no folder to record into",
            )
            .help("pass --record FILE".to_owned()));
        }
        let folder = self.fixtures(spec)?;
        let tape = Tape::new(self.record.as_deref().unwrap_or(&folder.join(DEFAULT_SCENARIO)))?;
        let Played { ran, given, secrets, exchanges } = match &self.scenario {
            Some(argument) => {
                self.against_fake(spec, &start, spec.scenario(argument, &folder)?.scenario)?
            }
            None => self.against_real(spec, &start)?,
        };
        if ran.started.is_some() {
            let printed = runtime::json::compact(&ran.to_json());
            let exit = Some(if ran.error.is_some() { 2 } else { 0 });
            let printed = Some(printed.as_bytes());
            tape.write(Recording {
                given,
                secrets,
                candidates: Vec::new(),
                exchanges: &exchanges,
                started: None,
                exit,
                printed,
            })?;
        }
        Ok(ran)
    }

    /// The flags win over the scenario. No real secret is read.
    fn against_fake(&self, spec: &Spec, start: &Start, mut scenario: Scenario) -> Outcome<Played> {
        self.take_flags(spec, start, &mut scenario);
        scenario.source.get_or_insert_with(|| "Its answers were made up.".to_owned());
        let secrets = Secrets::new(&pairing::secrets(&spec.plan), &scenario);
        let owned = secrets.values().map(|(name, value)| (name.to_owned(), value.to_owned()));
        let owned: Vec<_> = owned.collect();
        let clock = (CLOCK_VARIABLE.to_owned(), scenario.start().to_owned());
        let variables = pairing::settings(&spec.plan)
            .into_iter()
            .chain(scenario.env.clone())
            .chain(owned.clone())
            .chain([clock]);
        let played = play(
            spec,
            recorder::fake_upstream(&scenario, &secrets),
            variables.collect(),
            scenario,
            owned,
        )?;
        let notes = played
            .exchanges
            .iter()
            .filter_map(|exchange| recorder::unanswered(&played.given, &secrets, exchange));
        notes
            .collect::<indexmap::IndexSet<_>>()
            .iter()
            .take(3)
            .for_each(|note| terminal::tell(note));
        Ok(played)
    }

    fn against_real(&self, spec: &Spec, start: &Start) -> Outcome<Played> {
        let mut scenario = Scenario::default();
        self.take_flags(spec, start, &mut scenario);
        let secrets = present(&start.env, spec.plan.workflow.secrets.iter().map(String::as_str));
        let variables = [
            present(&start.env, [CLOCK_VARIABLE]),
            secrets.clone(),
            scenario.env.clone().into_iter().collect(),
        ];
        let mut played = play(
            spec,
            recorder::real_upstream(&start.env)?,
            variables.concat(),
            scenario,
            secrets,
        )?;
        let reads_clock =
            ["$now", "$millis", "$toMillis"].iter().any(|name| spec.document.text().contains(name));
        played.given.clock =
            played.ran.started.filter(|_| reads_clock).map(|started| started.to_string());
        Ok(played)
    }

    /// Puts the input, the vars, and the variables that vars default to into `scenario`.
    fn take_flags(&self, spec: &Spec, start: &Start, scenario: &mut Scenario) {
        if self.input.is_some() || self.input_file.is_some() {
            scenario.input = Some(start.input.as_str().into());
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
    }

    fn fixtures(&self, spec: &Spec) -> Outcome<PathBuf> {
        self.fixtures.as_deref().map(Path::to_owned).map_or_else(|| spec.scenario_folder(), Ok)
    }
}

/// A run through the proxy.
struct Played {
    ran: Ran,
    given: Scenario,
    secrets: Vec<(String, String)>,
    exchanges: Vec<Exchange>,
}

fn play(
    spec: &Spec,
    upstream: Upstream,
    variables: Vec<(String, String)>,
    given: Scenario,
    secrets: Vec<(String, String)>,
) -> Outcome<Played> {
    let (network, session) = (recorder::network()?, Arc::new(Session::new(upstream)));
    let serving = network.listen(0, &session).map_err(recorder::cannot_listen)?;
    let env: Env = variables.into_iter().chain(network.variables(serving.port())).collect();
    let run = || {
        let start = Start {
            input: given.input_text(),
            vars: given.var_texts().collect(),
            env: env.clone(),
            state_root: Some(network.scratch().join("state")),
            ..Start::default()
        };
        engine::interpret(&spec.plan, start, None)
    };
    let ran = (1..given.runs.unwrap_or(1)).fold(run(), |_, _| run());
    drop(serving);
    Ok(Played { ran, given, secrets, exchanges: session.take_log().exchanges })
}

fn present<'a>(env: &Env, names: impl IntoIterator<Item = &'a str>) -> Vec<(String, String)> {
    names
        .into_iter()
        .filter_map(|name| {
            Some((name.to_owned(), env.get(name)?.trim_end_matches(['\r', '\n']).to_owned()))
        })
        .collect()
}
