//! The built-in words that a model is shown.

use super::{Ask, knowledge};
use crate::error::Result;
use crate::json;
use crate::run::Run;
use crate::value::{self, Value};

/// The system prompt, with the run's references.
pub fn system(run: &Run, ask: &Ask) -> String {
    knowledge::appended(&ask.system, run)
}

/// The question.
pub fn first(run: &Run, ask: &Ask) -> Result<String> {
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
    let outputs = outputs(run, ask);
    if outputs.as_object().is_some_and(|all| !all.is_empty()) {
        lines.push(format!("Prior step outputs: {}", json::compact(&outputs)));
    }
    if let Some(schema) = &ask.output_schema {
        lines.push("Respond with only a JSON object that matches this JSON Schema:".to_owned());
        lines.push(json::pretty(&schema.constant()?));
    }
    Ok(lines.join("\n"))
}

/// The earlier outputs that a prompt may carry.
pub fn outputs(run: &Run, ask: &Ask) -> Value {
    let carries = |name: &str| ask.context.as_ref().is_none_or(|all| all.iter().any(|n| n == name));
    let outputs = run.scope().outputs().filter(|(name, _)| carries(name));
    // Masked as values: printing them first would escape an escaped secret a second time.
    run.shared.secrets.masker.value(&value::object(outputs.map(|(name, at)| (name, at.clone()))))
}

/// What follows an answer that broke its schema.
pub fn correction(problems: &str, answer: &str) -> String {
    let answer = json::compact(&json::parse(answer).unwrap_or_else(|_| answer.into()));
    format!(
        "Your last answer had these problems: {problems}\n\
         That answer was: {answer}\nRespond with only the corrected JSON object."
    )
}
