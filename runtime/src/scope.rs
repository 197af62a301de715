//! What expressions can see.

use crate::value::{self, Value};

/// The root object of every expression: `input`, `vars`, `trigger`, then each output so far.
#[derive(Clone, Debug)]
pub struct Scope {
    pub(crate) root: Value,
    /// The run's start, which `$now()` and `$millis()` give.
    pub(crate) started_ms: i64,
    /// How many of the first fields are no outputs.
    pub(crate) given: usize,
}

/// The names that a scope holds before the first step.
pub const RESERVED: [&str; 3] = ["input", "vars", "trigger"];

impl Scope {
    /// A scope in which expressions read the fields of `root`.
    pub fn new(root: Value, started_ms: i64) -> Self {
        Self { root, started_ms, given: RESERVED.len() }
    }

    /// A step's output, a loop's item, or one of the [`RESERVED`] names.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.root.get(name)
    }

    /// A scope at the same time that holds only `fields`.
    pub(crate) fn with_only<const N: usize>(&self, fields: [(&str, Value); N]) -> Self {
        Self::new(value::object(fields), self.started_ms)
    }

    /// Every step output and loop item, in the order in which they came.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &Value)> {
        let fields = self.root.as_object().into_iter().flatten();
        fields.skip(self.given).map(|(name, value)| (name.as_str(), value))
    }

    pub(crate) fn insert(&mut self, name: &str, value: Value) {
        if let Some(fields) = self.root.as_object_mut() {
            fields.insert(name.to_owned(), value);
        }
    }
}
