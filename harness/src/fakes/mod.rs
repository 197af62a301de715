//! Built-in fakes of the services that built-in components and model steps call.
//!
//! Each checks that a credential is there, refuses what the service refuses, and derives what it
//! makes up from the request's content, never from the order of arrival. What a fake does not know
//! it leaves unanswered.

mod alpha_vantage;
mod model;
mod postgrest;
mod sample;
mod slack;
mod supabase;

use jiff::Timestamp;

use crate::message::{Request, Response};

/// The state of every fake, for one side.
pub(crate) struct Fakes {
    now: Timestamp,
    slack: slack::Slack,
    supabase: supabase::Supabase,
}

impl Fakes {
    pub(crate) fn new(now: Timestamp) -> Self {
        Self { now, slack: slack::Slack::default(), supabase: supabase::Supabase::default() }
    }

    pub(crate) fn answer(&mut self, request: &Request) -> Option<Response> {
        match request.host().as_str() {
            "www.alphavantage.co" => alpha_vantage::answer(request, self.now),
            "slack.com" => self.slack.answer(request, self.now),
            "hooks.slack.com" => slack::answer_webhook(request),
            host if host.ends_with(".supabase.co") => self.supabase.answer(request),
            _ => model::answer(request),
        }
    }
}
