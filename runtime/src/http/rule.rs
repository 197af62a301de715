//! `failure_when`: how a service says under a 2xx status that it failed.

use crate::error::Result;
use crate::template::Template;
use crate::value::{self, Value};
use crate::{json, path, schema};

/// A test on one part of an answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// The part.
    pub path: String,
    /// What makes it a failure.
    pub test: Test,
    /// The part that says why.
    pub message_path: Option<String>,
    /// The service did nothing, so the request may be sent again, whatever its method.
    pub retryable: bool,
}

/// What a [`Rule`] looks for.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// The part is there, and not null.
    Present,
    /// The part is missing or null.
    Absent,
    /// The part is this value.
    Equals(Template),
    /// The part is text in which this regular expression matches.
    Matches(String),
}

impl Rule {
    /// A rule without a message, whose failure is final.
    pub fn new(path: &str, test: Test) -> Self {
        Self { path: path.to_owned(), test, message_path: None, retryable: false }
    }

    /// Fires when `path` is there, and not null.
    pub fn present(path: &str) -> Self {
        Self::new(path, Test::Present)
    }

    /// Fires when `path` is missing or null.
    pub fn absent(path: &str) -> Self {
        Self::new(path, Test::Absent)
    }

    /// Fires when `path` is `value`.
    pub fn equals(path: &str, value: impl Into<Template>) -> Self {
        Self::new(path, Test::Equals(value.into()))
    }

    /// Fires when `pattern` matches in the text at `path`.
    pub fn matches(path: &str, pattern: &str) -> Self {
        Self::new(path, Test::Matches(pattern.to_owned()))
    }

    /// Reports the text at `path`.
    pub fn quoting(self, path: &str) -> Self {
        Self { message_path: Some(path.to_owned()), ..self }
    }

    /// Allows another attempt.
    pub fn retryable(self) -> Self {
        Self { retryable: true, ..self }
    }

    /// The reason, if the rule fires on `answer`.
    pub(super) fn objection(&self, answer: &Value) -> Result<Option<String>> {
        let found = path::lookup(answer, &self.path)?;
        let present = found.is_some_and(|found| !found.is_null());
        let fires = match (&self.test, found) {
            (Test::Present, _) => present,
            (Test::Absent, _) => !present,
            (Test::Equals(wanted), Some(found)) => Template::from(found) == *wanted,
            (Test::Matches(pattern), Some(Value::String(text))) => schema::matches(pattern, text)?,
            _ => false,
        };
        if !fires {
            return Ok(None);
        }
        let quoted = self.message_path.as_ref().map(|at| path::lookup(answer, at)).transpose()?;
        Ok(Some(match (quoted.flatten(), found) {
            (Some(message), _) => value::to_text(message).into_owned(),
            (None, Some(found)) => format!("`{}` is {}", self.path, json::compact(found)),
            (None, None) => format!("`{}` is missing from {}", self.path, json::compact(answer)),
        }))
    }
}
