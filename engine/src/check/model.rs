//! Checks and lowers the agent's model.

use document::Path;
use runtime::http::url;
use runtime::prelude::{Model, Provider};

use super::lower::Lower;
use crate::spec;

impl Lower<'_> {
    pub(super) fn model(&mut self, given: &spec::Model, at: &Path) -> Model {
        let (provider, usual_base) = match given.provider {
            spec::Provider::Anthropic => (Provider::Anthropic, "https://api.anthropic.com"),
            spec::Provider::Ollama => (Provider::Ollama, "http://localhost:11434"),
            spec::Provider::OpenAi => (Provider::OpenAi, "https://api.openai.com"),
            spec::Provider::OpenRouter => (Provider::OpenRouter, "https://openrouter.ai/api/v1"),
        };
        let base = given.base_url.as_deref().unwrap_or(usual_base).trim().trim_end_matches('/');
        let parsed = url::parse(base).filter(|_| !base.contains(['{', '?', '#']));
        if parsed.is_none() {
            let help = "write a plain URL, such as http://localhost:11434";
            self.refuse(&at.key("base_url"), "`base_url` is not usable", help);
        }
        // By convention an OpenAI base URL holds its version, and the other two leave it out.
        let has_version = match provider {
            Provider::Anthropic | Provider::Ollama => base.ends_with("/v1"),
            Provider::OpenAi | Provider::OpenRouter => parsed.is_some_and(|uri| uri.path() != "/"),
        };
        let version = if has_version { "" } else { "/v1" };
        let endpoint =
            if provider == Provider::Anthropic { "messages" } else { "chat/completions" };

        let mut model = Model::new(provider, &given.name, &format!("{base}{version}/{endpoint}"));
        model.key = given.api_key.as_ref().map(|key| self.secret_name(key, &at.key("api_key")));
        if model.key.is_none() && provider != Provider::Ollama {
            self.refuse(
                &at.key("api_key"),
                "this provider needs an `api_key`",
                "add `api_key: ${NAME}`",
            );
        }
        given.timeout_ms.into_iter().for_each(|limit| model.timeout_ms(limit.into()));
        model.max_tokens = given.max_tokens;
        model
    }
}
