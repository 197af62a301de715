//! The shape of a `copy`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Copying {
    /// Files or folders beside the spec, each under the key by which later steps name it.
    #[schemars(extend("minProperties" = 1))]
    pub(crate) from: IndexMap<String, String>,
    /// The folder of the project to copy into, with `{{ }}` spans; its root unless given.
    pub(crate) to: Option<String>,
    /// The value of each placeholder's key, with `{{ }}` spans.
    #[serde(default)]
    pub(crate) set: IndexMap<String, String>,
    /// A path that gives group-name, target-name and target-dir.
    pub(crate) path: Option<NamedPath>,
    /// Endings of which the package's name must have one, which service-name leaves out.
    #[serde(default)]
    pub(crate) package_suffix: Vec<String>,
    /// Other texts, each with what replaces it.
    #[serde(default)]
    pub(crate) replace: IndexMap<String, String>,
    /// Whose areas are filled; the agent's id unless given.
    pub(crate) id: Option<String>,
    /// Globs of what to leave out of a folder.
    #[serde(default)]
    pub(crate) skip: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NamedPath {
    /// The path, with `{{ }}` spans.
    pub(crate) value: String,
    /// What it must start with, such as `./jobs/`.
    pub(crate) prefix: Option<String>,
    /// What it must end with, such as `.ts`.
    pub(crate) suffix: Option<String>,
}
