//! Loops: one body, run for each item of a list, in turn or on a pool of threads.

mod queue;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use crate::clock::Clock;
use crate::error::{Error, Flow, Halt, Kind, Result};
use crate::expr::Expr;
use crate::http::Retry;
use crate::outcome::Entry;
use crate::run::{AwaitTurn, Item, Run};
use crate::scope::Scope;
use crate::template::Template;
use crate::value::{self, Value};
use queue::Queue;

/// What to loop over, and how.
#[derive(Clone, Debug)]
pub struct Foreach {
    /// The name by which the body reads its item.
    pub item: String,
    /// The list. No match is an empty one, and a lone value a list of one.
    pub items: Expr,
    /// How many items are worked on at once.
    pub concurrency: usize,
    /// What a failed item does to the rest.
    pub on_error: OnError,
    /// How a failed step is tried again, where that is safe.
    pub retry: Option<Retry>,
    /// The steps whose outputs `results` holds. By default, all.
    pub keep: Option<Vec<String>>,
    /// What decides the shard of an item, if the items may be shared out.
    pub shard: Option<Expr>,
}

/// What a failed item does to the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    /// No new item starts, and the run fails.
    Fail,
    /// The item is listed under `errors`, and the rest go on.
    Continue,
}

impl Foreach {
    /// A loop that takes `items` in turn, and fails at the first that fails.
    pub fn new(item: &str, items: Expr) -> Self {
        let item = item.to_owned();
        Self {
            item,
            items,
            concurrency: 1,
            on_error: OnError::Fail,
            retry: None,
            keep: None,
            shard: None,
        }
    }

    /// Works on this many items at once.
    pub fn concurrency(&mut self, items: usize) {
        self.concurrency = items;
    }

    /// Sets what a failed item does to the rest.
    pub fn on_error(&mut self, policy: OnError) {
        self.on_error = policy;
    }

    /// Tries a failed step again, where that is safe.
    pub fn retry(&mut self, retry: Retry) {
        self.retry = Some(retry);
    }

    /// Adds a step to those whose outputs `results` holds.
    pub fn keep(&mut self, step: &str) {
        self.keep.get_or_insert_default().push(step.to_owned());
    }

    /// Lets `--shard` share the items out. Those with the same `key` go to the same shard.
    pub fn shard_by(&mut self, key: Expr) {
        self.shard = Some(key);
    }

    /// Leaves every entry of `results` empty.
    pub fn keep_nothing(&mut self) {
        self.keep = Some(Vec::new());
    }
}

/// One loop, as its items see it.
struct Loop<'a> {
    name: &'a str,
    each: &'a Foreach,
    body: &'a (dyn Fn(&mut Run) -> Flow + Sync),
}

impl Run {
    /// Runs `body` for each item. The output lists `results`, `errors` and `skipped` in item order.
    pub fn foreach(
        &mut self,
        name: &str,
        each: &Foreach,
        body: impl Fn(&mut Run) -> Flow + Sync,
    ) -> Flow {
        if self.recall(name)?.is_some() {
            return Ok(());
        }
        let items = match self.or_fail(name, each.items.evaluate(&self.scope))? {
            Value::Undefined | Value::Null => Vec::new(),
            Value::Array(items) => items.into_vec(),
            lone => vec![lone],
        };
        let looped = Loop { name, each, body: &body };
        let items = looped.own_share(self, items);
        let items = self.or_fail(name, items)?;
        let endings = if each.concurrency > 1 {
            let endings = looped.run_on_pool(self, &items);
            self.or_fail(name, endings)?
        } else {
            looped.run_in_turn(self, &items)
        };
        let output = looped.gather(self, items, endings);
        self.finish(name, output)
    }
}

