//! A run's values as templates see them, and back.

use minijinja::Value as Shown;
use minijinja::value::ValueKind;

use crate::value::{self, EXACT_INTEGERS, Value};

/// `data`, in which a whole number is an integer.
pub(super) fn shown(data: &Value) -> Shown {
    match data {
        Value::Undefined => Shown::UNDEFINED,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) if number.fract() == 0.0 && number.abs() <= EXACT_INTEGERS as f64 => {
            (*number as i64).into()
        }
        Value::Number(number) => (*number).into(),
        Value::String(text) => match value::as_wide(data).map(str::parse::<i128>) {
            Some(Ok(wide)) => wide.into(),
            _ => (&**text).into(),
        },
        Value::Array(items) => items.iter().map(shown).collect(),
        Value::Object(fields) => {
            Shown::from_pairs(fields.iter().map(|(key, field)| (key.as_str(), shown(field))))
        }
        _ => ().into(),
    }
}

/// The reverse of [`shown`], by which a template prints data as a span does.
pub(super) fn plain(shown: &Shown) -> Value {
    let members = || shown.try_iter().into_iter().flatten();
    match shown.kind() {
        ValueKind::Undefined | ValueKind::None => Value::Null,
        ValueKind::Bool => shown.is_true().into(),
        ValueKind::Number => value::parse_number(&shown.to_string()).unwrap_or(Value::Null),
        ValueKind::Seq | ValueKind::Iterable => {
            Value::array(members().map(|item| plain(&item)).collect())
        }
        ValueKind::Map => value::object(
            members()
                .map(|key| (key.to_string(), plain(&shown.get_item(&key).unwrap_or_default()))),
        ),
        _ => shown.to_string().into(),
    }
}
