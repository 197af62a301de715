//! A small HTTP service. Each route is a function from a request to a response.

pub mod routes;

/// What a route is told of a request.
pub struct Request<'a> {
    query: &'a str,
}

/// A status and a plain-text body.
#[derive(Debug, PartialEq, Eq)]
pub struct Response {
    pub status: u16,
    pub body: String,
}

impl Request<'_> {
    /// The value of a query parameter, as it was sent.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }
}

impl Response {
    pub fn new(status: u16, body: impl Into<String>) -> Self {
        Self { status, body: body.into() }
    }
}

/// Answers a GET of `target`, which is a path with an optional query.
pub fn get(target: &str) -> Response {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    routes::answer(path, &Request { query }).unwrap_or_else(|| Response::new(404, "no such route"))
}
