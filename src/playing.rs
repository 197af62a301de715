//! A run whose requests pass through the proxy: to a scenario, or to the real services.

use std::sync::Arc;

use document::Json;
use harness::drive::{self, Driven, Script};
use harness::network::{Exchange, Network, Session, Upstream};
use harness::scenario::{Approval, Choice, Scenario};
use harness::secrets::Secrets;
use runtime::cli;
use runtime::clock::CLOCK_VARIABLE;
use runtime::env::Env;
use runtime::files::STATE_VARIABLE;
use runtime::outcome::Outcome as Ran;
use runtime::run::Start;
use runtime::store::Store;

use crate::failure::{Exit, Failure, Outcome};
use crate::spec::Spec;
use crate::{pairing, recorder, terminal};

type Pairs = Vec<(String, String)>;

/// A run through the proxy.
pub(crate) struct Played {
    pub(crate) ended: Ended,
    pub(crate) given: Scenario,
    pub(crate) secrets: Pairs,
    pub(crate) exchanges: Vec<Exchange>,
}

pub(crate) enum Ended {
    InProcess(Box<Ran>),
    /// The processes have said on stderr what went wrong.
    Driven(Driven),
}

impl Ended {
    /// Prints the result, and gives the exit status.
    pub(crate) fn report(&self, as_json: bool) -> u8 {
        match self {
            Self::InProcess(ran) => cli::report(ran, as_json),
            Self::Driven(Driven { report, exit }) if as_json => {
                cli::print(&format!("{report}\n")).max(*exit)
            }
            Self::Driven(Driven { report, exit }) => {
                let output =
                    runtime::json::parse(&report.get("output").unwrap_or(report).to_string());
                cli::print(&(runtime::json::pretty(&output.unwrap_or(false.into())) + "\n"))
                    .max(*exit)
            }
        }
    }

    /// What `--json` prints and the exit status, unless the run did not start.
    pub(crate) fn to_record(&self) -> Option<(String, i32)> {
        match self {
            Self::InProcess(ran) => {
                let exit = if ran.error.is_some() { cli::FAILED.into() } else { 0 };
                ran.started.map(|_| (runtime::json::compact(&ran.to_json()), exit))
            }
            Self::Driven(Driven { report, exit }) => Some((report.to_string(), (*exit).into())),
        }
    }
}

/// No real secret is read, and no real state.
pub(crate) fn against_fake(spec: &Spec, mut scenario: Scenario) -> Outcome<Played> {
    scenario.source.get_or_insert_with(|| "Its answers were made up.".to_owned());
    let secrets = Secrets::new(&pairing::secrets(&spec.plan), &scenario);
    let owned: Pairs = secrets.values().map(|(name, value)| (name.into(), value.into())).collect();
    let upstream = recorder::fake_upstream(&scenario, &secrets);
    let (ended, exchanges) = through(upstream, |network, proxy| {
        let state = network.scratch().join("state");
        let own = [
            (CLOCK_VARIABLE, scenario.start().to_owned()),
            (STATE_VARIABLE, state.display().to_string()),
        ];
        let own = own.map(|(name, value)| (name.to_owned(), value)).into();
        let given = scenario.env.clone().into_iter().collect();
        let variables = [pairing::settings(&spec.plan), given, owned.clone(), own, proxy].concat();

        let Some(stateful) = pairing::stateful(&spec.plan) else {
            let run = || {
                let (input, vars) = (scenario.input_text(), scenario.var_texts().collect());
                let (env, state_root) = (variables.iter().cloned().collect(), Some(state.clone()));
                engine::interpret(
                    &spec.plan,
                    Start { input, vars, env, state_root, ..Start::default() },
                    None,
                )
            };
            return Ok(Ended::InProcess(Box::new(
                (1..scenario.runs.unwrap_or(1)).fold(run(), |_, _| run()),
            )));
        };
        let input = network.scratch().join("input");
        std::fs::write(&input, scenario.input_text()).map_err(Failure::writing(&input))?;
        let flags = harness::side::flags(&scenario, &input, None);
        let mut script =
            Script::new((&pairing::engine(spec)?, &stateful), &scenario, &secrets, flags);
        let mut driven = drive::drive(&script, variables.clone());
        script.again();
        for _ in 1..scenario.runs.unwrap_or(1) {
            driven = driven.and_then(|_| drive::drive(&script, variables.clone()));
        }
        driven
            .map(Ended::Driven)
            .map_err(|why| Failure::new(Exit::Failed, format!("the run broke off: {why}")))
    })?;

    let notes =
        exchanges.iter().filter_map(|exchange| recorder::unanswered(&scenario, &secrets, exchange));
    notes.collect::<indexmap::IndexSet<_>>().iter().take(3).for_each(|note| terminal::tell(note));
    Ok(Played { ended, given: scenario, secrets: owned, exchanges })
}

/// A real run, on the real state. `scenario` gains what the run started from and what people decided.
pub(crate) fn against_real(spec: &Spec, start: Start, mut scenario: Scenario) -> Outcome<Played> {
    let workflow = &spec.plan.workflow;
    if spec.plan.memory().is_some() {
        let state = pairing::to_json(&Store::of(workflow, &start)?.remembered()?);
        scenario.state = state.fields().iter().cloned().collect::<indexmap::IndexMap<_, Json>>();
    }
    let secrets = present(&start.env, workflow.secrets.iter().map(String::as_str));
    let (ran, exchanges) = through(recorder::real_upstream(&start.env)?, |_, proxy| {
        let given = scenario.env.clone().into_iter().collect();
        let variables =
            [present(&start.env, [CLOCK_VARIABLE]), secrets.clone(), given, proxy].concat();
        Ok(engine::interpret(
            &spec.plan,
            Start { env: variables.into_iter().collect(), ..start },
            None,
        ))
    })?;

    let reads_clock =
        ["$now", "$millis", "$toMillis"].iter().any(|name| spec.document.text().contains(name));
    scenario.clock = ran.started.filter(|_| reads_clock).map(|started| started.to_string());
    scenario.approvals.extend(ran.decided.iter().map(|(_, said)| Approval {
        decision: if said.approved { Choice::Approve } else { Choice::Reject },
        reason: said.reason.clone(),
        ..Approval::default()
    }));
    Ok(Played { ended: Ended::InProcess(Box::new(ran)), given: scenario, secrets, exchanges })
}

/// Those of `names` that `env` has, with their values.
pub(crate) fn present<'a>(env: &Env, names: impl IntoIterator<Item = &'a str>) -> Pairs {
    names
        .into_iter()
        .filter_map(|name| Some((name.to_owned(), env.secret(name)?.to_owned())))
        .collect()
}

/// Does `work`, which is given the variables that lead to the proxy, and gives what it sent too.
fn through<T>(
    upstream: Upstream,
    work: impl FnOnce(&Network, Pairs) -> Outcome<T>,
) -> Outcome<(T, Vec<Exchange>)> {
    let (network, session) = (recorder::network()?, Arc::new(Session::new(upstream)));
    let serving = network.listen(0, &session).map_err(recorder::cannot_listen)?;
    let done = work(&network, network.variables(serving.port()))?;
    drop(serving);
    Ok((done, session.take_log().exchanges))
}
