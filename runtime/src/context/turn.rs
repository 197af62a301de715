//! A step's turn in a conversation: which template words it.

use std::sync::Arc;

use super::mentions::Mentions;
use super::render::{Piece, render};
use super::{Draft, Fault, Files, Prompts, Role};
use crate::error::{Error, Flow, Kind, Result};
use crate::model::{Ask, prompt};
use crate::run::Run;
use crate::template::Template;
use crate::value::{self, Value};

/// How a step's prompt is made, and which conversation it belongs to.
#[derive(Clone, Debug)]
pub struct Turn {
    /// The workflow's templates.
    pub prompts: Arc<Prompts>,
    /// The template of the step's first call, in place of that of its role.
    pub template: Option<String>,
    /// The step whose conversation it goes on with.
    pub continues: Option<String>,
    /// The step whose files open its new conversation.
    pub inherits: Option<String>,
    /// The most tokens that one call may send, in place of the workflow's limit.
    pub budget: Option<u32>,
}

/// What a later step can go on with.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    /// The user's messages and the model's, in turn.
    pub messages: Vec<String>,
    /// The files that were created, edited or mentioned.
    pub files: Vec<String>,
}

/// One call of a turn.
#[derive(Default)]
pub struct Call {
    /// The built-in words for it.
    pub prompt: String,
    /// What follows the template's output, whatever the template.
    pub request: String,
    /// The file that it is to write.
    pub file: Option<String>,
    /// Why the step asks again, as a word and in full.
    pub again: Option<(&'static str, String)>,
}

impl Turn {
    /// A turn that opens a conversation.
    pub fn new(prompts: impl Into<Arc<Prompts>>) -> Self {
        let (template, continues, inherits, budget) = Default::default();
        Self { prompts: prompts.into(), template, continues, inherits, budget }
    }

    /// Words the first call by this template.
    pub fn template(&mut self, name: &str) {
        self.template = Some(name.to_owned());
    }

    /// Goes on with the conversation of `step`.
    pub fn continues(&mut self, step: &str) {
        self.continues = Some(step.to_owned());
    }

    /// Opens a conversation with the files of `step`, and without its messages.
    pub fn inherits(&mut self, step: &str) {
        self.inherits = Some(step.to_owned());
    }

    /// Sets the most tokens that one call may send.
    pub fn budget(&mut self, tokens: u32) {
        self.budget = Some(tokens);
    }

    /// The role of its first call.
    pub fn role(&self) -> Role {
        match (&self.continues, &self.inherits) {
            (Some(_), _) => Role::FollowUp,
            (None, Some(_)) => Role::Condensed,
            (None, None) => Role::Initial,
        }
    }
}

impl Run {
    /// Asks the model, in the words of templates.
    pub fn converse(&mut self, ask: &Ask, turn: &Turn) -> Result<Value> {
        let (draft, mut conversation) =
            self.opening(ask, turn, Call::default()).map_err(Fault::placed)?;
        draft.check_budget()?;
        let mut messages = draft.messages;
        let output = self.ask_in(ask, &mut messages, |run, messages, problems| {
            let answer = messages.last().map_or("", String::as_str);
            let again =
                Some(("schema", format!("Your last answer had these problems: {problems}")));
            let call =
                Call { prompt: prompt::correction(problems, answer), again, ..Call::default() };
            let draft = run.draft_again(ask, turn, messages, &call)?;
            draft.check_budget().map(|()| *messages = draft.messages)
        })?;
        conversation.messages = messages;
        self.leave(conversation);
        Ok(output)
    }

    /// The first call of a turn, and its conversation before that call.
    pub fn opening(
        &self,
        ask: &Ask,
        turn: &Turn,
        mut call: Call,
    ) -> Result<(Draft, Conversation), Fault> {
        let files = self.files()?;
        let mut conversation = match turn.continues.as_ref().or(turn.inherits.as_ref()) {
            Some(step) => self.conversation(step)?,
            None => Conversation::default(),
        };
        let mentions = self.mentions(ask, turn, &files)?;
        let mut inherited = Vec::new();
        if turn.role() == Role::Condensed {
            conversation.messages.clear();
            // A file may be gone by now, and a scaffold may have brought an image.
            conversation.files.retain(|path| files.read(path).is_ok());
            let is_shown_anyway =
                |path| mentions.files.contains(path) || call.file.as_ref() == Some(path);
            inherited.extend(conversation.files.iter().filter(|it| !is_shown_anyway(it)).cloned());
        }
        call.prompt = prompt::first(self, ask)?;

        let template = turn.template.clone().unwrap_or_else(|| turn.prompts.of(turn.role()));
        let variables = self.variables(ask, turn, &call, &files, &mentions, &inherited)?;
        let mut pieces = render(&turn.prompts, &files, &template, variables)?;
        let is_shown = |text: &str| pieces.iter().any(|(_, piece)| piece.contains(text));
        let mut unshown = Vec::new();
        if !is_shown(&files.pack(&inherited)?) {
            for path in &inherited {
                let file = Some(files.pack(&[path])?).filter(|file| !is_shown(file));
                unshown.extend(file.map(|file| (format!("inherited {path}"), file + "\n\n")));
            }
        }
        pieces.splice(..0, unshown);
        let draft = self.draft(ask, turn, &conversation.messages, pieces, &call);

        conversation.files.extend(mentions.files.iter().chain(&call.file).cloned());
        for folder in &mentions.folders {
            conversation.files.extend(files.list(folder)?);
        }
        let mut seen = std::collections::HashSet::new();
        conversation.files.retain(|path| seen.insert(path.clone()));
        Ok((draft, conversation))
    }

