//! A workflow's needs, and one run of it from its start to its outcome.

use std::any::Any;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use crate::approval::{Approver, Decision};
use crate::clock::Clock;
use crate::env::Env;
use crate::error::{Error, Flow, Halt, Kind, Result};
use crate::http::{Client, Outgoing};
use crate::json;
use crate::mask::Masker;
use crate::outcome::Outcome;
use crate::run::{Run, Shared};
use crate::scope::{RESERVED, Scope};
use crate::secrets::Secrets;
use crate::value::{self, Value};
use crate::vars::Var;

/// The variable that holds the token of a server's routes for runs and approvals.
pub const TOKEN_VARIABLE: &str = "LOCKSTEP_SERVE_TOKEN";
/// The variable that names the folder to work on, in place of the current one.
pub const PROJECT_VARIABLE: &str = "LOCKSTEP_PROJECT_DIR";

/// What a workflow needs before its first step.
#[derive(Clone, Debug, Default)]
pub struct Workflow {
    /// Its id.
    pub id: String,
    /// Its settings.
    pub vars: Vec<Var>,
    /// The environment variables that its requests name. Their values are masked in all output.
    pub secrets: Vec<String>,
    /// The secrets that only serving it needs. They are masked too.
    pub server_secrets: Vec<String>,
    /// What keeps its state between runs.
    pub keeper: Option<Arc<dyn Keeper>>,
}

/// Stands around each run, to give it the state of earlier ones and to keep its own.
pub trait Keeper: Any + Debug + Send + Sync {
    /// The secret that it needs in order to store a run that pauses.
    fn pausing_secret(&self) -> Option<&String>;

    /// Calls `steps`, unless the run cannot go ahead.
    fn around(&self, run: &mut Run, start: &Start, steps: Steps<'_>) -> Flow;
}

/// All the steps of a run.
pub type Steps<'a> = Box<dyn FnOnce(&mut Run) -> Flow + 'a>;

/// Sees each request just before it is sent, and may add to it.
pub type BeforeSend = dyn Fn(&Run, &mut Outgoing) + Send + Sync;

/// What one run is given.
#[derive(Default)]
pub struct Start {
    /// The text that expressions read as `input`.
    pub input: String,
    /// What they read as `trigger`, in JSON, unless that follows from `input`.
    pub trigger: Option<String>,
    /// Names and typed-in values of vars. The last for a name wins.
    pub vars: Vec<(String, String)>,
    /// The environment.
    pub env: Env,
    /// Which of how many shares of each shared loop is this run's, counting from 0.
    pub shard: Option<(u64, u64)>,
    /// Who answers when it asks for approval.
    pub approver: Approver,
    /// Its id, if it is stored already.
    pub id: Option<String>,
    /// The record of its pause and the decision on that, if it resumes.
    pub resume: Option<(String, Decision)>,
    /// In place of the usual folder of all state.
    pub state_root: Option<PathBuf>,
    /// The client of earlier runs, whose connections are still open.
    pub client: Option<Arc<Client>>,
    /// Called for each request.
    pub before_send: Option<Box<BeforeSend>>,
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

    /// Adds a secret that a run by hand does without.
    pub fn server_secret(&mut self, name: &str) {
        self.server_secrets.push(name.to_owned());
    }

    /// Gives it state between runs.
    pub fn keep(&mut self, keeper: impl Keeper) {
        self.keeper = Some(Arc::new(keeper));
    }

    /// The complaint about the first of `given` that is not one of this workflow's vars.
    pub fn unknown_var(&self, given: &[(String, String)]) -> Option<String> {
        let known: Vec<&str> = self.vars.iter().map(|var| var.name.as_str()).collect();
        let (name, _) = given.iter().find(|(name, _)| !known.contains(&name.as_str()))?;
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        Some(format!("there is no var `{name}`; this workflow has: {known}"))
    }

    /// What masks each of its secrets that `env` has.
    pub fn masker(&self, env: &Env) -> Masker {
        Secrets::read(self.all_secrets(), env).masker
    }

