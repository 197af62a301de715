//! The folder of a user's own component, and its digest.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

pub(super) const MANIFEST: &str = "component.yaml";

const IGNORED: [&str; 2] = ["node_modules", ".DS_Store"];
const MAX_FILES: usize = 2000;
const MAX_MIB: u64 = 50;

pub(super) fn path(home: &Path, parts: [&str; 3]) -> PathBuf {
    parts.iter().fold(home.join("components"), |path, part| path.join(part))
}

/// One hash over the path and the hash of each file, in the order of the paths.
pub(super) fn digest(folder: &Path) -> io::Result<String> {
    let (mut files, mut bytes) = (Vec::new(), 0);
    let mut pending = vec![(String::new(), folder.to_owned())];
    while let Some((relative, path)) = pending.pop() {
        let about = path.symlink_metadata().map_err(naming(&path))?;
        if about.is_dir() {
            for entry in fs::read_dir(&path).map_err(naming(&path))? {
                let entry = entry.map_err(naming(&path))?;
                let name = entry.file_name().to_string_lossy().into_owned();
                if !IGNORED.contains(&name.as_str()) {
                    let joint = if relative.is_empty() { "" } else { "/" };
                    pending.push((format!("{relative}{joint}{name}"), entry.path()));
                }
            }
            continue;
        }
        if !about.is_file() {
            return Err(naming(&path)(io::Error::other("a component holds no links or devices")));
        }
        bytes += about.len();
        files.push((relative, path));
        if files.len() > MAX_FILES || bytes > MAX_MIB << 20 {
            let why = format!("a component holds at most {MAX_FILES} files and {MAX_MIB} MiB");
            return Err(io::Error::other(why));
        }
    }
    files.sort();
    let mut whole = Sha256::new();
    for (relative, path) in files {
        let content = fs::read(&path).map_err(naming(&path))?;
        whole.update(format!("{relative}\0{}\n", hex(&Sha256::digest(content))));
    }
    Ok(format!("sha256:{}", hex(&whole.finalize())))
}

fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |cause| io::Error::other(format!("{}: {cause}", path.display()))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
