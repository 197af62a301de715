//! The author's text with `{{ expression }}` spans and `${NAME}` references in it.
//!
//! It is split once, before any data is at hand, so data never becomes a span or a reference.

use std::sync::Arc;

use crate::expr::Expr;

/// The end of each `{{` is looked for to the end of the text. Once this many have had none in more than
/// [`FAR`] bytes, the rest counts as one expression, which is refused for its length.
const MAX_UNCLOSED: usize = 100;
const FAR: usize = 1 << 16;

/// Text with spans, split once for each place where it is written. Pieces are joined.
#[macro_export]
macro_rules! text {
    ($($piece:literal),+ $(,)?) => {{
        use {std::sync::LazyLock, $crate::text::Text};
        static SPLIT: LazyLock<Text> = LazyLock::new(|| Text::new(concat!($($piece),+)));
        SPLIT.clone()
    }};
}

/// Text to fill in. One made from a `&str` is taken as it is. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Text(Arc<[Part]>);

/// One piece of a [`Text`].
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// The author's own words.
    Literal(String),
    /// `{{ expression }}`.
    Span(Expr),
    /// `${NAME}`: that variable in a request, and plain text anywhere else.
    Secret(String),
    /// `$${NAME}`: the text `${NAME}` in a request, and plain text anywhere else.
    Escaped(String),
}

impl Text {
    /// Splits `source` at its spans and references.
    pub fn new(source: &str) -> Self {
        let mut parts = Vec::new();
        let (mut literal_start, mut at, mut unclosed) = (0, 0, 0);
        while let Some(offset) = source[at..].find(['{', '$']) {
            at += offset;
            let rest = &source[at..];
            let (part, length) = match span(rest).or_else(|| reference(rest)) {
                Some(found) => found,
                None if unclosed == MAX_UNCLOSED => (Part::Span(Expr::new(rest)), rest.len()),
                None => {
                    unclosed += usize::from(rest.starts_with("{{") && rest.len() > FAR);
                    at += 1;
                    continue;
                }
            };
            if literal_start < at {
                parts.push(Part::Literal(source[literal_start..at].to_owned()));
            }
            parts.push(part);
            at += length;
            literal_start = at;
        }
        if literal_start < source.len() {
            parts.push(Part::Literal(source[literal_start..].to_owned()));
        }
        Self(parts.into())
    }

    /// The pieces, in order.
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// The expressions of its spans.
    pub fn spans(&self) -> impl Iterator<Item = &Expr> {
        self.0.iter().filter_map(|part| match part {
            Part::Span(expr) => Some(expr),
            _ => None,
        })
    }

    /// The names that `${NAME}` references give.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Secret(name) => Some(name.as_str()),
            _ => None,
        })
    }
}

impl From<&str> for Text {
    fn from(literal: &str) -> Self {
        Self(Arc::new([Part::Literal(literal.to_owned())]))
    }
}

impl From<Expr> for Text {
    fn from(expr: Expr) -> Self {
        Self(Arc::new([Part::Span(expr)]))
    }
}

/// Whether `name` is letters, digits and `_`, and does not start with a digit.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The span that opens `text`. It ends at the first `}}` outside the expression's strings and braces.
fn span(text: &str) -> Option<(Part, usize)> {
    let inside = text.strip_prefix("{{")?;
    let (mut quote, mut depth) = (None, 0_usize);
    let mut bytes = inside.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(b'"' | b'\''), b'\\') => _ = bytes.next(),
            (Some(open), _) if byte == open => quote = None,
            (Some(_), _) => {}
            (None, b'"' | b'\'' | b'`') => quote = Some(byte),
            (None, b'{') => depth += 1,
            (None, b'}') if depth > 0 => depth -= 1,
            (None, b'}') if inside[at..].starts_with("}}") => {
                return Some((Part::Span(Expr::new(&inside[..at])), at + 4));
            }
            (None, _) => {}
        }
    }
    None
}

fn reference(text: &str) -> Option<(Part, usize)> {
    let escaped = text.starts_with("$${");
    let inside = text[usize::from(escaped)..].strip_prefix("${")?;
    let end = inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
    let name =
        inside[end..].starts_with('}').then(|| &inside[..end]).filter(|n| is_identifier(n))?;
    let part = if escaped { Part::Escaped } else { Part::Secret };
    Some((part(name.to_owned()), name.len() + 3 + usize::from(escaped)))
}
