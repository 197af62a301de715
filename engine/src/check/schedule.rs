//! Checks and lowers the schedule trigger.

use std::time::Duration;

use croner::parser::{CronParser, Seconds, Year};
use document::{Path, Problem, closest};
use jiff::tz::TimeZone;

use super::lower::Lower;
use crate::plan::{Schedule, Times};
use crate::spec::{Overlap, Trigger};

impl Lower<'_> {
    pub(super) fn schedule(&mut self, trigger: &Trigger, at: &Path) -> Option<Schedule> {
        let Trigger::Schedule { cron, every, tz, overlap } = trigger;
        let times = match (cron, every) {
            (Some(fields), None) => {
                if let Err(why) = check_cron(fields) {
                    self.refuse(
                        &at.key("cron"),
                        why,
                        "write minute, hour, day, month and weekday, such as `0 9 * * mon-fri`",
                    );
                }
                let fields = fields.split_whitespace().collect::<Vec<_>>().join(" ");
                Times::Cron {
                    fields,
                    zone: self.zone(tz.as_deref().unwrap_or("UTC"), &at.key("tz")),
                }
            }
            (None, Some(every)) => {
                if tz.is_some() {
                    self.problems.add(&at.key("tz"), "`tz` goes only with `cron`");
                }
                Times::Every(self.duration(every, &at.key("every"))?)
            }
            _ => {
                self.problems.add(at, "a schedule has either `cron` or `every`");
                return None;
            }
        };
        Some(Schedule { times, queues: *overlap == Some(Overlap::Queue) })
    }

    pub(super) fn duration(&mut self, text: &str, at: &Path) -> Option<Duration> {
        let units = [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)];
        let seconds = units.into_iter().find_map(|(unit, seconds)| {
            let count: u32 = text.trim().strip_suffix(unit)?.trim_end().parse().ok()?;
            (count > 0).then_some(u64::from(count) * seconds)
        });
        if seconds.is_none() {
            let help = "write a whole number and one of s, m, h and d, such as 90m";
            self.refuse(at, format!("`{text}` is not a duration"), help);
        }
        seconds.map(Duration::from_secs)
    }

    fn zone(&mut self, name: &str, at: &Path) -> String {
        let known = TimeZone::get(name).ok().and_then(|zone| zone.iana_name().map(str::to_owned));
        known.unwrap_or_else(|| {
            let all: Vec<String> =
                jiff::tz::db().available().map(|name| name.to_string()).collect();
            let help = match closest(name, all.iter().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "write an IANA name, such as Europe/Berlin".to_owned(),
            };
            self.problems
                .push(Problem::new(at, format!("there is no time zone `{name}`")).help(help));
            String::new()
        })
    }
}

fn check_cron(fields: &str) -> Result<(), String> {
    if fields.split_whitespace().count() != 5 {
        return Err("a cron schedule has five fields".to_owned());
    }
    // The parser also takes `L`, `W`, `#` and `?`, which most schedulers do not.
    let plain = |word: &str| {
        word.bytes().all(|byte| byte.is_ascii_digit())
            || (word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_alphabetic()))
    };
    if let Some(word) = fields.split([' ', '\t', ',', '-', '/', '*']).find(|word| !plain(word)) {
        return Err(format!("`{word}` is not part of the cron format"));
    }
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
    let cron = parser
        .sloppy_ranges(true)
        .build()
        .parse(fields)
        .map_err(|_| "a field is out of range, runs backwards or is malformed")?;
    let next = cron
        .find_next_occurrence(&jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC), true);
    next.map(drop).map_err(|_| "this date never occurs".to_owned())
}
