//! Runs a plan, by the same runtime calls that its export makes.

use std::sync::Arc;

use runtime::cli::Program;
use runtime::outcome::Outcome;
use runtime::prelude::{Flow, Result, Run, Template, Value, extract};
use runtime::run::Start;
use runtime::schedule::Job;
use runtime::serve::{Options, Trigger as Served};

use crate::journal::Journal;
use crate::plan::{Action, Call, Guardrail, Knowledge, Plan, Step, Tool, Trigger};

/// Runs `plan` once, and tells `journal` what each request was for.
pub fn interpret(plan: &Plan, mut start: Start, journal: Option<Arc<Journal>>) -> Outcome {
    if let Some(journal) = journal.clone() {
        start.before_send = Some(Box::new(move |run, outgoing| journal.request(run, outgoing)));
    }
    let interpreter = Interpreter { plan, journal: journal.as_deref() };
    plan.workflow.run(start, |run| {
        plan.knowledge.iter().try_for_each(|knowledge| match knowledge {
            Knowledge::Text(text) => run.learn_text(text),
            Knowledge::Page(url) => run.learn_page(url),
        })?;
        interpreter.steps(run, &plan.steps)
    })
}

/// Serves `plan`, as its export's `serve` does. `program` runs it.
pub fn serve(plan: &Plan, program: Program<'_>, options: &Options) -> Result<()> {
    let fetch;
    let trigger = match (plan.trigger.clone(), &plan.schedule) {
        (Some(Trigger::Webhook(webhook)), _) => Served::Webhook(webhook),
        (Some(Trigger::Poll(poll, tool)), _) => {
            fetch = move |run: &mut Run| call(run, &plan.tools[tool]);
            Served::Poll(poll, &fetch)
        }
        (None, Some(schedule)) if !plan.listens() => return Job { program, schedule }.serve(),
        (None, Some(schedule)) => schedule.clone().into(),
        (None, None) => Served::Manual,
    };
    runtime::serve::serve(program, &trigger, options)
}

struct Interpreter<'a> {
    plan: &'a Plan,
    journal: Option<&'a Journal>,
}

impl Interpreter<'_> {
    fn steps(&self, run: &mut Run, steps: &[Step]) -> Flow {
        steps.iter().try_for_each(|step| {
            self.journal.inspect(|journal| journal.step_started(self.plan, run, step));
            let ending = self.step(run, step);
            self.journal.inspect(|journal| journal.step_ended(run, step, &ending));
            ending
        })
    }

    fn step(&self, run: &mut Run, step: &Step) -> Flow {
        let name = step.name.as_str();
        match &step.action {
            Action::Tool(tool) => run.step(name, |run| call(run, &self.plan.tools[*tool])),
            Action::Model(ask) => {
                run.step(name, |run| run.ask(ask))?;
                let Some(Guardrail { threshold, escalates }) = self.plan.guardrail_of(ask) else {
                    return Ok(());
                };
                self.journal.inspect(|journal| journal.gated(run, step, threshold));
                if escalates {
                    run.escalate_below(name, threshold)
                } else {
                    run.require_confidence(name, threshold)
                }
            }
            Action::Condition { condition, then, otherwise } => {
                let holds = run.condition(name, condition.clone())?;
                self.journal.inspect(|journal| {
                    journal.took(run, step, if holds { "then" } else { "else" })
                });
                match if holds { then } else { otherwise } {
                    Some(tool) => run.step(name, |run| call(run, &self.plan.tools[*tool])),
                    None => run.escalate(name),
                }
            }
            Action::Approval(message) => run.approval(name, message.clone()),
            Action::Dedupe { key, seconds } => run.dedupe(name, key.clone(), *seconds),
            Action::Remember(fields) => run.remember(name, fields),
            Action::Transform(fields) => run.transform(name, fields),
            Action::Validate { assert, message, skips } => {
                let check = if *skips { Run::skip_unless } else { Run::validate };
                check(run, name, assert.clone(), message.clone())
            }
            Action::If { condition, then, otherwise } => {
                let decide = if otherwise.is_empty() { Run::branch } else { Run::either };
                let holds = decide(run, name, condition.clone())?;
                self.steps(run, if holds { then } else { otherwise })
            }
            Action::Switch { on, cases, default } => {
                let pick = if default.is_empty() { Run::switch } else { Run::switch_or_default };
                let names = cases.iter().map(|(case, _)| case.as_str().into()).collect();
                let spelled = pick(run, name, on.clone(), &Template::List(names))?;
                let arm = cases.iter().find(|(case, _)| *case == spelled);
                self.steps(run, arm.map_or(default, |(_, arm)| arm))
            }
            Action::Stop { reason, skips: true } => run.skip(name, reason.clone()),
            Action::Stop { reason, skips: false } => run.complete(name, reason.clone()),
            Action::Foreach { each, body } => run.foreach(name, each, |run| {
                let ending = self.steps(run, body);
                self.journal.inspect(|journal| journal.item_ended(run, each, &ending));
                ending
            }),
        }
    }
}

fn call(run: &mut Run, tool: &Tool) -> Result<Value> {
    let response = match &tool.call {
        Call::Http(request) => run.send(request)?,
        Call::Op { request, input, .. } => run.send_with(request, input)?,
    };
    match &tool.extract {
        Some(path) => extract(&response, path),
        None => Ok(response),
    }
}
