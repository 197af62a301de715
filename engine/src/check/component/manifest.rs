//! Checks a component's manifest, and lowers its ops.

use document::{Document, Invalid, Path, Problem, suggest};
use indexmap::IndexMap;
use runtime::prelude::{Mode, OAuth, Request, Text};

use crate::check::lower::Lower;
use crate::check::request::{Delivery, Outbound};
use crate::spec::manifest::{self, Config, Effect, Manifest, Slot};
use crate::spec::schema::SchemaNode;
use crate::spec::tool::Method;

/// A manifest that has passed its checks.
#[derive(Default)]
pub(in crate::check) struct Component {
    pub(super) egress: Vec<String>,
    /// Each has its `hosts`, which are the egress unless it gave others.
    pub(super) slots: IndexMap<String, Slot>,
    pub(super) config: IndexMap<String, Config>,
    pub(super) oauth: Option<Client>,
    pub(in crate::check) ops: IndexMap<String, Op>,
}

/// How a component obtains its token.
pub(super) struct Client {
    /// Each `${name}` in it is a slot, until a tool's variables are put in.
    pub(super) oauth: OAuth,
    /// Where the token may go.
    pub(super) hosts: Vec<String>,
}

pub(in crate::check) struct Op {
    pub(in crate::check) title: Option<String>,
    pub(super) effect: Effect,
    pub(super) input: Option<SchemaNode>,
    /// The slots that it uses.
    pub(super) slots: Vec<String>,
    /// Without its credentials and its config, which a tool gives.
    pub(super) request: Request,
}

impl Component {
    /// `name` is what specs call it.
    pub(in crate::check) fn load(name: &str, document: &Document) -> Result<Self, Invalid> {
        document.read(|manifest, problems| {
            let Manifest::Rest { id, version, permissions, auth, config, ops, .. } = manifest;
            let (mut lower, root) = (Lower::new(document, problems), Path::root());
            if format!("{id}@{version}") != name {
                let key = if name.starts_with(&format!("{id}@")) { "version" } else { "id" };
                let message = format!("the id and the version must be its folder's: {name}");
                lower.problems.add(&root.key(key), message);
            }
            let mut component = Self { config, ..Self::default() };
            for (name, declared) in &component.config {
                lower.declared_config(name, declared, &root.key("config").key(name));
            }
            lower.access(&mut component, &permissions.egress, auth);
            lower.check_reads(&component, None, &root);
            for (name, op) in ops {
                let at = root.key("ops").key(&name);
                lower.identifier_key(&name, &at);
                let op = lower.op(&component, op, &at);
                component.ops.insert(name, op);
            }
            for (name, slot) in &component.slots {
                let at = root.key("auth").key("slots").key(name).key("probe");
                slot.probe.iter().for_each(|probe| lower.check_probe(&component, probe, &at));
            }
            component
        })
    }
}

impl Lower<'_> {
    fn declared_config(&mut self, name: &str, declared: &Config, at: &Path) {
        self.identifier_key(name, at);
        self.pattern(declared.pattern(), &at.key("pattern"));
        declared
            .default
            .iter()
            .for_each(|text| self.hold_config(text, declared, &at.key("default")));
    }

    fn op(&mut self, component: &Component, op: manifest::Op, at: &Path) -> Op {
        let manifest::Request { method, url, headers, query, query_from, body } = &op.request;
        let outbound = Outbound { method: *method, url, headers, query, body: body.as_ref() };
        let mut request = self.request(&outbound, &at.key("request"));
        self.answer(&mut request, op.response.as_ref(), &op.failure_when, at);
        self.paginate(&mut request, op.paginate.as_ref(), &at.key("paginate"));
        let only_reads = op.effect == Effect::Read && matches!(method, Method::Post);
        Delivery {
            pace: op.pace,
            retry: op.retry,
            timeout_ms: op.timeout_ms,
            idempotent: Some(op.idempotent || only_reads),
            requires_approval: Some(op.effect == Effect::Destructive),
        }
        .apply(&mut request);
        request.input = op.input.as_ref().map(|input| self.input_schema(input, &at.key("input")));
        let from = at.key("request").key("query_from");
        request.query_from = query_from.as_ref().map(|source| self.expr(source, &from));
        request.result = op.result.as_ref().map(|source| self.expr(source, &at.key("result")));
        let output = op.output.as_ref().map(|output| self.output_schema(output, &at.key("output")));
        request.output = output.filter(|_| request.mode == Mode::Json || op.result.is_some());

        if let Some(name) = request.texts().into_iter().flat_map(Text::secrets).next() {
            let message = format!("a manifest may not read ${{{name}}} from the environment");
            self.refuse(&at.key("request"), message, "declare a slot or a config for it");
        }
        let inputs = || op.input.iter().flat_map(|input| input.properties.keys());
        for (index, name) in op.fixture_key.iter().enumerate() {
            if !inputs().any(|input| input == name) {
                let at = at.key("fixture_key").index(index);
                self.problems.add(&at, format!("`{name}` is not an input"));
            }
        }
        self.check_reads(component, op.input.as_ref(), &at.key("result"));
        let slots = self.authorize(component, &mut request, op.slots, at);
        Op { title: op.title, effect: op.effect, input: op.input, slots, request }
    }

    /// Checks what has been read since the last time. Only the expression at `result` has an answer.
    fn check_reads(&mut self, component: &Component, input: Option<&SchemaNode>, result: &Path) {
        for read in std::mem::take(&mut self.reads) {
            let (what, known): (_, Vec<&String>) = match read.names[0].as_str() {
                "input" => ("input", input.iter().flat_map(|at| at.properties.keys()).collect()),
                "config" => ("config", component.config.keys().collect()),
                "response" if read.at == *result => continue,
                other => {
                    let help =
                        "a manifest reads `input` and `config`, and in `result` also `response`";
                    self.refuse(&read.at, format!("`{other}` is not there"), help);
                    continue;
                }
            };
            if let Some(name) = read.names.get(1).filter(|name| !known.contains(name)) {
                let problem = Problem::new(&read.at, format!("there is no {what} `{name}`"));
                self.problems.push(problem.help(suggest(name, known.iter().map(|at| at.as_str()))));
            }
        }
    }

    fn check_probe(&mut self, component: &Component, probe: &manifest::Probe, at: &Path) {
        match component.ops.get(&probe.op) {
            Some(op) if op.effect == Effect::Read => {
                self.op_input(op, &probe.with, &at.key("with"));
            }
            Some(_) => self.problems.add(&at.key("op"), "a probe's op must have `effect: read`"),
            None => {
                let problem = Problem::new(&at.key("op"), format!("there is no op `{}`", probe.op));
                let help = suggest(&probe.op, component.ops.keys().map(String::as_str));
                self.problems.push(problem.help(help));
            }
        }
    }
}
