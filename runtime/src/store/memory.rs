//! What stands around each run of a workflow that keeps state.

use std::any::Any;

use super::notify::{Notifier, SLACK_SIGNING_SECRET};
use super::runs::Refusal;
use super::{Sealer, Store, digest, record};
use crate::approval::Pending;
use crate::cli::tell;
use crate::env::Env;
use crate::error::{Error, Flow, Halt, Kind, Result};
use crate::run::{Run, Start, Workflow};
use crate::value::{self, Value};
use crate::workflow::{Keeper, Steps};

/// The name under which expressions read what earlier runs remembered.
pub const STATE: &str = "state";

/// How a workflow uses its state.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// Whether expressions can read [`STATE`].
    pub shows_state: bool,
    /// Whether a run waits for the one before it, and so reads what that remembered.
    pub in_turn: bool,
    /// Where a run that pauses is announced.
    pub notifier: Option<Notifier>,
    /// A digest of the workflow's source. A run resumes only under the one that it paused under.
    pub source: String,
}

impl Memory {
    /// That of `workflow`, if it keeps state.
    pub fn of(workflow: &Workflow) -> Option<&Self> {
        (workflow.keeper.as_deref()? as &dyn Any).downcast_ref()
    }

    /// Lets expressions read what earlier runs remembered.
    pub fn show_state(&mut self) {
        self.shows_state = true;
    }

    /// Makes each run wait for the one before it.
    pub fn run_in_turn(&mut self) {
        self.in_turn = true;
    }

    /// Posts each pause to a Slack channel, with the bot token in the secret `token`.
    pub fn notify_slack(&mut self, token: &str, channel: &str) {
        self.notifier = Some(Notifier { token: token.to_owned(), channel: channel.to_owned() });
    }

    /// Adds to the text that tells this workflow from a changed one.
    pub fn source(&mut self, text: &str) {
        self.source = digest(&[&self.source, &text.replace("\r\n", "\n")]);
    }

    /// The secrets that a server needs in order to post pauses and take clicks.
    pub fn server_secrets(&self) -> Vec<String> {
        let both = |notifier: &Notifier| [notifier.token.clone(), SLACK_SIGNING_SECRET.to_owned()];
        self.notifier.iter().flat_map(both).collect()
    }

    /// The settings that no single run shows.
    pub(super) fn describe(&self) -> Value {
        value::object([
            ("in_turn", self.in_turn.into()),
            ("knows_its_source", (!self.source.is_empty()).into()),
        ])
    }

    /// Puts [`STATE`] in the scope of a run that has not had a step yet.
    pub fn show(&self, run: &mut Run, store: &Store, env: &Env) -> Result<()> {
        if self.shows_state {
            run.scope.insert(STATE, store.recall(env)?);
            run.scope.given += 1;
        }
        Ok(())
    }

    fn resume(&self, run: &mut Run, start: &Start, store: &Store) -> Flow {
        let Some((record, decision)) = &start.resume else { return Ok(()) };
        let (source, question) = record::restore(run, record)?;
        let posted = start.id.as_deref().map(|id| store.take_posted(id)).transpose()?.flatten();
        if let Some((notifier, posted)) = self.notifier.as_ref().zip(posted) {
            notifier.conclude(run, &posted, &question, decision);
        }
        if source == self.source {
            run.history.answer = Some((question, decision.clone()));
            return Ok(());
        }
        if decision.approved {
            return Err(Error::new(Kind::Approval, Refusal::Changed.describe().1).into());
        }
        run.reject(&question.step, decision)
    }

    fn pause(&self, run: &mut Run, start: &Start, store: &Store, at: &mut Pending) -> Result<()> {
        let record = sealer(run, start).seal(&record::save(run, &self.source, &at.question));
        let now = run.clock.now().as_millisecond();
        store.tidy(now)?;
        at.key = store.pause(start.id.as_deref(), &self.source, &at.question, &record, now)?;
        match self
            .notifier
            .as_ref()
            .filter(|_| !at.unanswered)
            .map(|notifier| notifier.announce(run, at))
        {
            Some(Ok(posted)) => at.posted = store.note_posted(&at.key, &posted).is_ok(),
            Some(Err(error)) => tell(&format!("the approval could not be posted: {error}")),
            None => {}
        }
        Ok(())
    }
}

impl Keeper for Memory {
    fn pausing_secret(&self) -> Option<&String> {
        Some(&self.notifier.as_ref()?.token)
    }

    fn around(&self, run: &mut Run, start: &Start, steps: Steps<'_>) -> Flow {
        let store = Store::of_run(run)?;
        let turn = self.in_turn.then(|| store.lock_for("turn")).transpose()?;
        let waited = turn.iter().try_for_each(|turn| turn.lock());
        waited.map_err(|cause| Error::new(Kind::State, format!("cannot take turns: {cause}")))?;
        self.show(run, &store, &start.env)?;
        self.resume(run, start, &store)?;

        let mut ending = steps(run);
        match &mut ending {
            Err(Halt::Paused(pending)) => self.pause(run, start, &store, pending)?,
            Err(Halt::Failed { .. }) => {}
            _ if run.to_remember.is_empty() => {}
            _ => store.remember(
                &run.to_remember,
                run.scope.get(STATE).filter(|_| self.shows_state),
                sealer(run, start),
            )?,
        }
        ending
    }
}

fn sealer<'a>(run: &'a Run, start: &'a Start) -> Sealer<'a> {
    Sealer { masker: &run.shared.secrets.masker, env: &start.env }
}