    fn all_secrets(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().chain(&self.server_secrets).map(String::as_str).chain([TOKEN_VARIABLE])
    }

    /// Fails if a run would fail before its first step.
    pub fn check(&self, start: &Start) -> Result<()> {
        self.prepare(start).map(drop)
    }

    /// Checks that nothing is missing, and then runs `steps`.
    pub fn run(&self, mut start: Start, steps: impl FnOnce(&mut Run) -> Flow) -> Outcome {
        let secrets = Secrets::read(self.all_secrets(), &start.env);
        let (scope, clock, client) = match self.prepare(&start) {
            Ok(prepared) => prepared,
            Err(error) => return Outcome::not_started(error, &secrets.masker),
        };
        let shared = Shared {
            secrets,
            client,
            before_send: start.before_send.take(),
            shard: start.shard,
            approver: start.approver,
            id: self.id.clone(),
            state_root: start.state_root.clone(),
        };
        let mut run = Run::new(Arc::new(shared), scope, clock);
        run.project = start.env.get(PROJECT_VARIABLE).unwrap_or(".").into();
        let steps = |run: &mut Run| {
            let ending = steps(run);
            let goes_on = !matches!(ending, Err(Halt::Failed { .. } | Halt::Paused(_)));
            run.deferred.take_if(|_| goes_on).map_or(ending, Err)
        };
        let ending = match &self.keeper {
            Some(keeper) => keeper.around(&mut run, &start, Box::new(steps)),
            None => steps(&mut run).map_err(|halt| match halt {
                Halt::Paused(_) => {
                    Error::new(Kind::Approval, "no state is kept to pause in").into()
                }
                other => other,
            }),
        };
        // Only now that all else is stored may a dedupe key say that this run is done.
        let ending = run.wind_up(0, ending);
        Outcome::of(run, ending.err())
    }

    fn prepare(&self, start: &Start) -> Result<(Scope, Clock, Arc<Client>)> {
        let keeper = self.keeper.as_ref().filter(|_| start.approver == Approver::Later);
        let needed = self.secrets.iter().chain(keeper.and_then(|keeper| keeper.pausing_secret()));
        let mut problems =
            Vec::from_iter(start.env.require(needed).err().map(|error| error.message));
        let mut vars = Vec::new();
        // A run that resumes has the vars that it started with.
        for var in self.vars.iter().filter(|_| start.resume.is_none()) {
            match var.resolve(&start.vars, &start.env) {
                Ok(resolved) => vars.push((&var.name, resolved)),
                Err(problem) => problems.push(problem),
            }
        }
        if !problems.is_empty() {
            return Err(Error::new(Kind::Setup, problems.join("; ")));
        }

        let clock = Clock::new(&start.env)?;
        let trigger = match &start.trigger {
            Some(text) => json::parse(text)
                .map_err(|why| Error::new(Kind::Input, format!("the trigger: {why}")))?,
            None => plain_trigger(&start.input, &[]),
        };
        let given = [start.input.as_str().into(), value::object(vars), trigger];
        let root = value::object(RESERVED.into_iter().zip(given));
        let client = start.client.clone().map_or_else(|| Client::new(&start.env).map(Arc::new), Ok);
        Ok((Scope::new(root, clock.now().as_millisecond()), clock, client?))
    }
}

/// The `trigger` of `input`, which is its body, as JSON if it is that.
pub fn plain_trigger(input: &str, headers: &[(String, String)]) -> Value {
    let body = json::parse(input).unwrap_or_else(|_| input.into());
    trigger(&body, headers, &body)
}

/// The fields of `fields`, with `headers` and `body` on top.
pub fn trigger(fields: &Value, headers: &[(String, String)], body: &Value) -> Value {
    let fields = fields.as_object().into_iter().flatten().map(|(key, at)| (&**key, at.clone()));
    let headers = headers.iter().map(|(name, text)| (name.to_lowercase(), text.as_str().into()));
    value::object(fields.chain([("headers", value::object(headers)), ("body", body.clone())]))
}
