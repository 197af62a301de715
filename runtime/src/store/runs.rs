//! Stored runs. Each is `queued`, `running` or `awaiting_approval`, until it ends.
//!
//! A run is marked as running before its first step. So one that a crash cut short is found to be
//! `interrupted`, and is reported. Only `retry` starts it again.

use std::panic::{self, AssertUnwindSafe};

use rusqlite::{OptionalExtension, Row, Transaction, named_params, params};

use super::{Store, digest};
use crate::approval::{Decision, Question};
use crate::cli::tell;
use crate::error::{Error, Kind, Result};
use crate::json;
use crate::outcome::{Outcome, with};
use crate::run::Start;
use crate::value::{self, Value};

const DAY_MS: i64 = 86_400_000;
const APPROVAL_DAYS: i64 = 7;
/// How long a run is kept after it has ended, and how long if it may need someone's attention.
const KEPT_DAYS: [i64; 2] = [7, 30];
const TROUBLED: &str = "('failed', 'interrupted', 'expired')";
const ID_LENGTH: usize = 16;

/// A run that this process has marked as running.
pub struct Taken {
    /// Its id.
    pub id: String,
    input: Option<String>,
    trigger: Option<String>,
    resume: Option<(String, Decision)>,
}

/// Why a run could not be decided or retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// There is none such.
    Unknown,
    /// It is not waiting for that.
    Settled,
    /// The workflow is no longer the one that paused.
    Changed,
}

impl Refusal {
    /// Its code, and its reason in words.
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::Unknown => ("approval_not_found", "there is no such run or approval"),
            Self::Settled => ("already_resolved", "that run is not waiting for this"),
            Self::Changed => (
                "spec_changed",
                "the workflow has changed since it paused, so it can only be rejected",
            ),
        }
    }
}

/// Adds a run that is to start, and gives its id. Ids differ even after the database is replaced,
/// so that an old button cannot decide a new run.
pub fn add(
    data: &Transaction,
    input: &str,
    trigger: Option<&str>,
    now: i64,
) -> rusqlite::Result<String> {
    let insert = "INSERT INTO runs (status, time, input, trigger) VALUES ('queued', ?, ?, ?)";
    data.prepare_cached(insert)?.execute(params![now, input, trigger])?;
    let number = data.last_insert_rowid();
    let id = digest(&[&now.to_string(), &number.to_string()])[..ID_LENGTH].to_owned();
    data.prepare_cached("UPDATE runs SET id = ? WHERE number = ?")?.execute(params![id, number])?;
    Ok(id)
}

