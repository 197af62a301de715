//! The words that a model is shown.

use super::Ask;
use crate::error::Result;
use crate::json;
use crate::run::Run;
use crate::value::{self, Value};

pub(super) fn first(run: &Run, ask: &Ask, schema: Option<&Value>) -> Result<String> {
    let scope = run.scope();
    let input = scope.get("input").and_then(Value::as_str).unwrap_or_default();
    let mut lines = vec![
        format!("User input: {input}"),
        format!("Step: {}", run.step_name()),
        format!("Action: {}", ask.action),
    ];
    if !ask.fields.is_empty() {
        lines.push(format!("Relevant fields: {}", ask.fields.join(", ")));
    }
    let query = ask.query.as_ref().map(|query| query.fill(scope)).transpose()?;
    lines.extend(query.filter(|query| !query.is_empty()).map(|query| format!("Query: {query}")));
    let carries = |name: &str| ask.context.as_ref().is_none_or(|all| all.iter().any(|n| n == name));
    let outputs = scope.outputs().filter(|(name, _)| carries(name));
    let outputs: Vec<_> = outputs.map(|(name, output)| (name, output.clone())).collect();
    if !outputs.is_empty() {
        // Masked as values: printing them first would escape an escaped secret a second time.
        let outputs = run.shared.secrets.masker.value(&value::object(outputs));
        lines.push(format!("Prior step outputs: {}", json::compact(&outputs)));
    }
    if let Some(schema) = schema {
        lines.push("Respond with only a JSON object that matches this JSON Schema:".to_owned());
        lines.push(json::pretty(schema));
    }
    Ok(lines.join("\n"))
}

pub(super) fn correction(first: &str, problems: &str, answer: &str) -> String {
    let answer = json::compact(&json::parse(answer).unwrap_or_else(|_| answer.into()));
    format!(
        "{first}\nYour last answer had these problems: {problems}\n\
         That answer was: {answer}\nRespond with only the corrected JSON object."
    )
}
