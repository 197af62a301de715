//! Reading a list page by page.

/// How the next page is asked for.
pub struct Paginate;
