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
fn every_template_verifies_with_everything_covered() {
    let sandbox = Sandbox::new();
    for template in std::fs::read_dir(format!("{REPOSITORY}/templates")).unwrap() {
        let name = template.unwrap().file_name().into_string().unwrap();
        let report =
            sandbox.lockstep(&["verify", &name, "--require-coverage", "--json"]).exits(0).json();
        assert!(report["scenarios"].as_u64().unwrap() >= 300, "{report}");
        assert_eq!(
            report["checks"][0]["coverage"]["boundaries_not_reached"],
            serde_json::json!([])
        );
        let scenarios = sandbox.tree(&format!("{REPOSITORY}/templates/{name}/fixtures"));
        assert!(
            scenarios.values().all(|text| text.contains("source: ") && text.contains("expect:"))
        );
    }
}
