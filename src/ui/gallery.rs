//! The first view: the folder's workflows, and the templates to copy.

use std::path::Path;

use engine::Plan;
use serde::Deserialize;
use serde_json::{Value, json};

use super::message::{Answer, Reply};
use super::{App, diagram};
use crate::commands::templates::CopyArgs;
use crate::spec::Spec;
use crate::templates::Template;

const MAX_WORKFLOWS: usize = 200;

#[derive(Deserialize)]
pub(super) struct Copy {
    template: String,
    folder: String,
}

pub(super) fn page(app: &App) -> Answer {
    let mut specs = app.folder.specs();
    let workflows: Vec<_> =
        specs.by_ref().take(MAX_WORKFLOWS).map(|spec| workflow(app, &spec)).collect();
    let templates: Vec<_> = Template::all().map(template).collect();
    let more = specs.next().is_some();
    app.page(
        "gallery.html",
        &json!({ "workflows": workflows, "more": more, "templates": templates }),
    )
}

pub(super) fn copy(app: &App, Copy { template, folder }: &Copy) -> Answer {
    let folder = app.folder.plain(folder)?;
    for (path, _) in Template::named(template).iter().flat_map(|template| template.files()) {
        app.folder.plain(&format!("{folder}/{}", path.display()))?;
    }
    CopyArgs::unchanged(template, Path::new(&folder)).copy()?;
    Ok(Reply::json(&json!({ "spec": folder })))
}

fn workflow(app: &App, spec: &str) -> Value {
    let plan = app.folder.home(spec).and_then(|home| Ok(Spec::open(&home.path)?.plan));
    match plan {
        Ok(plan) => json!({
            "spec": spec,
            "name": plan.name,
            "goal": plan.goal,
            "verdict": app.runs.verdict(Path::new(spec)),
        }),
        Err(refusal) => json!({ "spec": spec, "name": spec, "refusal": refusal }),
    }
}

fn template(template: Template) -> Value {
    let name = template.name();
    let mut folders = (1..).map(|n| if n == 1 { name.to_owned() } else { format!("{name}-{n}") });
    let plan = plan_of(template);
    json!({
        "name": name,
        "description": template.description(),
        "folder": folders.find(|folder| Path::new(folder).symlink_metadata().is_err()),
        "title": plan.as_ref().ok().map(|plan| &plan.name),
        "diagram": plan.as_ref().ok().map(diagram::plain),
        "refusal": plan.as_ref().err(),
    })
}

/// By its name, a folder of that name would be taken for it.
fn plan_of(template: Template) -> Answer<Plan> {
    Ok(Spec::open(template.unpack()?.path())?.plan)
}
