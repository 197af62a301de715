//! The statements that describe one request.

use runtime::http::Test;
use runtime::prelude::{Body as Content, Mode, Request, Retry, Rule};

use crate::rust::{Body, Code};

/// Binds `request`.
pub(super) fn emit(body: &mut Body, request: &Request) {
    let constructor = format!("Request::new(Method::{:?}, {{}})", request.method);
    body.builder("request", &constructor, [("url", (&request.url).into())], |body| {
        emit_outbound(body, request);
        if request.mode != Mode::Json {
            body.line(&format!("request.read_as(Mode::{:?});", request.mode));
        }
        request.rules.iter().for_each(|rule| emit_rule(body, rule));
        emit_delivery(body, request, &Request::new(request.method, ""));
        if let Some(result) = &request.result {
            body.statement("request.result({});", [("result", result.into())]);
        }
        if let Some(schema) = &request.input {
            body.gap();
            body.statement("request.input({});", [("schema", schema.into())]);
        }
    });
}

/// The statements that make `from` be sent as `request` is.
pub(super) fn emit_delivery(body: &mut Body, request: &Request, from: &Request) {
    if let Some(per_second) = request.pace.filter(|_| request.pace != from.pace) {
        body.line(&format!("request.pace({per_second:?});"));
    }
    if let Some(policy) = request.retry.filter(|_| request.retry != from.retry) {
        body.line(&format!("request.retry({});", retry(policy)));
    }
    if request.timeout_ms != from.timeout_ms {
        body.line(&format!("request.timeout_ms({});", request.timeout_ms));
    }
    if request.needs_approval != from.needs_approval {
        body.line(&format!("request.needs_approval({});", request.needs_approval));
    }
    if request.idempotent != from.idempotent {
        body.line(&format!("request.idempotent({});", request.idempotent));
    }
}

pub(super) fn retry(Retry { max, base_ms, max_delay_ms, doubles }: Retry) -> String {
    let backoff = if doubles { "exponential" } else { "fixed" };
    format!("Retry::{backoff}({max}, {base_ms}, {max_delay_ms})")
}

fn emit_outbound(body: &mut Body, request: &Request) {
    if let Some(origin) = &request.origin {
        body.statement("request.origin({});", [("url", origin.into())]);
    }
    for host in &request.hosts {
        body.statement("request.allow_host({});", [("pattern", host.into())]);
    }
    let form = if let Some(Content::Form(fields)) = &request.body { &fields[..] } else { &[] };
    for (setter, pairs) in
        [("query", &request.query[..]), ("header", &request.headers), ("form", form)]
    {
        for (name, value) in pairs {
            let pattern = format!("request.{setter}({{}}, {{}});");
            body.statement(&pattern, [("name", name.into()), ("value", value.into())]);
        }
    }
    if let Some(parameters) = &request.query_from {
        body.statement("request.query_from({});", [("query", parameters.into())]);
    }
    match &request.body {
        Some(Content::Json(json)) => body.statement("request.json({});", [("body", json.into())]),
        Some(Content::Raw(text)) => body.statement("request.raw({});", [("body", text.into())]),
        Some(Content::Form(_)) | None => {}
    }
}

fn emit_rule(body: &mut Body, rule: &Rule) {
    let path: Code = (&rule.path).into();
    let (constructor, operand): (_, Option<Code>) = match &rule.test {
        Test::Present => ("Rule::present({})", None),
        Test::Absent => ("Rule::absent({})", None),
        Test::Equals(value) => ("Rule::equals({}, {})", Some(value.into())),
        Test::Matches(pattern) => ("Rule::matches({}, {})", Some(pattern.into())),
    };
    let message: Option<Code> = rule.message_path.as_ref().map(Code::from);
    let quoting = if message.is_some() { ".quoting({})" } else { "" };
    let retryable = if rule.retryable { ".retryable()" } else { "" };
    let adding = |rule: &str| format!("request.fail_when({rule}{quoting}{retryable});");

    let test: Vec<_> =
        [("path", path)].into_iter().chain(operand.map(|at| ("value", at))).collect();
    let message: Vec<_> = message.map(|at| ("message", at)).into_iter().collect();
    let all = [&test[..], &message].concat();
    if body.fits(&adding(constructor), &all) {
        return body.statement(&adding(constructor), all);
    }
    body.statement(&format!("let rule = {constructor};"), test);
    body.statement(&adding("rule"), message);
}
