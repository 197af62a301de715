//! Trying again, for a tool and for a loop alike.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::run::Run;

/// How often, and after what waits, a failure is tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    /// Attempts after the first.
    pub max: u32,
    /// The first wait.
    pub base_ms: u64,
    /// The longest wait. A service that asks for more is not tried again.
    pub max_delay_ms: u64,
    /// Whether each wait is twice the one before.
    pub doubles: bool,
}

impl Retry {
    /// Up to `max` more attempts, with waits that start at `base_ms` and double.
    pub fn exponential(max: u32, base_ms: u64, max_delay_ms: u64) -> Self {
        Self { max, base_ms, max_delay_ms, doubles: true }
    }

    /// Up to `max` more attempts, `base_ms` apart.
    pub fn fixed(max: u32, base_ms: u64, max_delay_ms: u64) -> Self {
        Self { max, base_ms, max_delay_ms, doubles: false }
    }

    fn wait(self, retries_so_far: u32, error: &Error) -> Option<Duration> {
        let longest = Duration::from_millis(self.max_delay_ms);
        let asked = error.retry_after.filter(|asked| *asked <= longest)?;
        let factor = if self.doubles { 2_u64.saturating_pow(retries_so_far) } else { 1 };
        let backoff = Duration::from_millis(self.base_ms.saturating_mul(factor));
        (retries_so_far < self.max).then(|| backoff.min(longest).max(asked))
    }
}

impl Run {
    pub(crate) fn retrying<T>(
        &mut self,
        retry: Option<Retry>,
        mut attempt: impl FnMut(&mut Run) -> Result<T>,
    ) -> Result<T> {
        let mut retries = 0;
        loop {
            let mut error = match attempt(self) {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            let Some(wait) = retry.and_then(|retry| retry.wait(retries, &error)) else {
                if retries > 0 {
                    error.message += &format!(" (after {} attempts)", retries + 1);
                }
                return Err(error);
            };
            self.wait(wait);
            retries += 1;
        }
    }
}
