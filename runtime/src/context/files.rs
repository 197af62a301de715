//! Which of a project's files a model may see, and their text.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ignore::{IncrementalIgnore, WalkBuilder};

use super::sensitive::{holds_private_key, is_secret_file};
use crate::error::{Error, Kind, Result};
use crate::mask::Masker;
use crate::project::{Root, about, as_text, clean, normalize};

const MAX_FILE_MIB: u64 = 32;
/// A file that has no NUL this far in is read to its end.
const SNIFFED_BYTES: u64 = 8192;

/// The text files of a project, less those that are ignored or secret.
pub struct Files {
    pub(super) root: Root,
    pub(super) masker: Masker,
    ignored: Mutex<Vec<IncrementalIgnore>>,
}

impl Files {
    /// Those below `root`. What `masker` finds in them is masked.
    pub fn new(root: Root, masker: Masker) -> Self {
        let ignored = Mutex::new(walker(&root).build_matchers());
        Self { root, masker, ignored }
    }

    /// The path of each file at or below `path`, in order.
    pub fn list(&self, path: &str) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        self.each(path, &|_| true, |path, _| {
            paths.push(path.to_owned());
            Ok(())
        })?;
        Ok(paths)
    }

    /// The text of one file. One that is left out is an error, which says why.
    pub fn read(&self, path: &str) -> Result<String> {
        let file = self.admit(path)?;
        if !file.is_file() {
            return Err(Error::new(Kind::Input, format!("{path} is not a file")));
        }
        self.load(&file, path)?.ok_or_else(|| left_out(path, "binary, or holds a private key"))
    }

    /// Gives `visit` the path and the text of each file at or below `path` that `wanted` picks.
    pub(super) fn each(
        &self,
        path: &str,
        wanted: &dyn Fn(&str) -> bool,
        mut visit: impl FnMut(&str, &str) -> Result<()>,
    ) -> Result<()> {
        let (start, shown) = (self.admit(path)?, normalize(path)?);
        if !start.is_dir() {
            return visit(&shown, &self.read(path)?);
        }
        let mut walk = walker(&self.root);
        // From the root, so that the ignore files above `start` count.
        let inside = start.clone();
        walk.sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
            let is_on_the_way =
                entry.path().starts_with(&inside) || inside.starts_with(entry.path());
            is_on_the_way && entry.file_name() != ".git"
        });
        for entry in walk.build() {
            let entry = entry.map_err(|why| self.unreadable(&why))?;
            let below = entry.path().strip_prefix(&start).ok().and_then(Path::to_str);
            let Some(below) = below.filter(|below| !below.is_empty()) else { continue };
            let path = if shown.is_empty() { below.to_owned() } else { format!("{shown}/{below}") };
            let file = match entry.file_type() {
                _ if is_secret_file(&path) || !wanted(&path) => None,
                Some(kind) if kind.is_symlink() => self.admit(&path).ok().filter(|it| it.is_file()),
                kind => kind.filter(|kind| kind.is_file()).map(|_| entry.into_path()),
            };
            if let Some(text) = file.map(|file| self.load(&file, &path)).transpose()?.flatten() {
                visit(&path, &text)?;
            }
        }
        Ok(())
    }

    /// Where `path` really is, if it exists, and neither it nor what it leads to is left out.
    pub(super) fn admit(&self, path: &str) -> Result<PathBuf> {
        let real = self.root.resolve(path)?;
        let is_folder = real.metadata().map_err(about(path))?.is_dir();
        let led_to = real.strip_prefix(self.root.path()).unwrap_or(&real).to_string_lossy();
        for name in [&*normalize(path)?, &led_to] {
            self.objection(name, is_folder).map_or(Ok(()), |why| Err(left_out(path, why)))?;
        }
        Ok(real)
    }

    /// Why a path is left out by its name.
    pub(super) fn objection(&self, path: &str, is_folder: bool) -> Option<&'static str> {
        let mut ignored = self.ignored.lock().unwrap_or_else(PoisonError::into_inner);
        if is_secret_file(&format!("{path}{}", if is_folder { "/" } else { "" })) {
            Some("a secret file")
        } else {
            let is_ignored =
                ignored.iter_mut().any(|rules| rules.matched(path, is_folder).is_ignore());
            is_ignored.then_some("ignored")
        }
    }

    /// Masked here, since a search or a filter could cut a secret into pieces that are not found.
    fn load(&self, file: &Path, path: &str) -> Result<Option<String>> {
        let (mut file, mut bytes) = (File::open(file).map_err(about(path))?, Vec::new());
        let mut read = |limit: u64, bytes: &mut Vec<u8>| {
            bytes.reserve(SNIFFED_BYTES as usize + 1);
            file.by_ref().take(limit).read_to_end(bytes).map_err(about(path))
        };
        if read(SNIFFED_BYTES, &mut bytes)? as u64 == SNIFFED_BYTES && !bytes.contains(&0) {
            read(MAX_FILE_MIB << 20, &mut bytes)?;
        }
        if bytes.len() as u64 > MAX_FILE_MIB << 20 {
            let message = format!("{path} is over {MAX_FILE_MIB} MiB; name it in .lockstepignore");
            return Err(Error::new(Kind::Input, message));
        }
        let text = as_text(&bytes).filter(|text| !holds_private_key(text));
        Ok(text.map(|text| self.masker.text(&clean(text)).into_owned()))
    }

    fn unreadable(&self, why: &ignore::Error) -> Error {
        let folder = format!("{}/", self.root.path().display());
        Error::new(Kind::Setup, why.to_string().replace(&folder, ""))
    }
}

/// In a repository, git's rules hold up to its top. Elsewhere, the files from the root down do.
fn walker(root: &Root) -> WalkBuilder {
    let in_repository = root.path().ancestors().any(|folder| folder.join(".git").exists());
    let mut walker = WalkBuilder::new(root.path());
    walker.current_dir(root.path()).hidden(false).add_custom_ignore_filename(".lockstepignore");
    walker.require_git(in_repository).parents(in_repository).git_global(in_repository);
    walker
}

fn left_out(path: &str, why: &str) -> Error {
    Error::new(Kind::Permission, format!("{path} is left out of prompts: it is {why}"))
}
