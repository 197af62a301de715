//! Sends a request, with its pacing, redirects and retries, and judges the answer.

use std::time::Duration;

use base64::Engine;
use ureq::http::{HeaderMap, StatusCode, Uri, header};

use super::oauth::Grant;
use super::prepare::{check_host, fill_config, prepare, with_hosts};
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

/// What all the pages and attempts of one send share.
pub(super) struct Call<'a> {
    pub(super) request: &'a Request,
    grant: Option<Grant>,
}

/// An answer that is no failure.
pub(super) struct Answer {
    pub(super) value: Value,
    pub(super) headers: HeaderMap,
    /// Where it came from, after redirects.
    pub(super) uri: Uri,
}

impl Run {
    /// Sends `request`, whose spans read this run's scope, and gives what the answer holds.
    pub fn send(&mut self, request: &Request) -> Result<Value> {
        self.deliver(request, &self.scope.clone(), false)
    }

    /// Sends the request of a component's op, whose spans read `input`.
    pub fn send_with(&mut self, request: &Request, input: &Template) -> Result<Value> {
        let mut input = input.fill(&self.scope)?;
        if let Some(schema) = &request.input {
            input = schema::conform(&input, &schema.constant()?, "input", Leniency::Input)
                .map_err(|problems| Error::new(Kind::Input, problems.join("; ")))?;
        }
        let config = fill_config(request, &self.scope)?;
        let mut scope: Scope = self.scope.with_only([("input", input), ("config", config)]);
        let mut output = self.deliver(&*with_hosts(request, &scope)?, &scope, true)?;
        if let Some(result) = &request.result {
            scope.insert("response", output);
            output =
                result.value(&scope).map_err(|error| Error { kind: Kind::Response, ..error })?;
        }
        if let Some(schema) = &request.output {
            schema::conform(&output, &schema.constant()?, "output", Leniency::Output).map_err(
                |problems| Error::new(Kind::Response, excerpt(&problems.join("; "), 1000)),
            )?;
        }
        Ok(output)
    }

    /// `optional` is set for an op, whose absent inputs leave their entries out.
    fn deliver(&mut self, request: &Request, scope: &Scope, optional: bool) -> Result<Value> {
        let secrets = &self.shared.secrets;
        let mut outgoing = prepare(request, scope, secrets, optional)?;
        let grant = request.oauth.as_ref().map(|oauth| oauth.fill(scope, secrets, optional));
        let call = Call { request, grant: grant.transpose()? };
        let pages = request.paginate.as_ref().map(|how| how.start(&mut outgoing, scope, optional));
        let pages = pages.transpose()?;
        self.release(request, &outgoing)?;
        match pages {
            Some(pages) => self.read_pages(&call, &pages, outgoing),
            None => self.exchange(&call, &outgoing).map(|answer| answer.value),
        }
    }

    pub(super) fn exchange(&mut self, call: &Call, outgoing: &Outgoing) -> Result<Answer> {
        let result = self.retrying(call.request.retry, |run| run.attempt(call, outgoing));
        self.step.wrote |= result.is_ok() && !outgoing.repeatable;
        result.map_err(|error| error.within(self.describe(outgoing)))
    }

    /// The method and the URL, without the query: that is long, and it is where keys go.
    fn describe(&self, Outgoing { method, uri, .. }: &Outgoing) -> String {
        let whole = url::origin(uri) + uri.path_and_query().map_or("", |rest| rest.as_str());
        let masked = self.shared.secrets.masker.text(&whole);
        format!("{method} {}", excerpt(masked.split('?').next().unwrap_or_default(), 200))
    }

    fn attempt(&mut self, call: &Call, first: &Outgoing) -> Result<Answer> {
        let (request, mut refused) = (call.request, None);
        loop {
            let mut outgoing = first.clone();
            let token =
                call.grant.as_ref().map(|at| self.token(at, first.timeout, refused.as_ref()));
            let token = token.transpose()?;
            if let Some(token) = &token {
                outgoing.headers.insert(header::AUTHORIZATION, token.authorization.clone());
            }
            if let Some(per_second) = request.pace {
                self.wait(self.clock.book_turn(&url::host(&first.uri), per_second));
            }
            let mut hops = 0;
            let reply = self.follow(request, &mut outgoing, &mut hops);
            // Whatever a later hop says, the write before it may have happened.
            let may_have_written = hops > 0 && !first.repeatable;
            let is_refusal = reply.as_ref().is_ok_and(|at| at.status == StatusCode::UNAUTHORIZED);
            if is_refusal && token.is_some() && refused.is_none() && !may_have_written {
                refused = token;
                continue;
            }
            let answer = reply.and_then(|reply| {
                let value = self.judge(request, &reply, first.repeatable)?;
                Ok(Answer { value, headers: reply.headers, uri: outgoing.uri })
            });
            return answer.map_err(|error| Error {
                retry_after: error.retry_after.filter(|_| !may_have_written),
                ..error
            });
        }
    }

