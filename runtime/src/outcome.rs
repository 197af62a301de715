//! How a run ended. Everything in here is already masked.

use std::time::Duration;

use crate::approval::{Decision, Pending, Question};
use crate::error::{Error, Halt, Kind};
use crate::mask::Masker;
use crate::run::Run;
use crate::value::{self, Value};

/// A finished run.
pub struct Outcome {
    /// Each step's output by its name, up to the failure if there was one.
    pub output: Value,
    /// Why the run failed.
    pub error: Option<String>,

    /// Whether that was because a person said no.
    pub rejected: bool,
    /// The step that skipped the rest, and its reason.
    pub skipped: Option<(String, String)>,
    /// The question that it waits on, in the store.
    pub pending: Option<Pending>,
    /// What people were asked, and what they said.
    pub decided: Vec<(Question, Decision)>,
    /// The steps that ran. A loop's come in item order, before the loop's own.
    pub trace: Vec<Entry>,
    /// What `$now()` gave, unless the run did not start.
    pub started: Option<jiff::Timestamp>,
}

/// One step that ran.
pub struct Entry {
    /// Its name; `loop[index].name` inside a loop.
    pub step: String,
    /// Why it failed.
    pub error: Option<Error>,
    /// What it waited for retries and pacing.
    pub waits: Vec<Duration>,
    /// How sure its model said that it was.
    pub confidence: Option<f64>,
}

impl Outcome {
    /// A run that failed before its first step.
    pub fn not_started(error: Error, masker: &Masker) -> Self {
        Self::new(Some(error.into()), &value::object::<&str>([]), Vec::new(), masker)
    }

    /// A run that `by` dropped before its first step.
    pub fn skipped(by: &str, reason: &str) -> Self {
        let ending = Halt::Skipped { step: by.to_owned(), reason: reason.to_owned() };
        Self::new(Some(ending), &value::object::<&str>([]), Vec::new(), &Masker::default())
    }

    pub(crate) fn of(run: Run, ending: Option<Halt>) -> Self {
        let output = value::object(run.scope.outputs().map(|(name, at)| (name, at.clone())));
        let started = jiff::Timestamp::from_millisecond(run.scope.started_ms).ok();
        Self {
            started,
            decided: run.decided,
            ..Self::new(ending, &output, run.trace, &run.shared.secrets.masker)
        }
    }

    fn new(ending: Option<Halt>, output: &Value, trace: Vec<Entry>, masker: &Masker) -> Self {
        let mask = |text: &str| masker.text(text).into_owned();
        let rejected =
            matches!(&ending, Some(Halt::Failed { error, .. }) if error.kind == Kind::Rejected);
        let pending = if let Some(Halt::Paused(pending)) = &ending {
            Some((**pending).clone())
        } else {
            None
        };
        let (error, skipped) = match ending {
            Some(Halt::Failed { step: Some(step), error }) => {
                (Some(format!("Step \"{step}\": {}", error.message)), None)
            }
            Some(Halt::Failed { step: None, error }) => (Some(mask(&error.message)), None),
            Some(Halt::Skipped { step, reason }) => (None, Some((step, mask(&reason)))),
            Some(Halt::Paused(at)) if at.unanswered => (
                Some(format!(
                    "Step \"{}\": nobody answered, so the run is stored for `approve` or `reject`",
                    at.question.step
                )),
                None,
            ),
            Some(Halt::Completed | Halt::Paused(_)) | None => (None, None),
        };
        let (output, decided) = (masker.value(output), Vec::new());
        Self { output, error, rejected, skipped, pending, decided, trace, started: None }
    }

    /// `completed`, `awaiting_approval`, `rejected` or `failed`.
    pub fn status(&self) -> &'static str {
        if self.pending.is_some() {
            "awaiting_approval"
        } else {
            status(self.error.is_some(), self.rejected)
        }
    }

    /// The document that `--json` prints.
    pub fn to_json(&self) -> Value {
        let mut fields = vec![
            ("success", self.error.is_none().into()),
            ("status", self.status().into()),
            ("output", self.output.clone()),
        ];
        fields.extend(self.error.as_deref().map(|error| ("error", error.into())));
        if let Some((step, reason)) = self.skipped.clone() {
            let skipped = value::object([("step", step.into()), ("reason", reason.into())]);
            fields.push(("skipped", skipped));
        }
        fields.extend(self.pending.iter().map(|Pending { question, key, .. }| {
            ("pending", with(question.to_json(), "key", key.as_str().into()))
        }));
        if !self.decided.is_empty() {
            let all = self.decided.iter().map(|(question, decision)| {
                with(question.to_json(), "approved", decision.approved.into())
            });
            fields.push(("approvals", Value::array(all.collect())));
        }
        fields.push(("trace", Value::array(self.trace.iter().map(Entry::to_json).collect())));
        value::object(fields)
    }

    /// A line for each failed loop item.
    pub fn failed_items(&self) -> impl Iterator<Item = String> {
        // A failure outside a loop is the last entry, and is the run's own error.
        let ends_run = self.trace.last().is_some_and(|entry| entry.error.is_some());
        let entries = &self.trace[..self.trace.len() - usize::from(ends_run)];
        entries.iter().filter_map(|entry| {
            entry.error.as_ref().map(|error| format!("{} failed: {error}", entry.step))
        })
    }
}

impl Entry {
    /// As a trace lists it.
    pub fn to_json(&self) -> Value {
        let rejected = self.error.as_ref().is_some_and(|error| error.kind == Kind::Rejected);
        let status = status(self.error.is_some(), rejected);
        let mut fields = vec![("step", self.step.as_str().into()), ("status", status.into())];
        fields.extend(self.confidence.map(|confidence| ("confidence", confidence.into())));
        if let Some(error) = &self.error {
            fields.push(("error", error.message.as_str().into()));
            fields.push(("kind", error.kind.name().into()));
        }
        if !self.waits.is_empty() {
            let milliseconds = |wait: &Duration| (wait.as_secs_f64() * 1000.0).round().into();
            fields.push(("waits", Value::array(self.waits.iter().map(milliseconds).collect())));
        }
        value::object(fields)
    }
}

fn status(failed: bool, rejected: bool) -> &'static str {
    match (failed, rejected) {
        (false, _) => "completed",
        (true, false) => "failed",
        (true, true) => "rejected",
    }
}

/// `object` with one more field.
pub fn with(mut object: Value, name: &str, field: Value) -> Value {
    object.as_object_mut().map(|fields| fields.insert(name.to_owned(), field));
    object
}
