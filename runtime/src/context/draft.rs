//! All that one call sends, and what each part of it costs.

use std::borrow::Cow;

use super::render::Piece;
use crate::error::{Error, Kind, Result};
use crate::mask::Masker;

/// All that a model gets in one call. No secret is in it.
#[derive(Clone, Debug)]
pub struct Draft {
    /// The system prompt.
    pub system: String,
    /// The messages: the user's and the model's in turn, ending with the new one.
    pub messages: Vec<String>,
    /// What these are made of, in order.
    pub parts: Vec<Part>,
    /// The most tokens that may be sent.
    pub budget: Option<u32>,
}

/// What one template, expression or earlier message adds to a [`Draft`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// Where it comes from.
    pub name: String,
    /// About how many tokens it takes.
    pub tokens: usize,
}

impl Draft {
    /// A call that adds `pieces` to the `earlier` messages. Each piece comes with its origin.
    pub fn new(system: &str, earlier: &[String], pieces: &[Piece], masker: &Masker) -> Self {
        let mut message = pieces.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().concat();
        // It may hold a whole repository, which is not worth copying for nothing.
        if let Cow::Owned(masked) = masker.text(&message) {
            message = masked;
        }
        let system = masker.text(system).into_owned();
        let mut quarters = vec![("system prompt", quarter_tokens(&system))];
        quarters.push(("earlier messages", earlier.iter().map(|it| quarter_tokens(it)).sum()));
        for (name, text) in pieces {
            match quarters.iter_mut().find(|(known, _)| known == name) {
                Some((_, sum)) => *sum += quarter_tokens(text),
                None => quarters.push((name, quarter_tokens(text))),
            }
        }
        let part =
            |(name, sum): (&str, usize)| Part { name: name.to_owned(), tokens: sum.div_ceil(4) };
        let parts = quarters.into_iter().filter(|(_, sum)| *sum > 0).map(part).collect();
        let messages =
            earlier.iter().map(|it| masker.text(it).into_owned()).chain([message]).collect();
        Self { system, messages, parts, budget: None }
    }

    /// About how many tokens it takes.
    pub fn tokens(&self) -> usize {
        self.parts.iter().map(|part| part.tokens).sum()
    }

    /// Fails if it is over its budget. Nothing is ever cut to fit.
    pub fn check_budget(&self) -> Result<()> {
        let tokens = self.tokens();
        let over = self.budget.filter(|budget| tokens > *budget as usize);
        let largest = self.parts.iter().max_by_key(|part| part.tokens);
        let Some((budget, Part { name, tokens: most })) = over.zip(largest) else { return Ok(()) };
        let message = format!(
            "the prompt takes about {tokens} tokens, and its budget is {budget}; \
             its largest part, at {most}, is {name}"
        );
        Err(Error::new(Kind::Input, message))
    }
}

/// A guess that needs no model's vocabulary: four ASCII characters, or one other, to a token.
fn quarter_tokens(text: &str) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    text.chars().map(|c| if c.is_ascii() { 1 } else { 4 }).sum()
}
