//! Tests that need more than Rust and a C compiler. `.ci/run` installs what they use.

mod page;
mod schedulers;

use std::io::ErrorKind;
use std::net::TcpListener;

use crate::manual::blocks;
use crate::sandbox::Sandbox;

const SCENARIO: &str = r#"secrets: [API_TOKEN]
routes:
  - request: { method: POST, url: "http*://api.acme.test/notes", query: { q: "a b" }, json: { text: "Zoë" } }
    response: { json: { id: 7 } }
expect: { exit: 0, output: { id: 7 }, assert: ['requests.headers.authorization = ["Bearer ${API_TOKEN}", "Bearer ${API_TOKEN}"]'] }
"#;

const CURL: &str = r#"for s in http https; do out=$(curl -sS "$s://api.acme.test/notes?q=a+b" -H "Authorization: Bearer $API_TOKEN" -H 'Content-Type: application/json' -d '{"text": "Zoë"}'); done; echo "$out""#;
const URLLIB: &str = r#"import json, os, urllib.request
for s in ("http", "https"):
    headers = {"Authorization": "Bearer " + os.environ["API_TOKEN"], "Content-Type": "application/json"}
    out = urllib.request.urlopen(urllib.request.Request(s + "://api.acme.test/notes?q=a%20b", json.dumps({"text": "Zoë"}).encode(), headers)).read()
print(out.decode())"#;
const REQUESTS: &str = r#"import os, requests
for s in ("http", "https"):
    out = requests.post(s + "://api.acme.test/notes", params={"q": "a b"}, json={"text": "Zoë"}, headers={"Authorization": "Bearer " + os.environ["API_TOKEN"]})
print(out.text)"#;
const FETCH: &str = r#"let out;
for (const s of ["http", "https"]) {
  const headers = { authorization: `Bearer ${process.env.API_TOKEN}`, "content-type": "application/json" };
  out = await (await fetch(`${s}://api.acme.test/notes?q=a+b`, { method: "POST", headers, body: JSON.stringify({ text: "Zoë" }) })).text();
}
console.log(out);"#;

#[test]
fn curl_python_and_node_are_equal_when_they_send_the_same() {
    let sandbox = Sandbox::new();
    sandbox
        .write("s.yaml", SCENARIO)
        .write("a.sh", CURL)
        .write("b.py", URLLIB)
        .write("c.py", REQUESTS)
        .write("d.mjs", FETCH);
    for right in ["python3 b.py", "python3 c.py", "node d.mjs"] {
        sandbox
            .lockstep(&["diff", "--scenario", "s.yaml", "--left", "sh a.sh", "--right", right])
            .exits(0)
            .says("isolated: each side");
    }
    sandbox.edit("c.py", "\"a b\"", "\"a+b\"");
    sandbox
        .sh("lockstep diff --scenario s.yaml --left 'node d.mjs' --right 'python3 c.py'")
        .exits(3)
        .says("differs at query.q");
    let deaf = "NODE_USE_ENV_PROXY=0 node d.mjs";
    sandbox
        .write("none.yaml", "{}")
        .lockstep(&["diff", "--scenario", "none.yaml", "--left", deaf, "--right", deaf])
        .exits(4)
        .says("nothing observed");
}

#[test]
fn a_side_that_ignores_the_proxy_reaches_nothing_and_is_never_equal() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", "routes: [{ request: {}, response: {} }]").write("cursor", "1");
    let cursor = sandbox.path("cursor").display().to_string();
    let side = format!(
        "send GET https://a.test/; LEAVE=1 DIRECT={} send POST /",
        listener.local_addr().unwrap()
    );
    let diff = format!(
        "lockstep diff --scenario s.yaml --left '{side}; echo 2 > {cursor}' --right '{side}; echo 2 > cursor'"
    );
    // As root, and as a user who has to make a user namespace first.
    for user in ["", "unshare --user --map-user=1000 --map-group=1000 "] {
        sandbox
            .sh(&format!("{user}{diff}"))
            .exits(4)
            .says("tried to go around the proxy")
            .hides("differs");
    }
    assert_eq!(
        (listener.accept().unwrap_err().kind(), sandbox.read("cursor")),
        (ErrorKind::WouldBlock, "1".to_owned())
    );

    let no_namespaces = "unshare --user --map-root-user sh -c 'echo 0 > /proc/sys/user/max_net_namespaces && exec \"$@\"' -";
    sandbox.sh(&format!("{no_namespaces} {diff}")).exits(4).says("--no-isolation");
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    sandbox.sh(&format!("{no_namespaces} lockstep diff --no-isolation --scenario s.yaml --left '{side}' --right '{side}'")).exits(0).says("not isolated");
    assert!(listener.accept().is_ok());
}

