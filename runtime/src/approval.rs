//! Asking a person: at a terminal, or by pausing the run until someone decides.

use std::io::BufRead;

use crate::cli::tell;
use crate::error::{Error, Flow, Halt, Kind, Result};
use crate::http::{Outgoing, Request};
use crate::run::Run;
use crate::text::Text;
use crate::value::{self, Value};

/// Who answers when a run asks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Approver {
    /// Whoever writes a line to stdin. Without one, the run is stored.
    #[default]
    Terminal,
    /// Nobody: all is approved.
    All,
    /// Someone, later. The run is stored until then.
    Later,
}

/// What a person is shown, with every secret masked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    /// The step that asks.
    pub step: String,
    /// `approval`, `tool` or `guardrail`.
    pub kind: String,
    /// Why it asks.
    pub reason: String,
    /// The request that an approval would release.
    pub request: Option<String>,
}

/// A person's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// Whether the run may go on.
    pub approved: bool,
    /// Why.
    pub reason: Option<String>,
}

/// A question that a stored run waits on.
#[derive(Clone, Debug)]
pub struct Pending {
    /// The question.
    pub question: Question,
    /// What names it to whoever decides. It is empty until the run is stored.
    pub key: String,
    /// Whether it was put at a terminal, where nobody answered. That also counts as a failure.
    pub unanswered: bool,
    /// Whether it was posted to Slack.
    pub posted: bool,
}

impl Question {
    /// As reports and routes show it.
    pub fn to_json(&self) -> Value {
        let fields = [("step", &self.step), ("kind", &self.kind), ("reason", &self.reason)];
        let all = fields.into_iter().chain(self.request.as_ref().map(|text| ("request", text)));
        value::object(all.map(|(name, text)| (name, text.as_str().into())))
    }

    /// The reverse of [`Question::to_json`].
    pub fn from_json(json: &Value) -> Option<Self> {
        let text = |name| json.get(name)?.as_str().map(str::to_owned);
        let (step, kind, reason) = (text("step")?, text("kind")?, text("reason")?);
        Some(Self { step, kind, reason, request: text("request") })
    }

    /// The reason, and the request below it.
    pub fn to_text(&self) -> String {
        let request = self.request.iter().flat_map(|request| ["\n\n", request]);
        [self.reason.as_str()].into_iter().chain(request).collect()
    }
}

impl Decision {
    /// A decision with `reason`, unless that is blank.
    pub fn new(approved: bool, reason: &str) -> Self {
        Self { approved, reason: Some(reason.trim().to_owned()).filter(|text| !text.is_empty()) }
    }

    /// Only `y` and `yes` approve. A reason may follow a colon.
    fn typed(line: &str) -> Self {
        let (word, reason) = line.split_once(':').unwrap_or((line, ""));
        Self::new(["y", "yes"].contains(&word.trim().to_lowercase().as_str()), reason)
    }
}

impl Run {
    /// Goes on only once a person has approved `message`.
    pub fn approval(&mut self, name: &str, message: impl Into<Text>) -> Flow {
        self.approving_step(name, "approval", &message.into())
    }

    /// The arm of a condition that hands the decision to a person.
    pub fn escalate(&mut self, name: &str) -> Flow {
        let message = format!("The step \"{name}\" hands the decision to a person.");
        self.approving_step(name, "guardrail", &message.as_str().into())
    }

    /// Shows a person `reason`. If they reject it, or are to decide later, the run halts. Call it
    /// inside [`Run::once`], so that a run that resumes further on does not ask again.
    pub fn ask_person(&mut self, name: &str, kind: &str, reason: &str) -> Flow<Decision> {
        let reason = self.shared.secrets.masker.text(reason).into_owned();
        self.put(Question { step: name.to_owned(), kind: kind.to_owned(), reason, request: None })
    }

    /// Holds `outgoing` back until a person has approved it, if `request` needs that.
    pub(crate) fn release(&mut self, request: &Request, outgoing: &Outgoing) -> Result<()> {
        if !request.needs_approval {
            return Ok(());
        }
        if self.step.wrote && self.shared.approver == Approver::Later {
            let message = "a step cannot pause after it has written, since it would write again";
            return Err(Error::new(Kind::Approval, message));
        }
        let step = self.step.name.clone();
        let reason = format!("The step \"{step}\" is about to send this request.");
        let request = Some(self.shared.secrets.masker.text(&shown(outgoing)).into_owned());
        let decided = self.put(Question { step, kind: "tool".to_owned(), reason, request });
        decided.map(drop).map_err(|halt| self.halt_step(halt))
    }

    fn approving_step(&mut self, name: &str, kind: &str, message: &Text) -> Flow {
        if self.recall(name)?.is_some() {
            return Ok(());
        }
        let message = self.or_fail(name, message.fill(&self.scope))?;
        let reason =
            self.ask_person(name, kind, &message)?.reason.map(|why| ("reason", why.into()));
        self.finish(name, Ok(value::object([("approved", true.into())].into_iter().chain(reason))))
    }

    fn put(&mut self, question: Question) -> Flow<Decision> {
        let (name, refuse) = (question.step.clone(), |why: &str| Error::new(Kind::Approval, why));
        let decision = match (self.history.answer.take(), self.shared.approver) {
            _ if self.item.is_some() => Err(refuse("a loop item cannot ask for approval")),
            (Some((asked, decision)), _) if asked == question || !decision.approved => Ok(decision),
            (Some(_), _) => Err(refuse("this is no longer what was approved, so it was not done")),
            (None, Approver::Later) => return Err(pause(question, false)),
            (None, Approver::All) => {
                tell(&format!("approved {name}, by --approve-all"));
                Ok(Decision::new(true, ""))
            }
            (None, Approver::Terminal) => match at_terminal(&question) {
                Some(decision) => Ok(decision),
                None if self.step.wrote && question.request.is_some() => {
                    Err(refuse("nobody answered"))
                }
                None => return Err(pause(question, true)),
            },
        };
        let decision = self.or_fail(&name, decision)?;
        self.decided.push((question, decision.clone()));
        if decision.approved { Ok(decision) } else { self.reject(&name, &decision) }
    }

    /// Ends the run at the step `name`, for the reason of `decision`.
    pub fn reject<T>(&mut self, name: &str, decision: &Decision) -> Flow<T> {
        let reason = decision.reason.as_deref().unwrap_or("the approver said no");
        self.or_fail(name, Err(Error::new(Kind::Rejected, reason)))
    }
}

fn pause(question: Question, unanswered: bool) -> Halt {
    Halt::Paused(Box::new(Pending { question, key: String::new(), unanswered, posted: false }))
}

fn at_terminal(question: &Question) -> Option<Decision> {
    tell(&format!("\n{}\n\nApprove {}? [y, n, or n: why]", question.to_text(), question.step));
    let line = std::io::stdin().lock().lines().next()?.ok()?;
    Some(Decision::typed(&line))
}

fn shown(Outgoing { method, uri, headers, body, .. }: &Outgoing) -> String {
    let mut text = format!("{method} {uri}");
    for (name, value) in headers {
        text += &format!("\n{name}: {}", String::from_utf8_lossy(value.as_bytes()));
    }
    text.extend(body.iter().map(|body| format!("\n\n{}", String::from_utf8_lossy(body))));
    text
}
