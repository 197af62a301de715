//! JSON with text and expressions in it, and how it is filled. JSON is built as values, so data
//! cannot break out of a string.

use std::borrow::Cow;

use crate::error::Result;
use crate::expr::Expr;
use crate::scope::Scope;
use crate::secrets::Destination;
use crate::text::{Part, Text};
use crate::value::{self, Value};

/// A JSON object to fill in: `object! { "id": expr!("order.id"), "kind": "sale" }`.
#[macro_export]
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {{
        use $crate::template::Template;
        Template::Object(vec![$((String::from($key), Template::from($value))),*])
    }};
}

/// A JSON list to fill in: `list![1, text!("{{ name }}")]`.
#[macro_export]
macro_rules! list {
    ($($item:expr),* $(,)?) => {{
        use $crate::template::Template;
        Template::List(vec![$(Template::from($item)),*])
    }};
}

/// JSON to fill in. One made from a [`Value`] is a copy that can cross threads.
#[derive(Clone, Debug, PartialEq)]
pub enum Template {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(f64),
    /// An integer too wide for a float, as its digits.
    Wide(String),
    /// A string, taken as it is.
    String(String),
    /// A string with spans. One that is a single span keeps the type of its value.
    Text(Text),
    /// A list.
    List(Vec<Template>),
    /// An object.
    Object(Vec<(String, Template)>),
    /// Slack text or blocks: see [`slack`].
    Slack(Box<Template>),
}

/// Escapes `&`, `<` and `>` in the data that fills Slack text, so that data cannot notify a channel
/// or hide a link. The author's own markup is left alone, as is a `$verbatim(...)` span.
pub fn slack(text: impl Into<Template>) -> Template {
    Template::Slack(Box::new(text.into()))
}

/// The number that `digits` spells, exact at any width.
pub fn number(digits: &str) -> Template {
    value::parse_number(digits).as_ref().map_or(Template::Null, Template::from)
}

impl Template {
    /// The value, with every span evaluated in `scope`.
    pub fn fill(&self, scope: &Scope) -> Result<Value> {
        Filler::new(scope).value(self)
    }

    /// The value of a template that reads nothing from a scope.
    pub fn constant(&self) -> Result<Value> {
        self.fill(&Scope::new(Value::Undefined, 0))
    }

    /// Every [`Text`] in it.
    pub fn texts(&self) -> Vec<&Text> {
        match self {
            Self::Text(text) => vec![text],
            Self::List(items) => items.iter().flat_map(Self::texts).collect(),
            Self::Object(fields) => fields.iter().flat_map(|(_, field)| field.texts()).collect(),
            Self::Slack(inner) => inner.texts(),
            _ => Vec::new(),
        }
    }
}

impl Text {
    /// The text, with every span evaluated in `scope`.
    pub fn fill(&self, scope: &Scope) -> Result<String> {
        Filler::new(scope).string(self)
    }
}

/// Where in a Slack message a value lands.
#[derive(Clone, Copy, PartialEq)]
enum Markup {
    None,
    /// Inside blocks, but not in a `text` field: an id or a URL, which Slack does not unescape.
    SlackData,
    SlackText,
}

impl Markup {
    fn at_field(self, key: &str) -> Self {
        match self {
            Self::None => Self::None,
            _ if key == "text" => Self::SlackText,
            _ => Self::SlackData,
        }
    }
}

/// Fills templates for one purpose.
#[derive(Clone, Copy)]
pub(crate) struct Filler<'a> {
    pub(crate) scope: &'a Scope,
    /// Set for a request: references expand, and secrets that are not its own are masked in data.
    pub(crate) destination: Option<&'a Destination<'a>>,
    /// Set for a component's op, where an input that is absent leaves its entry out.
    pub(crate) optional: bool,
}

impl<'a> Filler<'a> {
    pub(crate) fn new(scope: &'a Scope) -> Self {
        Self { scope, destination: None, optional: false }
    }

    pub(crate) fn value(self, template: &Template) -> Result<Value> {
        self.marked(template, Markup::None)
    }

    pub(crate) fn string(self, text: &Text) -> Result<String> {
        self.joined(text, Markup::None)
    }

