//! Filling a template, and saying where that went wrong.

use std::sync::Arc;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, ValueKind};
use minijinja::{AutoEscape, Environment, OutputSpanKind, UndefinedBehavior, Value};

use super::{Files, Prompts, TEMPLATE_ENDINGS, data, helpers};
use crate::error::{Error, Kind, excerpt};
use crate::json;

const MAX_OPERATIONS: u64 = 20_000_000;

/// A failure, with the template and the line that it is in.
#[derive(Clone, Debug)]
pub struct Fault {
    /// The template's path below `prompts`, and the line from 1.
    pub place: Option<(String, usize)>,
    /// What went wrong.
    pub error: Error,
}

/// A stretch of a prompt, with what produced it.
pub(super) type Piece = (String, String);

/// The settings that every template is read with.
pub fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
    environment.set_syntax(syntax.build().unwrap_or_default());
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    // The same words in a release build, and in one for debugging.
    environment.set_debug(true);
    environment.set_formatter(|out, state, value| match value.kind() {
        ValueKind::String | ValueKind::Undefined => minijinja::escape_formatter(out, state, value),
        _ => Ok(out.write_str(&crate::value::to_text(&data::plain(value)))?),
    });
    environment.add_filter("tojson", |value: &Value, named: Kwargs| {
        let indents = named.get::<Option<Value>>("indent")?.is_some_and(|it| it.is_true());
        named.assert_all_used()?;
        Ok(if indents { json::pretty } else { json::compact }(&data::plain(value)))
    });
    environment
}

/// The output of the template `name`, without the line break that ends its file.
pub(super) fn render(
    prompts: &Arc<Prompts>,
    files: &Arc<Files>,
    name: &str,
    variables: Value,
) -> Result<Vec<Piece>, Fault> {
    let (mut environment, known) = (environment(), Arc::clone(prompts));
    environment.set_fuel(Some(MAX_OPERATIONS));
    helpers::add(&mut environment, files, prompts);
    environment.set_loader(move |name| {
        Ok(known.find(name, &TEMPLATE_ENDINGS).map(|(_, source)| source.clone()))
    });
    let rendered = environment.get_template(name).and_then(|it| it.render_with_spans(variables));
    let (text, spans) = rendered.map_err(|error| fault(&error, prompts))?;
    let end = text.strip_suffix('\n').unwrap_or(&text).len();
    let piece = |span: minijinja::OutputSpan| {
        let (name, source) = prompts.find(span.name(), &TEMPLATE_ENDINGS)?;
        let range = span.output_range();
        let piece = text.get(range.start..range.end.min(end))?;
        let label = match span.kind() {
            kind if kind == OutputSpanKind::Raw || piece.trim().is_empty() => name.clone(),
            _ => {
                let written = source.get(span.source_range()).unwrap_or_default();
                format!("{name}:{} {}", span.line(), excerpt(written, 48))
            }
        };
        Some((label, piece.to_owned()))
    };
    Ok(spans.into_iter().filter_map(piece).collect())
}

/// The innermost cause, since a partial's failure comes wrapped in that of its `include`.
fn fault(error: &minijinja::Error, prompts: &Prompts) -> Fault {
    let cause = std::error::Error::source(error);
    if let Some(inner) = cause.and_then(|cause| cause.downcast_ref()) {
        return fault(inner, prompts);
    }
    let file = error.name().and_then(|name| prompts.find(name, &TEMPLATE_ENDINGS));
    let error_of_template = || {
        if error.kind() == minijinja::ErrorKind::OutOfFuel {
            return Error::new(
                Kind::Expression,
                format!("it takes more than the limit of {MAX_OPERATIONS} operations"),
            );
        }
        let written = file.zip(error.range()).and_then(|((_, source), range)| source.get(range));
        let written = written.map(|written| format!("in `{}`: ", excerpt(written, 60)));
        let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
        Error::new(
            Kind::Expression,
            format!("{}{}{detail}", written.unwrap_or_default(), error.kind()),
        )
    };
    Fault {
        place: file.map(|(name, _)| name.clone()).zip(error.line()),
        error: cause.and_then(|it| it.downcast_ref().cloned()).unwrap_or_else(error_of_template),
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { place: None, error }
    }
}

impl Fault {
    /// The error, with the place at the start of its message.
    pub fn placed(self) -> Error {
        match self.place {
            Some((name, line)) => self.error.within(format!("prompts/{name}:{line}")),
            None => self.error,
        }
    }
}
