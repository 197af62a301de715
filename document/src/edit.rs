//! Changes one value in a document, and no other byte.

use crate::parse::{Node, Shape};
use crate::{Document, Json, Path, Segment};

impl Document {
    /// This document with `value` at `path`. The last key of `path` may be new. `None` if that
    /// cannot be done without changing something else, as when an alias shares the value.
    pub fn with_value(&self, path: &Path, value: &Json) -> Option<Document> {
        let found = self.root.find(path);
        let mut wanted = self.to_json();
        let attempts = if found.exact {
            *wanted.at_mut(path)? = value.clone();
            self.replacements(found.value, value)
        } else {
            let Segment::Key(key) = path.segments().last()? else { return None };
            wanted.at_mut(&path.parent()?)?.set(key, value.clone());
            self.insertions(found.value, key, value)
        };
        let mut edited = attempts.into_iter().filter_map(|text| Self::parse(&self.name, text).ok());
        edited.find(|document| document.to_json().canonical() == wanted.canonical())
    }

    fn replacements(&self, old: &Node, value: &Json) -> Vec<String> {
        let (before, after) = (&self.text[..old.span.start], &self.text[old.span.end..]);
        let source = &self.text[old.span.clone()];
        // The parser places a block list at its first item or at that item's dash.
        let in_block = matches!(old.shape, Shape::List(_)) && !source.starts_with('[');
        let (before, indent) = match before.trim_end().strip_suffix('-') {
            Some(before_dash) if in_block => (before_dash, "  "),
            _ => (before, ""),
        };
        let quote = source.chars().next().filter(|first| ['"', '\''].contains(first));
        let spellings = spellings(value, quote).into_iter();
        spellings.map(|spelling| [before, indent, &spelling, after].concat()).collect()
    }

    /// A new entry goes before the mapping's first, where its indentation is known.
    fn insertions(&self, mapping: &Node, key: &str, value: &Json) -> Vec<String> {
        let Shape::Map(entries) = &mapping.shape else { return Vec::new() };
        let Some((first, _)) = entries.first() else { return Vec::new() };
        let (before, after) = self.text.split_at(first.span.start);
        let line = before.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
        let line_end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let separator = match self.text[mapping.span.clone()].starts_with('{') {
            true => ", ".to_owned(),
            false => format!("{line_end}{:1$}", "", line.chars().count()),
        };
        let keys = spellings(&key.into(), None);
        let entries = keys.iter().flat_map(|key| {
            spellings(value, None).into_iter().map(move |value| format!("{key}: {value}"))
        });
        entries.map(|entry| [before, &entry, &separator, after].concat()).collect()
    }
}

/// Ways to write `value` on one line, the most natural first. JSON always means the same as YAML.
fn spellings(value: &Json, quote: Option<char>) -> Vec<String> {
    let natural = match (value, quote) {
        (Json::String(text), Some('\'')) => format!("'{}'", text.replace('\'', "''")),
        (Json::String(_), None) => crate::to_yaml(value).trim_end().to_owned(),
        (Json::List(items), _) => {
            let items: Vec<String> = items.iter().map(|at| spellings(at, None).remove(0)).collect();
            format!("[{}]", items.join(", "))
        }
        _ => value.to_string(),
    };
    [natural, value.to_string()].into_iter().filter(|spelling| !spelling.contains('\n')).collect()
}
