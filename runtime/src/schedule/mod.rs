//! Running on a schedule: when it is due, doing so once, and installing into cron.

mod commands;
pub mod crontab;
pub mod install;
mod job;
mod ledger;
mod times;

pub use commands::commands;
pub use job::{Job, stop_signal};
pub use times::{Cron, Overlap, Schedule, Times};
