//! `GET /health`

use crate::{Request, Response};

/// Says that the service is up.
pub fn handle(_request: &Request) -> Response {
    Response::new(200, "ok")
}
