//! The life of a server: its checks, its workers and its timer.

use std::collections::{HashMap, VecDeque};
use std::net::TcpListener;
use std::num::NonZeroU8;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::listen::{Reply, listen};
use super::{Auth, Fetch, Poll, TOKEN_VARIABLE, Trigger};
use crate::cli::{self, Program, tell};
use crate::clock::Clock;
use crate::error::{Error, Kind, Result};
use crate::http::Client;
use crate::json;
use crate::mask::Masker;
use crate::run::{Start, Workflow};
use crate::schedule::{Job, stop_signal};
use crate::store::{Memory, Sealer, Store};
use crate::value::{self, Value};

const NAP: Duration = Duration::from_millis(100);
const TIDY_EVERY: Duration = Duration::from_secs(60);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

/// Where and how a server runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// The address to listen on.
    pub host: String,
    /// The port; 0 picks a free one.
    pub port: u16,
    /// The most runs at once.
    pub concurrency: NonZeroU8,
    /// Whether it starts runs and polls by the clock.
    pub timer: bool,
}

pub(super) struct Server<'a> {
    pub(super) program: Program<'a>,
    pub(super) trigger: &'a Trigger<'a>,
    pub(super) store: Arc<Store>,
    /// What every run starts from. The env file is read once.
    pub(super) start: Start,
    pub(super) masker: Masker,
    pub(super) stop: Arc<AtomicBool>,
    clock: Clock,
    board: Mutex<Board>,
    changed: Condvar,
}

/// What the threads tell each other.
#[derive(Default)]
pub(super) struct Board {
    /// Runs that were queued, and that no worker has gone for yet.
    pub(super) waiting: usize,
    running: usize,
    /// Who waits for the outcome of which run.
    pub(super) callers: HashMap<String, oneshot::Sender<Reply>>,
    /// Who waits for there to be no run left.
    pub(super) watchers: Vec<oneshot::Sender<Reply>>,
    /// The times of the last requests that `when` turned away.
    pub(super) ignored: VecDeque<i64>,
}

impl Default for Options {
    fn default() -> Self {
        let concurrency = NonZeroU8::MIN.saturating_add(3);
        Self { host: "127.0.0.1".to_owned(), port: 8080, concurrency, timer: true }
    }
}

/// Serves until SIGTERM or Ctrl-C. The runs that are going on then are finished, and those that are
/// queued wait on disk for the next start.
pub fn serve(program: Program<'_>, trigger: &Trigger<'_>, options: &Options) -> Result<()> {
    let server = Server::new(program, trigger)?;
    let alone = server.store.lock_for("serve")?;
    let id = &program.workflow.id;
    alone
        .try_lock()
        .map_err(|_| setup(format!("{id} is being served already, from the same state")))?;
    let listener = bind(trigger, options)?;
    server.store.tidy(server.now())?;
    server.board().waiting = server.store.list(Some("queued"), u32::MAX)?.len();
    server.announce(&listener)?;

    let in_turn = Memory::of(program.workflow).is_some_and(|memory| memory.in_turn);
    std::thread::scope(|threads| {
        let count = if in_turn { 1 } else { options.concurrency.get() };
        let mut all: Vec<_> = (0..count).map(|_| threads.spawn(|| server.work())).collect();
        all.extend(options.timer.then(|| threads.spawn(|| server.keep_time())));
        all.push(threads.spawn(|| {
            while server.sleep(TIDY_EVERY) {
                server.store.tidy(server.now()).unwrap_or_else(complain);
            }
        }));
        let is_done = || {
            let is_done = all.iter().all(|thread| thread.is_finished());
            // Whoever still waits is told the id of a run that is to go on at the next start.
            if is_done {
                server.board().callers.clear();
            }
            is_done
        };
        let listened = listen(listener, &|request| server.answer(request), &is_done);
        server.stop.store(true, Ordering::Relaxed);
        listened.map_err(|cause| setup(format!("cannot listen: {cause}")))
    })
}

impl<'a> Server<'a> {
    fn new(program: Program<'a>, trigger: &'a Trigger<'a>) -> Result<Self> {
        let (workflow, mut start) = (program.workflow, program.unattended()?);
        start.env.require(workflow.secrets.iter().chain(&workflow.server_secrets))?;
        workflow.check(&start)?;
        start.client = Some(Arc::new(Client::new(&start.env)?));
        let masker = workflow.masker(&start.env);
        let (store, clock) = (Store::of(workflow, &start)?, Clock::new(&start.env)?);
        let (board, changed) = Default::default();
        Ok(Self {
            program,
            trigger,
            store,
            start,
            masker,
            stop: stop_signal()?,
            clock,
            board,
            changed,
        })
    }

    /// In milliseconds since the epoch.
    pub(super) fn now(&self) -> i64 {
        self.clock.now().as_millisecond()
    }

