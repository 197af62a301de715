//! Why a step failed, and why a list of steps ended early.

use std::fmt;
use std::time::Duration;

use crate::approval::Pending;

/// The result of work inside one step.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The result of a step: go on, or halt.
pub type Flow<T = ()> = std::result::Result<T, Halt>;

/// A failure inside one step.
#[derive(Clone, Debug)]
pub struct Error {
    /// The class of failure. It stays the same when the wording changes.
    pub kind: Kind,
    /// What went wrong, for a person.
    pub message: String,
    /// The least wait before another attempt, when one is both safe and worth making.
    pub retry_after: Option<Duration>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A variable or setting is missing or malformed.
    Setup,
    /// An expression failed, or gave the wrong sort of value.
    Expression,
    /// A `validate` step was false. The message is the author's.
    Validate,
    /// Data does not fit the request that it was meant for.
    Input,
    /// A request or a secret was bound for a host that is not allowed.
    Permission,
    /// The connection failed.
    Network,
    /// No whole answer came in time.
    Timeout,
    /// The status was not 2xx.
    Http,
    /// The answer was too large, malformed or without the part asked for.
    Response,
    /// A `failure_when` rule fired.
    FailureWhen,
    /// The model refused, was cut off or broke its schema.
    Model,
    /// A loop's items failed.
    Loop,
    /// A model was less sure than it must be.
    Guardrail,
    /// A person said no. The message is theirs.
    Rejected,
    /// Nobody could be asked, or the run is not the one that was approved.
    Approval,
    /// The state between runs could not be read or written.
    State,
}

/// Why the steps after this one do not run.
#[derive(Clone, Debug)]
pub enum Halt {
    /// A step failed.
    Failed {
        /// The step, unless the failure came between steps.
        step: Option<String>,
        /// What went wrong.
        error: Error,
    },
    /// A step ended the run, or the loop item, as skipped.
    Skipped {
        /// The step.
        step: String,
        /// The author's reason.
        reason: String,
    },
    /// A step ended the run, or the loop item, as completed.
    Completed,
    /// A person is to decide later.
    Paused(Box<Pending>),
}

impl Error {
    /// A failure that another attempt would not mend.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }

    /// Allows another attempt, after at least `wait`, if `allowed`.
    pub fn retry_if(mut self, allowed: bool, wait: Duration) -> Self {
        self.retry_after = allowed.then_some(wait);
        self
    }

    /// Puts `context` in front of the message.
    pub fn within(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }
}

const KIND_NAMES: [(Kind, &str); 16] = [
    (Kind::Setup, "setup"),
    (Kind::Expression, "expression"),
    (Kind::Validate, "validate"),
    (Kind::Input, "input"),
    (Kind::Permission, "permission"),
    (Kind::Network, "network"),
    (Kind::Timeout, "timeout"),
    (Kind::Http, "http"),
    (Kind::Response, "response"),
    (Kind::FailureWhen, "failure_when"),
    (Kind::Model, "model"),
    (Kind::Loop, "loop"),
    (Kind::Guardrail, "guardrail"),
    (Kind::Rejected, "rejected"),
    (Kind::Approval, "approval"),
    (Kind::State, "state"),
];

impl Kind {
    /// The name in a trace.
    pub fn name(self) -> &'static str {
        KIND_NAMES.iter().find(|(kind, _)| *kind == self).map_or("", |(_, name)| name)
    }

    /// The reverse of [`Kind::name`].
    pub fn named(name: &str) -> Option<Self> {
        KIND_NAMES.iter().find(|(_, known)| *known == name).map(|(kind, _)| *kind)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed { step: None, error }
    }
}

/// The first `limit` characters of `text`, on one line. Mask secrets first: a cut one is not found.
pub fn excerpt(text: &str, limit: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut characters = words.flat_map(str::chars).filter(|c| !c.is_control());
    let start: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() { start + "..." } else { start }
}
