//! The arguments of the helpers that stand for command-line programs.

use globset::{GlobBuilder, GlobMatcher};
use lexopt::{Arg, Parser};

use crate::error::{Error, Kind, Result};

/// Gives `flag` each flag, spelled with its dashes, and returns the other arguments. An argument
/// that starts with `-` is split as a shell would; any other is taken whole.
pub(super) fn parse(
    arguments: &[String],
    mut flag: impl FnMut(&str, &mut Parser) -> Result<bool, lexopt::Error>,
) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for argument in arguments {
        let split = argument.starts_with('-').then(|| shlex::split(argument));
        let unclosed = || misuse(format!("`{argument}` opens a quote that is never closed"));
        words.extend(split.unwrap_or(Some(vec![argument.clone()])).ok_or_else(unclosed)?);
    }
    let (mut parser, mut others) = (Parser::from_args(words), Vec::new());
    while let Some(argument) = parser.next().map_err(misuse)? {
        let name = match argument {
            Arg::Short(letter) => format!("-{letter}"),
            Arg::Long(name) => format!("--{name}"),
            Arg::Value(other) => {
                others.push(other.to_string_lossy().into_owned());
                continue;
            }
        };
        if !flag(&name, &mut parser).map_err(misuse)? {
            return Err(misuse(format!("there is no flag `{name}` here")));
        }
    }
    Ok(others)
}

/// A pattern in which `*` stays within a name, and `**` crosses folders.
pub(super) fn glob(pattern: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
    glob.map(|glob| glob.compile_matcher()).map_err(misuse)
}

pub(super) fn or_root(mut paths: Vec<String>) -> Vec<String> {
    paths.extend(paths.is_empty().then(|| ".".to_owned()));
    paths
}

/// What `path` adds to `start`, the folder in which it was found.
pub(super) fn below<'a>(path: &'a str, start: &str) -> &'a str {
    path.strip_prefix(start).unwrap_or(path).trim_start_matches('/')
}

pub(super) fn is_hidden(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.'))
}

pub(super) fn misuse(why: impl ToString) -> Error {
    Error::new(Kind::Input, why.to_string())
}