    pub(super) fn sealer(&self) -> Sealer<'_> {
        Sealer { masker: &self.masker, env: &self.start.env }
    }

    pub(super) fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells the workers of `count` runs that are on disk.
    pub(super) fn wake(&self, board: &mut Board, count: usize) {
        board.waiting += count;
        self.changed.notify_all();
    }

    /// Polls once, and gives the ids of the runs that this queued.
    pub(super) fn poll(&self, poll: &Poll, fetch: &Fetch<'_>) -> Result<Vec<String>> {
        let workflow = Workflow { keeper: None, ..self.program.workflow.clone() };
        // The outcome's own copy is masked.
        let mut result = Value::Null;
        let outcome = workflow.run(self.fresh_start(), |run| {
            Memory::of(self.program.workflow)
                .map_or(Ok(()), |memory| memory.show(run, &self.store, &self.start.env))?;
            run.step("poll", |run| fetch(run).inspect(|given| result = given.clone()))
        });
        outcome.error.map_or(Ok(()), |why| Err(Error::new(Kind::Response, why)))?;
        let ids = poll
            .queue_new(&result, self)
            .map_err(|error| Error::new(error.kind, self.masker.text(&error.message)))?;
        self.wake(&mut self.board(), ids.len());
        Ok(ids)
    }

    fn announce(&self, listener: &TcpListener) -> Result<()> {
        let address = listener.local_addr().map_err(|cause| setup(cause.to_string()))?;
        let url = format!("http://{address}");
        tell(&format!("{} is listening on {url}", self.program.workflow.id));
        if self.start.env.get(TOKEN_VARIABLE).is_none() {
            tell(&format!(
                "the routes for runs and approvals are off, since {TOKEN_VARIABLE} is not set"
            ));
        }
        if let count @ 1.. = self.store.approvals()?.len() {
            tell(&format!("runs that wait for approval: {count}; `approvals` shows them"));
        }
        if self.program.flags.json {
            cli::print(
                &(json::compact(&value::object([
                    ("url", url.into()),
                    ("trigger", self.trigger.describe().into()),
                ])) + "\n"),
            );
        }
        Ok(())
    }

    fn fresh_start(&self) -> Start {
        let Start { vars, env, shard, approver, client, .. } = &self.start;
        let (vars, env, client) = (vars.clone(), env.clone(), client.clone());
        Start { vars, env, client, shard: *shard, approver: *approver, ..Start::default() }
    }

    fn work(&self) {
        while !self.stop.load(Ordering::Relaxed) {
            let woken =
                self.changed.wait_timeout_while(self.board(), NAP, |board| board.waiting == 0);
            let (mut board, _) = woken.unwrap_or_else(PoisonError::into_inner);
            let Some(others) = board.waiting.checked_sub(1) else { continue };
            (board.waiting, board.running) = (others, board.running + 1);
            drop(board);

            let failed = self.work_once().map_err(complain).is_err();
            if failed {
                self.sleep(Duration::from_secs(1));
            }
            let mut board = self.board();
            (board.waiting, board.running) =
                (board.waiting + usize::from(failed), board.running - 1);
            board.tell_if_idle();
        }
    }

    fn work_once(&self) -> Result<()> {
        let Some(taken) = self.store.change(|data| self.store.take(data, None))? else {
            return Ok(());
        };
        let id = taken.id.clone();
        let outcome =
            self.store.work(taken, self.fresh_start(), self.now(), |start| match self.trigger {
                Trigger::Schedule(schedule) if start.resume.is_none() => {
                    Job { program: self.program, schedule }.run_alone(start)
                }
                _ => (self.program.run)(start),
            });
        let notes = cli::notes(&outcome).into_iter().map(|note| format!("\n  {note}"));
        tell(&format!("run {id}: {}{}", outcome.status(), notes.collect::<String>()));
        let caller = self.board().callers.remove(&id);
        caller.map(|caller| caller.send(self.outcome_reply(&id, &outcome)));
        Ok(())
    }

    fn keep_time(&self) {
        match self.trigger {
            Trigger::Schedule(schedule) => {
                Job { program: self.program, schedule }
                    .serve_until(&self.stop)
                    .unwrap_or_else(complain);
            }
            Trigger::Poll(poll, fetch) => {
                let (mut backoff, every) = (Duration::ZERO, Duration::from_secs(poll.seconds));
                loop {
                    backoff = match self
                        .poll(poll, fetch)
                        .map_err(|why| complain(why.within("the poll failed")))
                    {
                        Ok(_) => Duration::ZERO,
                        Err(()) => (backoff * 2).clamp(Duration::from_secs(1), LONGEST_BACKOFF),
                    };
                    if !self.sleep(every.max(backoff)) {
                        break;
                    }
                }
            }
            Trigger::Manual | Trigger::Webhook(_) => {}
        }
    }

    /// Gives whether the server is still to go on.
    fn sleep(&self, time: Duration) -> bool {
        let since = Instant::now();
        while !self.stop.load(Ordering::Relaxed) && since.elapsed() < time {
            std::thread::sleep(NAP.min(time.saturating_sub(since.elapsed())));
        }
        !self.stop.load(Ordering::Relaxed)
    }
}

impl Board {
    pub(super) fn tell_if_idle(&mut self) {
        if self.waiting + self.running == 0 {
            let idle = || Reply::of(200, [("idle", Value::Bool(true))]);
            self.watchers.drain(..).for_each(|watcher| _ = watcher.send(idle()));
        }
    }
}

fn bind(trigger: &Trigger<'_>, Options { host, port, .. }: &Options) -> Result<TcpListener> {
    let failure = |cause| setup(format!("cannot listen on {host} port {port}: {cause}"));
    let addresses = std::net::ToSocketAddrs::to_socket_addrs(&(host.as_str(), *port));
    let addresses: Vec<_> = addresses.map_err(failure)?.collect();
    let is_unguarded = matches!(trigger, Trigger::Webhook(webhook) if webhook.auth == Auth::Local);
    if is_unguarded && !addresses.iter().all(|address| address.ip().is_loopback()) {
        return Err(setup(format!(
            "the webhook has no `auth`, so it is not served on {host}; add one, or `auth: none` to let anyone call it"
        )));
    }
    TcpListener::bind(&addresses[..]).map_err(failure)
}

fn setup(message: String) -> Error {
    Error::new(Kind::Setup, message)
}

fn complain(error: Error) {
    tell(&format!("error: {error}"));
}
