//! The shape of `agent.yaml`. Doc comments here are what an editor shows, through the JSON Schema.

pub(crate) mod manifest;
pub(crate) mod schema;
pub(crate) mod step;
pub(crate) mod tool;

use document::Json;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

/// A lockstep workflow.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "lockstep spec")]
pub(crate) struct Spec {
    /// The version of this format, "1.1".
    #[serde(rename = "version")]
    _version: Version,
    /// Settings, read as `vars.<name>` and set with `--var`.
    #[serde(default)]
    pub(crate) vars: IndexMap<String, Var>,
    /// The workflow, its tools and its model.
    pub(crate) agent: Agent,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("type" = ["string", "number"], "enum" = ["1.1", 1.1]))]
enum Version {
    #[serde(rename = "1.1")]
    Current,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Var {
    /// One of number, string and list.
    #[serde(rename = "type")]
    pub(crate) kind: VarKind,
    /// The type of a list's items; string unless given.
    pub(crate) items: Option<ItemKind>,
    /// A value of the declared type, or `${NAME}` to read that environment variable.
    pub(crate) default: Option<Json>,
    /// What it is for.
    pub(crate) description: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum VarKind {
    String,
    Number,
    List,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ItemKind {
    String,
    Number,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Agent {
    /// A short name, which an export also takes.
    #[schemars(length(min = 1))]
    pub(crate) id: String,
    /// A name for people.
    #[schemars(length(min = 1))]
    pub(crate) name: String,
    /// Who the model is told that it is.
    #[schemars(length(min = 1))]
    pub(crate) role: String,
    /// What the workflow is for.
    #[schemars(length(min = 1))]
    pub(crate) goal: String,
    /// The model, needed only if a step uses one.
    pub(crate) model: Option<Model>,
    /// When the workflow is meant to run.
    pub(crate) trigger: Option<Trigger>,
    /// The calls that steps can make.
    #[serde(default)]
    pub(crate) tools: Vec<tool::Tool>,
    /// The steps, in order.
    #[schemars(length(min = 1))]
    pub(crate) workflow: Vec<step::Step>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Model {
    /// One of ollama, openai, openrouter and anthropic.
    pub(crate) provider: Provider,
    /// The name that the provider knows the model by.
    #[schemars(length(min = 1))]
    pub(crate) name: String,
    /// `${NAME}`, the environment variable that holds the key. Ollama needs none.
    pub(crate) api_key: Option<String>,
    /// Another server that speaks the provider's API.
    pub(crate) base_url: Option<String>,
    /// How long one call may take; 60000 unless given.
    #[schemars(range(min = 1))]
    pub(crate) timeout_ms: Option<u32>,
    /// The longest answer, in tokens.
    #[schemars(range(min = 1))]
    pub(crate) max_tokens: Option<u32>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Provider {
    Ollama,
    OpenAi,
    OpenRouter,
    Anthropic,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Trigger {
    /// Runs at set times.
    Schedule {
        /// Five fields: minute, hour, day, month and weekday.
        cron: Option<String>,
        /// A duration such as 15m, counted from the Unix epoch.
        every: Option<String>,
        /// The IANA time zone of `cron`; UTC unless given.
        tz: Option<String>,
        /// What becomes of a run that falls due during another; skip unless given.
        overlap: Option<Overlap>,
    },
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Overlap {
    Skip,
    Queue,
}
