//! What becomes of an answer that the model is not sure of.

use crate::error::{Error, Flow, Kind};
use crate::json;
use crate::run::Run;
use crate::value::Value;

impl Run {
    /// Fails if the model step `name`, which has just run, was less sure than `threshold`.
    pub fn require_confidence(&mut self, name: &str, threshold: f64) -> Flow {
        let Some(doubt) = self.doubt(name, threshold)? else { return Ok(()) };
        self.or_fail(name, Err(Error::new(Kind::Guardrail, doubt)))
    }

    /// Asks a person if the model step `name`, which has just run, was less sure than `threshold`.
    pub fn escalate_below(&mut self, name: &str, threshold: f64) -> Flow {
        let Some(doubt) = self.doubt(name, threshold)? else { return Ok(()) };
        let answer = self.scope.get(name).map(|answer| self.shared.secrets.masker.value(answer));
        let answer = answer.as_ref().map(json::pretty).unwrap_or_default();
        let reason = format!("In the step \"{name}\", {doubt}. Its answer is:\n{answer}");
        self.once(name, |run| Ok(run.ask_person(name, "guardrail", &reason)?.approved.into()))?;
        Ok(())
    }

    /// How sure the model step that has just run said that it was.
    pub fn confidence(&self) -> Option<f64> {
        self.step.confidence
    }

    fn doubt(&mut self, name: &str, threshold: f64) -> Flow<Option<String>> {
        let stated =
            self.once(name, |run| Ok(run.confidence().map_or(Value::Null, Value::from)))?;
        let confidence = stated.as_f64().unwrap_or_default();
        Ok((confidence < threshold)
            .then(|| format!("the model's confidence is {confidence}, which is below {threshold}")))
    }
}
