//! Writes a file whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::failure::{Failure, Outcome};

/// A file that exists keeps its permissions, unless others are given, and a link to it stays one.
pub(crate) fn replace_file(
    file: &Path,
    text: impl AsRef<[u8]>,
    permissions: Option<Permissions>,
) -> Outcome<()> {
    let write = || {
        let file = file.canonicalize().or_else(|_| std::path::absolute(file))?;
        if file.exists() && !file.is_file() {
            return fs::write(file, text);
        }
        let new = written_beside(&file, text)?;
        if let Some(permissions) = permissions.or(file.metadata().ok().map(|old| old.permissions()))
        {
            new.as_file().set_permissions(permissions)?;
        }
        new.persist(file).map(drop).map_err(|error| error.error)
    };
    write().map_err(Failure::writing(file))
}

/// `text` on disk, ready to take the place of `file`.
pub(crate) fn written_beside(file: &Path, text: impl AsRef<[u8]>) -> io::Result<NamedTempFile> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut new =
        tempfile::Builder::new().prefix(".lockstep-").make_in(folder, |at| File::create_new(at))?;
    new.write_all(text.as_ref())?;
    new.as_file().sync_all().map(|()| new)
}
