//! Checks and lowers `paginate`.

use document::{Json, Path};
use runtime::prelude::{Body, Mode, Paginate, Request, Template};
use runtime::text::Part;

use crate::check::lower::Lower;
use crate::spec::tool::{self as spec, By, Place};

impl Lower<'_> {
    pub(in crate::check) fn paginate(
        &mut self,
        request: &mut Request,
        given: Option<&spec::Paginate>,
        at: &Path,
    ) {
        let Some(given) = given else { return };
        if request.mode != Mode::Json {
            self.problems.add(at, "`paginate` needs an answer that is read as JSON");
        }
        let (needed, allowed): (&[&str], &[&str]) = match given.by {
            By::Cursor => (&["next", "param"], &["in"]),
            By::Link => (&[], &["next"]),
            By::Page => (&["param"], &["in", "start", "size"]),
        };
        let keys = [
            ("next", given.next.is_some()),
            ("param", given.param.is_some()),
            ("in", given.place.is_some()),
            ("start", given.start.is_some()),
            ("size", given.size.is_some()),
        ];
        // A stand-in for a misspelt `by` says nothing about the other keys.
        let by = self
            .document
            .scalar(&at.key("by"))
            .filter(|by| ["cursor", "link", "page"].contains(by));
        for ((key, is_given), by) in keys.into_iter().zip(by.into_iter().cycle()) {
            if !is_given && needed.contains(&key) {
                self.problems.add(at, format!("`by: {by}` needs `{key}`"));
            } else if is_given && !needed.contains(&key) && !allowed.contains(&key) {
                self.problems.add(&at.key(key), format!("`{key}` does not go with `by: {by}`"));
            }
        }
        let param = given.param.as_deref().unwrap_or_default();
        let mut pages = match (given.by, given.next.as_deref()) {
            (By::Cursor, next) => Paginate::by_cursor(next.unwrap_or_default(), param),
            (By::Link, Some(next)) => Paginate::by_url(next),
            (By::Link, None) => Paginate::by_link(),
            (By::Page, _) => Paginate::by_number(param, given.start.unwrap_or(1), given.size),
        };
        pages.in_body = given.place == Some(Place::Body);
        if pages.in_body && !matches!(request.body, Some(Body::Json(_))) {
            self.problems.add(&at.key("in"), "`in: body` needs a JSON body");
        }
        if given.optional_items && given.items.is_none() {
            self.problems.add(&at.key("optional_items"), "`optional_items` goes only with `items`");
        }
        let in_body = given.param.as_ref().filter(|_| pages.in_body);
        let paths = [given.items.as_ref(), given.next.as_ref(), given.more.as_ref(), in_body];
        for (key, path) in ["items", "next", "more", "param"].into_iter().zip(paths) {
            path.into_iter().for_each(|path| self.response_path(path, &at.key(key)));
        }
        (pages.items, pages.more) = (given.items.clone(), given.more.clone());
        pages.optional_items = given.optional_items;
        pages.max_pages = given.max_pages.as_ref().map(|cap| self.cap(cap, &at.key("max_pages")));
        pages.limit = given.limit.as_ref().map(|cap| self.cap(cap, &at.key("limit")));
        request.paginate(pages);
    }

    fn cap(&mut self, given: &Json, at: &Path) -> Template {
        let cap = self.template(given, at);
        let fits = match &cap {
            Template::Number(count) => *count >= 1.0 && count.fract() == 0.0,
            Template::Text(text) => matches!(text.parts(), [Part::Span(_)]),
            _ => false,
        };
        if !fits {
            self.problems.add(at, "this must be a whole number from 1, or one span");
        }
        cap
    }
}
