//! The template of each of the three roles, which the spec sets under `agent.prompts`.

use document::{Document, Json, Path};
use engine::prompts::Library;
use runtime::context::Role;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::spec::{SPEC_FILE, spec_in};
use crate::ui::App;
use crate::ui::message::{Answer, Refusal, Reply};
use crate::ui::save::{self, Stored};

#[derive(Deserialize)]
pub(in crate::ui) struct Assign {
    spec: String,
    role: String,
    template: String,
    /// That of the spec as the editor last saw it.
    version: String,
}

/// The workflow's name and its roles. A spec with problems has them too, since a template may be
/// what is wrong with it.
pub(super) fn describe(library: &Library, spec: &Stored) -> (Option<String>, Vec<Value>) {
    let document = Document::parse(SPEC_FILE, spec.text.clone()).ok();
    let name = document.as_ref().and_then(|it| it.scalar(&Path::root().key("agent").key("name")));
    let user = library.user_roles().unwrap_or_default();
    let role = |role: Role| {
        let named = crate::commands::prompt::template_of(role, document.as_ref(), &user);
        let template = library.template(&named).map_or(named, |entry| entry.name);
        json!({ "name": role.name(), "template": template })
    };
    (name.map(str::to_owned), Role::ALL.map(role).into())
}

pub(in crate::ui) fn assign(
    app: &App,
    Assign { spec, role, template, version }: &Assign,
) -> Answer {
    let home = app.folder.home(spec)?;
    let file = spec_in(&home.path);
    let stored = Stored::read(&file)?;
    if stored.version() != *version {
        return Err(save::changed().help("save your template, and load the page again"));
    }
    let role = Role::ALL.into_iter().find(|known| known.name() == role);
    let role = role.ok_or_else(|| Refusal::missing("role"))?;
    let library = Library::of(Some(&home.path));
    let entry = library.template(template).ok_or_else(|| Refusal::missing("template"))?;
    // As people write it, unless another file has the shorter name.
    let short = entry.name.strip_suffix(".j2");
    let short =
        short.filter(|short| library.template(short).is_some_and(|it| it.name == entry.name));

    let before = Document::parse(&file.display().to_string(), stored.text.clone())?;
    let after = with_role(&before, role, short.unwrap_or(&entry.name)).ok_or_else(|| {
        Refusal::because("the role cannot be set without changing more of the spec")
            .help("set it under agent.prompts by hand")
    })?;
    entry.load().map_err(|fault| Refusal::because(fault.placed()))?;
    if engine::load(&before, Some(&home.path)).is_ok() {
        engine::load(&after, Some(&home.path)).map_err(|invalid| Refusal {
            message: "nothing was saved, because the spec would have a problem".to_owned(),
            ..invalid.into()
        })?;
    }
    Ok(Reply::json(&json!({ "version": stored.replace(after.text())? })))
}

fn with_role(spec: &Document, role: Role, template: &str) -> Option<Document> {
    let prompts = Path::root().key("agent").key("prompts");
    match spec.to_json().get("agent")?.get("prompts") {
        Some(all) if !all.fields().is_empty() => {
            spec.with_value(&prompts.key(role.name()), &template.into())
        }
        None | Some(Json::Null | Json::Object(_)) => {
            spec.with_value(&prompts, &Json::object([(role.name(), template.into())]))
        }
        Some(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn setting_a_role_changes_nothing_else() {
        for (before, after) in [
            (
                r#"{"agent": {"id": "a"}}"#,
                Some(r#"{"agent": {"prompts": {"initial":"t"}, "id": "a"}}"#),
            ),
            (
                "agent:\n  # why\n  id: a",
                Some("agent:\n  prompts: { initial: t }\n  # why\n  id: a"),
            ),
            ("agent:\n  prompts:\n  id: a", Some("agent:\n  prompts: { initial: t }\n  id: a")),
            ("agent:\n  prompts: [mine]", None),
            ("agent:\n  prompts: {\n    # keep me\n    }", None),
        ] {
            let spec = Document::parse(SPEC_FILE, before.to_owned()).unwrap();
            assert_eq!(with_role(&spec, Role::Initial, "t").as_ref().map(Document::text), after);
        }
    }
}
