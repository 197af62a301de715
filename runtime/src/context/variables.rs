//! What a template is given. Every secret in it is masked, so that no filter can disguise one.

use minijinja::Value as Shown;

use super::data::shown;
use super::mentions::{Mentions, without_data};
use super::{Call, Files, Turn};
use crate::cli::tell;
use crate::error::Result;
use crate::json;
use crate::model::{Ask, prompt};
use crate::run::Run;
use crate::template::Template;
use crate::value::Value;

/// What a template can read beside the step's scope.
pub const VARIABLES: [&str; 10] = [
    "user_input",
    "system_prompt",
    "user_prev_action",
    "adhoc_files_content",
    "adhoc_folders_content",
    "context_snippets_content",
    "inherited_files",
    "inherited_files_content",
    "outputs",
    "step",
];

impl Run {
    pub(super) fn mentions(&self, ask: &Ask, turn: &Turn, files: &Files) -> Result<Mentions> {
        let mut texts = Vec::from_iter(ask.query.as_ref().map(|it| without_data(it, &self.scope)));
        if turn.continues.is_none() {
            texts.extend([ask.system.clone()].into_iter().chain(self.typed_input()));
        }
        let mut mentions = Mentions::default();
        for text in texts {
            mentions.read(&text, files, &|name| turn.prompts.snippet(name).is_some())?;
        }
        for missed in &mentions.missed {
            let note = format!("warning: {missed} names nothing in the project, and stays text");
            tell(&self.shared.secrets.masker.text(&note));
        }
        Ok(mentions)
    }

    /// The input, if the operator wrote it: it is not JSON, nor lines of it, and no trigger brought it.
    fn typed_input(&self) -> Option<String> {
        let (input, trigger) = (self.scope.get("input")?.as_str()?, self.scope.get("trigger")?);
        let by_hand =
            json::compact(trigger) == json::compact(&crate::workflow::plain_trigger(input, &[]));
        let is_record = |line: &str| line.starts_with(['{', '[']) && json::parse(line).is_ok();
        (by_hand && json::parse(input).is_err() && !input.lines().any(is_record))
            .then(|| input.to_owned())
    }

    pub(super) fn variables(
        &self,
        ask: &Ask,
        turn: &Turn,
        call: &Call,
        files: &Files,
        mentions: &Mentions,
        inherited: &[String],
    ) -> Result<Shown> {
        let mask = |data: &Value| shown(&self.shared.secrets.masker.value(data));
        let text = |text: &str| Shown::from(&*self.shared.secrets.masker.text(text));
        let outputs = prompt::outputs(self, ask);
        let given = self.scope.root.as_object().into_iter().flatten().take(self.scope.given);
        let scope = given.chain(outputs.as_object().into_iter().flatten());
        let scope = scope.map(|(name, data)| (name.as_str(), mask(data)));

        let (reason, previous) = match (&call.again, &turn.continues, &turn.inherits) {
            (Some((reason, previous)), ..) => (*reason, previous.clone()),
            (_, Some(step), _) => {
                ("continues", format!("The work of the step {step} was accepted."))
            }
            (_, _, Some(step)) => {
                ("inherits", format!("The work of the step {step} was accepted."))
            }
            _ => ("initial", String::new()),
        };
        let query = ask.query.as_ref().map(|query| query.fill(&self.scope)).transpose()?;
        let schema = ask.output_schema.as_ref().map(Template::constant).transpose()?;
        let step = Shown::from_pairs([
            ("name", text(&self.step.name)),
            ("action", text(&ask.action)),
            ("inputs", ask.fields.clone().into()),
            ("query", text(&query.unwrap_or_default())),
            ("output_schema", text(&schema.as_ref().map(json::pretty).unwrap_or_default())),
            ("file", text(call.file.as_deref().unwrap_or_default())),
            ("reason", reason.into()),
            ("prompt", text(&call.prompt)),
        ]);
        let snippets = mentions.snippets.iter().filter_map(|name| turn.prompts.snippet(name));
        let own: [Shown; VARIABLES.len()] = [
            self.scope.get("input").map(mask).unwrap_or_default(),
            text(&ask.system),
            text(&previous),
            files.pack(&mentions.files)?.into(),
            files.pack_folders(&mentions.folders)?.into(),
            text(&snippets.collect::<Vec<_>>().join("\n\n")),
            inherited.to_vec().into(),
            files.pack(inherited)?.into(),
            shown(&outputs),
            step,
        ];
        Ok(Shown::from_pairs(scope.chain(VARIABLES.into_iter().zip(own))))
    }
}
