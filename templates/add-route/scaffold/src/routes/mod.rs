//! Every route, by its path.

// BEGIN SORTED WORKFLOW AREA modules FOR add-route
mod __target_name__;
// END WORKFLOW AREA

use crate::{Request, Response};

/// The answer of the route at `path`, if there is one.
pub fn answer(path: &str, request: &Request) -> Option<Response> {
    match path {
        // BEGIN SORTED WORKFLOW AREA paths FOR add-route
        "/__target-name__" => Some(__target_name__::handle(request)),
        // END WORKFLOW AREA
        _ => None,
    }
}
