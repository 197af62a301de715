//! What exploration is told of a plan: what there is to cover, and what to try.

use document::Json;
use engine::Plan;
use engine::journal::Reach;
use engine::plan::{Action, Step};
use harness::explore::{Goal, Guide, Sender, Symptom};
use harness::report::Gap;
use runtime::expr::tree::{self, AstNode};
use runtime::http::Test;
use runtime::prelude::{Retry, Rule, Template};
use runtime::vars::Fallback;

use crate::pairing::{place_of, reach_id, sample};
use crate::spec::Spec;

pub(crate) fn guide(spec: &Spec) -> Guide {
    let plan = &spec.plan;
    let mut guide = Guide::default();
    let mut loop_retry = None;
    for (label, step) in plan.labelled_steps() {
        let place = Some(place_of(spec, step));
        guide.goals.extend(goals(step).into_iter().map(|(reach, sort, what)| Goal {
            id: reach_id(&label, &reach),
            sort,
            gap: Gap { step: label.clone(), what, place: place.clone() },
        }));
        guide.names.extend(names(plan, step));
        let (rules, own_retry) = match &step.action {
            Action::Foreach { each, .. } => {
                loop_retry = each.retry;
                continue;
            }
            Action::Tool(tool) => {
                (&plan.tools[*tool].request().rules[..], plan.tools[*tool].request().retry)
            }
            Action::Model(_) => (&[][..], None),
            _ => continue,
        };
        let retries = own_retry.into_iter().chain(loop_retry.filter(|_| label != step.name));
        let longest_waits = retries.map(|retry: Retry| retry.max_delay_ms).collect();
        guide
            .senders
            .insert(label, Sender { symptoms: rules.iter().map(symptom).collect(), longest_waits });
    }
    guide.reads_input =
        plan.model.is_some() || ["input", "trigger"].iter().any(|name| guide.names.contains(*name));
    let default = |var: &runtime::prelude::Var| match &var.fallback {
        Fallback::Value(value) => Some(to_json(value)),
        Fallback::Env(_) => Some(sample(var.kind)),
        Fallback::Required => None,
    };
    guide.defaults =
        plan.workflow.vars.iter().map(|var| (var.name.clone(), default(var))).collect();
    guide
}

/// What should come of `step` at least once, with its sort and what to say if it never does.
fn goals(step: &Step) -> Vec<(Reach, &'static str, String)> {
    let arm = |taken: &str, what: String| (Reach::Arm(taken.to_owned()), "arms", what);
    let mut goals = vec![(Reach::Ran, "steps", "never ran".to_owned())];
    match &step.action {
        Action::Tool(_) | Action::Model(_) => {
            goals.push((Reach::Failed, "error paths", "never failed".to_owned()))
        }
        Action::Validate { .. } => {
            goals.push((Reach::False, "error paths", "was never false".to_owned()))
        }
        Action::If { otherwise, .. } => {
            goals.push(arm("then", "was never true".to_owned()));
            goals.push(arm(
                if otherwise.is_empty() { "none" } else { "else" },
                "was never false".to_owned(),
            ));
        }
        Action::Switch { cases, default, .. } => {
            goals.extend(
                cases.iter().map(|(case, _)| arm(case, format!("never took the case `{case}`"))),
            );
            goals.extend(
                (!default.is_empty()).then(|| arm("default", "never took its default".to_owned())),
            );
        }
        Action::Transform(_) | Action::Stop { .. } | Action::Foreach { .. } => {}
    }
    goals
}

/// The field names that `step` reads. A string may be one too, as in `$lookup`.
fn names(plan: &Plan, step: &Step) -> Vec<String> {
    let mut names = Vec::new();
    for mut copy in plan.expressions(step).into_iter().filter_map(|expr| expr.tree().cloned()) {
        tree::walk(&mut copy, &mut |node, _| {
            if let AstNode::Name(name) | AstNode::String(name) = node {
                names.push(name.clone());
            }
        });
    }
    if let Action::Tool(tool) = step.action {
        names.extend(
            plan.tools[tool].extract.iter().flat_map(|path| runtime::path::parse(path)).flatten(),
        );
    }
    names
}

fn symptom(rule: &Rule) -> Symptom {
    let path = rule.path.clone();
    match &rule.test {
        Test::Present => Symptom::Is(path, "something went wrong".into()),
        Test::Absent => Symptom::Lacks(path),
        Test::Equals(value) => Symptom::Is(path, to_json(value)),
        Test::Matches(pattern) => Symptom::Matches(path, pattern.clone()),
    }
}

fn to_json(constant: &Template) -> Json {
    constant.constant().map(|value| crate::pairing::to_json(&value)).unwrap_or_default()
}
