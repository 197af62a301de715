//! Writes a project into a folder, all or nothing, and never over what lockstep did not leave there.
//!
//! `.lockstep/base` holds each file as it was generated. A file that differs from its base was edited.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::{Error, Project, at};

const RECORD: &str = ".lockstep";
const FORMAT_FILE: &str = ".lockstep/format";
const FORMAT: &str = "1\n";
const BASE: &str = ".lockstep/base";
/// Keeps Cargo, git and editors from taking a base copy for the real thing.
const BASE_SUFFIX: &str = ".orig";

/// What writing a project into a folder would do.
#[derive(Default)]
pub struct Update {
    folder: PathBuf,
    /// The new text of each path that changes; `None` removes it.
    changes: Vec<(String, Option<String>)>,
    /// The generated files that are not as this project has them.
    pub stale: Vec<String>,
    /// Edited files that stay, since what is generated for them has not changed.
    pub kept: Vec<String>,
    /// Files that are in the way.
    pub conflicts: Vec<Conflict>,
}

/// A file that an update would destroy.
#[derive(Clone, Debug)]
pub struct Conflict {
    /// Its path in the folder.
    pub path: String,
    /// Whether lockstep once wrote it.
    pub edited: bool,
}

pub(crate) fn list(conflicts: &[Conflict]) -> String {
    let line = |Conflict { path, edited }: &Conflict| {
        format!("  {path} ({})", if *edited { "edited" } else { "not written by lockstep" })
    };
    conflicts.iter().map(line).collect::<Vec<_>>().join("\n")
}

impl Update {
    /// Compares `project` with what is in `folder`. With `force`, edits are in the way too.
    pub fn plan(project: &Project, folder: &Path, force: bool) -> Result<Self, Error> {
        let format = read(&folder.join(FORMAT_FILE))?;
        if format.as_ref().is_some_and(|format| format != FORMAT) {
            return Err(Error::NewerFormat(folder.to_owned()));
        }
        let bases = read_bases(&folder.join(BASE))?;
        let mut update = Self { folder: folder.to_owned(), ..Self::default() };
        let mut records = Vec::new();
        for path in project.files.keys().chain(bases.keys()).collect::<BTreeSet<_>>() {
            let (new, base) = (project.files.get(path), bases.get(path));
            let current = read(&folder.join(path))?;
            let untouched = current.is_none() || current.as_ref() == base;
            if new != base {
                records.push((format!("{BASE}/{path}{BASE_SUFFIX}"), new.cloned()));
            }
            if current.as_ref() == new {
                continue;
            }
            if !untouched && new == base && !force {
                update.kept.push(path.clone());
                continue;
            }
            if !untouched {
                update.conflicts.push(Conflict { path: path.clone(), edited: base.is_some() });
            }
            update.stale.push(path.clone());
            update.changes.push((path.clone(), new.cloned()));
        }
        // The record comes last. If the process dies before it, each file is its old base or the
        // new text, and the next export finishes the job.
        update.changes.append(&mut records);
        update.changes.extend(format.is_none().then(|| (FORMAT_FILE.into(), Some(FORMAT.into()))));
        Ok(update)
    }

    /// Writes everything or nothing. With `force`, what is in the way is first copied to a new
    /// folder, whose path is given.
    pub fn apply(&self, force: bool) -> Result<Option<PathBuf>, Error> {
        if !self.conflicts.is_empty() && !force {
            return Err(Error::Conflicts(self.conflicts.clone()));
        }
        if self.changes.is_empty() {
            return Ok(None);
        }
        if !self.folder.exists() {
            return self.create().map(|()| None);
        }
        let backup = (!self.conflicts.is_empty()).then(|| self.back_up()).transpose()?;
        let scratch = scratch_folder(&self.folder, ".lockstep-")?;
        self.write_new(&scratch.path().join("new"))?;
        let mut done = Vec::new();
        self.swap_in(scratch.path(), &mut done).inspect_err(|_| {
            done.iter().rev().for_each(|(from, to)| _ = fs::rename(to, from));
        })?;
        Ok(backup)
    }

    /// A new folder appears whole, by one rename.
    fn create(&self) -> Result<(), Error> {
        let folder = std::path::absolute(&self.folder).map_err(at(&self.folder))?;
        let scratch = scratch_folder(folder.parent().unwrap_or(&folder), ".lockstep-")?;
        let whole = scratch.path().join("new");
        self.write_new(&whole)?;
        fs::rename(whole, &folder).map_err(at(&self.folder))
    }

    fn write_new(&self, root: &Path) -> Result<(), Error> {
        for (path, text) in &self.changes {
            let (file, Some(text)) = (root.join(path), text) else { continue };
            create_parent(&file)?;
            fs::write(&file, text).map_err(at(&self.folder.join(path)))?;
        }
        Ok(())
    }

    /// Notes each rename in `done`, so that a failure can undo them.
    fn swap_in(&self, scratch: &Path, done: &mut Vec<(PathBuf, PathBuf)>) -> Result<(), Error> {
        for (path, text) in &self.changes {
            let file = self.folder.join(path);
            let old = file
                .symlink_metadata()
                .is_ok()
                .then(|| (file.clone(), scratch.join("old").join(path)));
            let new = text.as_ref().map(|_| (scratch.join("new").join(path), file.clone()));
            for (from, to) in old.into_iter().chain(new) {
                create_parent(&to)?;
                fs::rename(&from, &to).map_err(at(&file))?;
                done.push((from, to));
            }
        }
        Ok(())
    }

    fn back_up(&self) -> Result<PathBuf, Error> {
        let backup = scratch_folder(&self.folder.join(RECORD), "backup-")?;
        for Conflict { path, .. } in &self.conflicts {
            let copy = backup.path().join(path);
            create_parent(&copy)?;
            fs::copy(self.folder.join(path), &copy).map_err(at(&copy))?;
        }
        Ok(backup.keep())
    }
}

/// A file's text, if it exists. Line ends do not count, since git changes them on Windows.
fn read(file: &Path) -> Result<Option<String>, Error> {
    match fs::read(file) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(at(file)(error)),
    }
}

fn read_bases(root: &Path) -> Result<BTreeMap<String, String>, Error> {
    let mut bases = BTreeMap::new();
    for entry in ignore::WalkBuilder::new(root).standard_filters(false).build().flatten() {
        let relative = entry.path().strip_prefix(root).ok().and_then(Path::to_str);
        if let Some(path) = relative.and_then(|path| path.strip_suffix(BASE_SUFFIX)) {
            bases.extend(read(entry.path())?.map(|text| (path.replace('\\', "/"), text)));
        }
    }
    Ok(bases)
}

fn scratch_folder(parent: &Path, prefix: &str) -> Result<tempfile::TempDir, Error> {
    fs::create_dir_all(parent).map_err(at(parent))?;
    tempfile::Builder::new().prefix(prefix).tempdir_in(parent).map_err(at(parent))
}

pub(crate) fn create_parent(file: &Path) -> Result<(), Error> {
    file.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).map_err(at(parent)))
}
