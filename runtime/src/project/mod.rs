//! The folder that a workflow works on, and the commands that run in it.

mod command;

use std::io;
use std::path::{Component, Path, PathBuf};

pub use command::{Command, DEFAULT_TIMEOUT_MS, Ended};

use crate::error::{Error, Flow, Kind, Result};
use crate::run::Run;

/// A folder that no path given to it can leave.
#[derive(Clone, Debug)]
pub struct Root(PathBuf);

impl Root {
    /// `folder`, which need not exist yet.
    pub fn new(folder: &Path) -> Result<Self> {
        let real = std::path::absolute(Path::new(".").join(folder)).and_then(|at| real(&at));
        real.map(Self).map_err(about(&folder.display().to_string()))
    }

    /// Where it really is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Where `path` really is, after every link in it. It need not exist.
    pub fn resolve(&self, path: &str) -> Result<PathBuf> {
        let found = real(&self.0.join(normalize(path)?)).map_err(about(path))?;
        if found.starts_with(&self.0) { Ok(found) } else { Err(outside(path)) }
    }

    /// The same, for writing. A write below `.git` could plant a hook.
    pub fn resolve_to_write(&self, path: &str) -> Result<PathBuf> {
        let found = self.resolve(path)?;
        let mut parts = found.iter().skip(self.0.iter().count());
        if parts.any(|part| part.eq_ignore_ascii_case(".git")) {
            return Err(Error::new(Kind::Permission, format!("{path} belongs to git")));
        }
        Ok(found)
    }
}

impl Run {
    /// The folder that the run works on.
    pub fn root(&self) -> Result<Root> {
        Root::new(&self.project)
    }

    /// Makes a run that resumes work on the folder that it started on, wherever it is approved from.
    pub fn keep_project(&mut self) -> Flow {
        let folder =
            self.once("project", |run| Ok((*run.root()?.path().to_string_lossy()).into()))?;
        self.project = folder.as_str().unwrap_or_default().into();
        Ok(())
    }
}

/// A relative path without `.`, `..` and empty segments. The root itself is empty text.
pub fn normalize(path: &str) -> Result<String> {
    let mut segments = Vec::new();
    for component in Path::new(path).components() {
        match component {
            Component::CurDir => {}
            Component::Normal(name) => segments.extend(name.to_str()),
            Component::ParentDir if segments.pop().is_some() => {}
            _ => return Err(outside(path)),
        }
    }
    Ok(segments.join("/"))
}

/// Names the file that an I/O error is about. The name is relative, so it is the same everywhere.
pub fn about(path: &str) -> impl FnOnce(io::Error) -> Error + '_ {
    move |cause| Error::new(Kind::Setup, format!("{path}: {cause}"))
}

/// `text` without a byte order mark, and with LF at the end of its lines.
pub fn clean(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// The content of a file, unless it is binary.
pub fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

fn outside(path: &str) -> Error {
    Error::new(Kind::Permission, format!("{path} leads out of the folder that is worked on"))
}

/// As `canonicalize`, but the end of the path may be missing. A link to nothing is an error.
fn real(path: &Path) -> io::Result<PathBuf> {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(cause), Some(parent), Some(name))
            if cause.kind() == io::ErrorKind::NotFound && !path.is_symlink() =>
        {
            Ok(real(parent)?.join(name))
        }
        (found, ..) => found,
    }
}
