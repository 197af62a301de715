//! OAuth 2.

/// How an access token is obtained.
pub struct OAuth;
