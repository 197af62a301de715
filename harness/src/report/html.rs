//! The report as one page that needs nothing else, with the sides' requests next to each other.

use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;
use serde_json::json;
use similar::{Algorithm, ChangeTag, TextDiff};

use super::{Report, printable};
use crate::bench::Pair;
use crate::compare::{Comparison, show};
use crate::scenario::Scenario;
use crate::side::Observed;

const PAGE: &str = include_str!("page.html");
/// Past this many in one run, requests that both sides sent alike are not shown.
const MAX_ALIKE_ROWS: usize = 200;
const MAX_ROWS: usize = 500;
const MAX_LINES: usize = 400;
const MAX_LINE_CHARACTERS: usize = 4000;

/// A request of each side, or of one alone.
#[derive(Serialize)]
pub struct Row {
    differs: bool,
    cells: [Option<Cell>; 2],
}

#[derive(Serialize)]
struct Cell {
    headline: String,
    step: Option<String>,
    status: u16,
    /// Each line, with whether the other side lacks it.
    lines: Vec<(bool, String)>,
}

impl Report {
    /// The page. Its name ends in `.html`, so every value in it is escaped.
    pub fn to_html(&self) -> std::io::Result<String> {
        let checks = self.checks.iter().map(|check| {
            let cases = check.cases.iter().map(|case| {
                let findings: Vec<_> = case.findings.iter().map(|at| json!({ "title": at.title, "is_diff": !at.diff.is_empty(), "lines": at.lines() })).collect();
                json!({ "case": case, "findings": findings, "rows": case.traffic })
            });
            json!({ "check": check, "summary": check.summary(), "cases": cases.collect::<Vec<_>>() })
        });
        let context = json!({ "verdict": self.verdict(), "scenarios": self.scenarios(), "checks": checks.collect::<Vec<_>>() });
        Environment::new()
            .render_named_str("page.html", PAGE, Serde(&context))
            .map_err(std::io::Error::other)
    }
}

pub(super) fn rows(pair: &Pair, scenario: &Scenario, sides: &[Observed; 2]) -> Vec<Row> {
    let comparison = Comparison::new(pair, scenario);
    let mut rows = Vec::new();
    for (left, right) in sides[0].runs.iter().zip(&sides[1].runs) {
        let runs = [left, right];
        let mut counted = runs.map(|run| comparison.counted(run));
        if !left.journal.pools.is_empty() || comparison.rules.order.is_some() {
            line_up(&mut counted);
        }
        let views = counted.each_ref().map(|all| all.iter().map(|at| &at.view).collect::<Vec<_>>());
        let changes = similar::capture_diff_slices(Algorithm::Patience, &views[0], &views[1]);
        let pairs = changes.iter().flat_map(|change| {
            let (mut old, mut new) = (change.old_range(), change.new_range());
            std::iter::from_fn(move || {
                Some([old.next(), new.next()]).filter(|both| *both != [None, None])
            })
        });
        for (number, positions) in pairs.enumerate() {
            let both = [0, 1].map(|side| positions[side].map(|at| &counted[side][at]));
            let differs = both[0].map(|at| &at.view) != both[1].map(|at| &at.view);
            if rows.len() >= MAX_ROWS || (number >= MAX_ALIKE_ROWS && !differs) {
                continue;
            }
            let texts =
                both.map(|at| at.map(|at| show(&comparison.secrets, &at.view)).unwrap_or_default());
            let diff = TextDiff::configure()
                .timeout(std::time::Duration::from_secs(1))
                .diff_lines(&texts[0], &texts[1]);
            let cell = |side: usize, foreign: ChangeTag| {
                let exchange = both[side]?.exchange;
                let own = diff
                    .iter_all_changes()
                    .filter(|change| change.tag() != foreign)
                    .take(MAX_LINES);
                let line = |change: similar::Change<&str>| {
                    let text: String =
                        change.value().trim_end().chars().take(MAX_LINE_CHARACTERS).collect();
                    (change.tag() != ChangeTag::Equal, printable(&text))
                };
                Some(Cell {
                    headline: comparison.headline(&exchange.request),
                    step: runs[side].purpose(exchange).map(|purpose| purpose.label()),
                    status: exchange.response.status,
                    lines: own.map(line).collect(),
                })
            };
            rows.push(Row {
                differs,
                cells: [cell(0, ChangeTag::Insert), cell(1, ChangeTag::Delete)],
            });
        }
    }
    rows
}

/// Where order is partly free, each of the right side's requests is put beside its equal.
fn line_up([left, right]: &mut [Vec<crate::compare::Counted<'_>>; 2]) {
    let mut places: std::collections::HashMap<_, Vec<usize>> = Default::default();
    left.iter()
        .enumerate()
        .rev()
        .for_each(|(at, request)| places.entry(&request.view).or_default().push(at));
    let mut last = 0;
    right.sort_by_cached_key(|request| {
        last = places.get_mut(&request.view).and_then(Vec::pop).unwrap_or(last);
        last
    });
}
