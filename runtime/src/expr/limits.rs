//! Bounds the memory of an evaluation, which the JSONata library does not.
//!
//! Growth over many operations is seen by a thread that watches the process. One operation that would
//! make too much at once is refused beforehand, by the size of what it is given.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use jsonata_core::ast::{AstNode, BinaryOp};
use jsonata_core::evaluator::{CancelToken, EvaluatorError};

use super::functions::{built_in, failure, first};
use super::{MAX_LIST_ITEMS, tree};
use crate::value::{self, Value};
use crate::{cli, json};

/// The largest value, counted as JSON. A value may hold another many times, and so be far larger than
/// the memory that it takes.
const MAX_VALUE_MIB: usize = 120;
pub(super) const MAX_GROWTH_MIB: u64 = 512;
/// The function that [`guard`] calls. No expression can spell it.
pub(super) const WEIGH: &str = "weigh value";
/// The library compares each item of `$distinct` with each other, and cannot be stopped meanwhile.
const MAX_COMPARED: usize = 1000;
const LOOK_EVERY: Duration = Duration::from_millis(10);

/// The library does not look at the time inside one built-in function. Past this, the process ends.
const MAX_LOOKS: u32 = 1500;

type Outcome = Result<Value, EvaluatorError>;

/// The evaluations that are going on, by their numbers.
struct Watched {
    all: BTreeMap<u64, Evaluation>,
    started: u64,
    asleep: bool,
}

struct Evaluation {
    token: CancelToken,
    /// The size of the process when it was first seen, in KiB.
    before: Option<u64>,
    looks: u32,
}

static WATCHED: Mutex<Watched> =
    Mutex::new(Watched { all: BTreeMap::new(), started: 0, asleep: false });
static BUSY: Condvar = Condvar::new();

/// Does `evaluate`, and cancels its token if the process grows too much meanwhile.
pub(super) fn watched<T>(evaluate: impl FnOnce(&CancelToken) -> T) -> T {
    static WATCHER: Once = Once::new();
    WATCHER.call_once(|| _ = std::thread::Builder::new().stack_size(64 << 10).spawn(watch));
    let (token, mut state) = (CancelToken::new(), lock());
    state.started += 1;
    let number = state.started;
    state.all.insert(number, Evaluation { token: token.clone(), before: None, looks: 0 });
    if state.asleep {
        BUSY.notify_one();
    }
    drop(state);
    let result = evaluate(&token);
    lock().all.remove(&number);
    result
}

fn watch() {
    let mut seen = 0;
    loop {
        std::thread::sleep(LOOK_EVERY);
        let mut state = lock();
        if state.all.is_empty() && std::mem::replace(&mut seen, state.started) == state.started {
            state.asleep = true;
            state = BUSY.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.asleep = false;
        }
        let now = (!state.all.is_empty()).then(resident_kib).flatten().unwrap_or_default();
        for Evaluation { token, before, looks } in state.all.values_mut() {
            if now > *before.get_or_insert(now) + (MAX_GROWTH_MIB << 10) {
                token.cancel();
            }
            *looks += 1;
            if *looks > MAX_LOOKS {
                cli::tell(
                    "error: an expression is far past its time limit of 5 s, and cannot be stopped",
                );
                #[expect(clippy::exit, reason = "a thread cannot be ended from outside")]
                std::process::exit(cli::FAILED.into());
            }
        }
    }
}

fn lock() -> MutexGuard<'static, Watched> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn resident_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
}

/// Fails if `data` is larger than [`MAX_VALUE_MIB`].
pub(super) fn check_size(data: &Value) -> Result<(), String> {
    spend(MAX_VALUE_MIB << 20, data, 0).map(drop).ok_or_else(too_large)
}

/// What is left of `room` after about as many bytes as `data` has when it is printed at `depth`. It
/// stops counting when nothing is.
pub fn spend(room: usize, data: &Value, depth: usize) -> Option<usize> {
    let inside = |room, data| jsonata_core::value::with_stack(|| spend(room, data, depth + 1));
    let room = room.checked_sub(2 + 2 * depth)?;
    match data {
        Value::String(text) => room.checked_sub(text.len()),
        Value::Array(items) => items.iter().try_fold(room, inside),
        Value::Object(fields) => fields
            .iter()
            .try_fold(room, |room, (key, at)| inside(room.checked_sub(key.len() + 4)?, at)),
        _ => Some(room),
    }
}

