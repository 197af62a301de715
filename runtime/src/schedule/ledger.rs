//! A job's folder: the due times that were taken, the locks, and the log of runs.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Overlap;
use crate::error::{Error, Kind, Result};
use crate::http::url;
use crate::json;
use crate::value::Value;

/// The variable that names the folder of all jobs' state.
pub const STATE_VARIABLE: &str = "LOCKSTEP_STATE_DIR";

/// Once a file of lines has twice this many, it is cut down to this many.
const KEPT_LINES: usize = 500;

/// One job's state.
pub struct Ledger {
    /// Its folder.
    pub folder: PathBuf,
    /// Sets a shard's locks and due times apart from those of the others.
    suffix: String,
}

/// The folder of all jobs' state: [`STATE_VARIABLE`], or else the user's state folder.
pub fn state_root() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|at| !at.is_empty()).map(PathBuf::from);
    let user =
        variable("XDG_STATE_HOME").or(std::env::home_dir().map(|home| home.join(".local/state")));
    let root = variable(STATE_VARIABLE).or(user.map(|user| user.join("lockstep")));
    let root =
        root.ok_or_else(|| Error::new(Kind::Setup, format!("set HOME or {STATE_VARIABLE}")))?;
    std::path::absolute(&root).map_err(at(&root))
}

/// `id` as one word that is safe in a path and in a crontab's comment.
pub fn key(id: &str) -> String {
    url::encode_form(id).replace('.', "%2E").replace('*', "%2A")
}

/// Names the file that an I/O error is about.
pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error + '_ {
    move |cause| Error::new(Kind::Setup, format!("{}: {cause}", path.display()))
}

/// Writes `file` whole or not at all. The caller holds a lock.
pub(super) fn replace(file: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    use std::os::unix::fs::OpenOptionsExt;
    let partial = file.with_file_name(".partial");
    let write = || {
        let mut new =
            File::options().write(true).create(true).truncate(true).mode(mode).open(&partial)?;
        new.write_all(bytes).and_then(|()| new.sync_all())?;
        drop(new);
        fs::rename(&partial, file)
    };
    write().map_err(at(file))
}

/// A file that nobody reads, to be locked. The kernel frees the lock when its holder ends.
pub(super) fn lock_file(file: &Path) -> Result<File> {
    let open = || {
        file.parent().map_or(Ok(()), |folder| {
            std::os::unix::fs::DirBuilderExt::mode(fs::DirBuilder::new().recursive(true), 0o700)
                .create(folder)
        })?;
        File::options().create(true).append(true).open(file)
    };
    open().map_err(at(file))
}

impl Ledger {
    /// The state of the job `id`. Nothing is written yet.
    pub fn of(id: &str, shard: Option<(u64, u64)>) -> Result<Self> {
        let suffix =
            shard.map(|(share, shares)| format!("-{share}-of-{shares}")).unwrap_or_default();
        Ok(Self { folder: state_root()?.join(key(id)), suffix })
    }

    /// Whether `due` was still to be taken. It is noted before the run, so it is never run twice.
    pub(super) fn take(&self, due: Timestamp) -> Result<bool> {
        self.append(&format!("taken{}", self.suffix), &due.to_string(), true)
    }

    /// The lock that a run holds, unless this run is to be dropped for another.
    pub(super) fn enter(&self, overlap: Overlap) -> Result<Option<File>> {
        let path = |name: &str| self.folder.join(format!("{name}{}.lock", self.suffix));
        let is_free = |lock: &File| match lock.try_lock() {
            Err(TryLockError::Error(cause)) => Err(at(&self.folder)(cause)),
            locked => Ok(locked.is_ok()),
        };
        let running = lock_file(&path("running"))?;
        if is_free(&running)? {
            return Ok(Some(running));
        }
        let waiting = lock_file(&path("waiting"))?;
        if overlap == Overlap::Skip || !is_free(&waiting)? {
            return Ok(None);
        }
        running.lock().map_err(at(&self.folder))?;
        Ok(Some(running))
    }

    pub(super) fn log(&self, entry: &Value) -> Result<()> {
        self.append("runs.jsonl", &json::compact(entry), false).map(drop)
    }

    /// The latest entry of the log.
    pub(super) fn last(&self) -> Option<Value> {
        let log = fs::read_to_string(self.folder.join("runs.jsonl")).ok()?;
        log.lines().rev().find_map(|line| json::parse(line).ok())
    }

    /// Adds `line` to a file of bounded length, unless it must be `unique` and is there already.
    fn append(&self, name: &str, line: &str, unique: bool) -> Result<bool> {
        let (file, lock) = (self.folder.join(name), lock_file(&self.folder.join("ledger.lock"))?);
        lock.lock().map_err(at(&self.folder))?;
        let text = match fs::read_to_string(&file) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(at(&file)(cause)),
            text => text.unwrap_or_default(),
        };
        let mut lines: Vec<&str> = text.lines().collect();
        if unique && lines.contains(&line) {
            return Ok(false);
        }
        lines.push(line);
        if lines.len() > 2 * KEPT_LINES {
            return replace(&file, (lines[KEPT_LINES..].join("\n") + "\n").as_bytes(), 0o600)
                .map(|()| true);
        }
        // After a crash the last line may be cut, and must not swallow this one.
        let start = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        let mut open = File::options().create(true).append(true).open(&file).map_err(at(&file))?;
        let written = open.write_all([start, line, "\n"].concat().as_bytes());
        written
            .and_then(|()| if unique { open.sync_data() } else { Ok(()) })
            .map(|()| true)
            .map_err(at(&file))
    }
}
