//! What the left side has been seen to do.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;

use super::Guide;
use super::targets::site_of;
use crate::journal::Compared;
use crate::report::{Coverage, Gap, Total};
use crate::side::Observed;

/// What the left side has been seen to do, over many scenarios.
#[derive(Default)]
pub struct Reached {
    ids: HashSet<String>,
    /// Each comparison of order, with whether its operands have been the same.
    pub(super) boundaries: BTreeMap<(String, usize), (Compared, bool)>,
}

impl Reached {
    /// Whether `observed` reached a step, an arm, an error or an address that nothing had before.
    pub fn add(&mut self, observed: &Observed) -> bool {
        let before = self.ids.len();
        self.ids.extend(observed.exchanges().map(|(run, exchange)| site_of(run, exchange)));
        for run in &observed.runs {
            self.ids.extend(run.journal.reached.iter().cloned());
            for compared in run.journal.comparisons.iter().filter(|compared| compared.orders) {
                let (_, met) = self
                    .boundaries
                    .entry(compared.site.clone())
                    .or_insert((compared.clone(), false));
                *met |= compared.operands[0] == compared.operands[1];
            }
        }
        self.ids.len() > before
    }

    /// How much of `guide`'s goals that is.
    pub fn coverage(&self, guide: &Guide) -> Coverage {
        let mut totals: IndexMap<&str, Total> = IndexMap::new();
        for goal in &guide.goals {
            let total =
                totals.entry(goal.sort).or_insert(Total { of: goal.sort, reached: 0, all: 0 });
            total.all += 1;
            total.reached += usize::from(self.ids.contains(&goal.id));
        }
        let missed = self.boundaries.values().filter(|(_, met)| !met).map(|(compared, _)| {
            let goal = guide.goals.iter().find(|goal| goal.gap.step == compared.site.0);
            let what = format!("the operands of {} were never equal", compared.about);
            Gap {
                step: compared.site.0.clone(),
                what,
                place: goal.and_then(|goal| goal.gap.place.clone()),
            }
        });
        Coverage {
            totals: totals.into_values().collect(),
            gaps: guide
                .goals
                .iter()
                .filter(|goal| !self.ids.contains(&goal.id))
                .map(|goal| goal.gap.clone())
                .collect(),
            boundaries_not_reached: missed.collect(),
        }
    }
}
