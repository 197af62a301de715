//! Calling a service: from a [`Request`] with spans in it to the value that its answer holds.

mod client;
mod exchange;
mod kept;
mod oauth;
mod paginate;
mod prepare;
pub mod proxy;
mod request;
mod retry;
mod rule;
pub mod url;

pub use client::{Client, Outgoing, Reply, tls_provider};
pub use kept::TOKEN_FOLDER;
pub(crate) use oauth::Tokens;
pub use oauth::{ACCESS_TOKEN, OAuth};
pub use paginate::{Paginate, Turn};
pub use request::{Body, Method, Mode, Request, Setting};
pub use retry::Retry;
pub use rule::{Rule, Test};
