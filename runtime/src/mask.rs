//! Finds secrets in text, in the spellings that they travel in, and puts `${NAME}` in their place.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::http::url;
use crate::json;
use crate::value::{self, Value};

/// A shorter spelling counts only as a whole word, or it would be found all over ordinary text.
const DISTINCT_LENGTH: usize = 6;

/// Masks the secrets that it was made with, and those that it has learnt since.
#[derive(Clone, Default)]
pub struct Masker {
    finder: Option<AhoCorasick>,
    /// The secret that each of the finder's patterns spells.
    names: Vec<String>,
    /// By their values.
    learnt: Arc<RwLock<BTreeMap<String, Learnt>>>,
}

struct Learnt {
    name: &'static str,
    finder: Option<AhoCorasick>,
}

impl Masker {
    /// A masker for these names and values.
    pub fn new<'a>(secrets: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let (names, patterns): (Vec<_>, Vec<_>) = (secrets
            .into_iter()
            .filter(|(name, value)| !is_setting(name, value)))
        .flat_map(|(name, secret)| spellings(secret).into_iter().map(|s| (name.to_owned(), s)))
        .unzip();
        Self { finder: finder(&patterns), names, learnt: Arc::default() }
    }

    /// Masks `secret` from now on, on every thread.
    pub fn learn(&self, name: &'static str, secret: &str) {
        let mut learnt = self.learnt.write().unwrap_or_else(PoisonError::into_inner);
        let new = || Learnt { name, finder: finder(&spellings(secret)) };
        learnt.entry(secret.to_owned()).or_insert_with(new);
    }

    /// `text` with every secret masked.
    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.text_where(text, &|_| true)
    }

    /// `data` with every secret masked, in keys too.
    pub fn value(&self, data: &Value) -> Value {
        self.value_where(data, &|_| true).unwrap_or_else(|| data.clone())
    }

    /// The place and the name of each secret in `bytes`.
    pub fn find<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = (Range<usize>, &'a str)> {
        self.find_where(bytes, &|_| true).into_iter()
    }

    /// `masks` is not asked about a learnt secret, which is always found.
    fn find_where(&self, bytes: &[u8], masks: &dyn Fn(&str) -> bool) -> Vec<(Range<usize>, &str)> {
        let given = matches(self.finder.as_ref(), bytes);
        let given = given.map(|found| (found.range(), self.names[found.pattern()].as_str()));
        let mut all: Vec<_> = given.filter(|(_, name)| masks(name)).collect();
        let learnt = self.learnt.read().unwrap_or_else(PoisonError::into_inner);
        for Learnt { name, finder } in learnt.values() {
            all.extend(matches(finder.as_ref(), bytes).map(|found| (found.range(), *name)));
        }
        // A token may hold another secret, such as its client's id.
        all.sort_by_key(|(place, _)| (place.start, Reverse(place.end)));
        all.dedup_by(|(next, _), (place, _)| {
            let overlaps = next.start < place.end;
            if overlaps {
                place.end = place.end.max(next.end);
            }
            overlaps
        });
        all
    }

    fn text_where<'t>(&self, text: &'t str, masks: &dyn Fn(&str) -> bool) -> Cow<'t, str> {
        let (mut masked, mut copied) = (String::new(), 0);
        for (place, name) in self.find_where(text.as_bytes(), masks) {
            masked.extend([&text[copied..place.start], "${", name, "}"]);
            copied = place.end;
        }
        if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(masked + &text[copied..]) }
    }

    /// `data` with the secrets that `masks` picks masked, if it holds any.
    pub(crate) fn value_where(&self, data: &Value, masks: &dyn Fn(&str) -> bool) -> Option<Value> {
        if self.finder.is_none() && self.learnt.read().is_ok_and(|learnt| learnt.is_empty()) {
            return None;
        }
        match data {
            Value::String(_) | Value::Number(_) => {
                let text = value::to_text(data);
                let masked = self.text_where(&text, masks);
                // `1.5` does not hold the secret `5`.
                let whole = || masked.starts_with('$') && masked.ends_with('}');
                (masked != text && (data.is_string() || whole())).then(|| masked.as_ref().into())
            }
            Value::Array(items) => {
                let masked: Vec<_> = items.iter().map(|at| self.value_where(at, masks)).collect();
                masked.iter().any(Option::is_some).then(|| {
                    let both = masked.into_iter().zip(items);
                    Value::array(both.map(|(new, old)| new.unwrap_or(old.clone())).collect())
                })
            }
            Value::Object(fields) => {
                let mask = |(key, at)| (self.text_where(key, masks), self.value_where(at, masks));
                let masked: Vec<_> = fields.iter().map(|(key, at)| mask((key, at))).collect();
                let changed = |(key, at): &(Cow<str>, Option<Value>)| {
                    matches!(key, Cow::Owned(_)) || at.is_some()
                };
                masked.iter().any(changed).then(|| {
                    let both = masked.into_iter().zip(fields.values());
                    value::object(both.map(|((key, new), old)| (key, new.unwrap_or(old.clone()))))
                })
            }
            _ => None,
        }
    }
}

