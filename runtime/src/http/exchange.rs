//! Sends a request, with its pacing, redirects and retries, and judges the answer.

use std::time::Duration;

use base64::Engine;
use ureq::http::header;

use super::prepare::{check_host, prepare};
use super::{Mode, Outgoing, Reply, Request, url};
use crate::error::{Error, Kind, Result, excerpt};
use crate::json;
use crate::run::Run;
use crate::schema::{self, Leniency};
use crate::scope::Scope;
use crate::template::Template;
use crate::value::Value;

const MAX_REDIRECTS: usize = 5;
const QUOTED_CHARACTERS: usize = 300;

impl Run {
    /// Sends `request`, whose spans read this run's scope, and gives what the answer holds.
    pub fn send(&mut self, request: &Request) -> Result<Value> {
        let outgoing = prepare(request, &self.scope, &self.shared.secrets, false)?;
        self.release(request, &outgoing)?;
        self.exchange(request, &outgoing)
    }

    /// Sends the request of a component's op, whose spans read `input`.
    pub fn send_with(&mut self, request: &Request, input: &Template) -> Result<Value> {
        let mut input = input.fill(&self.scope)?;
        if let Some(schema) = &request.input {
            input = schema::conform(&input, &schema.constant()?, "input", Leniency::Input)
                .map_err(|problems| Error::new(Kind::Input, problems.join("; ")))?;
        }
        let mut scope: Scope = self.scope.with_only([("input", input)]);
        let outgoing = prepare(request, &scope, &self.shared.secrets, true)?;
        self.release(request, &outgoing)?;
        let response = self.exchange(request, &outgoing)?;
        let Some(result) = &request.result else { return Ok(response) };
        scope.insert("response", response);
        result.value(&scope).map_err(|error| Error { kind: Kind::Response, ..error })
    }

    fn exchange(&mut self, request: &Request, outgoing: &Outgoing) -> Result<Value> {
        let result = self.retrying(request.retry, |run| run.attempt(request, outgoing));
        self.step.wrote |= result.is_ok() && !outgoing.repeatable;
        result.map_err(|error| error.within(self.describe(outgoing)))
    }

    /// The method and the URL, without the query: that is long, and it is where keys go.
    fn describe(&self, Outgoing { method, uri, .. }: &Outgoing) -> String {
        let whole = url::origin(uri) + uri.path_and_query().map_or("", |rest| rest.as_str());
        let masked = self.shared.secrets.masker.text(&whole);
        format!("{method} {}", excerpt(masked.split('?').next().unwrap_or_default(), 200))
    }

    fn attempt(&mut self, request: &Request, first: &Outgoing) -> Result<Value> {
        if let Some(per_second) = request.pace {
            self.wait(self.clock.book_turn(&url::host(&first.uri), per_second));
        }
        let mut outgoing = first.clone();
        for hop in 0..=MAX_REDIRECTS {
            let result = self.transmit(&outgoing).and_then(|reply| {
                self.step.content_type = reply.headers.get(header::CONTENT_TYPE).cloned();
                if redirect(&mut outgoing, &reply, || self.holds_secret(request, first))? {
                    return check_host(request, &outgoing.uri).map(|()| None);
                }
                self.judge(request, &reply, first.repeatable).map(Some)
            });
            match result {
                Ok(None) => {}
                Ok(Some(answer)) => return Ok(answer),
                // Whatever a later hop says, the write before it may have happened.
                Err(error) if hop > 0 && !first.repeatable => {
                    return Err(Error { retry_after: None, ..error });
                }
                Err(error) => return Err(error),
            }
        }
        Err(Error::new(Kind::Http, format!("redirected more than {MAX_REDIRECTS} times")))
    }

    /// A secret that a service echoed may be in the data too, since that may go back to its host.
    fn holds_secret(&self, request: &Request, outgoing: &Outgoing) -> bool {
        let mut parts =
            outgoing.headers.values().map(|value| value.as_bytes()).chain(outgoing.body.as_deref());
        !request.secrets().is_empty()
            || parts.any(|part| self.shared.secrets.masker.find(part).next().is_some())
    }

