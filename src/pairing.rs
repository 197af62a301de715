//! What the harness needs to know of a plan, as plain data.

use std::collections::{BTreeMap, HashSet};

use document::Json;
use engine::Plan;
use engine::journal::{Comparison, Notes, Reach};
use engine::plan::{Action, Step};
use harness::journal::{Compared, Journal, Pool, Purpose};
use harness::report::{Finding, Place};
use harness::scenario::Scenario;
use harness::secrets::{Secret, Shape};
use runtime::expr::tree;
use runtime::prelude::{Expr, Request, Value, VarType};
use runtime::text::Part;
use runtime::vars::Fallback;

use crate::spec::Spec;

/// The plan's secrets. One that opens a URL needs a placeholder that is a URL.
pub(crate) fn secrets(plan: &Plan) -> Vec<Secret> {
    let shape = |name: &String| {
        let opens = |request: &&Request| {
            let start = request.origin.as_ref().unwrap_or(&request.url).parts().first();
            matches!(start, Some(Part::Secret(first)) if first == name)
        };
        let domain = |request: &Request| {
            request.hosts.iter().find_map(|host| host.strip_prefix("*.")).map(Into::into)
        };
        plan.requests().find(opens).map_or(Shape::Token, |request| Shape::Url(domain(request)))
    };
    plan.workflow
        .secrets
        .iter()
        .map(|name| Secret { name: name.clone(), shape: shape(name) })
        .collect()
}

/// A value for each environment variable that a var takes its default from.
pub(crate) fn settings(plan: &Plan) -> Vec<(String, String)> {
    let from_env = plan.workflow.vars.iter().filter_map(|var| match &var.fallback {
        Fallback::Env(variable) => {
            Some((variable.clone(), sample(var.kind).to_text().into_owned()))
        }
        _ => None,
    });
    from_env.collect()
}

/// The scenario of a spec that has none: a value for each var that needs one, and no routes.
pub(crate) fn plain_scenario(plan: &Plan) -> Scenario {
    let required =
        plan.workflow.vars.iter().filter(|var| matches!(var.fallback, Fallback::Required));
    Scenario {
        vars: required.map(|var| (var.name.clone(), sample(var.kind))).collect(),
        ..Scenario::default()
    }
}

pub(crate) fn sample(kind: VarType) -> Json {
    match kind {
        VarType::String => "sample".into(),
        VarType::Number => 1.into(),
        VarType::Strings => Json::List(vec!["one".into(), "two".into()]),
        VarType::Numbers => Json::List(vec![1.into(), 2.into()]),
    }
}

pub(crate) fn to_json(value: &Value) -> Json {
    Json::parse(runtime::json::compact(value).as_bytes()).unwrap_or_default()
}

pub(crate) fn reach_id(label: &str, reach: &Reach) -> String {
    format!("{label} {reach:?}")
}

/// Whether data other than the vars, which the operator sets, can pick the host of `request`.
fn roams(request: &Request) -> bool {
    let mut start = String::new();
    let in_host = request.url.parts().iter().take_while(|part| {
        let open = start.matches('/').count() < 3 && !start.contains('?');
        start += match part {
            Part::Literal(text) => text,
            _ if start.is_empty() => "//",
            _ => "",
        };
        open
    });
    let from_vars =
        |expr: &Expr| expr.tree().and_then(tree::plain_path).is_some_and(|path| path[0] == "vars");
    request.hosts.is_empty()
        && in_host.into_iter().any(|part| matches!(part, Part::Span(expr) if !from_vars(expr)))
}

pub(crate) fn journal(plan: &Plan, notes: Notes) -> Journal {
    let roaming = |(label, step): (String, &Step)| {
        matches!(step.action, Action::Tool(tool) if roams(plan.tools[tool].request()))
            .then_some(label)
    };
    let roaming: HashSet<String> = plan.labelled_steps().into_iter().filter_map(roaming).collect();
    let mut pools: BTreeMap<String, Option<usize>> = BTreeMap::new();
    for item in notes.items {
        let stopped_by = pools.entry(item.of).or_default();
        *stopped_by = stopped_by.iter().copied().chain(item.stops_loop.then_some(item.index)).min();
    }
    let purpose = |note: engine::journal::RequestNote| Purpose {
        roams: roaming.contains(&note.label()),
        step: note.step,
        item: note.item,
        repeatable: note.repeatable,
    };
    let compared = |(label, item, Comparison { number, about, orders, operands })| Compared {
        site: (label, number),
        item,
        about,
        orders,
        operands,
    };
    Journal {
        reached: notes.reached.iter().map(|(label, reach)| reach_id(label, reach)).collect(),
        comparisons: notes.comparisons.into_iter().map(compared).collect(),
        requests: notes.requests.into_iter().map(purpose).collect(),
        pools: pools.into_iter().map(|(name, stopped_by)| Pool { name, stopped_by }).collect(),
    }
}

/// Adds the line at which the step of `finding` is written.
pub(crate) fn place(spec: &Spec, finding: &mut Finding) {
    let Some(label) = finding.step_in_spec() else { return };
    let step = spec.plan.labelled_steps().into_iter().find(|(known, _)| *known == label);
    finding.place = step.map(|(_, step)| place_of(spec, step));
}

pub(crate) fn place_of(spec: &Spec, step: &Step) -> Place {
    Place {
        file: spec.document.name().to_owned(),
        line: spec.document.line(&step.path.key("step")),
    }
}
