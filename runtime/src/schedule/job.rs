//! A workflow with a schedule: one guarded run, one tick, or a daemon.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::ledger::Ledger;
use super::{Overlap, Schedule};
use crate::cli::{self, Program};
use crate::clock::{CLOCK_VARIABLE, Clock};
use crate::env::Env;
use crate::error::{Error, Kind, Result, excerpt};
use crate::outcome::Outcome;
use crate::run::Start;
use crate::value::{self, Value};

const NAP: Duration = Duration::from_millis(100);

/// A workflow with a schedule.
pub struct Job<'a> {
    /// The workflow, and the flags of its runs.
    pub program: Program<'a>,
    /// When it is due.
    pub schedule: &'a Schedule,
}

/// The time by the process's own clock, which no env file can set.
pub(super) fn now() -> Result<Timestamp> {
    Ok(Clock::new(&Env::load(None, None)?)?.now())
}

/// A flag that SIGTERM and Ctrl-C set, in place of ending the process.
pub fn stop_signal() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT] {
        let caught = signal_hook::flag::register(signal, Arc::clone(&stop));
        caught
            .map_err(|cause| Error::new(Kind::Setup, format!("cannot catch signals: {cause}")))?;
    }
    Ok(stop)
}

impl Job<'_> {
    /// Runs now, unless another run is going on, and gives the exit status.
    pub(super) fn run_now(&self) -> Result<u8> {
        let start = match self.program.start() {
            Ok(start) => start,
            Err(error) => return Ok(cli::report_unreadable(error, self.program.flags.json)),
        };
        Ok(cli::report(&self.run_alone(start), self.program.flags.json))
    }

    /// Runs and logs, unless another run is going on.
    pub fn run_alone(&self, start: Start) -> Outcome {
        // Where there is no state folder, no tick can be running either.
        match self
            .ledger()
            .and_then(|ledger| Ok((ledger.enter(self.schedule.overlap)?, now()?, ledger)))
        {
            Ok((lock, time, ledger)) => {
                self.logged(&ledger, time, lock.as_ref().map(|_| Ok(start)))
            }
            Err(_) => (self.program.run)(start),
        }
    }

    /// Runs if the minute of `time` is due, and has not been run. It is silent unless the run fails
    /// or is dropped, so that cron mails only that.
    pub(super) fn tick(&self, time: Timestamp) -> Result<u8> {
        self.schedule.due_minute(time).map_or(Ok(0), |due| self.run_due(due, None))
    }

    /// Runs at each due time until SIGTERM or Ctrl-C, and finishes the run that is going on then.
    pub fn serve(&self) -> Result<()> {
        self.program.workflow.check(&self.program.start()?)?;
        self.serve_until(&*stop_signal()?)
    }

    /// Runs at each due time until `stop` is set.
    pub fn serve_until(&self, stop: &AtomicBool) -> Result<()> {
        // A virtual clock goes on from where it was set, at the speed of the real one.
        let clock = Clock::new(&Env::load(None, None)?)?;
        let since = Instant::now();
        let now =
            || if clock.is_virtual() { clock.now() + since.elapsed() } else { Timestamp::now() };
        let mut next = self.schedule.after(now());
        cli::tell(&format!(
            "{} runs {}; the next time is {}",
            self.program.workflow.id,
            self.schedule,
            next.unwrap_or_default()
        ));
        while let Some(due) = next.filter(|_| !stop.load(Ordering::Relaxed)) {
            if now() < due {
                std::thread::sleep(NAP.min(now().duration_until(due).unsigned_abs()));
                continue;
            }
            let started = now();
            if let Err(error) = self.run_due(due, clock.is_virtual().then_some(started)) {
                cli::tell(&format!("error: {error}"));
            }
            let missed =
                self.schedule.after(started).filter(|_| self.schedule.overlap == Overlap::Queue);
            next = missed.or(self.schedule.after(now().max(due)));
        }
        Ok(())
    }

    fn run_due(&self, due: Timestamp, virtual_time: Option<Timestamp>) -> Result<u8> {
        let ledger = self.ledger()?;
        if !ledger.take(due)? {
            return Ok(0);
        }
        let lock = ledger.enter(self.schedule.overlap)?;
        let start = lock.as_ref().map(|_| {
            let mut start = self.program.unattended()?;
            virtual_time.iter().for_each(|time| start.env.set(CLOCK_VARIABLE, &time.to_string()));
            Ok(start)
        });
        let outcome = self.logged(&ledger, virtual_time.map_or_else(now, Ok)?, start);
        Ok(match (self.program.flags.json, &outcome.error, &lock) {
            (true, ..) => cli::report(&outcome, true),
            (false, None, Some(_)) if outcome.pending.as_ref().is_none_or(|at| at.posted) => 0,
            _ => cli::report_notes(&outcome),
        })
    }

    /// Runs and logs. With no `start`, the run is dropped for another.
    fn logged(&self, ledger: &Ledger, time: Timestamp, start: Option<Result<Start>>) -> Outcome {
        let since = Instant::now();
        let dropped = start.is_none();
        let outcome = match start {
            Some(Ok(start)) => (self.program.run)(start),
            Some(Err(error)) => Outcome::not_started(error, &Default::default()),
            None => Outcome::skipped("the schedule", "an earlier run is still going"),
        };
        let status = if dropped { "skipped" } else { outcome.status() };
        let mut entry: Vec<(&str, Value)> = vec![
            ("time", format!("{time:.0}").into()),
            ("status", status.into()),
            ("duration_ms", (since.elapsed().as_secs_f64() * 1000.0).round().into()),
            ("failed_items", outcome.failed_items().count().into()),
        ];
        let why = outcome.error.clone().or_else(|| outcome.failed_items().next());
        entry.extend(why.map(|why| ("error", excerpt(&why, 300).into())));
        if let Err(error) = ledger.log(&value::object(entry)) {
            cli::tell(&format!("the run could not be logged: {error}"));
        }
        outcome
    }

    pub(super) fn ledger(&self) -> Result<Ledger> {
        Ledger::of(&self.program.workflow.id, self.program.flags.shard)
    }
}
