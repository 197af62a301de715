//! Stored runs. Each is `queued`, `running` or `awaiting_approval`, until it ends.
//!
//! A run is marked as running before its first step. So one that a crash cut short is found to be
//! `interrupted`, and is reported. Only `retry` starts it again.

use std::panic::{self, AssertUnwindSafe};

use rusqlite::{OptionalExtension, Row, Transaction, named_params, params};

use super::seal::unseal;
use super::{Sealer, Store, digest};
use crate::approval::{Decision, Question};
use crate::cli::tell;
use crate::env::Env;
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
    /// What [`Arrival::sealed`] gave, unless the run was first stored when it paused.
    start: Option<String>,
    resume: Option<(String, Decision)>,
}

/// What a run is to start from. A later attempt starts from the same, whatever flags that has.
pub struct Arrival<'a> {
    /// What expressions read as `input`.
    pub input: &'a str,
    /// What they read as `trigger`, unless that follows from the input.
    pub trigger: Option<&'a Value>,
    /// The vars that were typed in.
    pub vars: &'a [(String, String)],
}

impl Arrival<'_> {
    /// As it is stored.
    pub fn sealed(&self, sealer: Sealer<'_>) -> String {
        let vars = value::object(self.vars.iter().map(|(name, text)| (name, text.as_str().into())));
        let trigger = self.trigger.map(|trigger| ("trigger", trigger.clone()));
        let fields = [("input", self.input.into()), ("vars", vars)].into_iter().chain(trigger);
        sealer.seal(&json::compact(&value::object(fields)))
    }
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

/// The id of the run that was queued, or why none was.
pub type Queued = rusqlite::Result<Result<String, Refusal>>;

impl Refusal {
    /// Its code, and its reason in words.
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::Unknown => ("approval_not_found", "there is no such run or approval"),
            Self::Settled => ("already_resolved", "that run is not waiting for this"),
            Self::Changed => (
                "spec_changed",
                "the workflow has changed since it paused, or another program paused it; only that one can resume it",
            ),
        }
    }
}

/// Adds a run that is to start, and gives its id. Ids differ even after the database is replaced,
/// so that an old button cannot decide a new run.
pub fn add(data: &Transaction, arrival: Option<&str>, now: i64) -> rusqlite::Result<String> {
    let insert = "INSERT INTO runs (status, time, start) VALUES ('queued', ?, ?)";
    data.prepare_cached(insert)?.execute(params![now, arrival])?;
    let number = data.last_insert_rowid();
    let id = digest(&[&now.to_string(), &number.to_string()])[..ID_LENGTH].to_owned();
    data.prepare_cached("UPDATE runs SET id = ? WHERE number = ?")?.execute(params![id, number])?;
    Ok(id)
}

/// Queues the run that waits under `key`, with `decision`, and gives its id. Of several callers, one wins.
pub fn decide(
    data: &Transaction,
    key: &str,
    decision: &Decision,
    source: &str,
    now: i64,
) -> Queued {
    expire(data, now)?;
    let id = run_of(key);
    let find = "SELECT key IS ?2 AND status = 'awaiting_approval', source IS ?3
        FROM runs WHERE id = ?1 AND status != 'expired'";
    let found = data.query_row(find, [id, key, source], |row| Ok((row.get(0)?, row.get(1)?)));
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
}

/// Queues a run that failed or was interrupted, from its top or from its last approval.
pub fn retry(data: &Transaction, id: &str, source: &str) -> Queued {
    let find = "SELECT status IN ('failed', 'interrupted'), record IS NULL OR source IS ?2
        FROM runs WHERE id = ?1";
    let found = data.query_row(find, [id, source], |row| Ok((row.get(0)?, row.get(1)?)));
    Ok(match found.optional()? {
        None => Err(Refusal::Unknown),
        Some((false, _)) => Err(Refusal::Settled),
        Some((true, false)) => Err(Refusal::Changed),
        Some((true, true)) => {
            data.execute("UPDATE runs SET status = 'queued', report = NULL WHERE id = ?", [id])?;
            Ok(id.to_owned())
        }
    })
}

impl Store {
    /// Marks the run `id`, or else the oldest that is queued, as running.
    pub fn take(&self, data: &Transaction, id: Option<&str>) -> rusqlite::Result<Option<Taken>> {
        let take = "UPDATE runs SET status = 'running', owner = :owner WHERE number = (
            SELECT min(number) FROM runs WHERE status = 'queued' AND (:id IS NULL OR id = :id)
        ) RETURNING id, start, record, approved, reason";
        let read = |row: &Row| {
            let (approved, reason) = (row.get::<_, Option<bool>>(3)?, row.get(4)?);
            let decision = approved.map(|approved| Decision { approved, reason });
            let resume = row.get::<_, Option<String>>(2)?.zip(decision);
            Ok(Taken { id: row.get(0)?, start: row.get(1)?, resume })
        };
        let arguments = named_params! { ":owner": self.owner, ":id": id };
        data.prepare_cached(take)?.query_row(arguments, read).optional()
    }

    /// Does the run that was taken, and notes how it ended.
    pub fn work(
        &self,
        taken: Taken,
        start: Start,
        now: i64,
        run: impl FnOnce(Start) -> Outcome,
    ) -> Outcome {
        let Taken { id, start: arrival, resume } = taken;
        let resume = resume.map(|(record, decision)| (unseal(&record, &start.env), decision));
        let arrival = arrival.map(|sealed| json::parse(&unseal(&sealed, &start.env)));
        let run = |mut start: Start| match arrival.transpose() {
            Ok(arrival) => {
                arrival.into_iter().for_each(|arrival| arrive(&mut start, &arrival));
                run(start)
            }
            Err(why) => Outcome::not_started(
                Error::new(Kind::State, format!("its input is unreadable: {why}")),
                &Default::default(),
            ),
        };
        let start = Start { id: Some(id.clone()), resume, ..start };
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
                    start = iif(?1 = 'failed', start, NULL), record = iif(?1 = 'failed', record, NULL)
                    WHERE id = ?4";
                data.prepare_cached(end)?.execute(params![status, report, now, id])
            }
        });
        noted
            .err()
            .into_iter()
            .for_each(|why| tell(&format!("error: run {id} is not noted: {why}")));
        outcome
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
            let arrival =
                row.get::<_, Option<String>>(4)?.map(|sealed| unseal(&sealed, &Env::default()));
            let input = arrival
                .and_then(|text| json::parse(&text).ok()?.get("input").cloned())
                .unwrap_or(Value::Null);
            Ok(with(with(summary(row)?, "input", input), "state", report.unwrap_or(status)))
        };
        let query = "SELECT id, status, time, report, start FROM runs WHERE id = ?";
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
            let id = id.map_or_else(|| add(data, None, now), |id| Ok(id.to_owned()))?;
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

fn arrive(start: &mut Start, arrival: &Value) {
    start.input = arrival.get("input").and_then(Value::as_str).unwrap_or_default().to_owned();
    start.trigger = arrival.get("trigger").map(json::compact);
    let vars = arrival.get("vars").and_then(Value::as_object).into_iter().flatten();
    start.vars =
        vars.map(|(name, text)| (name.clone(), value::to_text(text).into_owned())).collect();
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
