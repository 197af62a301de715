//! Which item of a concurrent loop may start, and which must wait for another.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};

/// Hands out items in order, until one stops the loop.
pub(super) struct Queue {
    state: Mutex<Progress>,
    changed: Condvar,
    /// In virtual time, which items start must not depend on thread timing. There, an item starts
    /// exactly when all that lie this far before it have passed.
    window: Option<usize>,
}

struct Progress {
    next: usize,
    /// For each item that is finished, whether it stops the loop.
    stops: Vec<Option<bool>>,
    /// How many items at the start of the list have passed.
    passed: usize,
    stopped: bool,
    /// For each item that is running, the steps and keys with which it has asked for its turn.
    running: BTreeMap<usize, Vec<(String, String)>>,
}

impl Queue {
    pub(super) fn new(count: usize, window: Option<usize>) -> Self {
        let progress = Progress {
            next: 0,
            stops: vec![None; count],
            passed: 0,
            stopped: false,
            running: BTreeMap::new(),
        };
        Self { state: Mutex::new(progress), changed: Condvar::new(), window }
    }

    pub(super) fn take(&self) -> Option<usize> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        while state.next < state.stops.len() {
            match self.window {
                None if state.stopped => return None,
                Some(window) if state.next >= state.passed + window => {
                    if state.stops[state.passed].is_some() {
                        return None;
                    }
                    state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                }
                _ => {
                    let index = state.next;
                    state.next += 1;
                    state.running.insert(index, Vec::new());
                    return Some(index);
                }
            }
        }
        None
    }

    /// Waits until each earlier item has ended, or has come to `step` with another key. So items that
    /// share a key fare as they would in turn.
    pub(super) fn await_turn(&self, index: usize, step: &str, key: &str) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.running.entry(index).or_default().push((step.to_owned(), key.to_owned()));
        self.changed.notify_all();
        let is_clear = |asked: &Vec<(String, String)>| {
            asked.iter().any(|(at, with)| at == step && with != key)
        };
        drop(self.changed.wait_while(state, |state| {
            !state.running.range(..index).all(|(_, asked)| is_clear(asked))
        }));
    }

    pub(super) fn finish(&self, index: usize, stops: bool) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.running.remove(&index);
        state.stops[index] = Some(stops);
        state.stopped |= stops;
        while state.stops.get(state.passed) == Some(&Some(false)) {
            state.passed += 1;
        }
        self.changed.notify_all();
    }
}