impl Store {
    /// Marks the run `id`, or else the oldest that is queued, as running.
    pub fn take(&self, id: Option<&str>) -> Result<Option<Taken>> {
        let take = "UPDATE runs SET status = 'running', owner = :owner WHERE number = (
            SELECT min(number) FROM runs WHERE status = 'queued' AND (:id IS NULL OR id = :id)
        ) RETURNING id, input, trigger, record, approved, reason";
        let read = |row: &Row| {
            let (approved, reason) = (row.get::<_, Option<bool>>(4)?, row.get(5)?);
            let decision = approved.map(|approved| Decision { approved, reason });
            let resume = row.get::<_, Option<String>>(3)?.zip(decision);
            Ok(Taken { id: row.get(0)?, input: row.get(1)?, trigger: row.get(2)?, resume })
        };
        let arguments = named_params! { ":owner": self.owner, ":id": id };
        self.change(|data| data.prepare_cached(take)?.query_row(arguments, read).optional())
    }

    /// Does the run that was taken, and notes how it ended.
    pub fn work(
        &self,
        taken: Taken,
        start: Start,
        now: i64,
        run: impl FnOnce(Start) -> Outcome,
    ) -> Outcome {
        let Taken { id, input, trigger, resume } = taken;
        let input = input.unwrap_or_default();
        let start = Start { id: Some(id.clone()), input, trigger, resume, ..start };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(start))).unwrap_or_else(|_| {
            Outcome::not_started(Error::new(Kind::Setup, "the run panicked"), &Default::default())
        });
        let (status, report) = (outcome.status(), json::compact(&outcome.to_json()));
        let noted = self.change(|data| match &outcome.pending {
            // It may have been decided already, and be another worker's by now.
            Some(pending) => data.execute(
                "UPDATE runs SET report = ? WHERE id = ? AND key = ? AND status = ?",
                [&report, &id, &pending.key, status],
            ),
            None => {
                let end = "UPDATE runs SET status = ?1, report = ?2, time = ?3, owner = NULL,
                    input = iif(?1 = 'failed', input, NULL), record = iif(?1 = 'failed', record, NULL),
                    trigger = iif(?1 = 'failed', trigger, NULL) WHERE id = ?4";
                data.prepare_cached(end)?.execute(params![status, report, now, id])
            }
        });
        noted
            .err()
            .into_iter()
            .for_each(|why| tell(&format!("error: run {id} is not noted: {why}")));
        outcome
    }

    /// Queues the run that waits under `key`, with `decision`. Of several callers, one wins.
    pub fn decide(
        &self,
        key: &str,
        decision: &Decision,
        source: &str,
        now: i64,
    ) -> Result<Result<String, Refusal>> {
        self.change(|data| {
            expire(data, now)?;
            let id = run_of(key);
            let find = "SELECT key IS ?2 AND status = 'awaiting_approval', source IS ?3
                FROM runs WHERE id = ?1 AND status != 'expired'";
            let found =
                data.query_row(find, [id, key, source], |row| Ok((row.get(0)?, row.get(1)?)));
            match found.optional()? {
                None => return Ok(Err(Refusal::Unknown)),
                Some((false, _)) => return Ok(Err(Refusal::Settled)),
                Some((true, false)) if decision.approved => return Ok(Err(Refusal::Changed)),
                Some((true, _)) => {}
            }
            let queue = "UPDATE runs SET status = 'queued', approved = ?, reason = ?, report = NULL
                WHERE id = ?";
            data.execute(queue, params![decision.approved, decision.reason, id])?;
            Ok(Ok(id.to_owned()))
        })
    }

    /// Queues a run that failed or was interrupted, from its top or from its last approval.
    pub fn retry(&self, id: &str) -> Result<Result<String, Refusal>> {
        let queue = "UPDATE runs SET status = 'queued', report = NULL
            WHERE id = ? AND status IN ('failed', 'interrupted')";
        Ok(match self.change(|data| data.execute(queue, [id]))? {
            0 if self.describe(id)?.is_none() => Err(Refusal::Unknown),
            0 => Err(Refusal::Settled),
            _ => Ok(id.to_owned()),
        })
    }

    /// Reports the runs that a crash cut short or that waited too long, and drops old ones.
    pub fn tidy(&self, now: i64) -> Result<()> {
        self.change(|data| {
            let mut running =
                data.prepare("SELECT id, owner FROM runs WHERE status = 'running'")?;
            let running = running.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
            let running: Vec<(String, String)> = running.collect::<rusqlite::Result<_>>()?;
            for (id, _) in running.into_iter().filter(|(_, owner)| !self.is_alive(owner)) {
                let mark = "UPDATE runs SET status = 'interrupted', time = ? WHERE id = ?";
                data.execute(mark, params![now, id])?;
                tell(&format!(
                    "run {id} was interrupted, and may be done in part; `retry` runs it again"
                ));
            }
            expire(data, now)?;
            let [usual, troubled] = KEPT_DAYS.map(|days| now - days * DAY_MS);
            let drop_old = format!(
                "DELETE FROM runs WHERE status IN ('completed', 'rejected') AND time < ?
                    OR status IN {TROUBLED} AND time < ?"
            );
            data.execute(&drop_old, [usual, troubled]).map(drop)
        })
    }

    /// The id, status and time of the newest runs, or of those with `status`.
    pub fn list(&self, status: Option<&str>, most: u32) -> Result<Vec<Value>> {
        let query = "SELECT id, status, time FROM runs WHERE ?1 IS NULL OR status = ?1
            ORDER BY number DESC LIMIT ?2";
        self.change(|data| {
            data.prepare_cached(query)?.query_map(params![status, most], summary)?.collect()
        })
    }

    /// What [`Store::list`] gives of a run, with its report, and its input while that is kept.
    pub fn describe(&self, id: &str) -> Result<Option<Value>> {
        let read = |row: &Row| {
            let report = row.get::<_, Option<String>>(3)?.and_then(|text| json::parse(&text).ok());
            let status = value::object([("status", row.get::<_, String>(1)?.into())]);
            let input = row.get::<_, Option<String>>(4)?.map_or(Value::Null, Value::from);
            Ok(with(with(summary(row)?, "input", input), "state", report.unwrap_or(status)))
        };
        let query = "SELECT id, status, time, report, input FROM runs WHERE id = ?";
        self.change(|data| data.query_row(query, [id], read).optional())
    }

    /// Each question that waits, with its `key` and its run's `id`, the oldest first.
    pub fn approvals(&self) -> Result<Vec<Value>> {
        let read = |row: &Row| {
            let question = json::parse(&row.get::<_, String>(0)?).unwrap_or(Value::Null);
            let [key, id] = [row.get::<_, String>(1)?, row.get(2)?].map(Value::from);
            Ok(with(with(question, "key", key), "id", id))
        };
        let query =
            "SELECT question, key, id FROM runs WHERE status = 'awaiting_approval' ORDER BY number";
        self.change(|data| data.prepare_cached(query)?.query_map([], read)?.collect())
    }

    /// Gives the key, which names the run and this very pause of it.
    pub(super) fn pause(
        &self,
        id: Option<&str>,
        source: &str,
        question: &Question,
        record: &str,
        now: i64,
    ) -> Result<String> {
        self.change(|data| {
            let id = id.map_or_else(|| add(data, "", None, now), |id| Ok(id.to_owned()))?;
            let key = format!("{id}-{}", &digest(&[&json::compact(&question.to_json())])[..8]);
            let pause = "UPDATE runs SET status = 'awaiting_approval', owner = NULL, approved = NULL,
                posted = NULL, key = ?, source = ?, question = ?, record = ?, time = ? WHERE id = ?";
            let question = json::compact(&question.to_json());
            data.execute(pause, params![key, source, question, record, now, id]).map(|_| key)
        })
    }

    pub(super) fn note_posted(&self, key: &str, posted: &str) -> Result<()> {
        let note = "UPDATE runs SET posted = ? WHERE id = ? AND key = ?";
        self.change(|data| data.execute(note, [posted, run_of(key), key]).map(drop))
    }

    /// The message that announced the pause of the run `id`, once.
    pub(super) fn take_posted(&self, id: &str) -> Result<Option<String>> {
        self.change(|data| {
            let posted =
                data.query_row("SELECT posted FROM runs WHERE id = ?", [id], |row| row.get(0));
            data.execute("UPDATE runs SET posted = NULL WHERE id = ?", [id]).and(posted)
        })
    }
}

fn run_of(key: &str) -> &str {
    key.split('-').next().unwrap_or_default()
}

fn expire(data: &Transaction, now: i64) -> rusqlite::Result<()> {
    let mut expire = data.prepare_cached(
        "UPDATE runs SET status = 'expired', time = ?1, record = NULL, report = NULL
            WHERE status = 'awaiting_approval' AND time <= ?2 RETURNING id",
    )?;
    for id in
        expire.query_map([now, now - APPROVAL_DAYS * DAY_MS], |row| row.get::<_, String>(0))?
    {
        tell(&format!("run {} has expired: nobody decided it in {APPROVAL_DAYS} days", id?));
    }
    Ok(())
}

fn summary(row: &Row) -> rusqlite::Result<Value> {
    let time = jiff::Timestamp::from_millisecond(row.get(2)?).unwrap_or_default();
    let texts = [row.get::<_, String>(0)?, row.get(1)?, format!("{time:.0}")];
    Ok(value::object(["id", "status", "time"].into_iter().zip(texts.map(Value::from))))
}