impl Loop<'_> {
    /// By content and not by position, since each shard fetches the list at its own time.
    fn own_share(&self, run: &Run, items: Vec<Value>) -> Result<Vec<Value>> {
        let (Some(key), Some((share, shares))) = (&self.each.shard, run.shard()) else {
            return Ok(items);
        };
        let (mut scope, mut own) = (run.scope.clone(), Vec::new());
        for item in items {
            scope.insert(&self.each.item, item.clone());
            // FNV-1a, which is the same on every machine and in every release.
            let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
            let hash = value::to_text(&key.value(&scope)?).bytes().fold(0xcbf2_9ce4_8422_2325, mix);
            own.extend(((hash ^ (hash >> 32)) % shares == share).then_some(item));
        }
        Ok(own)
    }

    fn run_in_turn(&self, run: &mut Run, items: &[Value]) -> Vec<Flow<Value>> {
        let mut endings = Vec::with_capacity(items.len());
        for (index, item) in items.iter().enumerate() {
            let ending = self.run_item(run, index, item.clone(), None);
            let stops = self.stops_after(&ending);
            endings.push(ending);
            if stops {
                break;
            }
        }
        endings
    }

    /// Gives the outputs to keep, and leaves the scope as it was.
    fn run_item(
        &self,
        run: &mut Run,
        index: usize,
        item: Value,
        await_turn: Option<Arc<AwaitTurn>>,
    ) -> Flow<Value> {
        let outer = run.scope.root.as_object().map_or(0, |fields| fields.len());
        run.scope.insert(&self.each.item, item);
        let this = Item { of: self.name.to_owned(), index, retry: self.each.retry, await_turn };
        let enclosing = run.item.replace(this);
        let others = run.at_end.len();
        let ending = (self.body)(run);
        let ending = run.wind_up(others, ending);
        run.item = enclosing;
        let own = run.scope.root.as_object_mut().into_iter().flat_map(|all| all.drain(outer..));
        let keeps = |step: &String| self.each.keep.as_ref().is_none_or(|keep| keep.contains(step));
        let kept = value::object(own.skip(1).filter(|(step, _)| keeps(step)));
        match ending {
            Ok(()) | Err(Halt::Completed) => Ok(kept),
            Err(halt) => Err(halt),
        }
    }

    fn stops_after<T>(&self, ending: &Flow<T>) -> bool {
        self.each.on_error == OnError::Fail && matches!(ending, Err(Halt::Failed { .. }))
    }

    /// Values cannot cross threads, so each worker copies the outer scope, once.
    fn run_on_pool(&self, run: &mut Run, items: &[Value]) -> Result<Vec<Flow<Value>>> {
        let items: Vec<Template> = items.iter().map(Template::from).collect();
        let (root, Scope { started_ms, given, .. }) = (Template::from(&run.scope.root), &run.scope);
        let (shared, clock, knowledge) = (&run.shared, &run.clock, &run.knowledge);
        let (project, conversations) = (&run.project, &run.conversations);
        let repeatable = clock.is_virtual() && self.each.on_error == OnError::Fail;
        let queue = Arc::new(Queue::new(items.len(), repeatable.then_some(self.each.concurrency)));
        let turns = Arc::clone(&queue);
        let await_turn: Arc<AwaitTurn> =
            Arc::new(move |index, step, key| turns.await_turn(index, step, key));
        let work = || -> Result<Vec<Done>> {
            let scope = Scope { root: root.constant()?, started_ms: *started_ms, given: *given };
            let mut run = Run::new(Arc::clone(shared), scope, clock.fork());
            run.knowledge.clone_from(knowledge);
            (run.project, run.conversations) = (project.clone(), conversations.clone());
            let mut done = Vec::new();
            while let Some(index) = queue.take() {
                let ending = panic::catch_unwind(AssertUnwindSafe(|| {
                    self.run_item(
                        &mut run,
                        index,
                        items[index].constant()?,
                        Some(Arc::clone(&await_turn)),
                    )
                }));
                queue.finish(index, ending.as_ref().map_or(true, |end| self.stops_after(end)));
                let ending = ending.unwrap_or_else(|cause| panic::resume_unwind(cause));
                done.push(Done {
                    index,
                    ending: ending.map(|kept| Template::from(&kept)),
                    trace: std::mem::take(&mut run.trace),
                    clock: std::mem::replace(&mut run.clock, clock.fork()),
                });
            }
            Ok(done)
        };
        let mut done = Vec::with_capacity(items.len());
        std::thread::scope(|threads| {
            let count = self.each.concurrency.min(items.len());
            let workers: Vec<_> = (0..count).map(|_| threads.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| {
                done.extend(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
                Ok(())
            })
        })?;
        done.sort_by_key(|item| item.index);
        let collect = |item: Done| {
            run.trace.extend(item.trace);
            run.clock.join(&item.clock);
            Ok(item.ending?.constant()?)
        };
        Ok(done.into_iter().map(collect).collect())
    }

    fn gather(&self, run: &mut Run, items: Vec<Value>, endings: Vec<Flow<Value>>) -> Result<Value> {
        let count = items.len();
        let (mut results, mut errors, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (item, ending)) in items.into_iter().zip(endings).enumerate() {
            let entry = |step: String, key: &str, text: String| {
                let place = [("index", index.into()), ("item", item), ("step", step.into())];
                value::object(place.into_iter().chain([(key, text.into())]))
            };
            match ending {
                Ok(kept) => results.push(kept),
                Err(Halt::Failed { step, error }) => {
                    let step = step.unwrap_or_default();
                    if self.each.on_error == OnError::Fail {
                        let message = format!("item {index} failed at \"{step}\": {error}");
                        return Err(Error::new(Kind::Loop, message));
                    }
                    errors.push(entry(step, "message", error.message));
                }
                Err(Halt::Skipped { step, reason }) => skipped.push(entry(step, "reason", reason)),
                Err(Halt::Completed | Halt::Paused(_)) => {}
            }
        }
        if count > 0 && errors.len() == count {
            let error = Error::new(Kind::Loop, format!("every item failed ({count} of {count})"));
            run.deferred.get_or_insert(Halt::Failed { step: Some(self.name.to_owned()), error });
        }
        let lists = [("results", results), ("errors", errors), ("skipped", skipped)];
        let lists = lists.map(|(key, list)| (key, Value::array(list)));
        Ok(value::object(lists.into_iter().chain([("count", count.into())])))
    }
}

struct Done {
    index: usize,
    ending: Flow<Template>,
    trace: Vec<Entry>,
    clock: Clock,
}
