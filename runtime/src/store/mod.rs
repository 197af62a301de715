//! State between runs, in SQLite: dedupe keys, remembered values, and runs that wait.

mod commands;
mod database;
mod memory;
mod notify;
mod record;
pub mod runs;
mod seal;
mod steps;

pub use commands::{commands, decide, list_approvals, list_runs, retry, state_get, state_set};
pub use database::{Store, digest};
pub use memory::{Memory, STATE};
pub use notify::{APPROVE_BUTTON, REJECT_BUTTON, SLACK_SIGNING_SECRET};
pub use seal::Sealer;
