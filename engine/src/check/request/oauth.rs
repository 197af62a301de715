//! Checks and lowers `oauth2`.

use document::Path;
use runtime::prelude::{OAuth, Request, Text};
use runtime::text::Part;

use crate::check::component::reads_only;
use crate::check::lower::Lower;
use crate::spec::tool::{self as spec, ClientAuth};

const OWN_FIELDS: [&str; 5] =
    ["client_id", "client_secret", "grant_type", "refresh_token", "scope"];

impl Lower<'_> {
    /// Gives an `http_request` tool's request its `oauth2`. `at` is the tool's place.
    pub(in crate::check) fn tool_oauth(
        &mut self,
        request: &mut Request,
        given: &spec::OAuth,
        at: &Path,
    ) {
        let own = at.key("oauth2");
        let oauth = self.oauth(given, "vars", &own, |lower, source, key| match key {
            "client_id" => lower.settled(source, "vars", &own.key(key)),
            _ => Text::new(&format!("${{{}}}", lower.secret_name(source, &own.key(key)))),
        });
        request.oauth(oauth);
        if !given.hosts.is_empty() {
            self.refuse(
                &own.key("hosts"),
                "only a manifest has `hosts` here",
                "give them to the tool",
            );
        }
        for (name, _) in &request.headers {
            if name.eq_ignore_ascii_case("authorization") {
                self.problems.add(&at.key("headers").key(name), "`oauth2` sets this header");
            }
        }
        if request.hosts.is_empty() && data_picks_host(&request.url) {
            let help = "list the hosts that may have it under `hosts`";
            self.refuse(&at.key("url"), "data picks the host that the token goes to", help);
        }
    }

    /// Its spans may read only `root`. `credential` lowers the value that is given at a key.
    pub(in crate::check) fn oauth(
        &mut self,
        given: &spec::OAuth,
        root: &str,
        at: &Path,
        mut credential: impl FnMut(&mut Self, &str, &str) -> Text,
    ) -> OAuth {
        let token_url = self.settled(given.token_url.trim(), root, &at.key("token_url"));
        self.check_url(&token_url, &at.key("token_url"));
        if matches!(token_url.parts(), [Part::Secret(_), ..]) {
            let help = "use a var with `default: ${NAME}`";
            self.refuse(&at.key("token_url"), "a secret may not open this URL", help);
        }
        let mut oauth = OAuth::new(token_url, credential(self, &given.client_id, "client_id"));
        oauth.client_secret =
            given.client_secret.as_ref().map(|at| credential(self, at, "client_secret"));
        oauth.refresh_token =
            given.refresh_token.as_ref().map(|at| credential(self, at, "refresh_token"));
        if given.client_secret.is_none() && given.refresh_token.is_none() {
            self.problems.add(at, "this needs a `client_secret`, a `refresh_token` or both");
        }
        if given.rotates.is_some() && given.refresh_token.is_none() {
            self.problems.add(&at.key("rotates"), "`rotates` goes only with `refresh_token`");
        }
        oauth.rotates = given.rotates.unwrap_or(true);
        oauth.secret_in_body = given.client_auth == Some(ClientAuth::Body);
        if let Some(scope) = &given.scope {
            oauth.field("scope", self.settled(scope, root, &at.key("scope")));
        }
        for (name, source) in &given.params {
            let at = at.key("params").key(name);
            if OWN_FIELDS.contains(&name.as_str()) {
                self.problems.add(&at, format!("`{name}` is set by `oauth2` itself"));
            }
            oauth.field(name, self.settled(source, root, &at));
        }
        oauth
    }

    /// Text that no answer or input has a part in.
    fn settled(&mut self, source: &str, root: &str, at: &Path) -> Text {
        let text = self.text(source, at);
        if !text.spans().all(|expr| reads_only(expr, root)) {
            self.problems.add(at, format!("a span here may only be `{{{{ {root}.name }}}}`"));
        }
        text
    }
}

fn data_picks_host(address: &Text) -> bool {
    let mut start = String::new();
    for part in address.parts() {
        match part {
            _ if start.matches('/').count() > 2 || start.contains('?') => break,
            Part::Literal(text) => start += text,
            Part::Span(expr) if !reads_only(expr, "vars") => return true,
            _ if start.is_empty() => start += "//",
            _ => {}
        }
    }
    false
}
