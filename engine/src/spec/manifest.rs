//! The shape of a component's manifest.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::schema::SchemaNode;
use super::tool::{Body, Method, Pace, Response, Retry, Rule};

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Manifest {
    Rest {
        id: String,
        version: String,
        permissions: Permissions,
        #[serde(default)]
        auth: Auth,
        #[schemars(extend("minProperties" = 1))]
        ops: IndexMap<String, Op>,
    },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Permissions {
    /// The only hosts that the ops may call.
    #[schemars(length(min = 1))]
    pub(crate) egress: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Auth {
    pub(crate) slots: IndexMap<String, Slot>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Slot {
    /// The environment variable, unless a tool names another.
    pub(crate) env: String,
    /// Where it goes in each request.
    pub(crate) inject: Inject,
    /// How to try it.
    pub(crate) probe: Option<Probe>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Probe {
    /// An op that only reads.
    pub(crate) op: String,
    #[serde(default)]
    pub(crate) with: IndexMap<String, document::Json>,
    /// Texts in an error that mean a refusal.
    #[serde(default)]
    pub(crate) refused_when: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub(crate) enum Inject {
    Header {
        header: String,
        template: String,
    },
    Query {
        query: String,
        template: String,
    },
    /// The secret is a URL, whose scheme and host go before each op's `url`.
    Origin {
        origin: String,
    },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Op {
    pub(crate) title: Option<String>,
    pub(crate) effect: Effect,
    pub(crate) input: Option<SchemaNode>,
    pub(crate) request: Request,
    pub(crate) response: Option<Response>,
    #[serde(default)]
    pub(crate) failure_when: Vec<Rule>,
    pub(crate) pace: Option<Pace>,
    pub(crate) retry: Option<Retry>,
    /// A write that does no more when sent twice.
    #[serde(default)]
    pub(crate) idempotent: bool,
    /// A JSONata expression over `input` and `response`.
    pub(crate) result: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Effect {
    Read,
    Write,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    pub(crate) method: Method,
    pub(crate) url: String,
    #[serde(default)]
    pub(crate) headers: IndexMap<String, String>,
    #[serde(default)]
    pub(crate) query: IndexMap<String, String>,
    /// A JSONata expression that gives an object of further parameters.
    pub(crate) query_from: Option<String>,
    pub(crate) body: Option<Body>,
}
