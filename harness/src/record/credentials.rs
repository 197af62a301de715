//! Finds the credentials in a run's traffic, those that nobody declared too.

use base64::Engine;
use document::Json;
use hyper::HeaderMap;
use indexmap::IndexMap;
use runtime::mask::{Masker, suggests_credential};

use super::Recording;
use crate::message::Content;
use crate::secrets::{is_credential_field, is_credential_header, is_credential_parameter};

/// A shorter value that merely might be a credential is not masked elsewhere, where it would hit data.
const LEAST_LENGTH: usize = 8;

/// The credentials of one recording, by their names in it.
#[derive(Default)]
pub(super) struct Found {
    /// Those that a replay must be given, under the names that the program reads.
    needed: IndexMap<String, String>,
    /// Those that only the traffic shows.
    seen: IndexMap<String, String>,
}

/// The variables of this process that look like credentials.
pub fn in_environment() -> Vec<(String, String)> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let has_secret_url = |name: &str| ["WEBHOOK", "DSN"].iter().any(|word| name.contains(word));
    let mut found: Vec<_> = variables
        .filter(|(name, _)| {
            runtime::text::is_identifier(name)
                && (suggests_credential(name) || has_secret_url(name))
        })
        .filter(|(_, value)| value.len() >= 6 && !std::path::Path::new(value).exists())
        .collect();
    found.sort();
    found
}

pub(super) fn find(recording: &Recording<'_>, output: Option<&Json>) -> Found {
    let mut found =
        Found { needed: recording.secrets.iter().cloned().collect(), ..Found::default() };
    let candidates =
        Masker::new(recording.candidates.iter().map(|(name, value)| (&**name, &**value)));
    let mut scan = |bytes: &[u8]| {
        for (_, name) in candidates.find(bytes) {
            let candidate = recording.candidates.iter().find(|(known, _)| known == name);
            candidate.into_iter().for_each(|(name, value)| {
                _ = found.needed.entry(name.clone()).or_insert(value.clone())
            });
        }
    };
    scan(output.map(Json::to_string).unwrap_or_default().as_bytes());
    for exchange in recording.exchanges {
        let (request, response) = (&exchange.request, &exchange.response);
        let headers = request.headers.values().chain(response.headers.values());
        headers.for_each(|value| scan(value.as_bytes()));
        [request.target().as_bytes(), &request.body, &response.body]
            .into_iter()
            .for_each(&mut scan);
    }

    let declared: Vec<String> = found.needed.values().cloned().collect();
    // One that merely holds a declared secret, as a signed token holds a client's id, is its own.
    let mut note = |name: &str, value: &str| {
        if !value.is_empty() && !declared.iter().any(|secret| secret.contains(value)) {
            found.add(name, value);
        }
    };
    for exchange in recording.exchanges {
        let (request, response) = (&exchange.request, &exchange.response);
        [&request.headers, &response.headers]
            .into_iter()
            .for_each(|headers| in_headers(headers, &mut note));
        let form = if let Content::Form(fields) = request.content() { &fields[..] } else { &[] };
        for (name, value) in
            request.query.iter().chain(form).filter(|(name, _)| is_credential_parameter(name))
        {
            // `key` is as often the name of a record.
            let least = if name == "key" { 2 * LEAST_LENGTH } else { 2 };
            value
                .as_str()
                .filter(|value| value.len() >= least)
                .into_iter()
                .for_each(|value| note(name, value));
        }
        let answer = Json::parse(&response.body);
        request.json().into_iter().chain(&answer).for_each(|json| in_json(json, &mut note));
        let webhook = request.url.strip_prefix("https://hooks.slack.com/services/");
        webhook.into_iter().for_each(|path| note("webhook", path));
    }
    found
}

impl Found {
    pub(super) fn all(&self) -> impl Iterator<Item = (String, String)> {
        self.needed.clone().into_iter().chain(self.seen.clone())
    }

    /// The names that a scenario lists. `mentions` is its text, less that list.
    pub(super) fn to_list(&self, mentions: &str) -> Vec<String> {
        let mentioned = self.seen.keys().filter(|name| mentions.contains(&format!("${{{name}}}")));
        self.needed.keys().chain(mentioned).cloned().collect()
    }

    /// The names of the credentials that a replay is not given, so that it sends the real ones.
    pub(super) fn undeclared(&self) -> impl Iterator<Item = &str> {
        self.seen.keys().map(String::as_str)
    }

    fn add(&mut self, name: &str, value: &str) {
        if self.seen.values().any(|known| known == value) {
            return;
        }
        let stem = format!(
            "RECORDED_{}",
            name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        );
        let alike = self.seen.keys().filter(|known| known.starts_with(&stem)).count();
        self.seen.insert(
            if alike == 0 { stem } else { format!("{stem}_{}", alike + 1) },
            value.to_owned(),
        );
    }
}

fn in_headers(headers: &HeaderMap, note: &mut impl FnMut(&str, &str)) {
    for (name, value) in headers.iter().filter(|(name, _)| is_credential_header(name.as_str())) {
        let value = String::from_utf8_lossy(value.as_bytes());
        if name.as_str().ends_with("cookie") {
            let cookies = value.split(';').take(if name == "set-cookie" { 1 } else { usize::MAX });
            let cookies = cookies.filter_map(|cookie| cookie.trim().split_once('='));
            cookies
                .filter(|(_, value)| value.len() >= LEAST_LENGTH)
                .for_each(|(name, value)| note(name, value.trim_matches('"')));
            continue;
        }
        let (scheme, token) =
            value.split_once(' ').filter(|_| name == "authorization").unwrap_or(("", &value));
        let decoded = base64::engine::general_purpose::STANDARD
            .decode(token)
            .ok()
            .filter(|_| scheme.eq_ignore_ascii_case("basic"));
        match decoded
            .as_deref()
            .map(String::from_utf8_lossy)
            .as_deref()
            .and_then(|pair| pair.split_once(':'))
        {
            // Some services take the key as the user's name.
            Some((user, "" | "x" | "X" | "api_token" | "x-oauth-basic")) => note("user", user),
            Some((_, password)) => note("password", password),
            None if name == "authorization" || token.len() >= 6 => note(name.as_str(), token),
            None => {}
        }
    }
}

fn in_json(json: &Json, note: &mut impl FnMut(&str, &str)) {
    json.items().iter().for_each(|item| in_json(item, note));
    for (name, value) in json.fields() {
        let least = if name == "token" { LEAST_LENGTH } else { 4 };
        match value.as_str() {
            Some(text) if text.len() >= least && is_credential_field(name) => note(name, text),
            _ => in_json(value, note),
        }
    }
}