#[test]
fn a_scenarios_clock_reaches_other_programs_or_the_report_says_that_it_did_not() {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", "clock: 2031-05-06T07:08:09Z\nroutes: [{ request: {}, response: {} }]\nexpect: { assert: ['requests.path = \"/2031-05-06T07:08:09\"'] }");
    sandbox.write("now.py", "import datetime, time, urllib.request\ntime.sleep(0.01)\nurllib.request.urlopen('https://a.test/' + datetime.datetime.now().isoformat())");
    let diff = "lockstep diff --scenario s.yaml --left 'curl -s https://a.test/$(date +%FT%T)' --right 'python3 now.py'";
    sandbox.sh(diff).exits(0).hides("libfaketime");
    let hidden = "unshare --user --map-root-user --mount sh -c 'mount -t tmpfs none /usr/lib/*/faketime && exec \"$@\"' -";
    sandbox.sh(&format!("{hidden} {diff}")).exits(3).says("libfaketime is not installed");
}

#[test]
fn the_walk_through_runs_as_written() {
    let sandbox = Sandbox::new();
    let script = blocks("docs/replace-a-script.md", "sh")
        .concat()
        .replace("docs/walk-through", "$REPO/docs/walk-through");
    let target = crate::sandbox::cargo_target();
    // One build cache serves all tests, so the program is fetched from there.
    let script = script.replace(
        "cargo build",
        &format!("mkdir -p daily-signups/target/debug; CARGO_TARGET_DIR={target} cargo build"),
    );
    let script = script.replace(
        "lockstep diff",
        &format!("cp {target}/debug/daily-signups daily-signups/target/debug; lockstep diff"),
    );
    sandbox.sh(&format!("set -e\n{script}")).exits(0).says("EQUAL in 1 scenario\n");
    assert!(sandbox.read("signups/fixtures/default.yaml").contains("clock: "));
}

#[test]
fn the_ci_job_in_the_manual_passes_actionlint() {
    let sandbox = Sandbox::new();
    sandbox.write("job.yml", &blocks("docs/ci.md", "yaml")[0]).sh("actionlint job.yml").exits(0);
}

#[test]
fn each_live_test_needs_its_credentials_and_passes_against_the_fakes() {
    let sandbox = Sandbox::new();
    let names = "ALPHAVANTAGE_API_KEY SUPABASE_KEY SLACK_BOT_TOKEN GITHUB_TOKEN GMAIL_CLIENT_ID GMAIL_CLIENT_SECRET GMAIL_REFRESH_TOKEN";
    let keys: String = names.split(' ').map(|name| format!("{name}=made-up-{name}\n")).collect();
    sandbox.write("keys", keys + "SUPABASE_URL=https://p.supabase.co\n").write(
        "s.yaml",
        "routes:
  - { request: { url: 'https://service.test/debug' }, response: { json: {} } }
  - { request: { url: '*/rpc/*' }, response: { json: [{ document_path: a, heading: b, content: c }] } }",
    );
    let live = "DEBUG_URL=https://service.test/debug PULL_REQUEST=acme/shop#7 lockstep fake --scenario s.yaml -- $REPO/tests/live";
    for name in [
        "market-etl",
        "support-triage",
        "incident-responder",
        "pr-review-swarm",
        "research-analyst",
    ] {
        sandbox.sh(&format!("{live} {name} /dev/null")).exits(2).says("is not set").hides("POST");
        sandbox.sh(&format!("{live} {name} keys")).exits(0).says("passed");
    }
}
