//! OAuth 2: obtains an access token, shares it within a run, and renews it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use base64::Engine;
use jiff::Timestamp;
use ureq::http::{HeaderMap, HeaderValue, Uri, header};

use super::kept::Kept;
use super::prepare::{check_host, fill_pairs, parse};
use super::{Outgoing, url};
use crate::error::{Error, Kind, Result, excerpt};
use crate::json;
use crate::run::Run;
use crate::scope::Scope;
use crate::secrets::{Destination, Secrets};
use crate::template::Filler;
use crate::text::Text;
use crate::value::{self, Value};

/// What an obtained access token is masked as.
pub const ACCESS_TOKEN: &str = "OAUTH_ACCESS_TOKEN";
const REFRESH_TOKEN: &str = "OAUTH_REFRESH_TOKEN";
const CLIENT: &str = "OAUTH_CLIENT";

/// A token is renewed this long before it expires, or halfway through a shorter life.
const MARGIN_SECONDS: f64 = 60.0;

/// How an access token is obtained: with a refresh token if there is one, or else as the client.
#[derive(Clone, Debug, PartialEq)]
pub struct OAuth {
    /// The token endpoint.
    pub token_url: Text,
    /// The hosts that the endpoint may be on. Without any, there is no limit.
    pub hosts: Vec<String>,
    /// The client's id.
    pub client_id: Text,
    /// The client's secret, which a public client lacks.
    pub client_secret: Option<Text>,
    /// The refresh token that a person's consent gave.
    pub refresh_token: Option<Text>,
    /// Further fields of the token request, such as `scope`.
    pub fields: Vec<(String, Text)>,
    /// Whether the id and the secret go in the form, not in a Basic header.
    pub secret_in_body: bool,
    /// Whether the service may replace the refresh token, which must then be kept.
    pub rotates: bool,
}

impl OAuth {
    /// A client without a secret or a refresh token.
    pub fn new(token_url: impl Into<Text>, client_id: impl Into<Text>) -> Self {
        Self {
            token_url: token_url.into(),
            hosts: Vec::new(),
            client_id: client_id.into(),
            client_secret: None,
            refresh_token: None,
            fields: Vec::new(),
            secret_in_body: false,
            rotates: true,
        }
    }

    /// Adds a host to the only ones that the token endpoint may be on.
    pub fn allow_host(&mut self, pattern: &str) {
        self.hosts.push(pattern.to_owned());
    }

    /// Sets the client's secret.
    pub fn client_secret(&mut self, secret: impl Into<Text>) {
        self.client_secret = Some(secret.into());
    }

    /// Uses the refresh token grant.
    pub fn refresh_token(&mut self, token: impl Into<Text>) {
        self.refresh_token = Some(token.into());
    }

    /// Adds a field to the token request.
    pub fn field(&mut self, name: &str, value: impl Into<Text>) {
        self.fields.push((name.to_owned(), value.into()));
    }

    /// Sends the id and the secret in the form.
    pub fn secret_in_body(&mut self) {
        self.secret_in_body = true;
    }

    /// Says that the refresh token stays as it is, so that no state is needed.
    pub fn never_rotates(&mut self) {
        self.rotates = false;
    }

    /// Every text in the token request.
    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        let credentials = self.client_secret.iter().chain(&self.refresh_token);
        let fields = self.fields.iter().map(|(_, text)| text);
        [&self.token_url, &self.client_id].into_iter().chain(credentials).chain(fields)
    }

    pub(super) fn fill(&self, scope: &Scope, secrets: &Secrets, optional: bool) -> Result<Grant> {
        let destination = Destination { secrets, named: &[], host: None };
        let filler = Filler { scope, destination: Some(&destination), optional };
        let uri = parse(&url::fill(String::new(), &self.token_url, filler)?, secrets)?;
        check_host(&self.hosts, &uri).map_err(|error| error.within("the token endpoint"))?;
        let grant_type =
            if self.refresh_token.is_some() { "refresh_token" } else { "client_credentials" };
        let mut fields = vec![("grant_type".to_owned(), grant_type.to_owned())];
        fields.extend(fill_pairs(&self.fields, filler)?);

        let (id, mut basic) = (filler.string(&self.client_id)?, None);
        match self.client_secret.as_ref().map(|secret| filler.string(secret)).transpose()? {
            Some(secret) if !self.secret_in_body => {
                let pair = format!("{}:{}", url::encode_form(&id), url::encode_form(&secret));
                let encoded = base64::engine::general_purpose::STANDARD.encode(pair);
                secrets.masker.learn(CLIENT, &encoded);
                basic = Some(format!("Basic {encoded}"));
            }
            secret => {
                fields.push(("client_id".to_owned(), id));
                fields.extend(secret.map(|secret| ("client_secret".to_owned(), secret)));
            }
        }
        let refresh = self.refresh_token.as_ref().map(|token| -> Result<_> {
            let name = token.secrets().next().unwrap_or(REFRESH_TOKEN).to_owned();
            Ok(Refresh { name, given: filler.string(token)?, rotates: self.rotates })
        });
        Ok(Grant { uri, basic, fields, refresh: refresh.transpose()? })
    }
}

/// A token request, filled in. Tools whose grants are equal share a token.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Grant {
    uri: Uri,
    basic: Option<String>,
    fields: Vec<(String, String)>,
    refresh: Option<Refresh>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Refresh {
    /// Its variable.
    name: String,
    /// What the environment holds.
    given: String,
    rotates: bool,
}

/// An access token.
pub(super) struct Token {
    pub(super) authorization: HeaderValue,
    renew_at: Option<Timestamp>,
}

