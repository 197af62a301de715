//! Checks what a spec's shape cannot show, and lowers it to a plan.

mod component;
mod lower;
mod model;
mod names;
mod reads;
mod request;
mod schedule;
mod schema;
mod steps;
mod tools;
mod vars;

use document::{Document, Path, Problems};
use indexmap::IndexSet;
use runtime::prelude::Workflow;

use crate::plan::Plan;
use crate::spec::Spec;
use lower::Lower;
use names::Names;
use steps::Steps;
use tools::Tools;

/// The plan means something only if no problem was added.
pub(crate) fn check(
    spec: Spec,
    document: &Document,
    folder: Option<&std::path::Path>,
    problems: &mut Problems,
) -> Plan {
    let Spec { vars, agent, .. } = spec;
    let at = Path::root().key("agent");
    let names = Names::new(&agent.workflow, vars.keys().cloned().collect(), problems);
    let mut lower = Lower::new(document, problems);

    let lowered_vars = vars.iter().map(|(name, var)| lower.var(name, var)).collect();
    let schedule =
        agent.trigger.as_ref().and_then(|given| lower.schedule(given, &at.key("trigger")));
    let model = agent.model.as_ref().map(|model| lower.model(model, &at.key("model")));
    let tools = Tools::new(&mut lower, &agent.tools, &at.key("tools"), folder);

    let system = format!("Role: {}\nGoal: {}", agent.role, agent.goal);
    let mut checker = Steps { lower, names, tools, model, system, uses_model: false };
    let steps = checker.list(&agent.workflow, &at.key("workflow"));
    let Steps { mut lower, names, tools, model, uses_model, .. } = checker;
    let (tools, ops, probes) = tools.finish(&names, &mut lower);

    let mut plan = Plan {
        workflow: Workflow { id: agent.id, vars: lowered_vars, secrets: Vec::new() },
        name: agent.name,
        goal: agent.goal,
        var_descriptions: vars.into_values().map(|var| var.description).collect(),
        model: model.filter(|_| uses_model),
        schedule,
        tools,
        ops,
        probes,
        steps,
    };
    let key = plan.model.as_ref().and_then(|model| model.key.as_deref());
    let secrets = plan.requests().flat_map(|request| request.secrets()).chain(key);
    plan.workflow.secrets = secrets.collect::<IndexSet<_>>().into_iter().map(Into::into).collect();
    plan
}
