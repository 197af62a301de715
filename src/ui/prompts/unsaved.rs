//! A stand-in for a spec's folder in which one template has the editor's text, so that the checks
//! and the preview see what is not saved yet.

use std::os::unix::fs::symlink;
use std::path::Path;

use document::Document;
use engine::prompts::Library;
use tempfile::TempDir;

use super::FOLDER;
use crate::failure::{Failure, Outcome};
use crate::spec::{SPEC_FILE, Spec, spec_in};
use crate::ui::folder::{BESIDE_A_SPEC, Home, scaffold_sources};

pub(super) struct Unsaved {
    folder: TempDir,
    pub(super) document: Document,
}

impl Unsaved {
    /// `edited` is a plain name below `prompts`, and its text.
    pub(super) fn new(home: &Home, edited: Option<(&str, &str)>) -> Outcome<Self> {
        let real = home.path.canonicalize().map_err(Failure::writing(&home.path))?;
        let mut document = Document::open(&spec_in(&home.path))?;
        // A scaffold's paths come from where its files really are, which a link would confuse.
        for (at, source) in scaffold_sources(&document.to_json(), &document::Path::root()) {
            let source = real.join(source).to_string_lossy().as_ref().into();
            document = document.with_value(&at, &source).unwrap_or(document);
        }
        let fill = |folder: TempDir| {
            let beside = BESIDE_A_SPEC.into_iter().chain([".env"]).filter(|name| *name != FOLDER);
            for name in beside.filter(|name| real.join(name).exists()) {
                symlink(real.join(name), folder.path().join(name))?;
            }
            let place = |name: &str| {
                let file = folder.path().join(FOLDER).join(name);
                file.parent().map_or(Ok(()), std::fs::create_dir_all).map(|()| file)
            };
            // First, so that it cannot be written through a link.
            edited.iter().try_for_each(|(name, text)| std::fs::write(place(name)?, text))?;
            for entry in (Library { spec: Some(real.clone()), user: None }).list() {
                let is_edited = edited.is_some_and(|(name, _)| name == entry.name);
                if let Some(file) = entry.file.filter(|_| !is_edited) {
                    symlink(file, place(&entry.name)?)?;
                }
            }
            Ok(folder)
        };
        let folder = tempfile::Builder::new().prefix("lockstep-").tempdir().and_then(fill);
        Ok(Self { folder: folder.map_err(Failure::writing(&std::env::temp_dir()))?, document })
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Checks `document` as the spec of this folder.
    pub(super) fn open(&self, document: &Document) -> Outcome<Spec> {
        let file = self.path().join(SPEC_FILE);
        std::fs::write(&file, document.text()).map_err(Failure::writing(&file))?;
        Spec::open(&file)
    }

    /// `text` with this folder's paths spelled as they are from the real one.
    pub(super) fn unmask(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.path().display()), "")
    }
}
