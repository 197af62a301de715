//! `src/vars.rs`: what a run is given.

use engine::Plan;
use runtime::schedule::{Schedule, Times};
use runtime::vars::Fallback;

use super::{PRELUDE, file};
use crate::rust::{Body, doc};

pub(super) fn emit(plan: &Plan) -> String {
    let workflow = &plan.workflow;
    let mut body = Body::new();
    let id = [("id", (&workflow.id).into())];
    if workflow.vars.is_empty() && workflow.secrets.is_empty() {
        body.statement("Workflow::new({})", id);
    } else {
        body.statement("let mut workflow = Workflow::new({});", id);
        for (var, description) in workflow.vars.iter().zip(&plan.var_descriptions) {
            body.comment(description.as_deref());
            let (name, kind) = (("name", (&var.name).into()), var.kind);
            let call =
                |how, rest| format!("workflow.var(Var::{how}({{}}, VarType::{kind:?}{rest}));");
            match &var.fallback {
                Fallback::Required => body.statement(&call("required", ""), [name]),
                Fallback::Value(default) => {
                    body.statement(&call("new", ", {}"), [name, ("value", default.into())]);
                }
                Fallback::Env(variable) => {
                    body.statement(&call("from_env", ", {}"), [name, ("key", variable.into())]);
                }
            }
        }
        body.gap();
        for secret in &workflow.secrets {
            body.statement("workflow.secret({});", [("name", secret.into())]);
        }
        body.line("workflow");
    }
    let comment = doc("A request can name a secret as `${NAME}` only if it is listed here.");
    let function = body.into_function(&comment, "pub fn declare() -> Workflow");
    let items =
        [PRELUDE.to_owned(), function].into_iter().chain(plan.schedule.as_ref().map(emit_schedule));
    file("The settings and secrets that a run is given.", items)
}

fn emit_schedule(Schedule { times, overlap }: &Schedule) -> String {
    let mut body = Body::new();
    match times {
        Times::Cron(cron) => {
            let arguments = [
                ("fields", (&cron.fields).into()),
                ("name", cron.zone.iana_name().unwrap_or("UTC").into()),
            ];
            body.statement(&format!("Schedule::cron({{}}, {{}}, Overlap::{overlap:?})"), arguments);
        }
        Times::Every(seconds) => {
            body.line(&format!("Schedule::every({seconds}, Overlap::{overlap:?})"))
        }
    }
    body.into_function(
        &doc("When `tick` and `serve` run the workflow."),
        "pub fn schedule() -> Result<Schedule>",
    )
}
