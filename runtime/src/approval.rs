//! Asking a person.

use crate::error::Result;
use crate::http::{Outgoing, Request};
use crate::run::Run;

impl Run {
    pub(crate) fn release(&mut self, _request: &Request, _outgoing: &Outgoing) -> Result<()> {
        Ok(())
    }
}
