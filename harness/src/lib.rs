//! Runs two programs against one fake network, and compares what they did.
//!
//! The programs are black boxes. Nothing here knows of specs.

pub mod bench;
mod compare;
pub mod drive;
pub mod explore;
mod fakes;
pub mod interrupt;
pub mod journal;
pub mod message;
pub mod network;
pub mod record;
pub mod report;
pub mod scenario;
pub mod secrets;
pub mod side;

use std::sync::{Mutex, MutexGuard, PoisonError};

use sha2::{Digest, Sha256};

/// Why the harness could not run a side.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused something.
    #[error("cannot {doing}: {cause}")]
    Io {
        /// What was being done.
        doing: String,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The kernel gives no network namespace.
    #[error("cannot give a side a network of its own: {0}")]
    NoIsolation(String),
    /// The workspace is past a limit.
    #[error("{0} is too large to copy for each side: it has more than {1}")]
    WorkspaceTooLarge(String, String),
    /// A signal asked this process to stop.
    #[error("interrupted")]
    Interrupted,
}

/// Says what was being done when an I/O error came.
fn doing(what: impl Into<String>) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::Io { doing: what.into(), cause }
}

/// A number that depends only on `parts`, on every machine and in every release.
fn digest(parts: &[&[u8]]) -> u64 {
    let hash =
        parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0]));
    hash.finalize().iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// The finishing step of SplitMix64: a cheap way to make near numbers far apart.
fn scramble(number: u64) -> u64 {
    let number = (number ^ (number >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ (number >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ (number >> 31)
}

/// A panic elsewhere is reported there, and need not be repeated by each user of the lock.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
