//! Who may use the page: the browser that spent the printed token, and no other site or program.

use std::io;
use std::sync::{Mutex, PoisonError};

use hyper::{Method, StatusCode};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::message::{Answer, Refusal, Request};
use crate::terminal;

const COOKIE: &str = "lockstep";

pub(super) struct Guard {
    port: u16,
    /// The path that all pages are under. A browser sends a cookie to every port of a host, so
    /// ours is bound to a path that no other local server knows.
    home: String,
    session: String,
    token: Mutex<Token>,
}

struct Token {
    text: String,
    spent: bool,
}

#[derive(Deserialize)]
struct Offer {
    token: String,
}

impl Guard {
    pub(super) fn new(port: u16) -> io::Result<Self> {
        let token = Mutex::new(Token { text: random::<16>()?, spent: false });
        Ok(Self { port, home: format!("/{}/", random::<8>()?), session: random::<16>()?, token })
    }

    pub(super) fn address(&self) -> String {
        self.address_with(&self.token.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The route that `request` asks for, and the cookie to give a browser that has just come in.
    pub(super) fn admit<'a>(&self, request: &'a Request) -> Answer<(&'a str, Option<String>)> {
        // Under any other name, a site has pointed its own DNS at this machine.
        let host = request.header("host").filter(|host| self.is_own(host));
        let host = host.ok_or_else(|| forbidden("this is not the page's host name"))?;
        let is_same_origin = match request.header("origin") {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            None => request.head.method == Method::GET,
        };
        if !is_same_origin {
            return Err(forbidden("the request does not come from the page"));
        }
        let unknown = || {
            forbidden("this browser has not been let in")
                .help("open the address that lockstep ui printed in the terminal")
        };
        let route = request.head.uri.path().strip_prefix(&self.home).ok_or_else(unknown)?;
        if self.has_session(request) {
            return Ok((route, None));
        }
        let offer = request.query::<Offer>().map_err(|_| unknown())?;
        let mut token = self.token.lock().unwrap_or_else(PoisonError::into_inner);
        if request.head.method != Method::GET || !same(&offer.token, &token.text) {
            return Err(unknown());
        } else if token.spent {
            *token = Token { text: random::<16>().map_err(|_| unknown())?, spent: false };
            terminal::tell("That address was opened a second time, and refused. This one is new:");
            _ = terminal::print(&format!("{}\n", self.address_with(&token)));
            return Err(forbidden("this address has been used already")
                .help("the terminal now shows a new one"));
        }
        token.spent = true;
        let Self { session, home, .. } = self;
        Ok((route, Some(format!("{COOKIE}={session}; Path={home}; HttpOnly; SameSite=Lax"))))
    }

    fn address_with(&self, token: &Token) -> String {
        format!("http://127.0.0.1:{}{}?token={}", self.port, self.home, token.text)
    }

    fn is_own(&self, host: &str) -> bool {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        ["127.0.0.1", "localhost"].contains(&name) && port == self.port.to_string()
    }

    fn has_session(&self, request: &Request) -> bool {
        // Other local servers' cookies come along, and need not be ASCII.
        let headers = request.head.headers.get_all("cookie").iter();
        headers.map(|all| String::from_utf8_lossy(all.as_bytes())).any(|all| {
            let mut cookies = all.split(';').filter_map(|cookie| cookie.trim().split_once('='));
            cookies.any(|(name, value)| name == COOKIE && same(value, &self.session))
        })
    }
}

fn forbidden(why: &str) -> Refusal {
    Refusal::new(StatusCode::FORBIDDEN, why)
}

fn same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

fn random<const BYTES: usize>() -> io::Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|why| io::Error::other(why.to_string()))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}
