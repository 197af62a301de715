//! The `update` step: one copied file is rewritten until nothing in it is left to do.

mod answer;
mod target;

use answer::rewritten;
use target::Target;

use crate::context::{Call, Conversation, Draft, Fault, Turn, fenced};
use crate::error::{Error, Kind, Result, excerpt};
use crate::model::{Ask, Model, Provider};
use crate::project::{Command, DEFAULT_TIMEOUT_MS};
use crate::run::Run;
use crate::scaffold::todo_lines;
use crate::template::Template;
use crate::text::Part;
use crate::value::{self, Value};

/// How often an unfinished file is asked for again, unless the step says otherwise.
pub const DEFAULT_RETRIES: u32 = 3;
/// The `kind` of the question that a person is asked.
const QUESTION: &str = "update";
/// How much of each end of a failed check's output is shown.
const SHOWN_BYTES: usize = 6000;

/// A copied file to finish.
#[derive(Clone, Debug)]
pub struct Update {
    /// The `copy` step that brought it.
    pub copy: String,
    /// Its key there.
    pub key: String,
    /// The words of a command that must succeed.
    pub check: Vec<Template>,
    /// How long that may take.
    pub timeout_ms: u64,
    /// How often it is asked for again.
    pub retries: u32,
    /// Its scaffold has no TODO, so one cannot tell from the file that it is finished.
    pub always_asks: bool,
}

impl Update {
    /// The file that the step `copy` knows by `key`.
    pub fn new(copy: &str, key: &str) -> Self {
        Self {
            copy: copy.to_owned(),
            key: key.to_owned(),
            check: Vec::new(),
            timeout_ms: DEFAULT_TIMEOUT_MS,
            retries: DEFAULT_RETRIES,
            always_asks: false,
        }
    }

    /// Sets the command that must succeed, as a list of words.
    pub fn check(&mut self, command: Template) {
        self.check = if let Template::List(words) = command { words } else { vec![command] };
    }

    /// Sets how long the check may take.
    pub fn timeout_ms(&mut self, limit: u64) {
        self.timeout_ms = limit;
    }

    /// Sets how often the file is asked for again.
    pub fn retries(&mut self, times: u32) {
        self.retries = times;
    }

    /// Asks once even for a file that looks finished.
    pub fn always_ask(&mut self) {
        self.always_asks = true;
    }

    /// The check, with each word as `fill` gives it. Fails if data would become code or an option.
    pub fn command(&self, fill: impl Fn(&Template) -> Result<String>) -> Result<Option<Command>> {
        let mut command = Command::default();
        for word in &self.check {
            let filled = fill(word)?;
            match word {
                Template::Text(text) if text.spans().next().is_some() => {
                    let is_option =
                        matches!(text.parts(), [Part::Literal(it), ..] if it.starts_with('-'));
                    if is_option { command.option(&filled) } else { command.data(&filled) }?;
                }
                _ => command.word(&filled),
            }
        }
        Ok((!self.check.is_empty()).then_some(command))
    }
}

impl Ask {
    /// A request to a person, or to a coding agent of theirs, who edits the file in place.
    pub fn of_person() -> Self {
        Self::new(Model::new(Provider::Ollama, "", ""), "update")
    }

    /// Whether it is one of [`Ask::of_person`].
    pub fn is_of_person(&self) -> bool {
        self.model.url.is_empty()
    }
}

impl Run {
    /// Has the file finished. The output gives its `path`, and how often it was `asked` for.
    pub fn update(&mut self, update: &Update, ask: &Ask, turn: &Turn) -> Result<Value> {
        let mut target = self.target(update)?;
        let asked = if ask.is_of_person() {
            self.update_by_hand(update, ask, turn, &target.path)?
        } else {
            let asked = self.update_by_model(update, ask, turn, &mut target);
            // A draft that failed must not take the place of what someone wrote.
            asked.inspect_err(|_| _ = target.write(target.original.clone()))?
        };
        Ok(value::object([("path", target.path.into()), ("asked", f64::from(asked).into())]))
    }