    /// A later call of a turn, after the `earlier` messages.
    pub fn draft_again(
        &self,
        ask: &Ask,
        turn: &Turn,
        earlier: &[String],
        call: &Call,
    ) -> Result<Draft> {
        let files = self.files()?;
        let variables = self.variables(ask, turn, call, &files, &Mentions::default(), &[])?;
        let pieces = render(&turn.prompts, &files, &turn.prompts.of(Role::FollowUp), variables)
            .map_err(Fault::placed)?;
        Ok(self.draft(ask, turn, earlier, pieces, call))
    }

    /// The one call of a step that uses no template.
    pub fn draft_plain(&self, ask: &Ask) -> Result<Draft> {
        let pieces = [("built-in prompt".to_owned(), prompt::first(self, ask)?)];
        Ok(Draft::new(&prompt::system(self, ask), &[], &pieces, &self.shared.secrets.masker))
    }

    /// Takes on all that the prompt of `other`'s step is made from, and keeps its own secrets.
    pub fn take_place_of(&mut self, other: &Run) {
        self.scope = other.scope.clone();
        self.scope.root = other.shared.secrets.masker.value(&other.scope.root);
        self.step.name.clone_from(&other.step.name);
        self.knowledge.clone_from(&other.knowledge);
        self.project.clone_from(&other.project);
        self.conversations.clone_from(&other.conversations);
    }

    /// The files of the project that a model may see.
    pub fn files(&self) -> Result<Arc<Files>> {
        Ok(Arc::new(Files::new(self.root()?, self.shared.secrets.masker.clone())))
    }

    /// Leaves `conversation` as that of the step that is being worked on.
    pub fn leave(&mut self, Conversation { messages, files }: Conversation) {
        let list =
            |all: Vec<String>| Template::List(all.into_iter().map(Template::String).collect());
        let kept = Template::List(vec![list(messages), list(files)]);
        self.conversations.insert(self.step.name.clone(), kept);
    }

    /// Keeps the conversation of `name`, which has just run, across a pause.
    pub fn keep_conversation(&mut self, name: &str) -> Flow {
        let known = self.conversations.get(name).map_or(Ok(Value::Null), Template::constant)?;
        let kept = self.once(name, |_| Ok(known))?;
        self.conversations.insert(name.to_owned(), Template::from(&kept));
        Ok(())
    }

    /// That of `step`. A `copy` step has no messages, and its files are its output.
    fn conversation(&self, step: &str) -> Result<Conversation> {
        let absent = || Error::new(Kind::Expression, format!("the step `{step}` did not run"));
        let output = self.scope.get(step).ok_or_else(absent)?;
        let text = |text: &Value| value::to_text(text).into_owned();
        let texts = |list: &Value| list.as_array().into_iter().flatten().map(text).collect();
        let kept = self.conversations.get(step).map(Template::constant).transpose()?;
        Ok(match kept.as_ref().and_then(Value::as_array).map(|both| &both[..]) {
            Some([messages, files]) => {
                Conversation { messages: texts(messages), files: texts(files) }
            }
            _ => {
                let files = output.as_object().into_iter().flatten().map(|(_, path)| text(path));
                Conversation { messages: Vec::new(), files: files.collect() }
            }
        })
    }

    fn draft(
        &self,
        ask: &Ask,
        turn: &Turn,
        earlier: &[String],
        mut pieces: Vec<Piece>,
        call: &Call,
    ) -> Draft {
        let masker = &self.shared.secrets.masker;
        if !call.request.is_empty() {
            pieces.push(("the file to write".to_owned(), format!("\n\n{}", call.request)));
        }
        let draft = Draft::new(&prompt::system(self, ask), earlier, &pieces, masker);
        Draft { budget: Some(turn.budget.unwrap_or(turn.prompts.budget)), ..draft }
    }
}
