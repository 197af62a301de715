//! JSONata expressions. This is the only module that evaluates through the JSONata library.

mod functions;
pub mod limits;
mod mail;
mod ordering;
pub mod tree;

use std::fmt;
use std::sync::{Arc, OnceLock};

use jsonata_core::ast::AstNode;
use jsonata_core::evaluator::{CancelToken, Context, Evaluator, EvaluatorError, EvaluatorOptions};

use crate::error::{Error, Kind, Result, excerpt};
use crate::scope::Scope;
use crate::value::{self, Value};

const MAX_CHARACTERS: usize = 4000;
const MAX_MILLISECONDS: u64 = 5000;
const MAX_DEPTH: usize = 1000;
const MAX_LIST_ITEMS: usize = 1_000_000;

/// A JSONata expression, parsed once for each place where it is written. Each literal is a line.
#[macro_export]
macro_rules! expr {
    ($($line:literal),+ $(,)?) => {{
        use {std::sync::LazyLock, $crate::expr::Expr};
        static PARSED: LazyLock<Expr> = LazyLock::new(|| Expr::new(concat!($($line, "\n"),+)));
        PARSED.clone()
    }};
}

/// Something that computes a value from a [`Scope`]: JSONata, or plain Rust. Cheap to clone.
#[derive(Clone)]
pub struct Expr(Arc<Inner>);

struct Inner {
    source: String,
    code: Code,
}

type RustCode = dyn Fn(&Scope) -> Result<Value> + Send + Sync;

type ExtraFunction = dyn Fn(&[Value]) -> Value + Send + Sync;

enum Code {
    Jsonata(Box<Compiled>),
    Invalid(String),
    Rust(Box<RustCode>),
}

struct Compiled {
    written: AstNode,
    linked: AstNode,
    functions: Vec<&'static functions::Function>,
    guarded: OnceLock<AstNode>,
    extra: Option<(&'static str, Arc<ExtraFunction>)>,
}

impl Expr {
    /// Parses JSONata. A fault in it shows in [`Expr::problem`], and fails any evaluation.
    pub fn new(source: &str) -> Self {
        let code = parse(source).map_or_else(Code::Invalid, |tree| compile(tree, None));
        Self(Arc::new(Inner { source: source.to_owned(), code }))
    }

    /// Plain Rust in place of JSONata.
    pub fn rust(code: impl Fn(&Scope) -> Result<Value> + Send + Sync + 'static) -> Self {
        Self(Arc::new(Inner { source: "Rust code".to_owned(), code: Code::Rust(Box::new(code)) }))
    }

    /// A syntax tree that may also call `function` by `name`.
    pub fn extended(tree: AstNode, name: &'static str, function: Arc<ExtraFunction>) -> Self {
        Self(Arc::new(Inner {
            source: name.to_owned(),
            code: compile(tree, Some((name, function))),
        }))
    }

    /// The text as written.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// Why this expression cannot run.
    pub fn problem(&self) -> Option<&str> {
        match &self.0.code {
            Code::Invalid(problem) => Some(problem),
            _ => None,
        }
    }

    /// The syntax tree as written.
    pub fn tree(&self) -> Option<&AstNode> {
        match &self.0.code {
            Code::Jsonata(compiled) => Some(&compiled.written),
            _ => None,
        }
    }

    /// The name of the function whose result this expression gives.
    pub fn outermost_call(&self) -> Option<&str> {
        tree::outermost_call(self.tree()?)
    }

    /// The value, which may be nothing.
    pub fn evaluate(&self, scope: &Scope) -> Result<Value> {
        match &self.0.code {
            Code::Jsonata(compiled) => compiled.evaluate(scope).map_err(|why| self.error(&why)),
            Code::Invalid(problem) => Err(self.error(problem)),
            Code::Rust(code) => code(scope),
        }
    }

    /// The value, where nothing is an error.
    pub fn value(&self, scope: &Scope) -> Result<Value> {
        let found = self.evaluate(scope)?;
        if found.is_undefined() { Err(self.unexpected(&found, "a value")) } else { Ok(found) }
    }

    /// The value, which must be `true` or `false`.
    pub fn boolean(&self, scope: &Scope) -> Result<bool> {
        let found = self.evaluate(scope)?;
        found.as_bool().ok_or_else(|| self.unexpected(&found, "true or false"))
    }

