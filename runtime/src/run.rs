//! One run of a workflow: its start, its steps and its end.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::clock::Clock;
use crate::env::Env;
use crate::error::{Error, Flow, Halt, Kind, Result};
use crate::http::{Client, Outgoing, Retry};
use crate::json;
use crate::outcome::{Entry, Outcome};
use crate::scope::{RESERVED, Scope};
use crate::secrets::Secrets;
use crate::value::{self, Value};
use crate::vars::Var;

/// What a workflow needs before its first step.
#[derive(Clone, Debug, Default)]
pub struct Workflow {
    /// Its id.
    pub id: String,
    /// Its settings.
    pub vars: Vec<Var>,
    /// The environment variables that its requests name. Their values are masked in all output.
    pub secrets: Vec<String>,
}

/// Sees each request just before it is sent, and may add to it.
pub type BeforeSend = dyn Fn(&Run, &mut Outgoing) + Send + Sync;

/// What one run is given.
#[derive(Default)]
pub struct Start {
    /// The text that expressions read as `input`.
    pub input: String,
    /// Names and typed-in values of vars. The last for a name wins.
    pub vars: Vec<(String, String)>,
    /// The environment.
    pub env: Env,
    /// Which of how many shares of each shared loop is this run's, counting from 0.
    pub shard: Option<(u64, u64)>,
    /// In place of the usual folder of all state.
    pub state_root: Option<PathBuf>,
    /// Called for each request.
    pub before_send: Option<Box<BeforeSend>>,
}

/// A run in progress, or one item of a loop in it.
pub struct Run {
    pub(crate) shared: Arc<Shared>,
    pub(crate) scope: Scope,
    pub(crate) clock: Clock,
    pub(crate) trace: Vec<Entry>,
    pub(crate) item: Option<Item>,
    pub(crate) step: Step,
    /// A failure that ends the run only after its remaining steps.
    pub(crate) deferred: Option<Halt>,
}

pub(crate) struct Shared {
    pub(crate) secrets: Secrets,
    pub(crate) client: Client,
    pub(crate) before_send: Option<Box<BeforeSend>>,
    shard: Option<(u64, u64)>,
    id: String,
    state_root: Option<PathBuf>,
}

/// The loop item that is being worked on.
pub struct Item {
    /// The loop's step name.
    pub of: String,
    /// The item's position, from 0.
    pub index: usize,
    /// The loop's policy for a failed step.
    pub retry: Option<Retry>,
}

#[derive(Default)]
pub(crate) struct Step {
    pub(crate) name: String,
    waits: Vec<Duration>,
    /// A write went out, so the step as a whole may not be tried again.
    pub(crate) wrote: bool,
    /// That of the last answer.
    pub(crate) content_type: Option<ureq::http::HeaderValue>,
}

impl Workflow {
    /// A workflow without vars or secrets.
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    /// Adds a setting.
    pub fn var(&mut self, var: Var) {
        self.vars.push(var);
    }

    /// Adds an environment variable that requests may name as `${NAME}`.
    pub fn secret(&mut self, name: &str) {
        self.secrets.push(name.to_owned());
    }

    /// The complaint about the first of `given` that is not one of this workflow's vars.
    pub fn unknown_var(&self, given: &[(String, String)]) -> Option<String> {
        let known: Vec<&str> = self.vars.iter().map(|var| var.name.as_str()).collect();
        let (name, _) = given.iter().find(|(name, _)| !known.contains(&name.as_str()))?;
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        Some(format!("there is no var `{name}`; this workflow has: {known}"))
    }

    /// Fails if a run would fail before its first step.
    pub fn check(&self, start: &Start) -> Result<()> {
        self.prepare(start, &Secrets::read(&self.secrets, &start.env).1).map(drop)
    }

    /// Checks that nothing is missing, and then runs `steps`.
    pub fn run(&self, start: Start, steps: impl FnOnce(&mut Run) -> Flow) -> Outcome {
        let (secrets, missing) = Secrets::read(&self.secrets, &start.env);
        let (scope, clock, client) = match self.prepare(&start, &missing) {
            Ok(prepared) => prepared,
            Err(error) => return Outcome::not_started(error, &secrets.masker),
        };
        let shared = Arc::new(Shared {
            secrets,
            client,
            before_send: start.before_send,
            shard: start.shard,
            id: self.id.clone(),
            state_root: start.state_root,
        });
        let mut run = Run::new(shared, scope, clock);
        let ending = match (steps(&mut run).err(), run.deferred.take()) {
            (failed @ Some(Halt::Failed { .. }), _) | (_, failed @ Some(_)) => failed,
            (ending, None) => ending,
        };
        let output = value::object(run.scope.outputs().map(|(name, at)| (name, at.clone())));
        let started = jiff::Timestamp::from_millisecond(run.scope.started_ms).ok();
        Outcome { started, ..Outcome::new(ending, &output, run.trace, &run.shared.secrets.masker) }
    }