    /// The first call of the step, and its conversation before that call.
    pub fn update_opening(
        &self,
        update: &Update,
        ask: &Ask,
        turn: &Turn,
    ) -> Result<(Draft, Conversation), Fault> {
        let path = self.copied_path(update)?;
        let request = self.request(update, ask, &path, true)?;
        self.opening(ask, turn, Call { request, file: Some(path), ..Call::default() })
    }

    fn update_by_model(
        &mut self,
        update: &Update,
        ask: &Ask,
        turn: &Turn,
        target: &mut Target,
    ) -> Result<u32> {
        let (mut draft, mut conversation) =
            self.update_opening(update, ask, turn).map_err(Fault::placed)?;
        if !update.always_asks && self.unfinished(update, &target.path)?.is_none() {
            self.leave(conversation);
            return Ok(0);
        }
        if self.shared.secrets.masker.find(target.original.as_bytes()).next().is_some() {
            let message =
                format!("{} holds a secret, which a model could not write back", target.path);
            return Err(Error::new(Kind::Permission, message));
        }
        let mut asked = 0;
        loop {
            draft.check_budget()?;
            let mut messages = draft.messages;
            let answer = self.complete_messages(ask, &mut messages, None)?;
            asked += 1;
            let problem = match rewritten(&answer, &target.original) {
                Ok(text) => {
                    target.write(text).and_then(|()| self.unfinished(update, &target.path))?
                }
                Err(problem) => Some(problem),
            };
            let Some(problem) = problem else {
                conversation.messages = messages;
                self.leave(conversation);
                return Ok(asked);
            };
            if asked > update.retries {
                return Err(gave_up(Kind::Model, &target.path, asked, &problem));
            }
            let call = self.reminder(update, ask, &target.path, problem)?;
            draft = self.draft_again(ask, turn, &messages, &call)?;
        }
    }

    fn update_by_hand(
        &mut self,
        update: &Update,
        ask: &Ask,
        turn: &Turn,
        path: &str,
    ) -> Result<u32> {
        // The question held the file's text, which was meant to change, so it is not compared.
        let name = self.step.name.clone();
        let answer = self
            .history
            .answer
            .take_if(|(it, decision)| it.step == name && it.kind == QUESTION && decision.approved);
        self.decided.extend(answer);
        let mut asked = self.decided.iter().filter(|(it, _)| it.step == name).count() as u32;
        let (opening, conversation) =
            self.update_opening(update, ask, turn).map_err(Fault::placed)?;
        loop {
            let draft = match self.unfinished(update, path)? {
                None if asked > 0 || !update.always_asks => break,
                Some(problem) if asked > update.retries => {
                    return Err(gave_up(Kind::Approval, path, asked, &problem));
                }
                Some(problem) if asked > 0 => {
                    self.draft_again(ask, turn, &[], &self.reminder(update, ask, path, problem)?)?
                }
                _ => opening.clone(),
            };
            draft.check_budget()?;
            let prompt = [&draft.system].into_iter().chain(draft.messages.last());
            let prompt = prompt.map(String::as_str).collect::<Vec<_>>().join("\n\n");
            self.ask_person(&name, QUESTION, &prompt).map_err(|halt| self.halt_step(halt))?;
            asked += 1;
        }
        self.leave(conversation);
        Ok(asked)
    }

    fn copied_path(&self, update: &Update) -> Result<String> {
        let path =
            self.scope.get(&update.copy).and_then(|copied| copied.get(&update.key)?.as_str());
        let absent =
            || Error::new(Kind::Expression, format!("the step `{}` did not run", update.copy));
        path.map(str::to_owned).ok_or_else(absent)
    }

