//! Percent-encoding, and URLs with data in them.

use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::Uri;

use crate::error::{Error, Kind, Result};
use crate::expr::tree;
use crate::template::Filler;
use crate::text::{Part, Text};

const FORM: &AsciiSet = &keeping(NON_ALPHANUMERIC, b"*-._");
const COMPONENT: &AsciiSet = &keeping(FORM, b"!'()~");
const WHOLE: &AsciiSet = &keeping(COMPONENT, b"#$&+,/:;=?@");
const AS_TYPED: &AsciiSet = &keeping(WHOLE, b"%[]");

const fn keeping(set: &AsciiSet, bytes: &[u8]) -> AsciiSet {
    match bytes {
        [last] => set.remove(*last),
        [first, rest @ ..] => keeping(&set.remove(*first), rest),
        [] => set.union(AsciiSet::EMPTY),
    }
}

/// As JavaScript's `encodeURIComponent`.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, COMPONENT).to_string()
}

/// As JavaScript's `encodeURI`.
pub fn encode_whole(text: &str) -> String {
    utf8_percent_encode(text, WHOLE).to_string()
}

/// As a form's name or value, where a space is `+`.
pub fn encode_form(text: &str) -> String {
    utf8_percent_encode(text, FORM).map(|piece| if piece == "%20" { "+" } else { piece }).collect()
}

/// `pairs` as a query or a form body.
pub fn encode_pairs(pairs: &[(String, String)]) -> String {
    let pairs = pairs.iter().map(|(name, value)| encode_form(name) + "=" + &encode_form(value));
    pairs.collect::<Vec<_>>().join("&")
}

/// Parses an absolute HTTP URL as a person would type it. Its fragment is dropped.
pub fn parse(text: &str) -> Option<Uri> {
    let text = text.split('#').next()?.trim();
    let uri: Uri = utf8_percent_encode(text, AS_TYPED).to_string().parse().ok()?;
    let authority = uri.authority()?;
    let after_host = authority.as_str().rsplit_once(authority.host())?.1;
    let usable = matches!(uri.scheme_str(), Some("http" | "https"))
        && !authority.host().is_empty()
        && (after_host.is_empty() || uri.port().is_some());
    usable.then_some(uri)
}

/// The host in lower case, with its port unless that is the scheme's own.
pub fn host(uri: &Uri) -> String {
    let host = uri.host().unwrap_or_default().to_ascii_lowercase();
    match (uri.scheme_str(), uri.port_u16()) {
        (_, None) | (Some("http"), Some(80)) | (Some("https"), Some(443)) => host,
        (_, Some(port)) => format!("{host}:{port}"),
    }
}

/// The scheme and the [`host`].
pub fn origin(uri: &Uri) -> String {
    format!("{}://{}", uri.scheme_str().unwrap_or_default(), host(uri))
}

/// Whether `host` is `pattern`, or lies below a pattern such as `*.example.com`.
pub fn host_matches(pattern: &str, host: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == host, |suffix| host.ends_with(suffix))
}

/// Whether `uri` is on a host that `pattern` stands for, over HTTPS unless that starts with `http://`.
pub fn allows(pattern: &str, uri: &Uri) -> bool {
    let pattern = pattern.to_ascii_lowercase();
    let (plain, name) = match pattern.strip_prefix("http://") {
        Some(name) => (true, name.trim_end_matches(":80")),
        None => (false, pattern.trim_start_matches("https://").trim_end_matches(":443")),
    };
    (plain || uri.scheme_str() == Some("https")) && host_matches(name, &host(uri))
}

/// Where a `Location` header leads from `base`.
pub(super) fn resolve(base: &Uri, location: &str) -> Option<Uri> {
    let absolute = match location.as_bytes() {
        [b'/', b'/', ..] => format!("{}:{location}", base.scheme_str()?),
        [b'/', ..] => origin(base) + location,
        [b'?', ..] => origin(base) + base.path() + location,
        _ if location.split(['/', '?']).next()?.contains(':') => location.to_owned(),
        _ => {
            let (mut folder, mut rest) = (base.path().rsplit_once('/')?.0, location);
            while let Some((dots @ ("." | ".."), after)) = rest.split_once('/') {
                if dots == ".." {
                    folder = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
                }
                rest = after;
            }
            format!("{}{folder}/{rest}", origin(base))
        }
    };
    parse(&absolute)
}

/// Fills `url` in after `start`, so that data stays within the piece that the author gave it.
pub(super) fn fill(start: String, url: &Text, filler: Filler<'_>) -> Result<String> {
    let mut filled = start;
    let mut data: Vec<Range<usize>> = Vec::new();
    for part in url.parts() {
        let piece = filler.part(part)?;
        let from = filled.len();
        match part {
            Part::Span(expr) => {
                let call = expr.outermost_call();
                let names = expr.tree().filter(|_| filler.optional).and_then(tree::plain_path);
                // A component's config is the operator's, and has been held against its pattern.
                let encoded = matches!(call, Some("encodeUrl" | "encodeUrlComponent" | "verbatim"))
                    || names.is_some_and(|names| names.first() == Some(&"config"));
                filled += &if encoded || from == 0 { piece } else { encode(&piece).into() };
                data.push(from..filled.len());
            }
            Part::Secret(_) if filled.contains('?') => filled += &encode(&piece),
            _ => filled += &piece,
        }
    }
    let mut from = 0;
    for segment in filled.split(['?', '#']).next().unwrap_or_default().split('/') {
        let to = from + segment.len();
        let touched = data.iter().any(|data| data.start <= to && from <= data.end);
        let dots = segment.to_ascii_lowercase().replace("%2e", ".");
        if touched && (dots == "." || dots == "..") {
            return Err(Error::new(Kind::Input, format!("data made the URL segment `{dots}`")));
        }
        if filler.optional && from == to && data.contains(&(from..to)) {
            return Err(Error::new(Kind::Input, "data left a segment of the URL empty"));
        }
        from = to + 1;
    }
    Ok(filled)
}