    /// The text of a header or parameter, unless it is to be left out.
    pub(crate) fn entry(self, text: &Text) -> Result<Option<String>> {
        let [Part::Span(expr)] = text.parts() else { return self.string(text).map(Some) };
        let data = self.data(expr)?;
        Ok((!data.is_undefined()).then(|| value::to_text(&data).into_owned()))
    }

    pub(crate) fn data(self, expr: &Expr) -> Result<Value> {
        let data = if self.optional { expr.evaluate(self.scope) } else { expr.value(self.scope) }?;
        Ok(self.destination.and_then(|to| to.mask_foreign(&data)).unwrap_or(data))
    }

    pub(crate) fn part<'p>(self, part: &'p Part) -> Result<Cow<'p, str>> {
        Ok(match (part, self.destination) {
            (Part::Literal(text), _) => text.into(),
            (Part::Span(expr), _) => match self.data(expr)? {
                Value::Undefined => "".into(),
                data => value::to_text(&data).into_owned().into(),
            },
            (Part::Secret(name), Some(destination)) => destination.secret(name)?.into(),
            (Part::Secret(name), None) | (Part::Escaped(name), Some(_)) => {
                format!("${{{name}}}").into()
            }
            (Part::Escaped(name), None) => format!("$${{{name}}}").into(),
        })
    }

    fn marked(self, template: &Template, markup: Markup) -> Result<Value> {
        Ok(match template {
            Template::Null => Value::Null,
            Template::Bool(flag) => Value::Bool(*flag),
            Template::Number(number) => Value::Number(*number),
            Template::Wide(digits) => value::wide(digits),
            Template::String(text) => text.as_str().into(),
            Template::Text(text) => match text.parts() {
                [Part::Span(expr)] if is_verbatim(expr) => self.data(expr)?,
                [Part::Span(expr)] => escape_within(self.data(expr)?, markup),
                _ => self.joined(text, markup)?.into(),
            },
            Template::List(items) => {
                let items = items.iter().map(|item| self.marked(item, markup));
                let mut items = items.collect::<Result<Vec<_>>>()?;
                items.retain(|item| !item.is_undefined());
                Value::array(items)
            }
            Template::Object(fields) => {
                let mut filled = Vec::with_capacity(fields.len());
                for (key, field) in fields {
                    filled.push((key, self.marked(field, markup.at_field(key))?));
                }
                filled.retain(|(_, field)| !field.is_undefined());
                value::object(filled)
            }
            Template::Slack(inner) => self.marked(inner, Markup::SlackText)?,
        })
    }

    fn joined(self, text: &Text, markup: Markup) -> Result<String> {
        let mut joined = String::new();
        for part in text.parts() {
            let piece = self.part(part)?;
            match part {
                Part::Span(expr) if markup == Markup::SlackText && !is_verbatim(expr) => {
                    joined.push_str(&escape_for_slack(&piece));
                }
                _ => joined.push_str(&piece),
            }
        }
        Ok(joined)
    }
}

fn is_verbatim(expr: &Expr) -> bool {
    expr.outermost_call() == Some("verbatim")
}

fn escape_for_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn escape_within(data: Value, markup: Markup) -> Value {
    match &data {
        _ if markup == Markup::None => data,
        Value::String(text) if markup == Markup::SlackText => escape_for_slack(text).into(),
        Value::Array(items) => {
            Value::array(items.iter().map(|item| escape_within(item.clone(), markup)).collect())
        }
        Value::Object(fields) => value::object(
            (fields.iter()).map(|(key, at)| (key, escape_within(at.clone(), markup.at_field(key)))),
        ),
        _ => data,
    }
}

impl From<&Value> for Template {
    fn from(data: &Value) -> Self {
        match data {
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => Self::Number(*number),
            Value::String(text) if value::as_wide(data).is_some() => Self::Wide(text.to_string()),
            Value::String(text) => Self::String(text.to_string()),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(fields) => {
                Self::Object(fields.iter().map(|(key, at)| (key.clone(), at.into())).collect())
            }
            _ => Self::Null,
        }
    }
}

impl From<bool> for Template {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i32> for Template {
    fn from(number: i32) -> Self {
        Self::Number(number.into())
    }
}

impl From<f64> for Template {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Template {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<Text> for Template {
    fn from(text: Text) -> Self {
        Self::Text(text)
    }
}

impl From<Expr> for Template {
    fn from(expr: Expr) -> Self {
        Self::Text(expr.into())
    }
}
