//! The shapes of tools, and of the parts of a request that manifests share with them.

use document::Json;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Tool {
    /// Sends an HTTP request.
    HttpRequest {
        /// The name by which steps call it.
        #[schemars(length(min = 1))]
        name: String,
        /// One of GET, POST, PUT, PATCH and DELETE.
        method: Method,
        /// The URL. Data in a `{{ }}` span is percent-encoded; `${NAME}` reads a secret.
        url: String,
        /// The only hosts that it may go to, such as `*.example.com`, where data gives the URL.
        #[serde(default)]
        hosts: Vec<String>,
        /// Headers, with spans and secrets.
        #[serde(default)]
        headers: IndexMap<String, String>,
        /// Query parameters, with spans and secrets.
        #[serde(default)]
        query: IndexMap<String, String>,
        /// One of `json`, `form` and `raw`.
        body: Option<Body>,
        /// How the answer is read.
        response: Option<Response>,
        /// The ways in which a 2xx answer says that it failed.
        #[serde(default)]
        failure_when: Vec<Rule>,
        /// The part of the answer to keep, such as `data.items[0]`.
        extract: Option<String>,
        /// Spaces the attempts to this host.
        pace: Option<Pace>,
        /// Tries a failure again, where that is safe.
        retry: Option<Retry>,
        /// How long one attempt may take; 30000 unless given.
        #[schemars(range(min = 1))]
        timeout_ms: Option<u32>,
        /// Sending it twice does no more than sending it once, so a POST or PATCH may be retried.
        idempotent: Option<bool>,
        /// A person must see and approve each request before it goes out.
        requires_approval: Option<bool>,
    },
    /// Calls an op of a component.
    Component {
        /// The name by which steps call it.
        #[schemars(length(min = 1))]
        name: String,
        /// The component, such as kampong/slack@1.1.0.
        #[serde(rename = "use")]
        component: String,
        /// One of the component's ops.
        op: String,
        /// The op's inputs, with `{{ }}` spans at any depth.
        #[serde(default)]
        with: IndexMap<String, Json>,
        /// Another environment variable, as `${NAME}`, for each credential slot.
        #[serde(default)]
        secrets: IndexMap<String, String>,
        /// The part of the result to keep, such as `rows[0]`.
        extract: Option<String>,
        /// In place of the op's own pace.
        pace: Option<Pace>,
        /// In place of the op's own retries.
        retry: Option<Retry>,
        /// How long one attempt may take; 30000 unless given.
        #[schemars(range(min = 1))]
        timeout_ms: Option<u32>,
        /// Sending it twice does no more than sending it once, so a write may be retried.
        idempotent: Option<bool>,
        /// A person must see and approve each request before it goes out.
        requires_approval: Option<bool>,
    },
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Method {
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Body {
    /// An object or a list with spans in its strings, or one span.
    pub(crate) json: Option<Json>,
    /// Form fields.
    pub(crate) form: Option<IndexMap<String, String>>,
    /// Text.
    pub(crate) raw: Option<String>,
    /// The content type of `raw`; plain text unless given.
    pub(crate) content_type: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Response {
    /// Parsed JSON, a string, or bytes as Base64.
    pub(crate) mode: Mode,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    Json,
    Text,
    Bytes,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    /// The part of the answer to test, such as `error.code`.
    pub(crate) path: String,
    /// Fails when it is there (true), or when it is missing or null (false).
    pub(crate) exists: Option<bool>,
    /// Fails when it is this value.
    pub(crate) equals: Option<Json>,
    /// Fails when this regular expression matches in it.
    pub(crate) matches: Option<String>,
    /// The part of the answer that says why.
    pub(crate) message_path: Option<String>,
    /// The service did nothing, so the request may be retried whatever its method.
    #[serde(default)]
    pub(crate) retryable: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pace {
    /// At most this many attempts a second.
    #[schemars(range(max = 1000), extend("exclusiveMinimum" = 0))]
    pub(crate) rps: f64,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Retry {
    /// Attempts after the first.
    #[schemars(range(min = 1, max = 10))]
    pub(crate) max: u32,
    /// How the waits grow; exponential unless given.
    pub(crate) backoff: Option<Backoff>,
    /// The first wait; 500 unless given.
    #[schemars(range(min = 1))]
    pub(crate) base_ms: Option<u32>,
    /// The longest wait; 30000 unless given.
    #[schemars(range(min = 1))]
    pub(crate) max_delay_ms: Option<u32>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Backoff {
    Exponential,
    Fixed,
}
