//! The left side's steps as boxes, with what a check saw of each. `diagram.html` draws them.

use serde::Serialize;

/// One box.
#[derive(Debug, Serialize)]
pub struct Node {
    /// What to call it.
    pub name: String,
    /// The word for its sort, which also picks its icon.
    pub kind: &'static str,
    /// What its author says that it does.
    pub title: Option<String>,
    /// What it calls, tests or computes.
    pub detail: String,
    /// How else it may go.
    pub aside: Option<&'static str>,
    /// What a check saw of it, if one ran.
    pub state: Option<State>,
    /// What never happened there.
    pub gaps: Vec<String>,
    /// The ways on from a decision.
    pub arms: Vec<Arm>,
    /// The steps of a loop.
    pub body: Vec<Node>,
    /// Whether nothing after it can run.
    pub ends: bool,
}

/// One way on from a decision.
#[derive(Debug, Serialize)]
pub struct Arm {
    /// When it is taken.
    pub caption: String,
    /// Whether a check ran, and never took it.
    pub missed: bool,
    /// Its boxes, which may be none.
    pub nodes: Vec<Node>,
}

/// What a check saw of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It ran, with each of its arms and error paths.
    Covered,
    /// It ran, but not in every way.
    Partial,
    /// It never ran.
    Missed,
    /// A scenario could not be judged there.
    Inconclusive,
    /// A difference shows there.
    Different,
}
