//! This crate's own source, which the exporter copies into each export.

use include_dir::{Dir, include_dir};

static SOURCE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src");

/// Every source file, as its path below `src` and its text, in path order.
pub fn files() -> Vec<(String, &'static str)> {
    let mut files = Vec::new();
    let mut folders = vec![&SOURCE];
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        files.extend(folder.files().filter_map(|file| {
            let path = file.path().to_str()?.replace('\\', "/");
            path.ends_with(".rs").then_some((path, file.contents_utf8()?))
        }));
    }
    files.sort();
    files
}
