//! The functions that write a mail, and read the parts of one.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use jsonata_core::evaluator::EvaluatorError;

use super::functions::failure;
use crate::value::{self, Value};

/// RFC 5322 allows 998 characters on a line.
const MAX_LINE: usize = 900;
/// As Base64 with its markers, this fits RFC 2047's 76 columns after a header's name.
const WORD_BYTES: usize = 39;
const ADDRESS_HEADERS: [&str; 6] = ["bcc", "cc", "from", "reply-to", "sender", "to"];

type Outcome = Result<Value, EvaluatorError>;

/// `$mail(headers, body)`: a plain-text message. A header that is empty is left out.
pub(super) fn message(args: &[Value]) -> Outcome {
    let [Value::Object(headers), Value::String(body)] = args else {
        return Err(failure("$mail takes an object of headers, and text".to_owned()));
    };
    let mut lines = Vec::new();
    for (name, given) in headers.iter().filter(|(_, at)| !at.is_null() && !at.is_undefined()) {
        let text = value::to_text(given);
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b':') {
            return Err(failure(format!("{name:?} is not a name for a mail header")));
        }
        if text.contains(|c: char| c.is_ascii_control() && c != '\t') {
            return Err(failure(format!(
                "the mail header `{name}` holds a line break or the like"
            )));
        }
        if ADDRESS_HEADERS.contains(&&*name.to_ascii_lowercase()) && !text.is_ascii() {
            lines.push(format!("{name}: {}", addresses(&text)));
        } else if !text.is_ascii() || text.split(' ').any(|word| word.len() > MAX_LINE) {
            lines.push(format!("{name}: {}", encoded_words(&text)));
        } else if !text.is_empty() {
            lines.push(format!("{name}: {}", folded(&text)));
        }
    }
    lines.push("Content-Type: text/plain; charset=\"UTF-8\"".to_owned());
    let body = body.replace("\r\n", "\n").replace('\r', "\n").replace('\n', "\r\n");
    if body.is_ascii() && !body.contains('\0') && body.lines().all(|line| line.len() <= MAX_LINE) {
        lines.extend([String::new(), body]);
    } else {
        lines
            .extend(["MIME-Version: 1.0", "Content-Transfer-Encoding: base64", ""].map(Into::into));
        lines.extend(body.as_bytes().chunks(57).map(|line| STANDARD.encode(line)));
    }
    Ok(lines.join("\r\n").into())
}

/// `$base64url(text)`, without padding.
pub(super) fn encode(args: &[Value]) -> Outcome {
    with_text("base64url", args, |text| Ok(URL_SAFE_NO_PAD.encode(text)))
}

/// `$base64urlDecode(text)`, padded or not. Bytes that are not UTF-8 are read as Latin-1.
pub(super) fn decode(args: &[Value]) -> Outcome {
    with_text("base64urlDecode", args, |text| {
        let bytes = URL_SAFE_NO_PAD.decode(text.trim_end_matches('='));
        let bytes = bytes.map_err(|_| failure("the text is not URL-safe Base64".to_owned()))?;
        let latin = |bytes: Vec<u8>| bytes.into_iter().map(char::from).collect();
        Ok(String::from_utf8(bytes).unwrap_or_else(|error| latin(error.into_bytes())))
    })
}

/// `$htmlText(html)`: the words of a page, with a line for each block.
pub(super) fn html_text(args: &[Value]) -> Outcome {
    const BLOCKS: &str = "blockquote br div h1 h2 h3 h4 h5 h6 hr li p table tr";
    with_text("htmlText", args, |html| {
        let html = html.replace(['\r', '\n'], " ");
        let mut pieces = html.split('<');
        let (mut text, mut hidden) = (pieces.next().unwrap_or_default().to_owned(), false);
        for piece in pieces {
            let is_tag = piece.starts_with(|c: char| c.is_ascii_alphabetic() || "/!".contains(c));
            let Some((tag, after)) = piece.split_once('>').filter(|_| is_tag) else {
                text.extend(["<", piece].into_iter().filter(|_| !hidden));
                continue;
            };
            let name = tag.trim_start_matches('/').split([' ', '\t', '/']).next();
            match &*name.unwrap_or_default().to_ascii_lowercase() {
                "script" | "style" | "title" => hidden = !tag.starts_with('/'),
                "td" | "th" => text.push(' '),
                name if BLOCKS.split(' ').any(|block| block == name) => text.push('\n'),
                _ => {}
            }
            text += if hidden { "" } else { after };
        }
        let text = without_entities(&text);
        let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        Ok(lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"))
    })
}

fn with_text(
    name: &str,
    args: &[Value],
    change: impl Fn(&str) -> Result<String, EvaluatorError>,
) -> Outcome {
    match args.first() {
        None | Some(Value::Undefined) => Ok(Value::Undefined),
        Some(Value::String(text)) => change(text).map(Value::from),
        Some(other) => Err(failure(format!("${name} takes text, not {}", value::describe(other)))),
    }
}

fn without_entities(text: &str) -> String {
    let character = |name: &str| match name {
        "amp" => Some('&'),
        "apos" => Some('\''),
        "gt" => Some('>'),
        "lt" => Some('<'),
        "nbsp" => Some(' '),
        "quot" => Some('"'),
        _ => char::from_u32(match name.strip_prefix('#')?.strip_prefix(['x', 'X']) {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => name[1..].parse().ok()?,
        }),
    };
    let mut pieces = text.split('&');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |plain, piece| {
        match piece.split_once(';').and_then(|(name, rest)| Some((character(name)?, rest))) {
            Some((character, rest)) => plain + character.encode_utf8(&mut [0; 4]) + rest,
            None => plain + "&" + piece,
        }
    })
}

/// Only the names are encoded: an encoded address is no address.
fn addresses(list: &str) -> String {
    let (mut quoted, mut escaped, mut has_address) = (false, false, false);
    let mailboxes = list.split(move |c| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        has_address |= c == '@' && !quoted;
        c == ',' && !quoted && std::mem::take(&mut has_address)
    });
    let encoded = mailboxes.map(|mailbox| match mailbox.trim().rsplit_once('<') {
        Some((name, address)) if !name.is_ascii() => {
            let name = name.trim();
            let bare = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
            format!("{} <{address}", encoded_words(&bare.unwrap_or(name).replace("\\\"", "\"")))
        }
        _ => mailbox.trim().to_owned(),
    });
    encoded.collect::<Vec<_>>().join(",\r\n ")
}

/// RFC 2047. No character may be split between two words.
fn encoded_words(mut text: &str) -> String {
    let mut words = Vec::new();
    while !text.is_empty() {
        let word;
        (word, text) = text.split_at(text.floor_char_boundary(WORD_BYTES));
        words.push(format!("=?UTF-8?B?{}?=", STANDARD.encode(word)));
    }
    words.join("\r\n ")
}

fn folded(text: &str) -> String {
    let (mut folded, mut column) = (String::new(), 0);
    for (index, word) in text.trim().split(' ').enumerate() {
        if index > 0 && column + word.len() > MAX_LINE && !word.trim().is_empty() {
            (folded, column) = (folded + "\r\n", 0);
        }
        folded.extend([if index > 0 { " " } else { "" }, word]);
        column += word.len() + 1;
    }
    folded
}
