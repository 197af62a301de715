//! The command line of an exported program that has a schedule.

use std::path::Path;
use std::process::ExitCode;

use jiff::{SignedDuration, Timestamp};
use lexopt::ValueExt;

use super::install::uninstall;
use super::{Job, Overlap, Schedule, job};
use crate::cli::{self, Usage};
use crate::error::{Error, Flow, Kind, Result};
use crate::json;
use crate::run::{Run, Workflow};
use crate::value::{self, Value};

const COMMANDS: [&str; 7] = ["run", "tick", "next", "serve", "install", "uninstall", "status"];

const HELP: &str = "\
Commands:
  run        Runs now. This is the default
  tick       Runs if this minute is due and has not been run. It prints nothing unless that fails
  next       Prints the coming times; --count N for more or fewer than 5
  serve      Runs at each due time until SIGTERM, and finishes the run that is going on
  install    Adds this program to your crontab, with the options that it is given
  uninstall  Takes it out again, and keeps its state
  status     Prints whether it is installed, its last result and its next time

For a scheduler that may start a tick late:
      --at TIME          The tick is for this time, in RFC 3339
      --job-name NAME    The tick is for the minute in the name of this Kubernetes Job
      --woken-by CRON    The tick is for the last time of this schedule, in UTC

";

/// The options that only these commands take.
#[derive(Default)]
struct Extra {
    count: Option<usize>,
    job_name: Option<String>,
    woken_by: Option<String>,
    at: Option<Timestamp>,
}

/// Reads the command line, and does what it says.
pub fn main(
    workflow: &Workflow,
    schedule: Result<Schedule>,
    steps: fn(&mut Run) -> Flow,
) -> ExitCode {
    let mut extra = Extra::default();
    let parsed =
        cli::parse(workflow, &Usage { commands: &COMMANDS, help: HELP }, |name, parser| {
            match name {
                "at" => extra.at = Some(parser.value()?.parse()?),
                "count" => extra.count = Some(parser.value()?.parse()?),
                "job-name" => extra.job_name = Some(parser.value()?.string()?),
                "woken-by" => extra.woken_by = Some(parser.value()?.string()?),
                _ => return Ok(false),
            }
            Ok(true)
        });
    let (command, flags) = match parsed {
        Ok(parsed) => parsed,
        Err(status) => return status.into(),
    };
    let done = schedule.and_then(|schedule| {
        let (default_env_file, run) =
            (Some(Path::new(".env")), &|start| workflow.run(start, steps));
        obey(
            command,
            &Job { workflow, schedule: &schedule, flags: &flags, default_env_file, run },
            &extra,
        )
    });
    done.unwrap_or_else(|error| cli::complain(&error.message, cli::FAILED)).into()
}

fn obey(command: &str, job: &Job<'_>, extra: &Extra) -> Result<u8> {
    let id = &job.workflow.id;
    let text = match command {
        "tick" => return job.tick(extra.wake_time()?),
        "serve" => return job.serve().map(|()| 0),
        "next" => job
            .schedule
            .all_after(job::now()?)
            .take(extra.count.unwrap_or(5))
            .map(|due| format!("{due}\n"))
            .collect(),
        "install" if job.install()? => format!("Installed {id}.\n{}", describe(&job.status()?)),
        "install" => format!("{id} is installed already.\n{}", describe(&job.status()?)),
        "uninstall" if uninstall(id)? => format!("Removed {id}, and kept its state.\n"),
        "uninstall" => format!("{id} is not installed.\n"),
        "status" if job.flags.json => json::compact(&job.status()?) + "\n",
        "status" => describe(&job.status()?),
        _ => return job.run_now(),
    };
    Ok(cli::print(&text))
}

impl Extra {
    /// The time for which the scheduler meant to wake this process.
    fn wake_time(&self) -> Result<Timestamp> {
        let now = self.at.map_or_else(job::now, Ok)?;
        let time = match (&self.job_name, &self.woken_by) {
            // A CronJob names each Job after its time, in minutes since the epoch.
            (Some(name), _) => {
                let minutes =
                    name.rsplit('-').next().and_then(|minutes| minutes.parse::<u32>().ok());
                minutes.and_then(|minutes| Timestamp::from_second(i64::from(minutes) * 60).ok())
            }
            (None, Some(fields)) => {
                let wakes = Schedule::cron(fields, "UTC", Overlap::Skip)?;
                wakes
                    .all_after(now - SignedDuration::from_hours(24))
                    .take_while(|wake| *wake <= now)
                    .last()
            }
            (None, None) => Some(now),
        };
        time.ok_or_else(|| {
            Error::new(
                Kind::Setup,
                "cannot tell which minute this tick is for; use `run` to run now",
            )
        })
    }
}

fn describe(status: &Value) -> String {
    let field = |of: &Value, name: &str| {
        of.get(name).filter(|at| !at.is_null()).map(|at| value::to_text(at).into_owned())
    };
    let last = status.get("last").and_then(|last| {
        let mut text = format!(
            "{} at {} in {} ms",
            field(last, "status")?,
            field(last, "time")?,
            field(last, "duration_ms")?
        );
        text.extend(
            field(last, "failed_items")
                .filter(|count| count != "0")
                .map(|count| format!(", with {count} failed items")),
        );
        text.extend(field(last, "error").map(|error| format!(": {error}")));
        Some(text)
    });
    let [id, schedule, installed, next] =
        ["id", "schedule", "installed", "next"].map(|name| field(status, name).unwrap_or_default());
    let installed = if installed == "true" { "in the crontab" } else { "not in the crontab" };
    format!(
        "{id}: {schedule}, {installed}\n  last: {}\n  next: {next}\n",
        last.as_deref().unwrap_or("never")
    )
}
