//! What a workflow needs in order to run: values, expressions, HTTP, secrets and a clock.
//!
//! lockstep's engine links this crate, and each export holds a copy of the modules that it uses.

pub mod approval;
pub mod cli;
pub mod clock;
pub mod context;
pub mod env;
pub mod error;
pub mod expr;
pub mod files;
pub mod foreach;
pub mod history;
pub mod html;
pub mod http;
pub mod json;
pub mod mask;
pub mod model;
pub mod outcome;
pub mod path;
pub mod project;
pub mod run;
pub mod scaffold;
pub mod schedule;
pub mod schema;
pub mod scope;
mod secrets;
pub mod serve;
pub mod sources;
mod steps;
pub mod store;
pub mod template;
pub mod text;
pub mod update;
pub mod value;
pub mod vars;
pub mod workflow;

/// Everything that workflow code names.
pub mod prelude {
    pub use crate::context::{Prompts, Role, Turn, prompts};
    pub use crate::error::{Error, Flow, Halt, Kind, Result};
    pub use crate::expr::Expr;
    pub use crate::foreach::{Foreach, OnError};
    pub use crate::http::{Body, Method, Mode, OAuth, Paginate, Request, Retry, Rule};
    pub use crate::model::{Ask, Model, Provider};
    pub use crate::path::extract;
    pub use crate::run::{Run, Workflow};
    pub use crate::scaffold::{Scaffold, scaffold_files};
    pub use crate::schedule::{Overlap, Schedule};
    pub use crate::scope::Scope;
    pub use crate::serve::{Auth, Newness, Poll, Signature, Trigger, Webhook};
    pub use crate::store::Memory;
    pub use crate::template::{Template, number, slack};
    pub use crate::text::Text;
    pub use crate::update::Update;
    pub use crate::value::Value;
    pub use crate::vars::{Var, VarType};
    pub use crate::{expr, list, object, text};
}
