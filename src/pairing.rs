//! What the harness needs to know of a plan, as plain data.

use std::collections::BTreeMap;

use document::Json;
use engine::Plan;
use engine::journal::Notes;
use harness::journal::{Journal, Pool, Purpose};
use harness::report::{Finding, Place};
use harness::scenario::Scenario;
use harness::secrets::{Secret, Shape};
use runtime::prelude::{Request, VarType};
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

fn sample(kind: VarType) -> Json {
    match kind {
        VarType::String => "sample".into(),
        VarType::Number => 1.into(),
        VarType::Strings => Json::List(vec!["one".into(), "two".into()]),
        VarType::Numbers => Json::List(vec![1.into(), 2.into()]),
    }
}

pub(crate) fn journal(notes: Notes) -> Journal {
    let mut pools: BTreeMap<String, Option<usize>> = BTreeMap::new();
    for item in notes.items {
        let stopped_by = pools.entry(item.of).or_default();
        *stopped_by = stopped_by.iter().copied().chain(item.stops_loop.then_some(item.index)).min();
    }
    let purpose = |note: engine::journal::RequestNote| Purpose {
        step: note.step,
        item: note.item,
        repeatable: note.repeatable,
    };
    Journal {
        requests: notes.requests.into_iter().map(purpose).collect(),
        pools: pools.into_iter().map(|(name, stopped_by)| Pool { name, stopped_by }).collect(),
    }
}

/// Adds the line at which the step of `finding` is written.
pub(crate) fn place(spec: &Spec, finding: &mut Finding) {
    let Some(label) = finding.step_in_spec() else { return };
    let step = spec.plan.labelled_steps().into_iter().find(|(known, _)| *known == label);
    finding.place = step.map(|(_, step)| Place {
        file: spec.document.name().to_owned(),
        line: spec.document.line(&step.path.key("step")),
    });
}