    fn target(&self, update: &Update) -> Result<Target> {
        let path = self.copied_path(update)?;
        let file = self.root()?.resolve_to_write(&path)?;
        Target::open(path, file, &self.state_folder()?)
    }

    fn request(&self, update: &Update, ask: &Ask, path: &str, shows_file: bool) -> Result<String> {
        let mut lines =
            Vec::from_iter(shows_file.then(|| self.files()?.pack(&[path])).transpose()?);
        lines.push(format!("Finish {path}. Do what each TODO in it says, and take the TODO out."));
        if let Some(command) = self.check_command(update)? {
            lines.push(format!("`{}` must then succeed.", command.line()));
        }
        let how = match ask.is_of_person() {
            true => "Edit the file in place, and then approve this step.",
            false => "Respond with the whole file in one fenced code block.",
        };
        lines.push(how.to_owned());
        Ok(lines.join("\n"))
    }

    fn reminder(&self, update: &Update, ask: &Ask, path: &str, problem: String) -> Result<Call> {
        let request = self.request(update, ask, path, false)?;
        let (prompt, file) = (problem.clone(), Some(path.to_owned()));
        Ok(Call { prompt, request, file, again: Some(("unfinished", problem)) })
    }

    fn check_command(&self, update: &Update) -> Result<Option<Command>> {
        update.command(|word| {
            let filled = self.shared.secrets.masker.value(&word.fill(&self.scope)?);
            Ok(value::to_text(&filled).into_owned())
        })
    }

    /// Why the file is not finished.
    fn unfinished(&self, update: &Update, path: &str) -> Result<Option<String>> {
        if let todos @ Some(_) = self.todos(path)? {
            return Ok(todos);
        }
        let (Some(command), root) = (self.check_command(update)?, self.root()?) else {
            return Ok(None);
        };
        let ended = command.run(&root, &self.shared.secrets.masker, update.timeout_ms)?;
        if ended.status.success() {
            // The check may have rewritten the file, as a formatter does.
            return self.todos(path);
        }
        let output = fenced("", &both_ends(steady(&ended.portable(&root)).trim()));
        Ok(Some(format!("`{}` failed:\n{output}", command.line())))
    }

    fn todos(&self, path: &str) -> Result<Option<String>> {
        let text = self.files()?.read(path)?;
        let lines: Vec<&str> = text.lines().collect();
        let left = todo_lines(&text).into_iter().filter_map(|number| {
            Some(format!("\n{number}: {}", excerpt(lines.get(number - 1)?, 160)))
        });
        let left: String = left.collect();
        Ok((!left.is_empty()).then(|| format!("{path} still has a TODO on these lines:{left}")))
    }
}

/// `output` without times and thread ids, so that the same failure gives the same prompt.
fn steady(output: &str) -> String {
    let varying = [
        (r"\b((?:in|took|Time:) +)\d+(?:\.\d+)? ?m?s\b", "${1}_"),
        (r"(thread '.*') \(\d+\)", "$1"),
    ];
    varying.iter().fold(output.to_owned(), |text, (pattern, by)| {
        let regex = regex_lite::Regex::new(pattern);
        regex.map(|regex| regex.replace_all(&text, *by).into_owned()).unwrap_or(text)
    })
}

fn both_ends(output: &str) -> String {
    if output.len() <= 2 * SHOWN_BYTES {
        return output.to_owned();
    }
    let start = output.floor_char_boundary(SHOWN_BYTES);
    let end = output.ceil_char_boundary(output.len() - SHOWN_BYTES);
    format!("{}\n[{} bytes are left out]\n{}", &output[..start], end - start, &output[end..])
}

fn gave_up(kind: Kind, path: &str, asked: u32, problem: &str) -> Error {
    let times = if asked == 1 { "once".to_owned() } else { format!("{asked} times") };
    Error::new(
        kind,
        format!("{path} was asked for {times}, and is unfinished: {}", excerpt(problem, 400)),
    )
}
