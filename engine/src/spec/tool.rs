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
        /// Obtains a bearer token for the request.
        oauth2: Option<Box<OAuth>>,
        /// Reads every page of a list, and gives `{items, pages, truncated}`.
        paginate: Option<Box<Paginate>>,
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
        /// The component's settings: text, `{{ vars.name }}` or one whole `${NAME}`.
        #[serde(default)]
        config: IndexMap<String, String>,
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
    /// The older spelling of `post_message` in kampong/slack@1.0.0.
    SlackPostMessage {
        /// The name by which steps call it.
        #[schemars(length(min = 1))]
        name: String,
        /// The bot's token, as `${NAME}`.
        token: String,
        /// The channel's name or id.
        channel: String,
        /// The message.
        text: String,
        /// The part of the answer to keep.
        extract: Option<String>,
        /// A person must see and approve each request before it goes out.
        requires_approval: Option<bool>,
    },
    /// The older spelling of `send` in kampong/gmail@1.0.0.
    GmailSend {
        /// The name by which steps call it.
        #[schemars(length(min = 1))]
        name: String,
        /// An access token, as `${NAME}`.
        token: String,
        /// The recipients.
        to: String,
        /// The subject.
        subject: String,
        /// The plain text.
        body: String,
        /// The part of the answer to keep.
        extract: Option<String>,
        /// A person must see and approve each request before it goes out.
        requires_approval: Option<bool>,
    },
}

impl Tool {
    pub(crate) fn name(&self) -> &str {
        let (Self::HttpRequest { name, .. }
        | Self::Component { name, .. }
        | Self::SlackPostMessage { name, .. }
        | Self::GmailSend { name, .. }) = self;
        name
    }

    pub(crate) fn extract(&self) -> Option<&str> {
        let (Self::HttpRequest { extract, .. }
        | Self::Component { extract, .. }
        | Self::SlackPostMessage { extract, .. }
        | Self::GmailSend { extract, .. }) = self;
        extract.as_deref()
    }
}

/// A tool gives each credential as `${NAME}`, and a manifest as the name of a slot.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct OAuth {
    /// The token endpoint.
    pub(crate) token_url: String,
    /// The client's id.
    pub(crate) client_id: String,
    /// The client's secret.
    pub(crate) client_secret: Option<String>,
    /// With this the grant is `refresh_token`, and without it `client_credentials`.
    pub(crate) refresh_token: Option<String>,
    /// Whether the service may replace the refresh token, which is then kept; true unless given.
    pub(crate) rotates: Option<bool>,
    /// Scopes, with spaces between them.
    pub(crate) scope: Option<String>,
    /// Further fields of the token request, such as `audience`.
    #[serde(default)]
    pub(crate) params: IndexMap<String, String>,
    /// Where the id and the secret go; in a Basic header unless given.
    pub(crate) client_auth: Option<ClientAuth>,
    /// In a manifest, the hosts that get the token; all of its egress unless given.
    #[serde(default)]
    pub(crate) hosts: Vec<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ClientAuth {
    Basic,
    Body,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Paginate {
    /// One of cursor, link and page.
    pub(crate) by: By,
    /// The path of a page's list, unless the answer is that list.
    pub(crate) items: Option<String>,
    /// The service leaves an empty list out.
    #[serde(default)]
    pub(crate) optional_items: bool,
    /// The path of the next cursor; or of the next URL, in place of the Link header.
    pub(crate) next: Option<String>,
    /// The parameter that takes the cursor or the page's number.
    pub(crate) param: Option<String>,
    /// Where `param` goes; in the query unless given. In a JSON body it is a path.
    #[serde(rename = "in")]
    pub(crate) place: Option<Place>,
    /// The first page's number; 1 unless given.
    pub(crate) start: Option<u32>,
    /// How many items a full page has. Without it, pages are read until one is empty.
    #[schemars(range(min = 1))]
    pub(crate) size: Option<u32>,
    /// The path of a flag that is false on the last page.
    pub(crate) more: Option<String>,
    /// The most pages to read, as a number or one span; 100 unless given.
    pub(crate) max_pages: Option<Json>,
    /// How many items are wanted, as a number or one span.
    pub(crate) limit: Option<Json>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum By {
    Cursor,
    Link,
    Page,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    Query,
    Body,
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
