//! What a server answers. Only the workflow's own trigger and Slack's clicks need no token.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::oneshot;

use super::listen::{Incoming, Reply};
use super::server::Server;
use super::webhook::Verdict;
use super::{Auth, Signature, TOKEN_VARIABLE, Trigger, Webhook};
use crate::approval::Decision;
use crate::cli::tell;
use crate::error::Result;
use crate::json;
use crate::outcome::Outcome;
use crate::scope::Scope;
use crate::store::runs::{self, Arrival, Refusal};
use crate::store::{APPROVE_BUTTON, Memory, REJECT_BUTTON, SLACK_SIGNING_SECRET};
use crate::value::{self, Value};

const MAX_QUEUED: usize = 10_000;
const LISTED_RUNS: u32 = 10_000;
const KEPT_IGNORED: usize = 100;
const IGNORED_BECAUSE: &str = "`when` is false";

impl Server<'_> {
    pub(super) fn answer(&self, request: &Incoming) -> Reply {
        self.route(request).unwrap_or_else(|error| {
            tell(&format!("error: {error}"));
            Reply::error(500, "the server's state cannot be read or written")
        })
    }

    fn route(&self, request: &Incoming) -> Result<Reply> {
        let path: Vec<&str> = request.uri.path().split('/').skip(1).collect();
        let notifies = self.memory().is_some_and(|memory| memory.notifier.is_some());
        match (request.method.as_str(), &path[..], self.trigger) {
            ("GET", ["healthz"], _) => Ok(Reply::of(200, [])),
            ("POST", ["webhook"], Trigger::Webhook(webhook)) => self.deliver(webhook, request),
            ("POST", ["slack", "interactions"], _) if notifies => self.click(request),
            (_, ["runs" | "approvals" | "state" | "schedule" | "triggers" | "idle", ..], _) => {
                let admitted = self.admits(&Auth::bearer(TOKEN_VARIABLE), request);
                if admitted { self.operate(request, &path) } else { Ok(unauthorized()) }
            }
            _ => Ok(Reply::error(404, "there is no such route")),
        }
    }

    fn operate(&self, request: &Incoming, path: &[&str]) -> Result<Reply> {
        let list = |name, all| Reply::of(200, [(name, Value::array(all))]);
        Ok(match (request.method.as_str(), path) {
            ("GET", ["runs"]) => {
                let status = request.uri.query().and_then(|query| query.strip_prefix("status="));
                list("runs", self.store.list(status, LISTED_RUNS)?)
            }
            ("GET", ["runs", id]) => {
                match self.store.describe(id)?.as_ref().and_then(Value::as_object) {
                    Some(run) => Reply::of(200, run.iter().map(|(name, at)| (&**name, at.clone()))),
                    None => refused(Refusal::Unknown),
                }
            }
            ("POST", ["runs", id, "retry"]) => {
                self.queued(self.store.change(|data| runs::retry(data, id, self.source()))?)
            }
            ("POST", ["runs", id, "approve"]) => {
                let waiting = self.store.approvals()?;
                let own = waiting.iter().find(|at| text(at, "id") == Some(id));
                self.decide_by_body(own.and_then(|at| text(at, "key")).unwrap_or(id), request)?
            }
            ("GET", ["approvals"]) => list("approvals", self.store.approvals()?),
            ("POST", ["approvals", key, "approve"]) => self.decide_by_body(key, request)?,
            ("GET", ["state"]) => {
                Reply::of(200, self.store.snapshot(self.program.workflow, self.now())?)
            }
            ("POST", ["schedule", "run-now"]) => self.run_now()?,
            ("GET", ["triggers", "ignored"]) => {
                let entry = |time: &i64| {
                    let time = jiff::Timestamp::from_millisecond(*time).unwrap_or_default();
                    value::object([
                        ("at", time.to_string().into()),
                        ("reason", IGNORED_BECAUSE.into()),
                    ])
                };
                list("ignored", self.board().ignored.iter().map(entry).collect())
            }
            ("GET", ["idle"]) => {
                let ((watcher, idle), mut board) = (oneshot::channel(), self.board());
                board.watchers.retain(|watcher| !watcher.is_closed());
                board.watchers.push(watcher);
                board.tell_if_idle();
                Reply::of(200, [("idle", false.into())]).unless(idle, Duration::from_secs(30))
            }
            _ => Reply::error(404, "there is no such route"),
        })
    }

    fn deliver(&self, webhook: &Webhook, request: &Incoming) -> Result<Reply> {
        if !self.admits(&webhook.auth, request) {
            return Ok(unauthorized());
        }
        match webhook.judge(request, &self.masker, self.now()) {
            Verdict::Answer(reply) => Ok(reply),
            Verdict::Start { input, trigger } => {
                self.start_run(&input, Some(&trigger), webhook.wait_ms)
            }
            Verdict::Ignore => {
                let ignored = &mut self.board().ignored;
                ignored.push_front(self.now());
                ignored.truncate(KEPT_IGNORED);
                Ok(Reply::of(200, [("ignored", true.into()), ("reason", IGNORED_BECAUSE.into())]))
            }
        }
    }

    /// The run is on disk before its caller hears of it.
    fn start_run(
        &self,
        input: &str,
        trigger: Option<&Value>,
        wait_ms: Option<u64>,
    ) -> Result<Reply> {
        let arrival = Arrival { input, trigger, vars: &self.start.vars }.sealed(self.sealer());
        // Held until the caller is noted, since the run may end at any time once it is on disk.
        let mut board = self.board();
        if board.waiting >= MAX_QUEUED || self.stop.load(Ordering::Relaxed) {
            return Ok(Reply::error(503, "the server takes no more runs for now"));
        }
        let id = self.store.change(|data| runs::add(data, Some(&arrival), self.now()))?;
        self.wake(&mut board, 1);
        let Some(wait_ms) = wait_ms else { return Ok(Reply::of(201, about(&id, "queued"))) };

        let (caller, outcome) = oneshot::channel();
        board.callers.insert(id.clone(), caller);
        let late = about(&id, "running").into_iter().chain([("pending", "timeout".into())]);
        Ok(Reply::of(202, late).unless(outcome, Duration::from_millis(wait_ms)))
    }

    /// What a caller who waited for the run `id` is told.
    pub(super) fn outcome_reply(&self, id: &str, outcome: &Outcome) -> Reply {
        let chosen = if let Trigger::Webhook(webhook) = self.trigger {
            webhook.reply.as_ref()
        } else {
            None
        };
        let scope = Scope::new(
            outcome.output.clone(),
            outcome.started.unwrap_or_default().as_millisecond(),
        );
        let (status, field) = match (&outcome.error, &outcome.pending) {
            (Some(error), _) => {
                (if outcome.rejected { 409 } else { 500 }, ("error", error.as_str().into()))
            }
            (None, Some(_)) => (202, ("pending", "approval".into())),
            (None, None) => {
                match chosen.map_or(Ok(outcome.output.clone()), |at| at.evaluate(&scope)) {
                    Ok(output) => (200, ("output", output)),
                    Err(error) => (500, ("error", error.message.into())),
                }
            }
        };
        // An author who says what the caller gets does not mean it to have all the rest.
        let [id, brief] = about(id, outcome.status());
        Reply::of(
            status,
            [id, field, if chosen.is_some() { brief } else { ("state", outcome.to_json()) }],
        )
    }

    fn run_now(&self) -> Result<Reply> {
        Ok(match self.trigger {
            Trigger::Schedule(_) => self.start_run(&self.start.input, None, None)?,
            Trigger::Poll(poll, fetch) => match self.poll(poll, fetch) {
                Ok(ids) => Reply::of(
                    201,
                    [("ids", Value::array(ids.into_iter().map(Value::from).collect()))],
                ),
                Err(error) => Reply::error(502, &error.message),
            },
            Trigger::Manual | Trigger::Webhook(_) => {
                Reply::error(404, "there is no schedule or poll")
            }
        })
    }

    fn decide_by_body(&self, key: &str, request: &Incoming) -> Result<Reply> {
        let body = json::parse(&String::from_utf8_lossy(&request.body)).unwrap_or(Value::Null);
        let Some(approved) = body.get("approved").and_then(Value::as_bool) else {
            return Ok(Reply::error(
                400,
                r#"send {"approved": true} or {"approved": false, "reason": "..."}"#,
            ));
        };
        self.decide(key, approved, text(&body, "reason").unwrap_or_default())
    }

    /// Slack shows any other status than 200 as a fault of the app, so a late click gets that too.
    fn click(&self, request: &Incoming) -> Result<Reply> {
        if !self.admits(&Auth::Signed(Signature::slack(SLACK_SIGNING_SECRET)), request) {
            return Ok(unauthorized());
        }
        let form = String::from_utf8_lossy(&request.body).replace('+', " ");
        let field = form.split('&').find_map(|pair| pair.strip_prefix("payload="));
        let payload = percent_encoding::percent_decode_str(field.unwrap_or_default());
        let payload = json::parse(&payload.decode_utf8_lossy()).unwrap_or(Value::Null);
        let actions = payload.get("actions").and_then(Value::as_array);
        let action = actions.and_then(|all| all.first()).unwrap_or(&Value::Null);
        let (Some(button @ (APPROVE_BUTTON | REJECT_BUTTON)), Some(key)) =
            (text(action, "action_id"), text(action, "value"))
        else {
            return Ok(Reply::of(200, [("ignored", true.into())]));
        };
        let user = payload.get("user").and_then(|user| text(user, "username").or(text(user, "id")));
        let reason = format!("by {} in Slack", user.unwrap_or("someone"));
        Ok(self.decide(key, button == APPROVE_BUTTON, &reason)?.with_status(200))
    }

    fn decide(&self, key: &str, approved: bool, reason: &str) -> Result<Reply> {
        let decision = Decision::new(approved, &self.masker.text(reason));
        let decided = self
            .store
            .change(|data| runs::decide(data, key, &decision, self.source(), self.now()))?;
        if decided == Err(Refusal::Changed) {
            tell(&format!("{key} was not approved: {}", Refusal::Changed.describe().1));
        }
        Ok(self.queued(decided))
    }

    fn queued(&self, id: Result<String, Refusal>) -> Reply {
        id.map_or_else(refused, |id| {
            self.wake(&mut self.board(), 1);
            Reply::of(200, about(&id, "queued"))
        })
    }

    fn admits(&self, auth: &Auth, request: &Incoming) -> bool {
        auth.admits(request, auth.secret().and_then(|name| self.start.env.secret(name)), self.now())
    }

    fn source(&self) -> &str {
        self.memory().map_or("", |memory| &memory.source)
    }

    fn memory(&self) -> Option<&Memory> {
        Memory::of(self.program.workflow)
    }
}

fn about(id: &str, status: &str) -> [(&'static str, Value); 2] {
    [("id", id.into()), ("state", value::object([("status", status.into())]))]
}

fn refused(refusal: Refusal) -> Reply {
    let (code, why) = refusal.describe();
    let status = if refusal == Refusal::Unknown { 404 } else { 409 };
    Reply::of(status, [("error", why.into()), ("code", code.into())])
}

fn unauthorized() -> Reply {
    Reply::error(401, "Unauthorized")
}

fn text<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object.get(name)?.as_str()
}