    pub(crate) fn unexpected(&self, found: &Value, wanted: &str) -> Error {
        self.error(&format!("it gave {}, and {wanted} is needed", value::describe(found)))
    }

    fn error(&self, why: &str) -> Error {
        Error::new(Kind::Expression, format!("`{}`: {why}", excerpt(self.source(), 120)))
    }
}

impl Compiled {
    fn evaluate(&self, scope: &Scope) -> Result<Value, String> {
        if let Some(found) = tree::follow_plain_path(&self.linked, &scope.root) {
            return Ok(found.clone());
        }
        let found = limits::watched(|token| {
            let outgrown =
                || format!("it took more memory than the limit of {} MiB", limits::MAX_GROWTH_MIB);
            self.run(scope, token).map_err(|why| match why.message() {
                _ if token.is_cancelled() => outgrown(),
                deep if deep.starts_with("D1011") => {
                    format!("it goes deeper than the limit of {MAX_DEPTH} levels")
                }
                other => other.to_owned(),
            })
        })?;
        limits::check_size(&found)?;
        Ok(plain(&found, 0)?.unwrap_or(found))
    }

    fn run(&self, scope: &Scope, token: &CancelToken) -> Result<Value, EvaluatorError> {
        let options = EvaluatorOptions {
            timeout_ms: Some(MAX_MILLISECONDS),
            max_stack_depth: Some(MAX_DEPTH),
            max_sequence_length: Some(MAX_LIST_ITEMS),
            cancel: Some(token.clone()),
        };
        let mut evaluator = Evaluator::with_options(Context::new(), options);

        for function in &self.functions {
            function.register(&mut evaluator, scope.started_ms)?;
        }
        if let Some((name, function)) = self.extra.clone() {
            evaluator.register_fn(name, move |arguments: &[Value]| Ok(function(arguments)))?;
        }
        if !value::any_wide() {
            return evaluator.evaluate(&self.linked, &scope.root);
        }
        ordering::register(&mut evaluator)?;
        let guarded = self.guarded.get_or_init(|| ordering::guard(&self.linked));
        evaluator.evaluate(guarded, &scope.root)
    }
}

fn parse(source: &str) -> Result<AstNode, String> {
    if source.trim().is_empty() {
        return Err("the expression is empty".to_owned());
    }
    if source.trim().chars().count() > MAX_CHARACTERS {
        return Err(format!("an expression may have at most {MAX_CHARACTERS} characters"));
    }
    let mut written = jsonata_core::parser::parse(source).map_err(|error| error.to_string())?;
    tree::refusal(&mut written, source).map_or(Ok(written), Err)
}

fn compile(written: AstNode, extra: Option<(&'static str, Arc<ExtraFunction>)>) -> Code {
    let mut linked = written.clone();
    limits::guard(&mut linked);
    let functions = functions::link(&mut linked);
    Code::Jsonata(Box::new(Compiled {
        written,
        linked,
        functions,
        guarded: OnceLock::new(),
        extra,
    }))
}

/// A result as plain JSON, if it is not so already. JSONata marks the lists that it builds, and a
/// marked list would act differently in a later expression.
fn plain(found: &Value, depth: usize) -> Result<Option<Value>, String> {
    let mut changed = None;
    match found {
        _ if depth > MAX_DEPTH / 4 => return Err("the result is nested too deeply".to_owned()),
        Value::Array(items) => {
            if items.sequence || items.cons || items.keep_singleton || items.outer_wrapper {
                changed = Some(Value::array(items.to_vec()));
            }
            for (index, item) in items.iter().enumerate() {
                let Some(item) = plain(item, depth + 1)? else { continue };
                if let Some(items) = changed.get_or_insert_with(|| found.clone()).as_array_mut() {
                    items[index] = item;
                }
            }
        }
        Value::Object(fields) => {
            for (index, field) in fields.values().enumerate() {
                let Some(field) = plain(field, depth + 1)? else { continue };
                if let Some(fields) = changed.get_or_insert_with(|| found.clone()).as_object_mut() {
                    fields[index] = field;
                }
            }
        }
        Value::Undefined if depth > 0 => changed = Some(Value::Null),
        Value::Number(number) if !number.is_finite() => {
            return Err("the result is not a finite number; is a divisor zero?".to_owned());
        }
        _ if found.is_function() => return Err("the result is a function".to_owned()),
        _ => {}
    }
    Ok(changed)
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.tree().is_some() && self.source() == other.source())
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expr!({:?})", self.source())
    }
}