    /// Sends `outgoing`, and on to wherever it is redirected.
    fn follow(
        &mut self,
        request: &Request,
        outgoing: &mut Outgoing,
        hops: &mut usize,
    ) -> Result<Reply> {
        while *hops <= MAX_REDIRECTS {
            let reply = self.transmit(outgoing)?;
            self.step.content_type = reply.headers.get(header::CONTENT_TYPE).cloned();
            let (status, location) = (reply.status.as_u16(), reply.headers.get(header::LOCATION));
            let (301..=303 | 307 | 308, Some(location)) = (status, location) else {
                return Ok(reply);
            };
            let target = url::resolve(&outgoing.uri, &String::from_utf8_lossy(location.as_bytes()));
            let malformed =
                || Error::new(Kind::Http, format!("{status} redirect to a malformed URL"));
            self.retarget(request, outgoing, target.ok_or_else(malformed)?, "redirect to")?;
            if status == 303 || (status <= 302 && outgoing.method == "POST") {
                (outgoing.method, outgoing.body) = ("GET".to_owned(), None);
                outgoing.headers.remove(header::CONTENT_TYPE);
            }
            *hops += 1;
        }
        Err(Error::new(Kind::Http, format!("redirected more than {MAX_REDIRECTS} times")))
    }

    /// Points `outgoing` at a URL that a service named, if it may go there.
    pub(super) fn retarget(
        &self,
        request: &Request,
        outgoing: &mut Outgoing,
        target: Uri,
        why: &str,
    ) -> Result<()> {
        let to = url::origin(&target);
        if to != url::origin(&outgoing.uri) {
            if self.holds_secret(request, outgoing) {
                let message = format!("{why} {to} refused: the request holds a secret");
                return Err(Error::new(Kind::Permission, message));
            }
            outgoing.headers.remove(header::AUTHORIZATION);
            outgoing.headers.remove(header::COOKIE);
        }
        outgoing.uri = target;
        check_host(&request.hosts, &outgoing.uri)
    }

    /// A secret that a service echoed may be in the data too, since that may go back to its host.
    fn holds_secret(&self, request: &Request, outgoing: &Outgoing) -> bool {
        let mut parts =
            outgoing.headers.values().map(|value| value.as_bytes()).chain(outgoing.body.as_deref());
        request.oauth.is_some()
            || !request.secrets().is_empty()
            || parts.any(|part| self.shared.secrets.masker.find(part).next().is_some())
    }

    pub(super) fn transmit(&self, outgoing: &Outgoing) -> Result<Reply> {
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
            // GitHub, for one, says 403 where others say 429.
            let says_when = reply.headers.contains_key(header::RETRY_AFTER) || is_spent(reply);
            let limited = status == 429 || (status == 403 && says_when);
            let again = limited || (repeatable && (status == 408 || status >= 500));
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

    /// What `Retry-After` asks for, in seconds or as a date, or else the wait for a new quota.
    pub(super) fn retry_after(&self, reply: &Reply) -> Duration {
        let asked = reply.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
        let asked = asked.unwrap_or_default().trim();
        let seconds = asked.parse::<f64>().ok().or_else(|| {
            let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(asked).ok()?;
            Some(self.clock.now().duration_until(date).as_secs_f64())
        });
        let seconds = seconds.or_else(|| {
            let reset = reply.headers.get("x-ratelimit-reset").filter(|_| is_spent(reply))?;
            let now = self.clock.now().as_second() as f64;
            // Services give it in milliseconds or seconds since 1970, or in seconds from now.
            Some(match reset.to_str().ok()?.trim().parse::<f64>().ok()? {
                reset @ 1e12.. => reset / 1000.0 - now,
                reset @ 1e9.. => reset - now,
                reset => reset,
            })
        });
        let seconds = seconds.filter(|seconds| *seconds > 0.0).unwrap_or(0.0);
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
    }
}

fn is_spent(reply: &Reply) -> bool {
    reply.headers.get("x-ratelimit-remaining").is_some_and(|left| left == "0")
}
