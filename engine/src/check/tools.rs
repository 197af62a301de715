//! Checks and lowers tools. What a tool reads is checked where steps call it.

use std::collections::HashMap;

use document::{Path, Problem, suggest};
use indexmap::{IndexMap, IndexSet};
use runtime::prelude::{Mode, Request, Template};

use super::component::Component;
use super::lower::Lower;
use super::names::Names;
use super::reads::Read;
use super::request::{Delivery, Outbound};
use crate::components::BUILT_IN;
use crate::plan::{Call, Op, Probe, Tool};
use crate::spec::tool as spec;

#[derive(Default)]
pub(super) struct Tools {
    declared: IndexMap<String, Declared>,
    /// The tools that steps call, in the order of the plan.
    called: IndexSet<usize>,
    components: HashMap<String, Component>,
    /// A tool was unreadable, so a name that is not known may be its own.
    incomplete: bool,
}

struct Declared {
    /// `None` for a tool with a problem of its own.
    call: Option<Lowered>,
    extract: Option<String>,
    /// With each, whether some caller can see it.
    reads: Vec<(Read, bool)>,
}

enum Lowered {
    Http(Box<Request>),
    Op(Box<Op>, Box<Request>, Template, Option<Box<Probe>>),
}

impl Tools {
    /// `folder` holds the spec, and the user's own components.
    pub(super) fn new(
        lower: &mut Lower<'_>,
        given: &[spec::Tool],
        at: &Path,
        _folder: Option<&std::path::Path>,
    ) -> Self {
        let mut tools = Self { incomplete: lower.problems.lost_item_below(at), ..Self::default() };
        for (index, tool) in given.iter().enumerate() {
            tools.declare(lower, tool, &at.index(index));
        }
        tools
    }

    /// Whether the tool `name` exists.
    pub(super) fn has(&self, name: &str) -> bool {
        self.declared.contains_key(name)
    }

    /// Adds the tool that is written at `at`.
    pub(super) fn declare(&mut self, lower: &mut Lower<'_>, tool: &spec::Tool, at: &Path) {
        let (spec::Tool::HttpRequest { name, extract, .. }
        | spec::Tool::Component { name, extract, .. }) = tool;
        let call = self.lower(lower, tool, at);
        let extract = extract.clone().filter(|path| !path.is_empty());
        if let Some(path) = &extract {
            lower.response_path(path, &at.key("extract"));
            if matches!(&call, Some(Lowered::Http(request)) if request.mode != Mode::Json) {
                lower
                    .problems
                    .add(&at.key("extract"), "`extract` needs an answer that is read as JSON");
            }
        }
        let reads = lower.reads.drain(..).map(|read| (read, false)).collect();
        if self.declared.insert(name.clone(), Declared { call, extract, reads }).is_some() {
            lower.problems.add(&at.key("name"), format!("the tool name `{name}` is used twice"));
        }
    }

    /// Notes that the step `caller` at `at` calls the tool `name`, and gives its index in the plan.
    pub(super) fn call(
        &mut self,
        name: &str,
        caller: &str,
        at: &Path,
        names: &Names,
        lower: &mut Lower<'_>,
    ) -> usize {
        let Some((index, _, tool)) = self.declared.get_full_mut(name) else {
            if !self.incomplete {
                let help = suggest(name, self.declared.keys().map(String::as_str));
                let problem = Problem::new(&at.key("tool"), format!("there is no tool `{name}`"));
                lower.problems.push(problem.help(help));
            }
            return 0;
        };
        for (read, seen) in &mut tool.reads {
            let root = &read.names[0];
            if names.exists(root) && !names.sees(root) && read.needed {
                let message =
                    format!("`{root}` is not there when the step `{caller}` calls this tool");
                lower.problems.add(&read.at, message);
            }
            *seen |= names.sees(root) || read.needed;
        }
        self.called.insert_full(index).0
    }

