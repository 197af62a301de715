//! Calling a service: from a [`Request`] with spans in it to the value that its answer holds.

mod client;
mod exchange;
mod oauth;
mod paginate;
mod prepare;
pub mod proxy;
mod request;
mod retry;
mod rule;
pub mod url;

pub use client::{Client, Outgoing, Reply, tls_provider};
pub use oauth::OAuth;
pub use paginate::Paginate;
pub use request::{Body, Method, Mode, Request};
pub use retry::Retry;
pub use rule::{Rule, Test};
