//! How a paused run resumes: it runs again from the top, and what it did before is looked up.

use std::collections::VecDeque;

use crate::approval::{Approver, Decision, Question};
use crate::error::{Error, Flow, Kind};
use crate::run::Run;
use crate::value::Value;

/// What a run has done outside loops, in order and by step.
#[derive(Default)]
pub struct History {
    /// Each output and decision so far. It is kept only by a run that may pause.
    pub done: Vec<(String, Value)>,
    /// Those from before the pause that this run has not yet come to.
    pub ahead: VecDeque<(String, Value)>,
    /// The question that it paused at, with the answer.
    pub answer: Option<(Question, Decision)>,
}

impl Run {
    /// What `work` gives. A run that resumes after this point gets the same, without the work.
    pub fn once(&mut self, name: &str, work: impl FnOnce(&mut Run) -> Flow<Value>) -> Flow<Value> {
        let result = match self.look_up(name)? {
            Some(known) => known,
            None => work(self)?,
        };
        self.note_done(name, &result);
        Ok(result)
    }

    /// The output of the step `name`, put back in scope, if that ran before the pause.
    pub fn recall(&mut self, name: &str) -> Flow<Option<Value>> {
        Ok(self.look_up(name)?.inspect(|output| {
            self.note_done(name, output);
            self.scope.insert(name, output.clone());
        }))
    }

    pub(crate) fn note_done(&mut self, name: &str, result: &Value) {
        if self.item.is_none() && self.shared.approver != Approver::All {
            self.history.done.push((name.to_owned(), result.clone()));
        }
    }

    fn look_up(&mut self, name: &str) -> Flow<Option<Value>> {
        match self.history.ahead.pop_front() {
            Some((step, _)) if step != name => {
                let message = format!("before its pause, the run went to \"{step}\" here");
                self.or_fail(name, Err(Error::new(Kind::Approval, message)))
            }
            next => Ok(next.map(|(_, result)| result)),
        }
    }
}
