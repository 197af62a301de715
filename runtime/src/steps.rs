//! The steps that compute and decide, and call nothing.

use crate::error::{Error, Flow, Halt, Kind};
use crate::expr::Expr;
use crate::run::Run;
use crate::template::Template;
use crate::text::Text;
use crate::value::{self, Value};

impl Run {
    /// Computes `fields`, each from what came before this step.
    pub fn transform(&mut self, name: &str, fields: &Template) -> Flow {
        self.step(name, |run| fields.fill(&run.scope))
    }

    /// Fails with `message` unless `assert` holds.
    pub fn validate(&mut self, name: &str, assert: Expr, message: impl Into<Text>) -> Flow {
        if self.recall(name)?.is_some() {
            return Ok(());
        }
        match self.objection(name, &assert, &message.into())? {
            Some(message) => self.finish(name, Err(Error::new(Kind::Validate, message))),
            None => self.finish(name, Ok(value::object([("passed", true.into())]))),
        }
    }

    /// Skips the rest of the run, or of the loop item, unless `assert` holds.
    pub fn skip_unless(&mut self, name: &str, assert: Expr, reason: impl Into<Text>) -> Flow {
        if self.recall(name)?.is_some() {
            return Ok(());
        }
        let Some(reason) = self.objection(name, &assert, &reason.into())? else {
            return self.finish(name, Ok(value::object([("passed", true.into())])));
        };
        let output = value::object([("passed", false.into()), ("skipped", true.into())]);
        self.finish(name, Ok(output))?;
        Err(Halt::Skipped { step: name.to_owned(), reason })
    }

    /// Decides an `if` that has no `else`.
    pub fn branch(&mut self, name: &str, condition: Expr) -> Flow<bool> {
        self.decide(name, &condition, "none")
    }

    /// Decides an `if` that has an `else`.
    pub fn either(&mut self, name: &str, condition: Expr) -> Flow<bool> {
        self.decide(name, &condition, "else")
    }

    /// Decides what the step `name` is to do. The decision leaves no output of its own.
    pub fn condition(&mut self, name: &str, condition: Expr) -> Flow<bool> {
        let holds =
            self.once(name, |run| Ok(run.or_fail(name, condition.boolean(&run.scope))?.into()))?;
        Ok(holds.as_bool() == Some(true))
    }

    /// Picks the one of `cases` that `on` spells, where no match runs nothing.
    pub fn switch(&mut self, name: &str, on: Expr, cases: &Template) -> Flow<String> {
        self.pick(name, &on, cases, "none")
    }

    /// Picks the one of `cases` that `on` spells, where no match runs a default.
    pub fn switch_or_default(&mut self, name: &str, on: Expr, cases: &Template) -> Flow<String> {
        self.pick(name, &on, cases, "default")
    }

    /// Ends the run, or the loop item, as skipped.
    pub fn skip(&mut self, name: &str, reason: impl Into<Text>) -> Flow {
        let reason = self.stop(name, &reason.into(), "skipped")?;
        Err(Halt::Skipped { step: name.to_owned(), reason })
    }

    /// Ends the run, or the loop item, as completed.
    pub fn complete(&mut self, name: &str, reason: impl Into<Text>) -> Flow {
        self.stop(name, &reason.into(), "completed")?;
        Err(Halt::Completed)
    }

    fn objection(&mut self, name: &str, assert: &Expr, message: &Text) -> Flow<Option<String>> {
        let holds = assert.boolean(&self.scope);
        let objection =
            holds.and_then(|holds| (!holds).then(|| message.fill(&self.scope)).transpose());
        self.or_fail(name, objection)
    }

    fn decide(&mut self, name: &str, condition: &Expr, otherwise: &str) -> Flow<bool> {
        if let Some(output) = self.recall(name)? {
            return Ok(output.get("taken").and_then(Value::as_str) == Some("then"));
        }
        let holds = self.or_fail(name, condition.boolean(&self.scope))?;
        let taken = if holds { "then" } else { otherwise };
        self.finish(name, Ok(value::object([("taken", taken.into())])))?;
        Ok(holds)
    }

    fn pick(&mut self, name: &str, on: &Expr, cases: &Template, otherwise: &str) -> Flow<String> {
        if let Some(output) = self.recall(name)? {
            return Ok(output.get("value").and_then(Value::as_str).unwrap_or_default().to_owned());
        }
        let spelled = self.or_fail(name, self.spelled(on))?;
        let case = Template::String(spelled.clone());
        let known = matches!(cases, Template::List(cases) if cases.contains(&case));
        let taken = if known { &spelled } else { otherwise };
        let output = value::object([("taken", taken.into()), ("value", spelled.as_str().into())]);
        self.finish(name, Ok(output))?;
        Ok(spelled)
    }

    /// The value of `expr` as text. It must be a single one.
    pub fn spelled(&self, expr: &Expr) -> Result<String, Error> {
        match expr.evaluate(&self.scope)? {
            single @ (Value::String(_) | Value::Number(_) | Value::Bool(_)) => {
                Ok(value::to_text(&single).into_owned())
            }
            other => Err(expr.unexpected(&other, "text, a number or a boolean")),
        }
    }

    fn stop(&mut self, name: &str, reason: &Text, status: &str) -> Flow<String> {
        let reason = self.or_fail(name, reason.fill(&self.scope))?;
        let fields =
            [("stopped", true.into()), ("status", status.into()), ("reason", (*reason).into())];
        self.finish(name, Ok(value::object(fields)))?;
        Ok(reason)
    }

    /// The value of `result`, or else the step `name` fails.
    pub(crate) fn or_fail<T>(&mut self, name: &str, result: Result<T, Error>) -> Flow<T> {
        result.map_err(|error| self.finish(name, Err(error.clone())).err().unwrap_or(error.into()))
    }
}
