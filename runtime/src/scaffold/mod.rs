//! Copying files with placeholders in them into a project.

mod areas;
mod changes;
mod derive;
mod names;
mod step;
mod unfinished;

use std::borrow::Cow;

use base64::Engine;

pub use areas::area_names;
pub use changes::{Change, Changes, Effect, Job, replace_file};
pub use derive::{Values, package_name, package_values, path_values};
pub use names::{Names, key_problem};
pub use step::Scaffold;
pub use unfinished::todo_lines;

/// The files of a scaffold, from a folder of this package: `sources! { "folder": "key" => "path" }`.
/// A binary file is kept as text, and is written `"path" + ".base64"`.
#[macro_export]
macro_rules! sources {
    ($folder:literal: $($key:literal => $path:literal $(+ $suffix:literal)?),* $(,)?) => {
        vec![$($crate::scaffold::Source::embedded(
            $key,
            $path,
            include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder, "/", $path, $($suffix)?)),
            concat!($($suffix)?),
        )),*]
    };
}

/// One file of a scaffold.
#[derive(Clone, Debug)]
pub struct Source {
    /// What later steps call it.
    pub key: String,
    /// Where it goes below the target, before its placeholders are filled.
    pub path: String,
    /// Its content.
    pub bytes: Cow<'static, [u8]>,
    /// Whether it is a program.
    pub executable: bool,
}

impl Source {
    /// A file that is part of the program. See [`sources!`].
    pub fn embedded(key: &str, path: &str, bytes: &'static [u8], suffix: &str) -> Self {
        let decode = || base64::engine::general_purpose::STANDARD.decode(bytes.trim_ascii()).ok();
        let bytes = (suffix == ".base64").then(decode).flatten().map_or(bytes.into(), Cow::Owned);
        Self { key: key.to_owned(), path: path.to_owned(), bytes, executable: false }
    }

    /// Its content, unless it is binary, and so is copied as it is.
    pub fn text(&self) -> Option<&str> {
        const BINARY: &str = "db eot gif gz ico jpeg jpg pdf png sqlite ttf webp woff woff2 zip";
        let extension = self.path.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_binary = BINARY.split(' ').any(|known| known.eq_ignore_ascii_case(extension));
        crate::project::as_text(&self.bytes).filter(|_| !is_binary)
    }
}
