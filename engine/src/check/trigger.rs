//! Checks and lowers the webhook and poll triggers.

use document::{Path, Problem};
use indexmap::IndexMap;
use runtime::prelude::{Auth, Newness, Poll, Signature, Webhook};
use runtime::text::is_identifier;
use serde_json::json;

use super::lower::{Lower, reference};
use super::names::Names;
use super::tools::Tools;
use crate::spec::trigger::{self as spec, Algorithm, Dedupe, Encoding, Guard, GuardKind, Preset};

impl Lower<'_> {
    /// `names` are as they are after the last step.
    pub(super) fn webhook(&mut self, given: &spec::Webhook, names: &Names, at: &Path) -> Webhook {
        let mut webhook = Webhook::new(self.auth(given, &at.key("auth")));
        webhook.answers_challenge = given.preset == Some(Preset::Slack);
        webhook.when = given.when.as_ref().map(|source| self.expr(source, &at.key("when")));
        for (name, source) in &given.map {
            let at = at.key("map").key(name);
            if name == "headers" || name == "body" {
                self.problems
                    .push(Problem::new(&at, format!("`trigger.{name}` is always there")).on_key());
            }
            webhook.map(name, self.expr(source, &at));
        }
        for read in
            std::mem::take(&mut self.reads).into_iter().filter(|read| read.names[0] != "trigger")
        {
            let help = format!("for a field of the request, write `trigger.{}`", read.names[0]);
            self.refuse(&read.at, "before a run, only `trigger` can be read", help);
        }

        let waits = given.respond == Some(spec::Respond::Sync);
        webhook.wait_ms = waits.then_some(given.timeout_ms.unwrap_or(30_000).into());
        let for_sync =
            [("timeout_ms", given.timeout_ms.is_some()), ("reply", given.reply.is_some())];
        for (key, _) in for_sync.into_iter().filter(|(_, is_given)| *is_given && !waits) {
            self.problems.add(&at.key(key), format!("`{key}` goes only with `respond: sync`"));
        }
        webhook.reply = given.reply.as_ref().map(|source| self.expr(source, &at.key("reply")));
        for read in std::mem::take(&mut self.reads) {
            let given = names.is_given(&read.names[0]);
            let problem =
                given.then(|| Problem::new(&read.at, "a reply reads only the steps' outputs"));
            problem
                .or_else(|| names.problem(&read))
                .into_iter()
                .for_each(|at| self.problems.push(at));
        }
        webhook
    }

    fn auth(&mut self, webhook: &spec::Webhook, at: &Path) -> Auth {
        let guard = match (&webhook.auth, webhook.preset) {
            (None, None) => return Auth::Local,
            (Some(spec::Auth::Open(_)), None) => return Auth::Anyone,
            (Some(spec::Auth::Guarded(guard)), _) => guard,
            (_, Some(_)) => {
                self.refuse(at, "a preset needs a secret", "add `auth: { secret_env: NAME }`");
                return Auth::Local;
            }
        };
        let of_preset = webhook.preset.map(|preset| match preset {
            Preset::Alertmanager => GuardKind::Bearer,
            Preset::Github | Preset::Slack | Preset::Generic => GuardKind::Hmac,
        });
        let Some(kind) = of_preset.or(guard.kind) else {
            self.refuse(
                at,
                "`auth` needs a `type`",
                "write hmac or bearer, or give the trigger a `preset`",
            );
            return Auth::Local;
        };
        if guard.kind.is_some_and(|own| own != kind) {
            self.problems.add(&at.key("type"), "the preset has another type");
        }
        let secret_env = guard.secret_env.clone().filter(|_| kind == GuardKind::Bearer);
        if kind != GuardKind::Hmac
            && *guard != (Guard { kind: guard.kind, secret_env, ..Guard::default() })
        {
            self.problems.add(at, "only `type: hmac` takes all of these fields");
        }
        match kind {
            GuardKind::None => Auth::Anyone,
            GuardKind::Bearer => Auth::Bearer(self.secret_env(guard, at)),
            GuardKind::Hmac => Auth::Signed(self.signature(guard, webhook.preset, at)),
        }
    }

    fn secret_env(&mut self, guard: &Guard, at: &Path) -> String {
        let given = guard.secret_env.clone().unwrap_or_default();
        let name = reference(&given).unwrap_or(given);
        // Many a secret would pass for a name, but few are all in upper case.
        if !is_identifier(&name) || name != name.to_ascii_uppercase() {
            let problem = Problem::new(&at.key("secret_env"), "`secret_env` must name a variable");
            let help = "write a name such as WEBHOOK_SECRET, and put the value in that variable";
            self.problems.push(problem.secret().help(help.to_owned()));
        }
        name
    }

    fn signature(&mut self, guard: &Guard, preset: Option<Preset>, at: &Path) -> Signature {
        let secret = self.secret_env(guard, at);
        let mut signature = match preset {
            Some(Preset::Github) => Signature::github(&secret),
            Some(Preset::Slack) => Signature::slack(&secret),
            Some(_) => Signature::new(&secret, "x-signature"),
            None => Signature::new(&secret, ""),
        };
        let mut header = |given: &str, key: &str| {
            if given.is_empty()
                || !given.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            {
                self.problems.add(&at.key(key), format!("`{key}` must name a header"));
            }
            given.to_ascii_lowercase()
        };
        signature.header = header(guard.header.as_ref().unwrap_or(&signature.header), "header");
        if let Some(name) = &guard.timestamp_header {
            if signature.timestamp.is_none() {
                signature.payload("{timestamp}.{body}");
            }
            signature.timestamp(&header(name, "timestamp_header"), 300);
        }
        guard.prefix.iter().for_each(|prefix| signature.prefix(prefix));
        guard.payload.iter().for_each(|payload| signature.payload(payload));
        signature.sha1 = guard.algo == Some(Algorithm::Sha1);
        signature.base64 = guard.encoding == Some(Encoding::Base64);

        match (&mut signature.timestamp, guard.window_s) {
            (Some((_, seconds)), Some(window)) => *seconds = window.into(),
            (None, Some(_)) => {
                self.problems.add(&at.key("window_s"), "`window_s` needs a `timestamp_header`")
            }
            (_, None) => {}
        }
        if !signature.payload.contains("{body}") {
            self.problems.add(&at.key("payload"), "what is signed must hold `{body}`");
        } else if signature.payload.contains("{timestamp}") && signature.timestamp.is_none() {
            self.problems.add(&at.key("payload"), "`{timestamp}` needs a `timestamp_header`");
        }
        signature
    }

    /// The poll, and which of the plan's tools makes its call. No step has run yet in `names`.
    pub(super) fn poll(
        &mut self,
        given: &spec::Poll,
        tools: &mut Tools,
        names: &Names,
        at: &Path,
    ) -> (Poll, usize) {
        let mut seconds =
            |text: &str, key| self.duration(text, &at.key(key)).unwrap_or_default().as_secs();
        let every = seconds(&given.every, "every");
        let window = given.window.as_ref().map(|window| seconds(window, "window"));
        if window.is_some() != (given.dedupe == Dedupe::TimeWindow) {
            self.problems.add(&at.key("window"), "`window` and `dedupe: time_window` go together");
        }
        let newness = match given.dedupe {
            Dedupe::Unique => Newness::Unique,
            Dedupe::TimeWindow => Newness::Window(window.unwrap_or_default()),
            Dedupe::Greatest => Newness::Greatest,
            Dedupe::Last => Newness::Last,
        };
        let mut poll = Poll::new(every, self.expr(&given.id, &at.key("id")), newness);
        poll.items = given.items.as_ref().map(|source| self.expr(source, &at.key("items")));
        poll.batched = given.one_run_per_item == Some(false);
        // These two read the service's answer, of which nothing is known.
        self.reads.clear();

        let mut name = "poll".to_owned();
        while tools.has(&name) {
            name += "_trigger";
        }
        // A free-form value is read from its JSON text.
        let with: IndexMap<_, _> =
            given.with.iter().map(|(key, at)| (key, at.to_string())).collect();
        let mut tool = json!({
            "action": "component", "name": name, "use": given.component, "op": given.op,
            "with": with, "secrets": given.secrets, "requires_approval": false,
        });
        if !given.config.is_empty() {
            tool["config"] = json!(given.config);
        }
        match serde_json::from_value(tool) {
            Ok(tool) => tools.declare(self, &tool, at),
            Err(why) => self.problems.add(at, why.to_string()),
        }
        (poll, tools.call(&name, "trigger", at, names, self))
    }
}
