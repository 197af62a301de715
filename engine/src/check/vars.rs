//! Checks and lowers vars.

use document::{Json, Path};
use runtime::prelude::{Var, VarType};

use super::lower::{Lower, literal, reference};
use crate::spec::{self, ItemKind, VarKind};

impl Lower<'_> {
    pub(super) fn var(&mut self, name: &str, var: &spec::Var) -> Var {
        let at = Path::root().key("vars").key(name);
        self.identifier_key(name, &at);
        if var.items.is_some() && var.kind != VarKind::List {
            self.problems.add(&at.key("items"), "`items` goes only with `type: list`");
        }
        let kind = match (var.kind, var.items) {
            (VarKind::String, _) => VarType::String,
            (VarKind::Number, _) => VarType::Number,
            (VarKind::List, Some(ItemKind::Number)) => VarType::Numbers,
            (VarKind::List, _) => VarType::Strings,
        };
        let Some(default) = var.default.as_ref().filter(|default| **default != Json::Null) else {
            return Var::required(name, kind);
        };
        if let Some(variable) = default.as_str().and_then(reference) {
            return Var::from_env(name, kind, &variable);
        }
        let default = self.typed(default, kind, &at.key("default")).unwrap_or_else(|| {
            // A stand-in for a misspelt type says nothing about the default.
            if matches!(self.document.scalar(&at.key("type")), Some("string" | "number" | "list")) {
                self.problems
                    .add(&at.key("default"), format!("the default must be {}", kind.describe()));
            }
            Json::Null
        });
        Var::new(name, kind, literal(&default))
    }

    fn typed(&self, given: &Json, kind: VarType, at: &Path) -> Option<Json> {
        let item_kind = match (kind, given) {
            (VarType::String, _) => {
                return Some(self.as_text(given, at)).filter(|t| t.as_str().is_some());
            }
            (VarType::Number, Json::Number(_)) => return Some(given.clone()),
            (VarType::Strings, Json::List(_)) => VarType::String,
            (VarType::Numbers, Json::List(_)) => VarType::Number,
            _ => return None,
        };
        let item = |(index, item)| self.typed(item, item_kind, &at.index(index));
        given.items().iter().enumerate().map(item).collect::<Option<_>>().map(Json::List)
    }
}