    fn transmit(&self, outgoing: &Outgoing) -> Result<Reply> {
        let Some(before_send) = &self.shared.before_send else {
            return self.shared.client.send(outgoing);
        };
        let mut amended = outgoing.clone();
        before_send(self, &mut amended);
        self.shared.client.send(&amended)
    }

    fn judge(&self, request: &Request, reply: &Reply, repeatable: bool) -> Result<Value> {
        let quote = |text: &str| excerpt(&self.shared.secrets.masker.text(text), QUOTED_CHARACTERS);
        let text = || String::from_utf8_lossy(&reply.body);
        if !reply.status.is_success() {
            let status = reply.status.as_u16();
            let again = status == 429 || (repeatable && (status == 408 || status >= 500));
            let reason = reply.status.canonical_reason().unwrap_or_default();
            // Parsing undoes whatever escapes the service hid a secret in.
            let body = json::parse(&text())
                .map_or_else(|_| text().into_owned(), |body| json::compact(&body));
            let message = format!("{status} {reason}: {}", quote(&body));
            let error = Error::new(Kind::Http, message.trim_end_matches([':', ' ']));
            return Err(error.retry_if(again, self.retry_after(reply)));
        }
        let answer = match request.mode {
            Mode::Bytes => base64::engine::general_purpose::STANDARD.encode(&reply.body).into(),
            Mode::Text => text().as_ref().into(),
            Mode::Json if reply.body.trim_ascii().is_empty() => Value::Null,
            Mode::Json => json::parse(&text()).map_err(|_| {
                let message = format!("the answer is not JSON: {}", quote(&text()));
                Error::new(Kind::Response, message).retry_if(repeatable, Duration::ZERO)
            })?,
        };
        for rule in &request.rules {
            if let Some(reason) = rule.objection(&answer)? {
                let error = Error::new(Kind::FailureWhen, quote(&reason));
                return Err(error.retry_if(rule.retryable, self.retry_after(reply)));
            }
        }
        Ok(answer)
    }

    /// What `Retry-After` asks for, in seconds or as a date.
    fn retry_after(&self, reply: &Reply) -> Duration {
        let asked = reply.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
        let asked = asked.unwrap_or_default().trim();
        let seconds = asked.parse::<f64>().ok().or_else(|| {
            let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(asked).ok()?;
            Some(self.clock.now().duration_until(date).as_secs_f64())
        });
        let seconds = seconds.filter(|seconds| *seconds > 0.0).unwrap_or(0.0);
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
    }
}

/// Points `outgoing` at where `reply` redirects it, if it does.
fn redirect(
    outgoing: &mut Outgoing,
    reply: &Reply,
    holds_secret: impl Fn() -> bool,
) -> Result<bool> {
    let status = reply.status.as_u16();
    let location = reply.headers.get(header::LOCATION);
    let (301..=303 | 307 | 308, Some(location)) = (status, location) else { return Ok(false) };
    let target = url::resolve(&outgoing.uri, &String::from_utf8_lossy(location.as_bytes()))
        .ok_or_else(|| Error::new(Kind::Http, format!("{status} redirect to a malformed URL")))?;
    if url::origin(&target) != url::origin(&outgoing.uri) {
        if holds_secret() {
            let to = url::origin(&target);
            let message = format!("redirect to {to} refused: the request holds a secret");
            return Err(Error::new(Kind::Permission, message));
        }
        outgoing.headers.remove(header::AUTHORIZATION);
        outgoing.headers.remove(header::COOKIE);
    }
    if status == 303 || (status <= 302 && outgoing.method == "POST") {
        (outgoing.method, outgoing.body) = ("GET".to_owned(), None);
        outgoing.headers.remove(header::CONTENT_TYPE);
    }
    outgoing.uri = target;
    Ok(true)
}
