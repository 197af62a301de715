//! One file for each command. The doc comment on its `Args` is its `--help`.

pub(crate) mod check;
pub(crate) mod completions;
pub(crate) mod deploy;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod export;
pub(crate) mod fake;
pub(crate) mod lock;
pub(crate) mod prompt;
pub(crate) mod run;
pub(crate) mod scaffold;
pub(crate) mod schema;
pub(crate) mod serve;
pub(crate) mod state;
pub(crate) mod templates;
pub(crate) mod ui;
pub(crate) mod verify;