type Current = Arc<Mutex<Option<Arc<Token>>>>;

/// The access tokens of one run.
#[derive(Default)]
pub(crate) struct Tokens(Mutex<HashMap<Grant, Current>>);

impl Run {
    /// A token that is not about to expire, and is not the one that was just `refused`.
    pub(super) fn token(
        &self,
        grant: &Grant,
        timeout: Duration,
        refused: Option<&Arc<Token>>,
    ) -> Result<Arc<Token>> {
        let mut all = self.shared.secrets.tokens.0.lock().unwrap_or_else(PoisonError::into_inner);
        let current = Arc::clone(all.entry(grant.clone()).or_default());
        drop(all);
        // Held while asking, so that concurrent items wait for one answer.
        let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
        current.take_if(|token| {
            token.renew_at.is_some_and(|renew_at| self.clock.now() >= renew_at)
                || refused.is_some_and(|refused| Arc::ptr_eq(refused, token))
        });
        if let Some(token) = &*current {
            return Ok(Arc::clone(token));
        }
        let endpoint = || format!("no token from {}{}", url::origin(&grant.uri), grant.uri.path());
        let token = self.obtain(grant, timeout).map_err(|error| error.within(endpoint()))?;
        Ok(Arc::clone(current.insert(Arc::new(token))))
    }

    fn obtain(&self, grant: &Grant, timeout: Duration) -> Result<Token> {
        let masker = &self.shared.secrets.masker;
        let kept = match grant.refresh.as_ref().filter(|refresh| refresh.rotates) {
            Some(refresh) => {
                Some(Kept::lock(&self.state_folder()?, &refresh.name, &refresh.given)?)
            }
            None => None,
        };
        let newer = kept.as_ref().map(Kept::read).transpose()?.flatten();
        newer.iter().for_each(|token| masker.learn(REFRESH_TOKEN, token));
        let sent = newer.as_ref().or(grant.refresh.as_ref().map(|refresh| &refresh.given));

        let asked_at = self.clock.now();
        let reply = self.transmit(&grant.request(sent, timeout))?;
        let answer = json::parse(&String::from_utf8_lossy(&reply.body)).unwrap_or(Value::Null);
        let text = |name| answer.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
        text("access_token").into_iter().for_each(|token| masker.learn(ACCESS_TOKEN, token));
        // The old one may be spent already, so this comes before anything else can fail.
        if let Some(new) = text("refresh_token").filter(|new| sent.is_none_or(|old| old != new)) {
            masker.learn(REFRESH_TOKEN, new);
            match (&kept, &grant.refresh) {
                (Some(kept), _) => kept.write(new)?,
                (None, Some(Refresh { name, .. })) => crate::cli::tell(&format!(
                    "warning: the service replaced {name}, and `rotates: false` drops the new one"
                )),
                (None, None) => {}
            }
        }

        let Some(token) = text("access_token").filter(|_| reply.status.is_success()) else {
            // Only these fields are quoted: any other may hold a token.
            let said: Vec<_> = ["error", "error_description"].into_iter().flat_map(text).collect();
            let mut message = match excerpt(&masker.text(&said.join(": ")), 300) {
                said if !said.is_empty() => format!("{}: {said}", reply.status),
                _ if reply.status.is_success() => "the answer has no `access_token`".to_owned(),
                _ => reply.status.to_string(),
            };
            if let (Some("invalid_grant"), Some(refresh)) = (text("error"), &grant.refresh) {
                message += &format!("; consent again, and put the new token in {}", refresh.name);
            }
            let passing = matches!(text("error"), Some("server_error" | "temporarily_unavailable"));
            let (kind, again) = match reply.status.as_u16() {
                200..=299 => (Kind::Response, passing || said.is_empty()),
                400 | 401 if !passing => (Kind::Permission, false),
                status => (Kind::Http, passing || matches!(status, 408 | 429 | 500..)),
            };
            return Err(Error::new(kind, message).retry_if(again, self.retry_after(&reply)));
        };
        if text("token_type").is_some_and(|kind| !kind.eq_ignore_ascii_case("bearer")) {
            return Err(Error::new(Kind::Response, "the token is not a bearer token"));
        }
        let authorization = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| Error::new(Kind::Response, "the token holds a line break or the like"))?;
        Ok(Token { authorization, renew_at: renewal(&answer, asked_at) })
    }
}

impl Grant {
    fn request(&self, refresh_token: Option<&String>, timeout: Duration) -> Outgoing {
        let mut fields = self.fields.clone();
        fields.extend(refresh_token.map(|token| ("refresh_token".to_owned(), token.clone())));
        let mut headers = HeaderMap::new();
        let form = HeaderValue::from_static("application/x-www-form-urlencoded");
        headers.insert(header::CONTENT_TYPE, form);
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
        let basic = self.basic.as_ref().and_then(|basic| HeaderValue::try_from(basic).ok());
        headers.extend(basic.map(|basic| (header::AUTHORIZATION, basic)));
        Outgoing {
            method: "POST".to_owned(),
            uri: self.uri.clone(),
            headers,
            body: Some(url::encode_pairs(&fields).into_bytes()),
            timeout,
            repeatable: true,
        }
    }
}

/// When to renew, if the answer says how long its token lasts. Some services say it as text.
fn renewal(answer: &Value, asked_at: Timestamp) -> Option<Timestamp> {
    let life: f64 = value::to_text(answer.get("expires_in")?).trim().parse().ok()?;
    let usable = Duration::try_from_secs_f64(life - MARGIN_SECONDS.min(life / 2.0)).ok()?;
    asked_at.checked_add(usable).ok().filter(|_| life > 0.0)
}