    fn prepare(&self, start: &Start, missing: &[&str]) -> Result<(Scope, Clock, Client)> {
        let mut problems = Vec::new();
        if !missing.is_empty() {
            problems.push(format!("set these in the environment: {}", missing.join(", ")));
        }
        let mut vars = Vec::new();
        for var in &self.vars {
            match var.resolve(&start.vars, &start.env) {
                Ok(resolved) => vars.push((&var.name, resolved)),
                Err(problem) => problems.push(problem),
            }
        }
        if !problems.is_empty() {
            return Err(Error::new(Kind::Setup, problems.join("; ")));
        }
        let clock = Clock::new(&start.env)?;
        let given = [start.input.as_str().into(), value::object(vars), trigger(&start.input)];
        let root = value::object(RESERVED.into_iter().zip(given));
        Ok((Scope::new(root, clock.now().as_millisecond()), clock, Client::new(&start.env)?))
    }
}

/// The fields of a JSON input, with the whole of it as `body`.
fn trigger(input: &str) -> Value {
    let body = json::parse(input).unwrap_or_else(|_| input.into());
    let fields = body.as_object().into_iter().flatten().map(|(key, at)| (key.as_str(), at.clone()));
    value::object(fields.chain([("headers", value::object::<&str>([])), ("body", body.clone())]))
}

impl Run {
    pub(crate) fn new(shared: Arc<Shared>, scope: Scope, clock: Clock) -> Self {
        let (trace, step) = Default::default();
        Self { shared, scope, clock, trace, item: None, step, deferred: None }
    }

    /// Does `work` as the step `name`, and keeps its output under that name. In a loop that retries,
    /// `work` is done again after a failure that is safe to repeat.
    pub fn step(&mut self, name: &str, mut work: impl FnMut(&mut Run) -> Result<Value>) -> Flow {
        self.step = Step { name: name.to_owned(), ..Step::default() };
        let retry = self.item.as_ref().and_then(|item| item.retry);
        let result = self.retrying(retry, |run| {
            work(run).map_err(|error| Error {
                retry_after: error.retry_after.filter(|_| !run.step.wrote),
                ..error
            })
        });
        self.finish(name, result)
    }

    /// What expressions see now.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The loop item that is being worked on.
    pub fn item(&self) -> Option<&Item> {
        self.item.as_ref()
    }

    /// Which of how many shares of each shared loop is this run's, counting from 0.
    pub fn shard(&self) -> Option<(u64, u64)> {
        self.shared.shard
    }

    /// The folder of this workflow's state, which may not exist yet.
    pub fn state_folder(&self) -> Result<PathBuf> {
        let root = self.shared.state_root.clone().map_or_else(crate::files::state_root, Ok)?;
        Ok(root.join(crate::files::key(&self.shared.id)))
    }

    /// The name of the step that is being worked on.
    pub fn step_name(&self) -> &str {
        &self.step.name
    }

    /// Waits, and notes the wait in the trace.
    pub fn wait(&mut self, wait: Duration) {
        if !wait.is_zero() {
            self.step.waits.push(wait);
            self.clock.sleep(wait);
        }
    }

    /// Ends the step `name`: traces it, and keeps its output.
    pub(crate) fn finish(&mut self, name: &str, mut result: Result<Value>) -> Flow {
        if let Err(error) = &mut result {
            // Later steps can read a failed item's message.
            error.message = self.shared.secrets.masker.text(&error.message).into_owned();
        }
        let step = match &self.item {
            Some(item) => format!("{}[{}].{name}", item.of, item.index),
            None => name.to_owned(),
        };
        let waits = std::mem::take(&mut self.step.waits);
        self.trace.push(Entry { step, error: result.as_ref().err().cloned(), waits });
        let output = result.map_err(|error| Halt::Failed { step: Some(name.to_owned()), error })?;
        self.scope.insert(name, output);
        Ok(())
    }
}
