//! The shape of a component's manifest.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::schema::SchemaNode;
use super::tool::{Body, Method, OAuth, Pace, Paginate, Response, Retry, Rule};

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[expect(dead_code, reason = "some fields are only for people")]
pub(crate) enum Manifest {
    /// Ops that are HTTP requests.
    Rest {
        /// As namespace/name.
        id: String,
        /// As 1.2.3.
        version: String,
        title: Option<String>,
        description: Option<String>,
        license: Option<String>,
        brand: Option<Brand>,
        /// Settings that a tool gives, and that spans read as `config.name`.
        #[serde(default)]
        config: IndexMap<String, Config>,
        permissions: Permissions,
        #[serde(default)]
        auth: Auth,
        #[schemars(extend("minProperties" = 1))]
        ops: IndexMap<String, Op>,
    },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "it is only for people")]
pub(crate) struct Brand {
    label: Option<String>,
    color: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "some fields are only for people")]
pub(crate) struct Config {
    /// Always string.
    #[serde(rename = "type")]
    kind: ConfigKind,
    title: Option<String>,
    description: Option<String>,
    /// Without one, a tool must give a value.
    pub(crate) default: Option<String>,
    /// A regular expression for the whole value; letters, digits and `._-` unless given.
    pattern: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ConfigKind {
    String,
}

impl Config {
    pub(crate) fn pattern(&self) -> &str {
        self.pattern.as_deref().unwrap_or("[A-Za-z0-9._-]+")
    }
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
    #[serde(default)]
    pub(crate) slots: IndexMap<String, Slot>,
    /// Obtains a bearer token with the credentials of some slots.
    pub(crate) oauth2: Option<OAuth>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Slot {
    /// The environment variable, unless a tool names another.
    pub(crate) env: String,
    /// The hosts that it may go to; all of the egress unless given.
    #[serde(default)]
    pub(crate) hosts: Vec<String>,
    /// Where it goes in each request.
    pub(crate) inject: Option<Inject>,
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
    #[expect(dead_code, reason = "it is only for people")]
    description: Option<String>,
    /// One of read, write and destructive, which asks for approval.
    pub(crate) effect: Effect,
    pub(crate) input: Option<SchemaNode>,
    /// What the op must give.
    pub(crate) output: Option<SchemaNode>,
    /// The slots that it uses; all unless given.
    pub(crate) slots: Option<Vec<String>>,
    /// Names of inputs. It has no effect.
    #[serde(default)]
    pub(crate) fixture_key: Vec<String>,
    /// Reads every page of a list, so that the response is `{items, pages, truncated}`.
    pub(crate) paginate: Option<Paginate>,
    /// How long one attempt may take; 30000 unless given.
    #[schemars(range(min = 1))]
    pub(crate) timeout_ms: Option<u32>,
    pub(crate) request: Request,
    pub(crate) response: Option<Response>,
    #[serde(default)]
    pub(crate) failure_when: Vec<Rule>,
    pub(crate) pace: Option<Pace>,
    pub(crate) retry: Option<Retry>,
    /// A write that does no more when sent twice.
    #[serde(default)]
    pub(crate) idempotent: bool,
    /// A JSONata expression over `input`, `config` and `response`.
    pub(crate) result: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Effect {
    Read,
    Write,
    Destructive,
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
