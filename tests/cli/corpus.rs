//! Each folder in `fixtures/` is a spec with scenarios that state their results, run on both sides.

use crate::sandbox::{REPOSITORY, Sandbox};

#[test]
fn both_sides_give_the_stated_result_in_every_case() {
    let sandbox = Sandbox::new();
    let report = sandbox
        .sh("cp -r $REPO/fixtures . && lockstep verify fixtures --fresh --explore 12")
        .exits(0)
        .stdout
        .clone();
    let cases = sandbox.tree("fixtures");
    let scenarios: Vec<_> = cases.iter().filter(|(path, _)| path.contains("/fixtures/")).collect();
    assert!(
        scenarios.iter().all(|(_, text)| text.contains("expect:")),
        "every scenario states its result"
    );
    assert_eq!(report.lines().filter(|line| line.starts_with("  equal ")).count(), scenarios.len());
}

#[test]
fn every_template_replays_and_verifies_with_everything_covered() {
    let sandbox = Sandbox::new();
    sandbox.sh("lockstep templates copy research-analyst copy").exits(0);
    let listed = sandbox.lockstep(&["templates", "--json"]).json();
    let names =
        listed.as_array().unwrap().iter().map(|template| template["name"].as_str().unwrap());
    for name in names.chain(["copy/ingest"]) {
        sandbox.lockstep(&["run", name, "--tools", "replay"]).exits(0);
        // A served scenario costs several processes, and full coverage comes early.
        let explored = if name == "market-etl" { "320" } else { "48" };
        let flags = ["verify", name, "--require-coverage", "--json", "--explore", explored];
        let report = sandbox.lockstep(&flags).exits(0).json();
        if name == "market-etl" {
            assert_eq!(report["scenarios"], 326);
            assert_eq!(
                report["checks"][0]["coverage"]["boundaries_not_reached"],
                serde_json::json!([])
            );
        }
    }
    let files = sandbox.tree(&format!("{REPOSITORY}/templates"));
    for (path, text) in
        files.iter().filter(|(path, _)| path.contains("/fixtures/") && path.ends_with(".yaml"))
    {
        assert!(text.contains("source: ") && text.contains("expect:"), "{path}");
    }
}