    /// The tools that are called, and their ops.
    pub(super) fn finish(
        mut self,
        names: &Names,
        lower: &mut Lower<'_>,
    ) -> (Vec<Tool>, Vec<Op>, Vec<Probe>) {
        for (index, tool) in self.declared.values().enumerate() {
            for (read, seen) in &tool.reads {
                let root = &read.names[0];
                let problem = if !names.exists(root) {
                    names.unseen(root, &read.at)
                } else if !seen && self.called.contains(&index) {
                    Some(Problem::new(
                        &read.at,
                        format!("`{root}` is not there for any step that calls this tool"),
                    ))
                } else {
                    names.deeper_problem(read)
                };
                problem.into_iter().for_each(|problem| lower.problems.push(problem));
            }
        }
        let (mut ops, mut probes): (Vec<Op>, Vec<Probe>) = Default::default();
        let tools = self.called.iter().filter_map(|index| {
            let (name, tool) = self.declared.get_index_mut(*index)?;
            let call = match tool.call.take()? {
                Lowered::Http(request) => Call::Http(request),
                Lowered::Op(op, request, input, probe) => {
                    let is_new =
                        |probe: &Probe| probes.iter().all(|known| known.request != probe.request);
                    probes.extend(probe.map(|probe| *probe).filter(is_new));
                    let index = ops.iter().position(|known| *known == *op).unwrap_or(ops.len());
                    ops.extend((index == ops.len()).then_some(*op));
                    Call::Op { op: index, request, input }
                }
            };
            Some(Tool { name: name.clone(), call, extract: tool.extract.take() })
        });
        (tools.collect(), ops, probes)
    }

    fn lower(&mut self, lower: &mut Lower<'_>, tool: &spec::Tool, at: &Path) -> Option<Lowered> {
        let (&spec::Tool::HttpRequest {
            pace,
            retry,
            timeout_ms,
            idempotent,
            requires_approval,
            ..
        }
        | &spec::Tool::Component {
            pace, retry, timeout_ms, idempotent, requires_approval, ..
        }) = tool;
        let delivery = Delivery { pace, retry, timeout_ms, idempotent, requires_approval };
        match tool {
            spec::Tool::HttpRequest {
                method,
                url,
                hosts,
                headers,
                query,
                body,
                response,
                failure_when,
                ..
            } => {
                let outbound =
                    Outbound { method: *method, url, headers, query, body: body.as_ref() };
                let mut request = lower.request(&outbound, at);
                lower.check_url(&request.url, &at.key("url"));
                request.hosts = lower.hosts(hosts, &at.key("hosts"));
                lower.answer(&mut request, response.as_ref(), failure_when, at);
                delivery.apply(&mut request);
                Some(Lowered::Http(Box::new(request)))
            }
            spec::Tool::Component { component: id, op: name, with, secrets, .. } => {
                let component = self.component(id, lower, &at.key("use"))?;
                let Some(op) = component.ops.get(name) else {
                    let help = suggest(name, component.ops.keys().map(String::as_str));
                    let problem = Problem::new(&at.key("op"), format!("{id} has no op `{name}`"));
                    lower.problems.push(problem.help(help));
                    return None;
                };
                let request = lower.with_credentials(component, op, secrets, &at.key("secrets"));
                let input = lower.op_input(op, with, &at.key("with"));
                let op = Op {
                    component: id.clone(),
                    name: name.clone(),
                    title: op.title.clone(),
                    request,
                };
                let mut request = Box::new(op.request.clone());
                delivery.apply(&mut request);
                let probe = lower.probe(id, component, secrets, &at.key("secrets")).map(Box::new);
                Some(Lowered::Op(Box::new(op), request, input, probe))
            }
        }
    }

    fn component(&mut self, id: &str, lower: &mut Lower<'_>, at: &Path) -> Option<&Component> {
        if !self.components.contains_key(id) {
            let Some((_, manifest)) = BUILT_IN.iter().find(|(known, _)| *known == id) else {
                let help = format!(
                    "the built-in ones are: {}",
                    BUILT_IN.map(|(known, _)| known).join(", ")
                );
                lower.refuse(at, format!("there is no component `{id}`"), help);
                return None;
            };
            match Component::load(id, manifest) {
                Ok(component) => _ = self.components.insert(id.to_owned(), component),
                Err(invalid) => {
                    lower.refuse(at, "this component's manifest is invalid", invalid.to_string())
                }
            }
        }
        self.components.get(id)
    }
}
