//! Every route, by its path.

// BEGIN SORTED WORKFLOW AREA modules FOR add-route
mod health;
// END WORKFLOW AREA

use crate::{Request, Response};

/// The answer of the route at `path`, if there is one.
pub fn answer(path: &str, request: &Request) -> Option<Response> {
    match path {
        // BEGIN SORTED WORKFLOW AREA paths FOR add-route
        "/health" => Some(health::handle(request)),
        // END WORKFLOW AREA
        _ => None,
    }
}