/// Has each operator that unfolds a value weigh it first. Only a function or a variable can double one.
pub(super) fn guard(root: &mut AstNode) {
    let mut can_double = false;
    tree::walk(root, &mut |node, _| {
        can_double |= matches!(
            node,
            AstNode::Lambda { .. } | AstNode::Binary { op: BinaryOp::ColonEqual, .. }
        );
    });
    tree::walk(root, &mut |node, _| {
        use BinaryOp::{ChainPipe, Concatenate, Equal, In, NotEqual};
        let AstNode::Binary { op, lhs, rhs } = node else { return };
        let is_constant = |node: &AstNode| {
            matches!(node, AstNode::String(_) | AstNode::Number(_) | AstNode::Null)
        };
        let operands = match op {
            Concatenate => vec![lhs, rhs],
            Equal | NotEqual | In if !is_constant(lhs) && !is_constant(rhs) => vec![lhs],
            ChainPipe if matches!(**rhs, AstNode::Transform { .. }) => vec![lhs],
            _ => return,
        };
        for operand in operands.into_iter().filter(|operand| can_double && !is_constant(operand)) {
            let args = vec![std::mem::replace(&mut **operand, AstNode::Null)];
            **operand = AstNode::Function { name: WEIGH.to_owned(), args, is_builtin: true };
        }
    });
}

pub(super) fn weigh(args: &[Value]) -> Outcome {
    check_size(first(args)).map(|()| first(args).clone()).map_err(failure)
}

pub(super) fn string(args: &[Value]) -> Outcome {
    weigh(args)?;
    // As a callback of `$map`, it is also given an index and the list.
    built_in("string", if args.get(1).is_some_and(Value::is_number) { &args[..1] } else { args })
}

pub(super) fn join(args: &[Value]) -> Outcome {
    weigh(args)?;
    check_length(first(args).as_array().map_or(0, Vec::len).saturating_mul(text(args, 1).len()))?;
    built_in("join", if args.get(1).is_some_and(Value::is_number) { &args[..1] } else { args })
}

pub(super) fn replace(args: &[Value]) -> Outcome {
    let count = text(args, 0).matches(text(args, 1)).take(most(args, 3)).count();
    check_length(count.saturating_mul(text(args, 2).len()))?;
    built_in("replace", args)
}

pub(super) fn split(args: &[Value]) -> Outcome {
    if text(args, 0).matches(text(args, 1)).take(most(args, 2)).nth(MAX_LIST_ITEMS).is_some() {
        return Err(failure(format!("a list may have at most {MAX_LIST_ITEMS} items")));
    }
    built_in("split", args)
}

pub(super) fn distinct(args: &[Value]) -> Outcome {
    let mut list = weigh(args)?;
    if let Some(items) = list.as_array_mut().filter(|items| items.len() > MAX_COMPARED) {
        let mut seen = HashSet::new();
        items.retain(|item| seen.insert(json::compact(&sorted(item))));
        if items.len() > MAX_COMPARED {
            return Ok(list);
        }
    }
    built_in("distinct", &[list])
}

/// `data` with the keys of each object in order, so that equal values are spelled alike.
fn sorted(data: &Value) -> Value {
    jsonata_core::value::with_stack(|| match data {
        Value::Array(items) => Value::array(items.iter().map(sorted).collect()),
        Value::Object(fields) => value::object(
            fields.iter().map(|(key, at)| (key, sorted(at))).collect::<BTreeMap<_, _>>(),
        ),
        _ => data.clone(),
    })
}

fn text(args: &[Value], position: usize) -> &str {
    args.get(position).and_then(Value::as_str).unwrap_or_default()
}

fn most(args: &[Value], position: usize) -> usize {
    args.get(position).and_then(Value::as_f64).map_or(usize::MAX, |most| most as usize)
}

fn check_length(bytes: usize) -> Result<(), EvaluatorError> {
    if bytes > MAX_VALUE_MIB << 20 { Err(failure(too_large())) } else { Ok(()) }
}

fn too_large() -> String {
    format!("a value is larger than the limit of {MAX_VALUE_MIB} MiB")
}
