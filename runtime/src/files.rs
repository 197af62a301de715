//! Where state is kept between runs, and how its files are written and locked.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Kind, Result};
use crate::http::url;

/// The variable that names the folder of all jobs' state.
pub const STATE_VARIABLE: &str = "LOCKSTEP_STATE_DIR";

const MAX_MIB: u64 = 64;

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

/// The folder of the workflow `id`, below `root` or else the usual one.
pub fn state_folder(root: Option<&Path>, id: &str) -> Result<PathBuf> {
    Ok(root.map_or_else(state_root, |root| Ok(root.to_owned()))?.join(key(id)))
}

/// What sets the files of a shard apart from those of the others.
pub fn shard_suffix(shard: Option<(u64, u64)>) -> String {
    shard.map(|(share, shares)| format!("-{share}-of-{shares}")).unwrap_or_default()
}

/// `id` as one word that is safe in a path and in a crontab's comment.
pub fn key(id: &str) -> String {
    url::encode_form(id).replace('.', "%2E").replace('*', "%2A")
}

/// The text of a file that a user gave, without its byte order mark.
pub fn read_text(file: &Path) -> Result<String> {
    let refuse = |why: String| Error::new(Kind::Setup, why);
    let mut bytes = Vec::new();
    let read =
        File::open(file).and_then(|open| open.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| refuse(cause.to_string()))? as u64 > MAX_MIB << 20 {
        return Err(refuse(format!("it is larger than the limit of {MAX_MIB} MiB")));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| refuse("it is not UTF-8 text; save it as UTF-8".to_owned()))?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// Names the file that an I/O error is about.
pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Error + '_ {
    move |cause| Error::new(Kind::Setup, format!("{}: {cause}", path.display()))
}

/// Writes `file` whole or not at all. The caller holds a lock.
pub fn replace(file: &Path, bytes: &[u8], mode: u32) -> Result<()> {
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
pub fn lock_file(file: &Path) -> Result<File> {
    let open = || {
        file.parent().map_or(Ok(()), |folder| {
            std::os::unix::fs::DirBuilderExt::mode(fs::DirBuilder::new().recursive(true), 0o700)
                .create(folder)
        })?;
        File::options().create(true).append(true).open(file)
    };
    open().map_err(at(file))
}
