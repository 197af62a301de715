//! `lockstep.yaml`, beside a spec: where its export is, and what its comparisons leave out.

use std::path::{Component, Path, PathBuf};

use document::{Document, Json};
use harness::scenario::Rules;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::failure::{Exit, Failure, Outcome};
use crate::spec::Spec;
use crate::writing::replace_file;

const NAME: &str = "lockstep.yaml";

/// Settings for the specs in this folder.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "lockstep.yaml")]
pub(crate) struct ProjectFile {
    /// For each spec's file name, the folder of its export, relative to this file.
    exports: IndexMap<String, PathBuf>,
    /// What the comparison leaves out in every scenario.
    pub(crate) compare: Rules,
}

impl ProjectFile {
    pub(crate) fn of(spec: &Spec) -> Outcome<Self> {
        let Some(file) = spec.beside(NAME).filter(|file| file.exists()) else {
            return Ok(Self::default());
        };
        Ok(Document::open(&file)?.read(|read: Self, problems| {
            read.compare.check(&document::Path::root().key("compare"), problems);
            read
        })?)
    }

    /// Where `spec` was last exported to.
    pub(crate) fn export(&self, spec: &Spec) -> Option<PathBuf> {
        let file = spec.own_file()?;
        let noted = file.with_file_name("").join(self.exports.get(file.file_name()?.to_str()?)?);
        Some(
            noted
                .canonicalize()
                .map_or(noted, |real| relative(Path::new("."), &real).unwrap_or(real)),
        )
    }

    /// Notes that `spec` was exported to `folder`, and changes nothing else in the file.
    pub(crate) fn note_export(spec: &Spec, folder: &Path) -> Outcome<()> {
        let (Some(file), Some(key)) =
            (spec.beside(NAME), spec.own_file().and_then(Path::file_name))
        else {
            return Ok(());
        };
        let path = relative(&file.with_file_name("."), folder).unwrap_or_else(|| folder.to_owned());
        let (key, path) = (key.to_string_lossy(), Json::from(&*path.to_string_lossy()));
        let exports = Json::object([(&*key, path.clone())]);
        let block = document::to_yaml(&Json::object([("exports", exports.clone())]));
        let text = match file.exists().then(|| Document::open(&file)).transpose()? {
            None => block,
            Some(old)
                if old.to_json().get("exports").and_then(|all| all.get(&key)) == Some(&path) =>
            {
                return Ok(());
            }
            Some(old) => {
                let at = document::Path::root().key("exports");
                let appended = || {
                    let separator =
                        if old.text().is_empty() || old.text().ends_with('\n') { "" } else { "\n" };
                    let new = Document::parse(NAME, [old.text(), separator, &block].concat()).ok();
                    new.filter(|new| new.to_json().get("exports") == Some(&exports))
                };
                let edited = old
                    .with_value(&at.key(&key), &path)
                    .or_else(appended)
                    .or_else(|| old.with_value(&at, &exports));
                let failure = || {
                    Failure::new(
                        Exit::Failed,
                        format!("cannot note the export in {}", file.display()),
                    )
                    .help(format!("add this to it:\n{block}"))
                };
                edited.ok_or_else(failure)?.text().to_owned()
            }
        };
        replace_file(&file, &text, None)
    }
}

/// The way from the folder `from` to `to`. Both must exist.
pub(crate) fn relative(from: &Path, to: &Path) -> Option<PathBuf> {
    let (from, to) = (from.canonicalize().ok()?, to.canonicalize().ok()?);
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(to.components().skip(shared)).collect();
    Some(if shared <= 1 {
        to
    } else if way.as_os_str().is_empty() {
        ".".into()
    } else {
        way
    })
}