/// Whether a variable, header or parameter with this name is likely to hold a credential.
pub fn suggests_credential(name: &str) -> bool {
    const WORDS: [&str; 10] = [
        "auth",
        "cookie",
        "credential",
        "key",
        "pass",
        "private",
        "pwd",
        "secret",
        "session",
        "token",
    ];
    let name = name.to_ascii_lowercase();
    WORDS.iter().any(|word| name.contains(word))
}

/// A value such as `eu` in `${REGION}`, or `42` in `${ACCOUNT}`, is no secret, and masking it would
/// corrupt data.
pub fn is_setting(name: &str, value: &str) -> bool {
    let all = |test: fn(&u8) -> bool, most: usize| {
        value.len() <= most && value.as_bytes().iter().all(test)
    };
    !suggests_credential(name)
        && !name.contains("PIN")
        && (all(u8::is_ascii_alphabetic, 5) || all(u8::is_ascii_digit, 7))
}

fn finder(patterns: &[String]) -> Option<AhoCorasick> {
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostLongest);
    builder.kind(Some(AhoCorasickKind::NoncontiguousNFA));
    builder.build(patterns).ok().filter(|_| !patterns.is_empty())
}

fn matches(finder: Option<&AhoCorasick>, bytes: &[u8]) -> impl Iterator<Item = Match> {
    let in_word =
        |at: Option<usize>| at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_alphanumeric);
    finder.into_iter().flat_map(move |finder| finder.find_iter(bytes)).filter(move |found| {
        found.len() >= DISTINCT_LENGTH
            || !(in_word(found.start().checked_sub(1)) || in_word(Some(found.end())))
    })
}

/// `secret`, and the parts of it that a service may echo alone.
fn parts(secret: &str) -> Vec<String> {
    let Some(uri) = url::parse(secret) else {
        let token = ["Bearer ", "Basic ", "Token ", "token "]
            .iter()
            .find_map(|scheme| secret.strip_prefix(scheme));
        return [secret].into_iter().chain(token).map(str::to_owned).collect();
    };
    let rest = uri.path_and_query().map_or("", |rest| rest.as_str());
    let password =
        uri.authority().and_then(|all| Some(all.as_str().rsplit_once('@')?.0.split_once(':')?.1));
    let values =
        uri.query().unwrap_or_default().split('&').filter_map(|pair| Some(pair.split_once('=')?.1));
    let long = values.chain([uri.path()]).filter(|part| part.len() > 16).chain(password);
    // A URL is used without its last slash, and shown without its password.
    let wholes = [secret.to_owned(), url::origin(&uri) + rest]
        .map(|whole| whole.trim_end_matches('/').to_owned());
    wholes.into_iter().chain(long.map(str::to_owned)).collect()
}

/// The ways in which `secret` may be written, always in the same order.
pub fn spellings(secret: &str) -> Vec<String> {
    let mut all = Vec::new();
    for secret in &parts(secret) {
        let quoted = json::compact(&secret.as_str().into());
        let in_json = &quoted[1..quoted.len() - 1];
        all.extend([secret.clone(), in_json.to_owned(), in_json.replace('/', "\\/")]);
        // JSON within a string of other JSON.
        all.push(in_json.replace('\\', "\\\\").replace('"', "\\\""));
        // What Python, Go, Gson and .NET escape beyond what they must.
        for (escaped, upper_case) in
            [("", false), ("&<>", false), ("&<>='", false), ("&<>+'", true)]
        {
            let spell = |unit: u16| match u8::try_from(unit).map(char::from) {
                Ok(plain) if plain.is_ascii() && !escaped.contains(plain) => plain.to_string(),
                _ if upper_case => format!("\\u{unit:04X}"),
                _ => format!("\\u{unit:04x}"),
            };
            all.push(in_json.encode_utf16().map(spell).collect());
        }
        let everything = utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string();
        let but_slashes = url::encode(secret).replace("%2F", "/");
        for encoded in [url::encode(secret), url::encode_form(secret), everything, but_slashes] {
            all.extend([lower_case_escapes(&encoded), encoded]);
        }
    }
    for encoded in base64_spellings(secret) {
        all.extend([encoded.replace('+', "-").replace('/', "_"), url::encode(&encoded), encoded]);
    }
    all.retain(|spelling| !spelling.is_empty());
    all.sort();
    all.dedup();
    all
}

/// Inside longer Base64, such as a Basic header, a secret may start at any of three offsets. For
/// each, these are the characters that depend on the secret alone.
fn base64_spellings(secret: &str) -> Vec<String> {
    let mut all = vec![STANDARD.encode(secret)];
    for offset in 0..3 {
        let bytes = [&[0; 2][..offset], secret.as_bytes()].concat();
        let own = (offset * 4).div_ceil(3)..bytes.len() * 4 / 3;
        let encoded = STANDARD_NO_PAD.encode(bytes);
        all.extend(encoded.get(own).filter(|own| own.len() >= DISTINCT_LENGTH).map(str::to_owned));
    }
    all
}

fn lower_case_escapes(encoded: &str) -> String {
    let mut lowered = encoded.to_owned();
    for (at, _) in encoded.match_indices('%') {
        lowered[at..at + 3].make_ascii_lowercase();
    }
    lowered
}
