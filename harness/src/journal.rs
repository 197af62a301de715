//! What a side may tell the harness about a run, which its requests alone do not show.

use serde::{Deserialize, Serialize};

/// A side that keeps a journal numbers its requests in this header. The fake network removes it.
pub const JOURNAL_HEADER: &str = "lockstep-journal";

/// The notes of one run.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Journal {
    /// Each request, at the index that its header gives.
    pub requests: Vec<Purpose>,
    /// The loops whose items ran side by side.
    pub pools: Vec<Pool>,
}

/// What a request was for.
#[derive(Debug, Deserialize, Serialize)]
pub struct Purpose {
    /// The step that sent it.
    pub step: String,
    /// The loop, and the index of the item in it.
    pub item: Option<(String, usize)>,
    /// Whether it may be sent again when it is not known to have failed.
    pub repeatable: bool,
}

/// A loop whose items ran side by side.
#[derive(Debug, Deserialize, Serialize)]
pub struct Pool {
    /// The loop.
    pub name: String,
    /// The first item whose failure stopped the loop. Those after it need not have started.
    pub stopped_by: Option<usize>,
}

impl Journal {
    /// The pool and the item that `purpose` belongs to, if it ran beside others.
    pub(crate) fn lane(&self, purpose: &Purpose) -> Option<(&Pool, usize)> {
        let (name, index) = purpose.item.as_ref()?;
        Some((self.pools.iter().find(|pool| pool.name == *name)?, *index))
    }
}

impl Purpose {
    /// The step as a trace names it.
    pub(crate) fn label(&self) -> String {
        match &self.item {
            Some((name, index)) => format!("{name}[{index}].{}", self.step),
            None => self.step.clone(),
        }
    }
}
