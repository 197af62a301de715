//! Model steps: one call, and one more if the answer breaks its schema.

mod guardrail;
mod knowledge;
pub mod prompt;
mod wire;

use std::time::Duration;

use crate::error::{Error, Kind, Result, excerpt};
use crate::expr::Expr;
use crate::json;
use crate::run::Run;
use crate::schema::{self, Leniency};
use crate::scope::Scope;
use crate::template::Template;
use crate::text::Text;
use crate::value::{self, Value};

/// How long a model may take to answer, unless it says otherwise.
pub const DEFAULT_TIMEOUT_MS: u64 = 60_000;

/// A model, and how to reach it.
#[derive(Clone, Debug)]
pub struct Model {
    /// Whose API it is behind.
    pub provider: Provider,
    /// The name that the provider knows it by.
    pub name: String,
    /// The endpoint.
    pub url: String,
    /// The secret that holds the API key.
    pub key: Option<String>,
    /// How long one call may take.
    pub timeout_ms: u64,
    /// The longest answer, in tokens.
    pub max_tokens: Option<u32>,
}

/// Whose API a [`Model`] is behind. All but Anthropic speak chat completions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Provider {
    Anthropic,
    Ollama,
    OpenAi,
    OpenRouter,
}

/// One question to a [`Model`].
#[derive(Clone, Debug)]
pub struct Ask {
    /// Who is asked.
    pub model: Model,
    /// A label for the task, shown to the model.
    pub action: String,
    /// The system prompt.
    pub system: String,
    /// Field names that the prompt points the model to.
    pub fields: Vec<String>,
    /// The question.
    pub query: Option<Text>,
    /// The earlier outputs that the prompt carries. By default, all.
    pub context: Option<Vec<String>>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The shape of the answer. Without it, the output is `{"text": ...}`.
    pub output_schema: Option<Template>,
    /// Whether the answer's `confidence` goes to the trace and to a guardrail.
    pub gated: bool,
    /// Computes the output from the answer's fields.
    pub result: Option<Expr>,
}

impl Model {
    /// A model that needs no key.
    pub fn new(provider: Provider, name: &str, url: &str) -> Self {
        let (name, url) = (name.to_owned(), url.to_owned());
        Self { provider, name, url, key: None, timeout_ms: DEFAULT_TIMEOUT_MS, max_tokens: None }
    }

    /// Takes the API key from this secret.
    pub fn key(&mut self, secret: &str) {
        self.key = Some(secret.to_owned());
    }

    /// Sets how long one call may take.
    pub fn timeout_ms(&mut self, limit: u64) {
        self.timeout_ms = limit;
    }

    /// Sets the longest answer.
    pub fn max_tokens(&mut self, limit: u32) {
        self.max_tokens = Some(limit);
    }
}

impl Ask {
    /// A question that carries every earlier output, and is answered in free text.
    pub fn new(model: Model, action: &str) -> Self {
        Self {
            model,
            action: action.to_owned(),
            system: String::new(),
            fields: Vec::new(),
            query: None,
            context: None,
            temperature: None,
            output_schema: None,
            gated: false,
            result: None,
        }
    }

    /// Asks another model of the same provider.
    pub fn model(&mut self, name: &str) {
        self.model.name = name.to_owned();
    }

    /// Sets the system prompt.
    pub fn system(&mut self, prompt: &str) {
        self.system = prompt.to_owned();
    }

    /// Points the model to a field.
    pub fn field(&mut self, name: &str) {
        self.fields.push(name.to_owned());
    }

    /// Sets the question.
    pub fn query(&mut self, query: impl Into<Text>) {
        self.query = Some(query.into());
    }

    /// Adds an earlier output to the only ones that the prompt carries.
    pub fn context(&mut self, step: &str) {
        self.context.get_or_insert_default().push(step.to_owned());
    }

    /// Leaves every earlier output out of the prompt.
    pub fn no_context(&mut self) {
        self.context = Some(Vec::new());
    }

    /// Sets the sampling temperature.
    pub fn temperature(&mut self, temperature: f64) {
        self.temperature = Some(temperature);
    }

    /// Takes the answer's `confidence` as that of the step.
    pub fn gated(&mut self) {
        self.gated = true;
    }

    /// Computes the output from the answer's fields.
    pub fn result(&mut self, result: Expr) {
        self.result = Some(result);
    }

    /// Asks for JSON of this shape.
    pub fn output_schema(&mut self, schema: Template) {
        self.output_schema = Some(schema);
    }
}

impl Run {
    /// Asks the model, in the built-in words. No secret is in what it is shown.
    pub fn ask(&mut self, ask: &Ask) -> Result<Value> {
        self.ask_in(ask, &mut vec![prompt::first(self, ask)?], |_, messages, problems| {
            if let [first, answer] = &messages[..] {
                *messages = vec![format!("{first}\n{}", prompt::correction(problems, answer))];
            }
            Ok(())
        })
    }

    /// Sends `messages`, and adds the answer to them. If that breaks its schema, `correct` is told
    /// how, and makes them into those of one more call.
    pub fn ask_in(
        &mut self,
        ask: &Ask,
        messages: &mut Vec<String>,
        correct: impl FnOnce(&Run, &mut Vec<String>, &str) -> Result<()>,
    ) -> Result<Value> {
        let schema = ask.output_schema.as_ref().map(Template::constant).transpose()?;
        let text = self.complete_messages(ask, messages, schema.as_ref())?;
        let answer = match schema.as_ref().map(|schema| (schema, structured(&text, schema))) {
            None => value::object([("text", text.into())]),
            Some((_, Ok(answer))) => answer,
            Some((schema, Err(problems))) => {
                correct(self, messages, &problems)?;
                let text = self.complete_messages(ask, messages, Some(schema))?;
                structured(&text, schema).map_err(|problems| {
                    let message =
                        format!("the answer broke its schema twice: {}", excerpt(&problems, 300));
                    Error::new(Kind::Model, message).retry_if(true, Duration::ZERO)
                })?
            }
        };
        self.step.confidence =
            answer.get("confidence").and_then(Value::as_f64).filter(|_| ask.gated);
        match &ask.result {
            Some(result) => result.value(&Scope::new(answer, self.scope.started_ms)),
            None => Ok(answer),
        }
    }

    /// One call. `messages` are the user's and the model's in turn, and gain the answer.
    pub fn complete_messages(
        &mut self,
        ask: &Ask,
        messages: &mut Vec<String>,
        schema: Option<&Value>,
    ) -> Result<String> {
        let masker = &self.shared.secrets.masker;
        let masked: Vec<_> = messages.iter().map(|message| masker.text(message)).collect();
        let request = wire::request(ask, &masker.text(&prompt::system(self, ask)), &masked, schema);
        let response = self.send(&request).map_err(wire::without_hopeless_retry)?;
        let answer = wire::answer(ask.model.provider, &response, &self.shared.secrets.masker)?;
        messages.push(answer.clone());
        Ok(answer)
    }
}

fn structured(answer: &str, schema: &Value) -> Result<Value, String> {
    // A model whose provider ignores the schema often fences its JSON.
    let fenced = answer.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let text = fenced.map_or(answer, |inside| inside.trim_start_matches("json"));
    let parsed = json::parse(text).map_err(|_| "output is not JSON".to_owned())?;
    schema::conform(&parsed, schema, "output", Leniency::Answer).map_err(|all| all.join("; "))
}
