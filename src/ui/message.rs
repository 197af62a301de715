//! What the browser asks, and what it is told.

use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::http::request::Parts;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::failure::Failure;

pub(super) type Answer<T = Reply> = Result<T, Refusal>;

pub(super) struct Request {
    pub(super) head: Parts,
    pub(super) body: Bytes,
}

pub(super) struct Reply {
    pub(super) status: StatusCode,
    pub(super) media_type: &'static str,
    pub(super) body: String,
    pub(super) cookie: Option<String>,
}

/// Why something was not done.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Refusal {
    #[serde(skip)]
    pub(super) status: StatusCode,
    pub(super) message: String,
    /// What to do about it.
    pub(super) help: Option<String>,
    /// Problems under their source lines, as `check` prints them.
    pub(super) listing: Option<String>,
}

impl Request {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
    }

    pub(super) fn query<T: DeserializeOwned>(&self) -> Answer<T> {
        serde_urlencoded::from_str(self.head.uri.query().unwrap_or_default())
            .map_err(|why| Refusal::new(StatusCode::BAD_REQUEST, why))
    }

    pub(super) fn json<T: DeserializeOwned>(&self) -> Answer<T> {
        serde_json::from_slice(&self.body).map_err(|why| Refusal::new(StatusCode::BAD_REQUEST, why))
    }
}

impl Reply {
    pub(super) fn new(media_type: &'static str, body: impl Into<String>) -> Self {
        Self { status: StatusCode::OK, media_type, body: body.into(), cookie: None }
    }

    pub(super) fn json(document: &serde_json::Value) -> Self {
        Self::new("application/json", document.to_string())
    }
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), help: None, listing: None }
    }

    /// For a request that was understood, and cannot be met.
    pub(super) fn because(message: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub(super) fn missing(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }

    pub(super) fn help(self, help: &str) -> Self {
        Self { help: Some(help.to_owned()), ..self }
    }
}

impl<T: Into<Failure>> From<T> for Refusal {
    fn from(failure: T) -> Self {
        match failure.into() {
            Failure::Other { message, help, .. } => Self { help, ..Self::because(message) },
            Failure::Invalid(invalid) => {
                let message = match invalid.problems().len() {
                    1 => "there is a problem to mend first".to_owned(),
                    many => format!("there are {many} problems to mend first"),
                };
                Self { listing: Some(invalid.to_string()), ..Self::because(message) }
            }
        }
    }
}
