//! The folder that the page works in, which is the current one. No path from the browser, no link
//! and no file in it can lead the page out of it.

use std::path::{Path, PathBuf};

use document::{Document, Json};
use ignore::{DirEntry, WalkBuilder};
use runtime::project::{Root, normalize};

use super::message::{Answer, Refusal};
use crate::failure::Outcome;
use crate::judging::FOUND_FOLDER;
use crate::project_file::ProjectFile;
use crate::spec::{Spec, scenario_files, spec_in};

/// What the commands look for beside a spec.
pub(super) const BESIDE_A_SPEC: [&str; 5] =
    ["components", "fixtures", "kampong.lock", "lockstep.yaml", "prompts"];

pub(super) struct Folder(Root);

/// A spec's folder, from which nothing leads out. The spec itself may have problems.
pub(super) struct Home {
    /// From the current folder, which is `.`.
    pub(super) path: PathBuf,
    /// The files and folders that checking and running the spec reads.
    pub(super) inputs: Vec<PathBuf>,
}

impl Folder {
    pub(super) fn current() -> Outcome<Self> {
        Ok(Self(Root::new(Path::new("."))?))
    }

    pub(super) fn name(&self) -> String {
        let path = self.0.path();
        path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
    }

    /// Each folder that holds a spec, less hidden and ignored ones.
    pub(super) fn specs(&self) -> impl Iterator<Item = String> {
        let walk = WalkBuilder::new(".").sort_by_file_name(Ord::cmp).build().flatten();
        let folders = walk.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()));
        let homes = folders.filter(|entry| spec_in(entry.path()).is_file());
        homes.filter_map(|entry| self.plain(entry.path().to_str()?).ok())
    }

    /// `path` without detours, if it may be written.
    pub(super) fn plain(&self, path: &str) -> Answer<String> {
        self.0.resolve_to_write(path).map_err(|why| Refusal::because(format!("the path {why}")))?;
        Ok(Some(normalize(path)?).filter(|plain| !plain.is_empty()).unwrap_or(".".to_owned()))
    }

    /// The folder `spec`, once all that it holds and names is known to be inside.
    pub(super) fn home(&self, spec: &str) -> Answer<Home> {
        let path = PathBuf::from(self.plain(spec)?);
        let file = spec_in(&path);
        if !file.is_file() {
            return Err(Refusal::missing("workflow"));
        }
        let mut inputs = Vec::from(BESIDE_A_SPEC.map(|name| path.join(name)));
        inputs.push(file.clone());
        inputs.iter().chain([&path.join(FOUND_FOLDER)]).try_for_each(|it| self.confine_all(it))?;

        let mut links = inputs
            .iter()
            .flat_map(|input| below(input).map(DirEntry::into_path).chain([input.clone()]));
        if let Some(link) = links.find(|it| it.is_symlink() && runtime::context::is_secret(it, ""))
        {
            return Err(Refusal::because(format!("{} is a link to a secret file", link.display())));
        }

        let sources = scaffold_sources(&read(&file), &document::Path::root());
        for source in sources.into_iter().map(|(_, source)| path.join(source)) {
            self.confine_all(&source)?;
            inputs.push(source);
        }
        let fixtures = path.join("fixtures");
        for scenario in scenario_files(&fixtures)? {
            for named in scenario_paths(&read(&scenario)).map(|named| fixtures.join(named)) {
                self.confine(&named)?;
                inputs.push(named);
            }
        }
        Ok(Home { path, inputs })
    }

    /// The export that `verify` would use.
    pub(super) fn export(&self, spec: &Spec) -> Answer<Option<PathBuf>> {
        let export = ProjectFile::of(spec)?.export(spec);
        export.iter().try_for_each(|export| self.confine_all(export))?;
        Ok(export)
    }

    fn confine(&self, path: &Path) -> Answer<()> {
        if path.canonicalize().is_ok_and(|real| !real.starts_with(self.0.path())) {
            let why = format!(
                "the path {} leads out of the folder that this page works in",
                path.display()
            );
            return Err(Refusal::because(why)
                .help("start lockstep ui in a folder that holds both, or use the commands"));
        }
        Ok(())
    }

    /// The walk ends at the first link that leads out, before it lists what is there.
    fn confine_all(&self, path: &Path) -> Answer<()> {
        self.confine(path)?;
        below(path).filter(DirEntry::path_is_symlink).try_for_each(|link| self.confine(link.path()))
    }
}

/// `path` and all that is in it, less build output and history.
pub(super) fn below(path: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let mut walk = WalkBuilder::new(path);
    walk.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp);
    // All that is beside a spec may be read, whatever it is marked as.
    let is_whole = BESIDE_A_SPEC.iter().any(|name| path.ends_with(name));
    walk.filter_entry(move |entry| {
        is_whole || entry.file_name() != ".git" && !entry.path().join("CACHEDIR.TAG").exists()
    });
    walk.build().flatten()
}

/// What cannot be parsed names nothing, and the commands will refuse it.
fn read(file: &Path) -> Json {
    Document::open(file).map(|document| document.to_json()).unwrap_or_default()
}

/// Each file or folder that a `copy` step at or below `at` takes, with its place in the spec.
pub(super) fn scaffold_sources(value: &Json, at: &document::Path) -> Vec<(document::Path, String)> {
    let from =
        value.get("copy").and_then(|copy| copy.get("from")).into_iter().flat_map(Json::fields);
    let own = from.map(|(key, path)| (at.key("copy").key("from").key(key), path.to_text().into()));
    let items = value.items().iter().enumerate().map(|(index, item)| (item, at.index(index)));
    let fields = value.fields().iter().map(|(key, field)| (field, at.key(key)));
    own.chain(items.chain(fields).flat_map(|(inner, at)| scaffold_sources(inner, &at))).collect()
}

fn scenario_paths(scenario: &Json) -> impl Iterator<Item = &str> {
    let routes = scenario.get("routes").into_iter().flat_map(Json::items);
    let responses = routes.flat_map(|route| {
        route.get("responses").into_iter().flat_map(Json::items).chain(route.get("response"))
    });
    let files = responses.filter_map(|response| response.get("file"));
    files.chain(scenario.get("workspace")).filter_map(Json::as_str)
}
