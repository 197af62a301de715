//! What is wrong with a document, and how that is shown.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::Serialize;

use crate::Path;

/// More than this many are counted, not drawn.
const MAX_DRAWN: usize = 100;
/// Past this many, no more are looked at.
const MAX_KEPT: usize = 1000;
/// Of a longer line, only this much on each side of a problem is shown.
const MAX_CONTEXT_BYTES: usize = 1000;
const MAX_LISTED_CHOICES: usize = 16;

/// One thing wrong, by its path. Its position is looked up only when it is shown.
#[derive(Clone, Debug)]
pub struct Problem {
    pub(crate) path: Path,
    pub(crate) on_key: bool,
    message: String,
    help: Option<String>,
    secret: bool,
}

/// The problems found so far.
#[derive(Default)]
pub struct Problems {
    found: Vec<Problem>,
    /// Values that a stand-in replaced, where further findings would be about the stand-in.
    distrusted: HashSet<Path>,
    /// The mappings that hold those values.
    incomplete: HashSet<Path>,
}

/// A document that cannot be used. It prints each problem under its source line, and in colour
/// with `{:#}`.
#[derive(Debug)]
pub struct Invalid(Box<Report>);

#[derive(Debug)]
struct Report {
    name: String,
    text: String,
    problems: Vec<(Problem, Option<Range<usize>>)>,
}

/// A [`Problem`] with its position, for programs.
#[derive(Debug, Serialize)]
pub struct Located<'a> {
    /// The file.
    pub file: &'a str,
    /// The keys and indexes that lead to the value.
    pub path: &'a Path,
    /// What is wrong.
    pub message: &'a str,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<&'a str>,
    /// From 1.
    pub line: Option<usize>,
    /// From 1, in characters.
    pub column: Option<usize>,
    /// That line of the file.
    pub source: Option<&'a str>,
}

impl Problem {
    /// A problem with the value at `path`.
    pub fn new(path: &Path, message: impl Into<String>) -> Self {
        Self {
            path: path.clone(),
            on_key: false,
            message: message.into(),
            help: None,
            secret: false,
        }
    }

    /// Adds what to do about it.
    pub fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// Points at the key, not the value.
    pub fn on_key(self) -> Self {
        Self { on_key: true, ..self }
    }

    /// The value may be a credential, so it is never shown.
    pub fn secret(self) -> Self {
        Self { secret: true, ..self }
    }
}

impl Problems {
    /// Notes a problem with the value at `path`.
    pub fn add(&mut self, path: &Path, message: impl Into<String>) {
        self.push(Problem::new(path, message));
    }

    /// Notes a problem, unless it only follows from one that is already known.
    pub fn push(&mut self, problem: Problem) {
        let mut enclosing = std::iter::successors(Some(problem.path.clone()), Path::parent);
        if !self.incomplete.contains(&problem.path)
            && !enclosing.any(|path| self.distrusted.contains(&path))
        {
            self.push_trusted(problem);
        }
    }

    /// Whether nothing is wrong.
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Whether a whole item of the list at `path`, or below it, was unreadable.
    pub fn lost_item_below(&self, path: &Path) -> bool {
        self.distrusted.iter().any(|lost| {
            lost.segments().starts_with(path.segments())
                && matches!(lost.segments().last(), Some(crate::Segment::Index(_)))
        })
    }

    /// A credential is always noted, so that it is hidden in the lines that are shown.
    pub(crate) fn push_trusted(&mut self, problem: Problem) {
        if self.found.len() < MAX_KEPT || problem.secret {
            self.found.push(problem);
        }
    }

    pub(crate) fn distrust(&mut self, path: &Path) {
        self.distrusted.insert(path.clone());
    }

    pub(crate) fn distrust_reported(&mut self) {
        self.distrusted.extend(self.found.iter().map(|problem| problem.path.clone()));
        self.incomplete.extend(self.distrusted.iter().filter_map(Path::parent));
    }
}

impl IntoIterator for Problems {
    type Item = Problem;
    type IntoIter = std::vec::IntoIter<Problem>;

    fn into_iter(self) -> Self::IntoIter {
        self.found.into_iter()
    }
}

impl Invalid {
    /// A file that is wrong as a whole.
    pub fn unreadable(name: &str, why: String) -> Self {
        let problems = vec![(Problem::new(&Path::root(), why), None)];
        Self(Box::new(Report { name: name.to_owned(), text: String::new(), problems }))
    }

