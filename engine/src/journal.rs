//! What the interpreter tells the harness about a run, which the requests alone do not show.

use std::sync::{Mutex, PoisonError};

use runtime::http::Outgoing;
use runtime::prelude::{Flow, Foreach, Halt, OnError, Run};

/// The notes of one run.
pub struct Journal {
    /// The header that ties a request to its note. The fake network removes it.
    header: &'static str,
    notes: Mutex<Notes>,
}

/// What was noted.
#[derive(Default)]
pub struct Notes {
    /// Each request, at the index that its header gives.
    pub requests: Vec<RequestNote>,
    /// Each item of a loop whose items run side by side.
    pub items: Vec<ItemNote>,
}

/// What a request was for.
pub struct RequestNote {
    /// The step that sent it.
    pub step: String,
    /// The loop, and the index of the item in it.
    pub item: Option<(String, usize)>,
    /// Whether it may be sent again when it is not known to have failed.
    pub repeatable: bool,
}

/// How an item of a concurrent loop ended.
pub struct ItemNote {
    /// The loop.
    pub of: String,
    /// The item's index.
    pub index: usize,
    /// Whether its failure keeps later items from starting.
    pub stops_loop: bool,
}

impl Journal {
    /// A journal that numbers requests in the lower-case header `header`.
    pub fn new(header: &'static str) -> Self {
        Self { header, notes: Mutex::default() }
    }

    /// Takes what was noted.
    pub fn take(&self) -> Notes {
        self.note(std::mem::take)
    }

    pub(crate) fn request(&self, run: &Run, outgoing: &mut Outgoing) {
        let item = run.item().map(|item| (item.of.clone(), item.index));
        let (step, repeatable) = (run.step_name().to_owned(), outgoing.repeatable);
        self.note(|notes| {
            outgoing.headers.insert(self.header, notes.requests.len().into());
            notes.requests.push(RequestNote { step, item, repeatable });
        });
    }

    pub(crate) fn item_ended(&self, run: &Run, each: &Foreach, ending: &Flow) {
        let Some(item) = run.item().filter(|_| each.concurrency > 1) else { return };
        let stops_loop =
            each.on_error == OnError::Fail && matches!(ending, Err(Halt::Failed { .. }));
        let note = ItemNote { of: item.of.clone(), index: item.index, stops_loop };
        self.note(|notes| notes.items.push(note));
    }

    fn note<T>(&self, change: impl FnOnce(&mut Notes) -> T) -> T {
        change(&mut self.notes.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
