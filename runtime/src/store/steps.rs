//! The steps that leave something for later runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::seal::unseal;
use super::{Memory, Sealer, Store};
use crate::cli::tell;
use crate::env::Env;
use crate::error::{Flow, Halt, Result};
use crate::expr::Expr;
use crate::json;
use crate::run::{Run, Workflow};
use crate::template::Template;
use crate::value::{self, Value};

impl Run {
    /// Skips the rest of the run, or of the loop item, if one with the same `key` is going on or got
    /// through in the last `seconds`. One that fails or is rejected gives its key back.
    pub fn dedupe(&mut self, name: &str, key: Expr, seconds: i64) -> Flow {
        if self.recall(name)?.is_some() {
            return Ok(());
        }
        let key = self.or_fail(name, self.spelled(&key))?;
        let key = self.shared.secrets.masker.text(&key).into_owned();
        if let Some(item) = &self.item {
            item.await_turn.iter().for_each(|wait| wait(item.index, name, &key));
        }
        let objection = self.claim(name, &key, seconds);
        let objection = self.or_fail(name, objection)?;
        let output = [("duplicate", objection.is_some().into()), ("key", key.into())];
        self.finish(name, Ok(value::object(output)))?;
        objection.map_or(Ok(()), |reason| Err(Halt::Skipped { step: name.to_owned(), reason }))
    }

    /// Computes `fields`, which later runs read under `state` if this one completes.
    pub fn remember(&mut self, name: &str, fields: &Template) -> Flow {
        self.transform(name, fields)?;
        let fields = self.scope.get(name).and_then(Value::as_object).into_iter().flatten();
        self.to_remember.extend(fields.map(|(name, field)| (name.clone(), field.clone())));
        Ok(())
    }

    /// Takes `key` for this run, or says why not.
    fn claim(&mut self, step: &str, key: &str, seconds: i64) -> Result<Option<String>> {
        let (store, now) = (Store::of_run(self)?, self.clock.now().as_millisecond());
        // Two loops may each have a step of this name.
        let step = self.item.as_ref().map_or(step.to_owned(), |at| format!("{}[].{step}", at.of));
        let objection = store.change(|data| {
            data.execute("DELETE FROM claims WHERE until <= ?", [now])?;
            let held = "SELECT owner FROM claims WHERE step = ? AND key = ?";
            let holder = data.query_row(held, [&step, key], |row| row.get::<_, Option<String>>(0));
            match holder.optional()? {
                Some(None) => return Ok(Some(format!("seen within {}", duration(seconds)))),
                Some(Some(owner)) if store.is_alive(&owner) => {
                    return Ok(Some("is being worked on".to_owned()));
                }
                _ => {}
            }
            let take = "REPLACE INTO claims VALUES (?, ?, ?, ?)";
            data.execute(take, params![step, key, store.owner, i64::MAX]).map(|_| None)
        })?;
        if objection.is_none() {
            self.at_end.push(Box::new(settle(store, step, key.to_owned(), seconds)));
        }
        Ok(objection.map(|why| format!("duplicate key \"{key}\" {why}")))
    }
}

fn settle(
    store: Arc<Store>,
    step: String,
    key: String,
    seconds: i64,
) -> impl FnOnce(&Run, &Flow) -> Result<()> {
    move |run, ending| {
        let until = run.clock.now().as_millisecond().saturating_add(seconds.saturating_mul(1000));
        let failed = match ending {
            Err(Halt::Paused(pending)) => pending.unanswered,
            other => matches!(other, Err(Halt::Failed { .. })),
        };
        let settled = store.change(|data| match failed {
            true => data.execute("DELETE FROM claims WHERE step = ? AND key = ?", [step, key]),
            false => data
                .execute("REPLACE INTO claims VALUES (?, ?, NULL, ?)", params![step, key, until]),
        });
        settled.map(drop)
    }
}

impl Store {
    /// All that runs have remembered, with secrets masked.
    pub fn remembered(&self) -> Result<Value> {
        self.recall(&Env::default())
    }

    /// The same, with the secrets that `env` has put back.
    pub(super) fn recall(&self, env: &Env) -> Result<Value> {
        self.change(|data| {
            let mut all = data.prepare("SELECT name, value FROM remembered ORDER BY name")?;
            let field = |name: String, sealed: String| {
                let text = unseal(&sealed, env);
                (name, json::parse(&text).unwrap_or_else(|_| text.into()))
            };
            let fields = all.query_map([], |row| Ok(field(row.get(0)?, row.get(1)?)))?;
            Ok(value::object(fields.collect::<rusqlite::Result<Vec<_>>>()?))
        })
    }

    /// What runs have remembered, the dedupe keys that count at `now`, and how `workflow` uses them.
    pub fn snapshot(&self, workflow: &Workflow, now: i64) -> Result<[(&'static str, Value); 3]> {
        let query =
            "SELECT step, key, until FROM claims WHERE owner IS NULL AND until > ? ORDER BY 1, 2";
        let read = |row: &rusqlite::Row| {
            let until = Timestamp::from_millisecond(row.get(2)?).unwrap_or(Timestamp::MAX);
            let texts = [row.get::<_, String>(0)?, row.get(1)?, until.to_string()];
            Ok(value::object(["step", "key", "until"].into_iter().zip(texts.map(Value::from))))
        };
        let keys = self.change(|data| data.prepare(query)?.query_map([now], read)?.collect())?;
        Ok([
            ("state", self.remembered()?),
            ("keys", Value::array(keys)),
            ("memory", Memory::of(workflow).map_or(Value::Null, Memory::describe)),
        ])
    }

    /// Stores `fields`, where null forgets one. A value that is no longer as in `before` is newer
    /// than the run that started from `before`, and stays.
    pub fn remember(
        &self,
        fields: &BTreeMap<String, Value>,
        before: Option<&Value>,
        sealer: Sealer<'_>,
    ) -> Result<()> {
        self.change(|data| {
            for (name, field) in fields {
                let read = "SELECT value FROM remembered WHERE name = ?";
                let stored: Option<String> =
                    data.query_row(read, [name], |at| at.get(0)).optional()?;
                if before.is_some_and(|before| {
                    before.get(name).map(json::compact)
                        != stored.map(|sealed| unseal(&sealed, sealer.env))
                }) {
                    tell(&format!("state.{name} has changed since this run started, and is kept"));
                } else if field.is_null() {
                    data.execute("DELETE FROM remembered WHERE name = ?", [name])?;
                } else {
                    data.execute(
                        "REPLACE INTO remembered VALUES (?, ?)",
                        [name, &sealer.seal(&json::compact(field))],
                    )?;
                }
            }
            Ok(())
        })
    }
}

fn duration(seconds: i64) -> String {
    let mut units = [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter();
    let (size, unit) = units.find(|(size, _)| seconds % size == 0).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}
