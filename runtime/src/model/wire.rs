//! The providers' request and answer formats.

use std::borrow::Cow;
use std::time::Duration;

use super::{Ask, Provider};
use crate::error::{Error, Kind, Result, excerpt};
use crate::http::{Method, Request};
use crate::mask::Masker;
use crate::template::Template;
use crate::text::Text;
use crate::value::{self, Value};
use crate::{json, object, path, schema};

/// Anthropic requires a limit, and all of its models accept this one.
const ANTHROPIC_MAX_TOKENS: u32 = 4096;

pub(super) fn request(
    ask: &Ask,
    system: &str,
    messages: &[Cow<str>],
    schema: Option<&Value>,
) -> Request {
    let model = &ask.model;
    let mut request = Request::new(Method::Post, model.url.as_str());
    request.timeout_ms(model.timeout_ms);
    request.idempotent(true);
    // No provider can be held to a schema with an object of any fields, so there the prompt must do.
    let (wants_json, schema) = (schema.is_some(), schema.filter(|schema| is_closed(schema)));
    let messages =
        messages.iter().zip(["user", "assistant"].into_iter().cycle()).map(|(text, role)| {
            // Anthropic refuses a conversation with a blank answer in it.
            let is_blank = role == "assistant" && text.trim().is_empty();
            object! { "role": role, "content": if is_blank { "(no answer)" } else { &**text } }
        });
    let mut body = vec![("model", Template::from(model.name.as_str()))];
    let key = |prefix| model.key.as_ref().map(|name| Text::new(&format!("{prefix}${{{name}}}")));
    if model.provider == Provider::Anthropic {
        request.headers.extend(key("").map(|key| ("x-api-key".to_owned(), key)));
        request.header("anthropic-version", "2023-06-01");
        let max_tokens = f64::from(model.max_tokens.unwrap_or(ANTHROPIC_MAX_TOKENS));
        body.extend([("max_tokens", max_tokens.into()), ("system", system.into())]);
        body.push(("messages", Template::List(messages.collect())));
        body.extend(schema.map(|schema| {
            let format = object! { "type": "json_schema", "schema": &structure(schema, false) };
            ("output_config", object! { "format": format })
        }));
    } else {
        request.headers.extend(key("Bearer ").map(|key| ("authorization".to_owned(), key)));
        let system = object! { "role": "system", "content": system };
        body.push(("messages", Template::List([system].into_iter().chain(messages).collect())));
        let openai = model.provider == Provider::OpenAi;
        let limit = if openai { "max_completion_tokens" } else { "max_tokens" };
        body.extend(model.max_tokens.map(|tokens| (limit, f64::from(tokens).into())));
        let format = schema.map(|schema| {
            let named =
                object! { "name": "output", "strict": true, "schema": &structure(schema, true) };
            object! { "type": "json_schema", "json_schema": named }
        });
        let format = format.or(wants_json.then(|| object! { "type": "json_object" }));
        body.extend(format.map(|format| ("response_format", format)));
    }
    body.extend(ask.temperature.map(|temperature| ("temperature", temperature.into())));
    request.json(Template::Object(body.into_iter().map(|(key, at)| (key.into(), at)).collect()));
    request
}

/// The part of `schema` that every provider accepts: no ranges, lengths or patterns. Strict mode
/// requires every property, so there an optional one may be null instead.
fn structure(schema: &Value, strict: bool) -> Value {
    let keep = |keyword: &'static str| Some((keyword, schema.get(keyword)?.clone()));
    let mut kept: Vec<_> = ["type", "description"].into_iter().filter_map(keep).collect();
    kept.extend(keep("enum").filter(|_| kept[0].1.as_str() == Some("string")));
    kept.extend(schema.get("items").map(|items| ("items", structure(items, strict))));
    if let Some(properties) = schema.get("properties").and_then(Value::as_object) {
        let shapes = properties.iter().map(|(name, property)| {
            let shape = structure(property, strict);
            (name, if strict && !schema::requires(schema, name) { nullable(shape) } else { shape })
        });
        let required = properties.keys().filter(|name| strict || schema::requires(schema, name));
        kept.push(("properties", value::object(shapes)));
        kept.push(("required", Value::array(required.map(|name| name.as_str().into()).collect())));
        kept.push(("additionalProperties", false.into()));
    }
    value::object(kept)
}

fn is_closed(schema: &Value) -> bool {
    match schema.get("properties").and_then(Value::as_object) {
        Some(properties) => properties.values().all(is_closed),
        None => schema.get("type").and_then(Value::as_str) != Some("object"),
    }
}

fn nullable(mut shape: Value) -> Value {
    for (keyword, given) in shape.as_object_mut().into_iter().flatten() {
        match keyword.as_str() {
            "type" => *given = Value::array(vec![given.clone(), "null".into()]),
            "enum" => given.as_array_mut().into_iter().for_each(|all| all.push(Value::Null)),
            _ => {}
        }
    }
    shape
}

/// OpenAI also answers 429 when the account has no credit.
pub(super) fn without_hopeless_retry(error: Error) -> Error {
    let retry_after = error.retry_after.filter(|_| !error.message.contains("insufficient_quota"));
    Error { retry_after, ..error }
}

/// The text of a whole answer. Every way of not giving one comes under status 200.
pub(super) fn answer(provider: Provider, response: &Value, masker: &Masker) -> Result<String> {
    let at = |path| path::lookup(response, path).ok().flatten().filter(|found| !found.is_null());
    let failure = |what: &str, detail: &str| {
        let message = format!("{what}: {}", excerpt(&masker.text(detail), 300));
        Error::new(Kind::Model, message.trim_end_matches([':', ' ']))
    };
    if let Some(error) = at("error").or(at("choices[0].error")) {
        let detail = value::to_text(error.get("message").unwrap_or(error));
        return Err(failure("the provider failed", &detail).retry_if(true, Duration::ZERO));
    }
    let (ending, text) = if provider == Provider::Anthropic {
        let blocks = at("content").and_then(Value::as_array);
        let text = |block| Value::get(block, "text").and_then(Value::as_str);
        (at("stop_reason"), blocks.map(|all| all.iter().filter_map(text).collect::<String>()))
    } else {
        let text = at("choices[0].message.content").and_then(Value::as_str);
        (at("choices[0].finish_reason"), text.map(str::to_owned))
    };
    let refusal = at("choices[0].message.refusal").and_then(Value::as_str).unwrap_or_default();
    match ending.and_then(Value::as_str) {
        Some(why @ ("length" | "max_tokens" | "model_context_window_exceeded" | "pause_turn")) => {
            Err(failure("the answer was cut off", why))
        }
        Some("content_filter" | "refusal") => Err(failure("the model refused", refusal)),
        _ if !refusal.is_empty() => Err(failure("the model refused", refusal)),
        _ => text.ok_or_else(|| failure("the response holds no answer", &json::compact(response))),
    }
}
