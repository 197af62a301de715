//! How a run ended. Everything in here is already masked.

use std::time::Duration;

use crate::error::{Error, Halt};
use crate::mask::Masker;
use crate::value::{self, Value};

/// A finished run.
pub struct Outcome {
    /// Each step's output by its name, up to the failure if there was one.
    pub output: Value,
    /// Why the run failed.
    pub error: Option<String>,
    /// The step that skipped the rest, and its reason.
    pub skipped: Option<(String, String)>,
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

    pub(crate) fn new(
        ending: Option<Halt>,
        output: &Value,
        trace: Vec<Entry>,
        masker: &Masker,
    ) -> Self {
        let mask = |text: &str| masker.text(text).into_owned();
        let (error, skipped) = match ending {
            Some(Halt::Failed { step: Some(step), error }) => {
                (Some(format!("Step \"{step}\": {}", error.message)), None)
            }
            Some(Halt::Failed { step: None, error }) => (Some(mask(&error.message)), None),
            Some(Halt::Skipped { step, reason }) => (None, Some((step, mask(&reason)))),
            Some(Halt::Completed) | None => (None, None),
        };
        Self { output: masker.value(output), error, skipped, trace, started: None }
    }

    /// The document that `--json` prints.
    pub fn to_json(&self) -> Value {
        let mut fields = vec![
            ("success", self.error.is_none().into()),
            ("status", status(self.error.is_none())),
            ("output", self.output.clone()),
        ];
        fields.extend(self.error.as_deref().map(|error| ("error", error.into())));
        if let Some((step, reason)) = self.skipped.clone() {
            let skipped = value::object([("step", step.into()), ("reason", reason.into())]);
            fields.push(("skipped", skipped));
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
    fn to_json(&self) -> Value {
        let mut fields =
            vec![("step", self.step.as_str().into()), ("status", status(self.error.is_none()))];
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

fn status(success: bool) -> Value {
    if success { "completed" } else { "failed" }.into()
}
