//! The page of `lockstep ui`. Its views are templates; what they show comes from the commands.

pub(crate) mod diagram;
mod folder;
mod gallery;
mod guard;
mod message;
mod prompts;
mod runs;
mod save;
mod server;
mod workflow;

use std::net::TcpListener;
use std::sync::Arc;

use hyper::{Method, StatusCode};
use include_dir::{Dir, include_dir};
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};

use crate::failure::{Exit, Failure, Outcome};
use crate::terminal;
use folder::Folder;
use guard::Guard;
use message::{Answer, Refusal, Reply, Request};
use runs::Runs;

static ASSETS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/ui/assets");

/// What all requests share.
struct App {
    folder: Folder,
    guard: Guard,
    runs: Runs,
    templates: Environment<'static>,
}

/// Serves the current folder until a signal comes.
pub(crate) fn serve(listener: TcpListener) -> Outcome {
    let failed = |why| Failure::new(Exit::Failed, format!("cannot serve the page: {why}"));
    harness::interrupt::catch()?;
    let folder = Folder::current()?;
    let app = Arc::new(App {
        guard: Guard::new(listener.local_addr().map_err(failed)?.port()).map_err(failed)?,
        runs: Runs::default(),
        templates: templates(&folder).map_err(std::io::Error::other).map_err(failed)?,
        folder,
    });
    terminal::print(&format!("{}\n", app.guard.address()))?;
    terminal::tell("Open this address in a browser. It works once. Ctrl-C ends the page.");
    let served = server::listen(listener, Arc::clone(&app));
    app.runs.wait();
    served.map(|()| Exit::Success).map_err(failed)
}

fn templates(folder: &Folder) -> Result<Environment<'static>, minijinja::Error> {
    let mut templates = harness::report::environment()?;
    templates.add_global("folder", folder.name());
    templates.add_filter("in_query", runtime::http::url::encode);
    let files = ASSETS.files().filter_map(|file| file.path().to_str().zip(file.contents_utf8()));
    for (name, source) in files.filter(|(name, _)| name.ends_with(".html")) {
        templates.add_template(name, source)?;
    }
    Ok(templates)
}

impl App {
    fn answer(&self, request: &Request) -> Reply {
        let (reply, cookie) = match self.guard.admit(request) {
            Ok((route, cookie)) => (self.route(route, request), cookie),
            Err(refusal) => (Err(refusal), None),
        };
        Reply { cookie, ..reply.unwrap_or_else(|refusal| self.refuse(request, refusal)) }
    }

    /// A GET changes nothing and starts nothing.
    fn route(&self, route: &str, request: &Request) -> Answer {
        match (&request.head.method, route) {
            (&Method::GET, "") => gallery::page(self),
            (&Method::POST, "copy") => gallery::copy(self, &request.json()?),
            (&Method::GET, "workflow") => workflow::page(self, &request.query()?),
            (&Method::GET, "status") => workflow::status(self, &request.query()?),
            (&Method::POST, "verify") => workflow::verify(self, request.json()?),
            (&Method::GET, "prompts") => prompts::page(self, &request.query()?),
            (&Method::GET, "files") => prompts::files(self, &request.query()?),
            (&Method::POST, "create") => prompts::create(self, &request.json()?),
            (&Method::POST, "save") => prompts::save(self, &request.json()?),
            (&Method::POST, "assign") => prompts::assign(self, &request.json()?),
            (&Method::POST, "choose") => prompts::choose(&request.json()?),
            (&Method::POST, "preview") => prompts::preview(self, &request.json()?),
            (&Method::GET, "report.css") => Ok(Reply::new("text/css", harness::report::STYLE)),
            (&Method::GET, name) => asset(name).ok_or_else(|| Refusal::missing("page")),
            _ => Err(Refusal::missing("page")),
        }
    }

    fn render(&self, template: &str, context: &Value) -> Answer<String> {
        let html = self.templates.get_template(template).and_then(|it| it.render(Serde(context)));
        html.map_err(|why| {
            Refusal::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                format!("this is a bug in lockstep: {why}"),
            )
        })
    }

    fn page(&self, template: &str, context: &Value) -> Answer {
        Ok(Reply::new("text/html", self.render(template, context)?))
    }

    fn refuse(&self, request: &Request, refusal: Refusal) -> Reply {
        let is_stranger = refusal.status == StatusCode::FORBIDDEN;
        let context =
            json!({ "refusal": refusal, "stranger": is_stranger, "style": harness::report::STYLE });
        let wants_page = request.header("accept").is_some_and(|it| it.contains("text/html"));
        let page = wants_page.then(|| self.page("refusal.html", &context).ok()).flatten();
        Reply { status: refusal.status, ..page.unwrap_or_else(|| Reply::json(&context["refusal"])) }
    }
}

fn asset(name: &str) -> Option<Reply> {
    let media_type = match name.rsplit_once('.')?.1 {
        "css" => "text/css",
        "js" => "text/javascript",
        "svg" => "image/svg+xml",
        _ => return None,
    };
    Some(Reply::new(media_type, ASSETS.get_file(name)?.contents_utf8()?))
}
