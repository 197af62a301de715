//! Serving a workflow: its trigger, its approvals, and the runs that they start.

mod commands;
mod listen;
mod poll;
mod routes;
mod server;
mod signature;
mod webhook;

use crate::error::Result;
use crate::run::Run;
use crate::schedule::Schedule;
use crate::value::Value;

pub use commands::commands;
pub use listen::MAX_BODY_BYTES;
pub use poll::{Newness, Poll};
pub use routes::TOKEN_VARIABLE;
pub use server::{Options, serve};
pub use signature::Signature;
pub use webhook::{Auth, Webhook};

/// The call that a poll makes.
pub type Fetch<'a> = dyn Fn(&mut Run) -> Result<Value> + Sync + 'a;

/// What starts a server's runs.
pub enum Trigger<'a> {
    /// Nothing. The server only takes decisions on runs that were started by hand.
    Manual,
    /// A request.
    Webhook(Box<Webhook>),
    /// Each new item that a call gives.
    Poll(Poll, &'a Fetch<'a>),
    /// The time.
    Schedule(Box<Schedule>),
}

impl From<Webhook> for Trigger<'_> {
    fn from(webhook: Webhook) -> Self {
        Self::Webhook(Box::new(webhook))
    }
}

impl From<Schedule> for Trigger<'_> {
    fn from(schedule: Schedule) -> Self {
        Self::Schedule(Box::new(schedule))
    }
}
