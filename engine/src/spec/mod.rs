//! The shape of `agent.yaml`. Doc comments here are what an editor shows, through the JSON Schema.

pub(crate) mod manifest;
pub(crate) mod scaffold;
pub(crate) mod schema;
pub(crate) mod step;
pub(crate) mod tool;
pub(crate) mod trigger;

use document::Json;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

/// A lockstep workflow.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "lockstep spec")]
pub(crate) struct Spec {
    /// The version of this format, "1.1" or "1.0".
    pub(crate) version: Version,
    /// Settings, read as `vars.<name>` and set with `--var`.
    #[serde(default)]
    pub(crate) vars: IndexMap<String, Var>,
    /// The workflow, its tools and its model.
    pub(crate) agent: Agent,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[schemars(extend("type" = ["string", "number"], "enum" = ["1.1", 1.1, "1.0", 1.0]))]
pub(crate) enum Version {
    #[serde(rename = "1.1")]
    Current,
    #[serde(rename = "1.0")]
    First,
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
    /// The default templates of prompts, their budget, and what they may run.
    pub(crate) prompts: Option<Prompts>,
    /// When the workflow is meant to run.
    pub(crate) trigger: Option<trigger::Trigger>,
    /// What becomes of an answer that the model is not sure of.
    pub(crate) guardrails: Option<Guardrails>,
    /// What every model step is given to refer to.
    #[serde(default)]
    pub(crate) knowledge_base: Vec<Knowledge>,
    /// Where a run that waits for approval is announced, with buttons.
    pub(crate) approval_notifier: Option<Notifier>,
    /// The calls that steps can make.
    #[serde(default)]
    pub(crate) tools: Vec<tool::Tool>,
    /// The steps, in order.
    #[schemars(length(min = 1))]
    pub(crate) workflow: Vec<step::Step>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Prompts {
    /// The template of a conversation's first call.
    pub(crate) initial: Option<String>,
    /// The template of its later calls.
    pub(crate) follow_up: Option<String>,
    /// The template that opens a conversation with the files of another.
    pub(crate) condensed: Option<String>,
    /// The most tokens that one call may send; 100000 unless given.
    #[schemars(range(min = 1))]
    pub(crate) budget: Option<u32>,
    /// The commands that templates may give `run_command`, word for word.
    #[serde(default)]
    pub(crate) commands: Vec<String>,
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
#[serde(deny_unknown_fields)]
pub(crate) struct Guardrails {
    /// The least confidence with which a step that has `confidence_gate` passes.
    #[schemars(range(min = 0, max = 1))]
    pub(crate) confidence_threshold: Option<f64>,
    /// With escalate_to_human, a step below that asks a person. Otherwise it fails.
    pub(crate) fallback_action: Option<Fallback>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fallback {
    EscalateToHuman,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Knowledge {
    /// One of text and url.
    #[serde(rename = "type")]
    pub(crate) kind: KnowledgeKind,
    /// The text itself, or the page's URL.
    #[schemars(length(min = 1))]
    pub(crate) source: String,
    /// With inject, it goes into the system prompt of every model step.
    pub(crate) mode: Option<KnowledgeMode>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KnowledgeKind {
    Text,
    Url,
    Pdf,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KnowledgeMode {
    Inject,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Notifier {
    #[serde(rename = "type")]
    #[schemars(extend("const" = "slack"))]
    _tag: String,
    /// `${NAME}`, the environment variable that holds the bot's token.
    pub(crate) token: String,
    /// The channel to post to.
    #[schemars(length(min = 1))]
    pub(crate) channel: String,
}
