//! A run's secrets, and the hosts that each may go to.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use crate::env::Env;
use crate::error::{Error, Kind, Result};
use crate::http::Tokens;
use crate::mask::Masker;
use crate::value::Value;

pub(crate) struct Secrets {
    values: Vec<(String, String)>,
    pub(crate) masker: Masker,
    pub(crate) tokens: Tokens,
    /// Each secret's name, with a host that a tool naming it has called.
    homes: Mutex<BTreeSet<(String, String)>>,
}

/// One request's view of the secrets.
pub(crate) struct Destination<'a> {
    pub(crate) secrets: &'a Secrets,
    /// The secrets that the request's tool names.
    pub(crate) named: &'a [&'a str],
    /// Unknown while the URL itself is first filled.
    pub(crate) host: Option<&'a str>,
}

impl Secrets {
    /// Reads those of `names` that `env` has.
    pub(crate) fn read<'a>(names: impl Iterator<Item = &'a str>, env: &Env) -> Self {
        let values = names.filter_map(|name| Some((name.to_owned(), env.secret(name)?.to_owned())));
        let values: Vec<(String, String)> = values.collect();
        let masker = Masker::new(values.iter().map(|(name, value)| (&**name, &**value)));
        Self { values, masker, tokens: Tokens::default(), homes: Mutex::default() }
    }

    pub(crate) fn get(&self, name: &str) -> Result<&str> {
        let found = self.values.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| value.as_str()).ok_or_else(|| {
            Error::new(Kind::Setup, format!("${{{name}}} is not among the workflow's secrets"))
        })
    }

    pub(crate) fn note_home(&self, names: &[&str], host: &str) {
        let mut homes = self.homes.lock().unwrap_or_else(PoisonError::into_inner);
        homes.extend(names.iter().map(|name| ((*name).to_owned(), host.to_owned())));
    }
}

impl Destination<'_> {
    pub(crate) fn secret(&self, name: &str) -> Result<String> {
        self.secrets.get(name).map(str::to_owned)
    }

    /// `data` without the secrets that belong to other hosts, if it holds any: a service may echo
    /// its key, and a later step may pass that answer on.
    pub(crate) fn mask_foreign(&self, data: &Value) -> Option<Value> {
        let host = self.host?;
        self.secrets.masker.value_where(data, &|name| {
            let homes = self.secrets.homes.lock().unwrap_or_else(PoisonError::into_inner);
            let at_home = homes.contains(&(name.to_owned(), host.to_owned()));
            !(self.named.contains(&name) || at_home)
        })
    }
}