    pub(crate) fn new(name: &str, mut text: String, mut all: Vec<(Problem, Range<usize>)>) -> Self {
        all.sort_by(|(a, at), (b, bt)| (at.start, &a.message).cmp(&(bt.start, &b.message)));
        all.dedup_by(|(a, at), (b, bt)| at == bt && a.message == b.message);
        for (_, span) in all.iter().filter(|(problem, _)| problem.secret) {
            let hidden = text[span.clone()].bytes().map(|b| if b == b'\n' { '\n' } else { '*' });
            text.replace_range(span.clone(), &hidden.collect::<String>());
        }
        let explain = |(mut problem, span): (Problem, Range<usize>)| {
            problem.help = typing_slip(&text[line_around(&text, span.start)])
                .map(str::to_owned)
                .or(problem.help);
            (problem, Some(span))
        };
        let problems = all.into_iter().take(MAX_KEPT).map(explain).collect();
        Self(Box::new(Report { name: name.to_owned(), text, problems }))
    }

    /// The problems, in the order of the file.
    pub fn problems(&self) -> Vec<Located<'_>> {
        let Report { name, text, problems } = &*self.0;
        let (mut line, mut counted) = (1, 0);
        let mut located = Vec::new();
        for (problem, span) in problems {
            let place = span.as_ref().map(|span| {
                line += text[counted..span.start].matches('\n').count();
                counted = span.start;
                let start = text[..span.start].rfind('\n').map_or(0, |end| end + 1);
                let column = text[start..span.start].trim_start_matches('\u{feff}').chars().count();
                (line, column + 1, &text[line_around(text, span.start)])
            });
            located.push(Located {
                file: name,
                path: &problem.path,
                message: &problem.message,
                help: problem.help.as_deref(),
                line: place.map(|place| place.0),
                column: place.map(|place| place.1),
                source: place.map(|place| place.2),
            });
        }
        located
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { name, text, problems } = &*self.0;
        let renderer = if f.alternate() { Renderer::styled() } else { Renderer::plain() };
        let mut drawn = Vec::new();
        for ((problem, span), place) in problems.iter().zip(self.problems()).take(MAX_DRAWN) {
            let group = match span {
                Some(span) => {
                    let line = line_around(text, span.start);
                    let within = |at: usize| at.min(line.end) - line.start;
                    let mark = AnnotationKind::Primary.span(within(span.start)..within(span.end));
                    let snippet = Snippet::source(&text[line])
                        .line_start(place.line.unwrap_or(1))
                        .path(name)
                        .annotation(mark);
                    Level::ERROR.primary_title(&problem.message).element(snippet)
                }
                None => Group::with_title(
                    Level::ERROR.primary_title(format!("{name}: {}", problem.message)),
                ),
            };
            let help = problem.help.iter().map(|help| Level::HELP.message(help));
            drawn.push(renderer.render(&[group.elements(help)]));
        }
        if problems.len() > 1 {
            let shown = if problems.len() > MAX_DRAWN { "; the first are shown" } else { "" };
            let least = if problems.len() == MAX_KEPT { "at least " } else { "" };
            drawn.push(format!("{name} has {least}{} problems{shown}", problems.len()));
        }
        f.write_str(&drawn.join("\n\n"))
    }
}

impl std::error::Error for Invalid {}

/// The line that holds the offset `at`, without its line break.
fn line_around(text: &str, at: usize) -> Range<usize> {
    let from = text.floor_char_boundary(at.saturating_sub(MAX_CONTEXT_BYTES));
    let to = text.floor_char_boundary(at + MAX_CONTEXT_BYTES);
    let start = text[from..at].rfind('\n').map_or(from, |end| from + end + 1);
    start..text[at..to].find(['\r', '\n']).map_or(to, |end| at + end)
}

/// What an editor or a chat may have put in a line, which looks right and is not.
fn typing_slip(line: &str) -> Option<&'static str> {
    let indent = &line[..line.len() - line.trim_start().len()];
    let slips = [
        (line.starts_with("```"), "this is a Markdown fence; take it out, and the one at the end"),
        (indent.contains('\t'), "this line is indented with a tab, and YAML takes only spaces"),
        (
            line.contains('\u{a0}'),
            "this line holds a no-break space; type a plain one in its place",
        ),
        (
            [": “", ": ‘", "- “"].iter().any(|quote| line.contains(quote)),
            "this line has curly quotes; type straight ones",
        ),
    ];
    slips.into_iter().find_map(|(is_there, help)| is_there.then_some(help))
}

/// The one of `known` that `given` looks like a slip for.
pub fn closest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = given.to_lowercase();
    let allowed = (given.len() / 3).clamp(1, 4);
    let near = known.into_iter().filter(|name| name.len().abs_diff(given.len()) <= allowed);
    let distances = near.map(|name| (strsim::osa_distance(&given, &name.to_lowercase()), name));
    distances.filter(|(distance, _)| *distance <= allowed).min().map(|(_, name)| name)
}

/// Help for a name that is not one of `known`: the closest, or else all of a short list.
pub fn suggest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let known: Vec<&str> = known.into_iter().collect();
    if let Some(closest) = closest(given, known.iter().copied()) {
        return Some(format!("did you mean `{closest}`?"));
    }
    let listed = (1..=MAX_LISTED_CHOICES).contains(&known.len());
    listed.then(|| format!("the choices are: {}", known.join(", ")))
}
