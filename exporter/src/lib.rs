//! Compiles a plan into a standalone Cargo project, writes it without losing an edit, and builds it.

pub mod cache;
pub mod deploy;
pub mod diagram;
mod emit;
mod exchange;
pub mod folder;
mod lockfile;
mod project;
mod rust;

pub use project::{Project, generate};

use std::path::{Path, PathBuf};

/// Why an export could not be made, written or built.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// Writing would destroy files that are not as lockstep left them.
    #[error("nothing was written, because these files would be lost:\n{}", folder::list(.0))]
    Conflicts(Vec<folder::Conflict>),
    /// The folder was written by a later lockstep.
    #[error("{} was written by a newer lockstep", .0.display())]
    NewerFormat(PathBuf),
    /// `cargo` or `rustc` could not be started.
    #[error("cannot run `{0}`: {1}; building an export needs Rust, from https://rustup.rs")]
    Toolchain(&'static str, std::io::Error),
    /// The project does not compile. This is what Cargo said.
    #[error("{0}")]
    Build(String),
    /// The target cannot run this spec as it is meant.
    #[error("{0}")]
    Undeployable(String),
    /// One of lockstep's own assets is broken.
    #[error("this is a bug in lockstep: {0}")]
    Bug(String),
}

/// Names the file that an I/O error is about.
fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Error + '_ {
    move |cause| Error::Io { path: path.to_owned(), cause }
}
