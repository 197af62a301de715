//! Which names and functions an expression uses.

use std::collections::HashSet;

use document::Path;
use runtime::expr::tree::{self, AstNode, BinaryOp};
use runtime::prelude::{Expr, Scope, Value};

/// A path that starts at the root of the scope.
#[derive(Clone)]
pub(super) struct Read {
    /// Its leading field names. There is at least one.
    pub(super) names: Vec<String>,
    /// The path is the whole expression, so there is no fallback for when it gives nothing.
    pub(super) needed: bool,
    /// Where the expression stands.
    pub(super) at: Path,
}

/// Names in filters, function bodies and later steps of a path are relative, and are not listed.
pub(super) fn from_root(tree: &mut AstNode, at: &Path) -> Vec<Read> {
    let needed = tree::plain_path(tree).is_some();
    let mut reads = Vec::new();
    let mut pending = vec![tree];
    while let Some(node) = pending.pop() {
        let names: Vec<String> = match &*node {
            AstNode::Name(name) => vec![name.clone()],
            AstNode::Path { steps } => (steps.iter())
                .map_while(|step| match &step.node {
                    AstNode::Name(name) => Some(name.clone()),
                    _ => None,
                })
                // After `@`, a path goes on from where it was, not from the name.
                .take(if steps.iter().any(|step| step.is_tuple) { 1 } else { 3 })
                .collect(),
            _ => Vec::new(),
        };
        let from_root = match node {
            _ if !names.is_empty() => 0,
            AstNode::Lambda { .. } | AstNode::Transform { .. } => 0,
            AstNode::Path { .. } | AstNode::Sort { .. } | AstNode::ObjectTransform { .. } => 1,
            _ => usize::MAX,
        };
        reads.extend((!names.is_empty()).then(|| Read { names, needed, at: at.clone() }));
        pending.extend(tree::children(node).into_iter().take(from_root));
    }
    reads
}

/// A complaint for each call of a function that does not exist.
pub(super) fn unknown_functions(tree: &mut AstNode) -> Vec<String> {
    let (mut bound, mut called) = (HashSet::new(), Vec::new());
    tree::walk(tree, &mut |node, _| match node {
        AstNode::Lambda { params, .. } => bound.extend(params.iter().cloned()),
        AstNode::Binary { op: BinaryOp::ColonEqual, lhs, .. } => {
            if let AstNode::Variable(name) = &**lhs {
                bound.insert(name.clone());
            }
        }
        AstNode::Function { name, is_builtin, .. } => called.push((name.clone(), *is_builtin)),
        _ => {}
    });
    let complain = |(name, has_dollar): (String, bool)| match (has_dollar, is_built_in(&name)) {
        (true, false) if !bound.contains(&name) => Some(format!("there is no function `${name}`")),
        (false, true) => Some(format!("write `${name}`, with its dollar sign")),
        _ => None,
    };
    called.into_iter().filter_map(complain).collect()
}

fn is_built_in(name: &str) -> bool {
    let asked = Expr::new(&format!("$type(${name}) = 'function'"));
    asked.boolean(&Scope::new(Value::Null, 0)).unwrap_or(false)
}
