//! The file that holds a refresh token which a service gave in place of the one in the environment.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files;

/// The folder, within a workflow's state, that holds its refresh tokens.
pub const TOKEN_FOLDER: &str = "tokens";

/// One variable's file. It is locked while this lives, since a refresh token may be good only once.
pub(super) struct Kept {
    file: PathBuf,
    /// Stands for the variable's value, so that a new value there is noticed.
    ancestor: String,
    _lock: File,
}

impl Kept {
    pub(super) fn lock(state: &Path, variable: &str, given: &str) -> Result<Self> {
        let folder = state.join(TOKEN_FOLDER);
        let lock = files::lock_file(&folder.join(".lock"))?;
        lock.lock().map_err(files::at(&folder))?;
        Ok(Self { file: folder.join(files::key(variable)), ancestor: checksum(given), _lock: lock })
    }

    /// The token, if there is one that descends from the variable's present value.
    pub(super) fn read(&self) -> Result<Option<String>> {
        let text = match fs::read_to_string(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(files::at(&self.file))?,
        };
        let own = text.split_once('\n').filter(|(ancestor, _)| *ancestor == self.ancestor);
        Ok(own.map(|(_, token)| token.to_owned()))
    }

    pub(super) fn write(&self, token: &str) -> Result<()> {
        files::replace(&self.file, format!("{}\n{token}", self.ancestor).as_bytes(), 0o600)
    }
}

/// FNV-1a. The standard library's hasher may change with the compiler, which would lose the token.
fn checksum(text: &str) -> String {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, mix))
}
