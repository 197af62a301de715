//! All that a paused run needs in order to resume, as JSON.

use std::time::Duration;

use crate::approval::{Decision, Question};
use crate::error::{Error, Halt, Kind, Result};
use crate::json;
use crate::outcome::{Entry, with};
use crate::run::Run;
use crate::scope::Scope;
use crate::value::{self, Value};

pub(super) fn save(run: &Run, source: &str, question: &Question) -> String {
    let given = run.scope.root.as_object().into_iter().flatten().take(run.scope.given);
    let done = run.history.done.iter();
    let done = done.map(|(step, result)| Value::array(vec![step.as_str().into(), result.clone()]));
    let decided = run.decided.iter().map(|(question, _)| question.to_json());
    let mut record = value::object([
        ("source", source.into()),
        ("question", question.to_json()),
        ("started_ms", run.scope.started_ms.into()),
        ("trace", Value::array(run.trace.iter().map(Entry::to_json).collect())),
        ("approved", Value::array(decided.collect())),
    ]);
    record = with(record, "given", value::object(given.map(|(name, at)| (name, at.clone()))));
    record = with(record, "done", Value::array(done.collect()));
    if let Some(Halt::Failed { step: Some(step), error }) = &run.deferred {
        let failure = [("step", step.as_str().into()), ("error", error.message.as_str().into())];
        record = with(record, "deferred", value::object(failure));
    }
    json::compact(&record)
}

/// Makes `run` the one that `record` is of, back at its top. Gives its source and its question.
pub(super) fn restore(run: &mut Run, record: &str) -> Result<(String, Question)> {
    let restored = json::parse(record).ok().and_then(|record| read(run, &record));
    restored.ok_or_else(|| Error::new(Kind::State, "the record of the paused run is damaged"))
}

fn read(run: &mut Run, record: &Value) -> Option<(String, Question)> {
    let list = |name| record.get(name).and_then(Value::as_array);
    let root = record.get("given")?.clone();
    let (given, started_ms) = (root.as_object()?.len(), record.get("started_ms")?.as_f64()? as i64);
    run.scope = Scope { root, started_ms, given };

    let step = |pair: &Value| match pair.as_array()?.as_slice() {
        [step, result] => Some((step.as_str()?.to_owned(), result.clone())),
        _ => None,
    };
    run.history.ahead = list("done")?.iter().map(step).collect::<Option<_>>()?;
    run.trace = list("trace")?.iter().map(entry).collect::<Option<_>>()?;
    let approved = |json| Some((Question::from_json(json)?, Decision::new(true, "")));
    run.decided = list("approved")?.iter().map(approved).collect::<Option<_>>()?;
    run.deferred = record.get("deferred").and_then(|failure| {
        let error = Error::new(Kind::Loop, text(failure, "error")?);
        Some(Halt::Failed { step: text(failure, "step"), error })
    });
    Some((text(record, "source")?, Question::from_json(record.get("question")?)?))
}

fn entry(json: &Value) -> Option<Entry> {
    let kind = text(json, "kind").and_then(|name| Kind::named(&name));
    let waits = json.get("waits").and_then(Value::as_array).into_iter().flatten();
    Some(Entry {
        step: text(json, "step")?,
        error: kind.zip(text(json, "error")).map(|(kind, message)| Error::new(kind, message)),
        waits: waits.filter_map(Value::as_f64).map(|ms| Duration::from_millis(ms as u64)).collect(),
        confidence: json.get("confidence").and_then(Value::as_f64),
    })
}

fn text(object: &Value, name: &str) -> Option<String> {
    object.get(name)?.as_str().map(str::to_owned)
}
