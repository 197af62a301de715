//! Loads a component's manifest, and lowers a tool's use of one of its ops.

use document::{Document, Invalid, Json, Path, Problem, suggest};
use indexmap::IndexMap;
use runtime::prelude::{Request, Template, Text, slack};
use runtime::text::Part;

use super::lower::{Lower, literal};
use super::request::{Delivery, Outbound};
use crate::plan::Probe;
use crate::spec::manifest::{self, Effect, Inject, Manifest, Slot};
use crate::spec::schema::{Format, Kind, SchemaNode};

/// A manifest that has passed its checks.
pub(super) struct Component {
    slots: IndexMap<String, Slot>,
    pub(super) ops: IndexMap<String, Op>,
}

pub(super) struct Op {
    pub(super) title: Option<String>,
    input: Option<SchemaNode>,
    /// Without its credentials, since a tool may point them at other variables.
    request: Request,
}

impl Component {
    pub(super) fn load(name: &str, text: &str) -> Result<Self, Invalid> {
        let document = Document::parse(name, text.to_owned())?;
        document.read(|Manifest::Rest { id, version, permissions, auth, ops }, problems| {
            if format!("{id}@{version}") != name {
                problems.add(&Path::root().key("id"), format!("the id and version must be {name}"));
            }
            let mut lower = Lower::new(&document, problems);
            let ops = ops.into_iter().map(|(name, op)| {
                let mut op = lower.op(op, &Path::root().key("ops").key(&name));
                op.request.hosts.clone_from(&permissions.egress);
                (name, op)
            });
            Self { slots: auth.slots, ops: ops.collect() }
        })
    }
}

impl Lower<'_> {
    fn op(&mut self, op: manifest::Op, at: &Path) -> Op {
        let manifest::Request { method, url, headers, query, query_from, body } = &op.request;
        let outbound = Outbound { method: *method, url, headers, query, body: body.as_ref() };
        let mut request = self.request(&outbound, &at.key("request"));
        self.answer(&mut request, op.response.as_ref(), &op.failure_when, at);
        let is_post = matches!(method, crate::spec::tool::Method::Post);
        let idempotent = Some(op.idempotent || (op.effect == Effect::Read && is_post));
        Delivery {
            pace: op.pace,
            retry: op.retry,
            timeout_ms: None,
            idempotent,
            requires_approval: None,
        }
        .apply(&mut request);
        request.input = op.input.as_ref().map(|input| self.input_schema(input, &at.key("input")));
        let from = at.key("request").key("query_from");
        request.query_from = query_from.as_ref().map(|source| self.expr(source, &from));
        request.result = op.result.as_ref().map(|source| self.expr(source, &at.key("result")));

        let declared =
            |name: &String| op.input.as_ref().is_some_and(|i| i.properties.contains_key(name));
        for read in std::mem::take(&mut self.reads) {
            let known = match &read.names[..] {
                [root, name, ..] if root == "input" => declared(name),
                [root, ..] => {
                    root == "input" || (root == "response" && read.at == at.key("result"))
                }
                [] => true,
            };
            if !known {
                self.problems.add(&read.at, format!("`{}` is not an input", read.names.join(".")));
            }
        }
        Op { title: op.title, input: op.input, request }
    }

    /// The op's request with its credentials, taken from the variables that `secrets` names.
    pub(super) fn with_credentials(
        &mut self,
        component: &Component,
        op: &Op,
        secrets: &IndexMap<String, String>,
        at: &Path,
    ) -> Request {
        for name in secrets.keys().filter(|name| !component.slots.contains_key(*name)) {
            let help = suggest(name, component.slots.keys().map(String::as_str));
            let problem =
                Problem::new(&at.key(name), format!("there is no credential slot `{name}`"));
            self.problems.push(problem.on_key().help(help));
        }
        let mut request = op.request.clone();
        for (name, slot) in &component.slots {
            let chosen = secrets.get(name).map(|source| self.secret_name(source, &at.key(name)));
            let variable = chosen.as_ref().unwrap_or(&slot.env);
            match &slot.inject {
                Inject::Header { header, template } => {
                    request.header(header, inject(template, variable))
                }
                Inject::Query { query, template } => {
                    request.query(query, inject(template, variable))
                }
                Inject::Origin { origin } => request.origin(inject(origin, variable)),
            }
        }
        request
    }

    /// The component's probe, with the same credentials as a tool that has `secrets`.
    pub(super) fn probe(
        &mut self,
        id: &str,
        component: &Component,
        secrets: &IndexMap<String, String>,
        at: &Path,
    ) -> Option<Probe> {
        let given = component.slots.values().find_map(|slot| slot.probe.as_ref())?;
        let request = self.with_credentials(component, component.ops.get(&given.op)?, secrets, at);
        let input = literal(&Json::object(given.with.clone()));
        Some(Probe {
            component: id.to_owned(),
            request,
            input,
            refused_when: given.refused_when.clone(),
        })
    }

    /// A tool's `with`, checked as far as is possible before a run.
    pub(super) fn op_input(
        &mut self,
        op: &Op,
        with: &IndexMap<String, Json>,
        at: &Path,
    ) -> Template {
        let none = IndexMap::new();
        let declared = op.input.as_ref().map_or(&none, |input| &input.properties);
        let absent =
            || declared.keys().map(String::as_str).filter(|name| !with.contains_key(*name));
        let (mut inputs, mut meant) = (Vec::new(), Vec::new());
        for (name, given) in with {
            let at = at.key(name);
            let Some(node) = declared.get(name) else {
                meant.extend(document::closest(name, absent()));
                let problem = Problem::new(&at, format!("this op has no input `{name}`"));
                self.problems.push(problem.on_key().help(suggest(name, absent())));
                continue;
            };
            let given = if node.kind == Kind::String { &self.as_text(given, &at) } else { given };
            let mut input = self.template(given, &at);
            if input.texts().into_iter().flat_map(Text::spans).next().is_none() {
                let schema = op
                    .request
                    .input
                    .as_ref()
                    .and_then(|all| field(field(all, "properties")?, name));
                schema.into_iter().for_each(|schema| self.hold_against(&input, schema, name, &at));
            } else if node.format == Some(Format::Slack) {
                input = slack(input);
            }
            inputs.push((name.clone(), input));
        }
        for name in op.input.iter().flat_map(|input| &input.required) {
            let needed = declared.get(name).is_some_and(|node| node.default.is_none());
            if needed && !with.contains_key(name) && !meant.contains(&name.as_str()) {
                self.problems.add(at, format!("the input `{name}` is missing"));
            }
        }
        Template::Object(inputs)
    }
}

/// `template` with each of its spans, which is `{{ secret }}`, made a reference to `variable`.
fn inject(template: &str, variable: &str) -> Text {
    let piece = |part: &Part| match part {
        Part::Literal(text) => text.clone(),
        _ => format!("${{{variable}}}"),
    };
    Text::new(&Text::new(template).parts().iter().map(piece).collect::<String>())
}

fn field<'a>(object: &'a Template, name: &str) -> Option<&'a Template> {
    let Template::Object(fields) = object else { return None };
    fields.iter().find(|(key, _)| key == name).map(|(_, field)| field)
}
