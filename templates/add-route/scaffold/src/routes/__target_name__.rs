//! `GET /__target-name__`

use crate::{Request, Response};

// TODO: Say what the route answers, and write that in place of the 501.
pub fn handle(_request: &Request) -> Response {
    Response::new(501, "__Target Name__ is not written yet")
}
