//! A run in progress: how a step starts and ends.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::approval::{Approver, Decision, Question};
use crate::clock::Clock;
use crate::error::{Error, Flow, Halt, Kind, Result};
use crate::expr::limits;
use crate::files;
use crate::history::History;
use crate::http::{Client, Retry};
use crate::outcome::Entry;
use crate::scope::Scope;
use crate::secrets::Secrets;
use crate::value::Value;
pub use crate::workflow::{BeforeSend, Start, Workflow};

/// How much all outputs may come to, as they are printed. Those of a loop item count only if they are kept.
const MAX_OUTPUT_MIB: usize = 512;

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
    pub(crate) history: History,
    output_bytes: usize,
    /// What people were asked, and what they said.
    pub(crate) decided: Vec<(Question, Decision)>,
    /// What is left to do once it is known how the run, or the loop item, ends.
    pub(crate) at_end: Vec<Box<AtEnd>>,
    /// What later runs are to read under `state`, if this one completes.
    pub to_remember: BTreeMap<String, Value>,
    /// The source and the text of what every model step is given to refer to.
    pub knowledge: Vec<(String, String)>,
    /// The folder whose files prompts show and scaffolds are copied into.
    pub project: PathBuf,
    /// The messages and the files that each step so far has left for a later one.
    pub conversations: BTreeMap<String, crate::template::Template>,
}

type AtEnd = dyn FnOnce(&Run, &Flow) -> Result<()>;

/// Given an item's index, a step and a key, waits until no earlier item can come there with that key.
pub type AwaitTurn = dyn Fn(usize, &str, &str) + Send + Sync;

pub(crate) struct Shared {
    pub(crate) secrets: Secrets,
    pub(crate) client: Arc<Client>,
    pub(crate) before_send: Option<Box<BeforeSend>>,
    pub(crate) shard: Option<(u64, u64)>,
    pub(crate) approver: Approver,
    pub(crate) id: String,
    pub(crate) state_root: Option<PathBuf>,
}

/// The loop item that is being worked on.
pub struct Item {
    /// The loop's step name.
    pub of: String,
    /// The item's position, from 0.
    pub index: usize,
    /// The loop's policy for a failed step.
    pub retry: Option<Retry>,
    /// Set where items run side by side.
    pub await_turn: Option<Arc<AwaitTurn>>,
}

/// The step that is being worked on.
#[derive(Default)]
pub struct Step {
    pub(crate) name: String,
    waits: Vec<Duration>,
    /// A write went out, so the step as a whole may not be tried again.
    pub(crate) wrote: bool,
    /// The content type of the last answer.
    pub content_type: Option<ureq::http::HeaderValue>,
    /// How sure a model said that it was.
    pub confidence: Option<f64>,
    halt: Option<Halt>,
}

impl Run {
    pub(crate) fn new(shared: Arc<Shared>, scope: Scope, clock: Clock) -> Self {
        let (trace, item, step, deferred, history, decided, at_end, to_remember, knowledge) =
            Default::default();
        Self {
            shared,
            scope,
            clock,
            trace,
            item,
            step,
            deferred,
            history,
            output_bytes: 0,
            decided,
            at_end,
            to_remember,
            knowledge,
            project: PathBuf::new(),
            conversations: BTreeMap::new(),
        }
    }

    /// Does `work` as the step `name`, and keeps its output under that name. In a loop that retries,
    /// `work` is done again after a failure that is safe to repeat.
    pub fn step(&mut self, name: &str, mut work: impl FnMut(&mut Run) -> Result<Value>) -> Flow {
        self.step = Step { name: name.to_owned(), ..Step::default() };
        if self.recall(name)?.is_some() {
            return Ok(());
        }
        let retry = self.item.as_ref().and_then(|item| item.retry);
        let result = self.retrying(retry, |run| {
            work(run).map_err(|error| Error {
                retry_after: error.retry_after.filter(|_| !run.step.wrote),
                ..error
            })
        });
        self.step.halt.take().map_or(Ok(()), Err)?;
        self.finish(name, result)
    }

    /// The error by which work inside [`Run::step`] makes that step end with `halt`.
    pub fn halt_step(&mut self, halt: Halt) -> Error {
        self.step.halt = Some(halt);
        Error::new(Kind::Approval, "the step was halted")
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
        files::state_folder(self.shared.state_root.as_deref(), &self.shared.id)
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
        if let (Ok(output), None) = (&result, &self.item) {
            match limits::spend((MAX_OUTPUT_MIB << 20) - self.output_bytes, output, 1) {
                Some(room) => self.output_bytes = (MAX_OUTPUT_MIB << 20) - room,
                None => {
                    let message = format!(
                        "the run's outputs pass the limit of {MAX_OUTPUT_MIB} MiB; in a loop, `keep` fewer"
                    );
                    result = Err(Error::new(Kind::Expression, message));
                }
            }
        }
        if let Err(error) = &mut result {
            // Later steps can read a failed item's message.
            error.message = self.shared.secrets.masker.text(&error.message).into_owned();
        }
        let step = match &self.item {
            Some(item) => format!("{}[{}].{name}", item.of, item.index),
            None => name.to_owned(),
        };
        let waits = std::mem::take(&mut self.step.waits);
        let confidence = self.step.confidence.filter(|_| self.step.name == name);
        self.trace.push(Entry { step, error: result.as_ref().err().cloned(), waits, confidence });

        let output = result.map_err(|error| Halt::Failed { step: Some(name.to_owned()), error })?;
        self.note_done(name, &output);
        self.scope.insert(name, output);
        Ok(())
    }

    /// Does what was left for the end, but for the first `others` things. If one fails, so does the run.
    pub(crate) fn wind_up(&mut self, others: usize, mut ending: Flow) -> Flow {
        for work in self.at_end.split_off(others).into_iter().rev() {
            let done = work(self, &ending);
            if let (Err(error), false) = (done, matches!(ending, Err(Halt::Failed { .. }))) {
                ending = Err(error.into());
            }
        }
        ending
    }
}
