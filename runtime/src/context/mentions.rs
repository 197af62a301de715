//! `@file`, `#folder` and `!snippet`, in text that a person wrote.

use super::Files;
use crate::error::Result;
use crate::expr::{Expr, tree};
use crate::project::normalize;
use crate::scope::Scope;
use crate::text::{Part, Text};

/// Stands for data, so that no mention is found in it or runs into it.
const DATA: &str = "\0";

/// What was mentioned, each once, in the order in which it came.
#[derive(Default)]
pub(super) struct Mentions {
    pub(super) files: Vec<String>,
    pub(super) folders: Vec<String>,
    pub(super) snippets: Vec<String>,
    /// Those that look like paths, and name nothing.
    pub(super) missed: Vec<String>,
}

impl Mentions {
    /// Adds those of `text`. One that names nothing, such as `@here` or `#12`, is only text.
    pub(super) fn read(
        &mut self,
        text: &str,
        files: &Files,
        is_snippet: &dyn Fn(&str) -> bool,
    ) -> Result<()> {
        for (sign, name) in candidates(text) {
            let found = normalize(name).ok().map(|path| (files.root.path().join(&path), path));
            let (list, name) = match (sign, found) {
                ('!', _) if is_snippet(name) => (&mut self.snippets, name.to_owned()),
                ('@', Some((at, path))) if at.is_file() => (&mut self.files, path),
                // As in "the #build is red".
                ('#', Some((_, path)))
                    if !name.contains('/') && files.objection(&path, true) == Some("ignored") =>
                {
                    continue;
                }
                ('#', Some((at, path))) if at.is_dir() => (&mut self.folders, path),
                ('@', _) if name.contains(['/', '.']) => (&mut self.missed, format!("@{name}")),
                ('#', _) if name.contains('/') => (&mut self.missed, format!("#{name}")),
                _ => continue,
            };
            if !list.contains(&name) {
                list.push(name);
            }
        }
        self.files.iter().chain(&self.folders).try_for_each(|path| files.admit(path).map(drop))
    }
}

/// The author's own words in `text`, and those of the vars in it, which are the operator's.
pub(super) fn without_data(text: &Text, scope: &Scope) -> String {
    let var = |expr: &Expr| match tree::plain_path(expr.tree()?)?[..] {
        ["vars", name] => scope.get("vars")?.get(name)?.as_str(),
        _ => None,
    };
    let pieces = text.parts().iter().map(|part| match part {
        Part::Literal(words) => words,
        Part::Span(expr) => var(expr).unwrap_or(DATA),
        Part::Secret(_) | Part::Escaped(_) => DATA,
    });
    pieces.collect()
}

/// Each sign that opens a word, with the name after it. A name with a space in it is quoted.
fn candidates(text: &str) -> impl Iterator<Item = (char, &str)> {
    text.char_indices().filter(|(_, c)| ['@', '#', '!'].contains(c)).filter_map(|(at, sign)| {
        let before = text[..at].chars().next_back();
        let rest = &text[at + 1..];
        let name = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?.0,
            None => match rest.split(char::is_whitespace).next()? {
                root @ ("." | "./") => root,
                word => word.trim_end_matches(|c| ".,;:!?)]}\"'`".contains(c)),
            },
        };
        let opens_word = before.is_none_or(|c| c.is_whitespace() || "([{\"'`".contains(c));
        (opens_word && !name.is_empty() && !name.contains(DATA)).then_some((sign, name))
    })
}
