//! Every format carries the same result, and request text stays text in each.

use crate::sandbox::Sandbox;

const ANY: &str = "routes: [{ request: {}, response: { status: 204 } }]\n";
const LEFT: &str = "send POST https://a.test/ content-type:text/plain -- plain";
const RIGHT: &str = r#"printf '</pre><script>alert(1)</script>]]> 100%%\n::error::forged\n##[error]old\n' | send POST "https://a.test/" content-type:text/plain "x-bell:$(printf '\302\233')31m" -- @-"#;

#[test]
fn json_junit_and_html_carry_the_difference_as_text() {
    let sandbox = Sandbox::new();
    let ran = sandbox.write("right.sh", RIGHT).diff(
        LEFT,
        "sh right.sh",
        ANY,
        &["--json", "--junit", "out/j.xml", "--html", "out/p.html"],
    );
    let report = ran.exits(3).json();
    assert_eq!(
        (&report["verdict"], &report["scenarios"], &report["isolated"]),
        (&"different".into(), &1.into(), &false.into())
    );
    assert!(
        report["checks"][0]["results"][0]["findings"][0]["diff"]
            .as_str()
            .unwrap()
            .contains("+  </pre><script>")
    );

    let (junit, page) = (sandbox.read("out/j.xml"), sandbox.read("out/p.html"));
    assert!(
        junit.contains(r#"failures="1" errors="0""#)
            && junit.contains("&lt;script&gt;")
            && !junit.contains("]]>"),
        "{junit}"
    );
    assert!(
        page.contains("<mark>  &lt;&#x2f;pre&gt;&lt;script&gt;") && !page.contains("<script"),
        "{page}"
    );
    assert!(!["src=", "href=", "url("].iter().any(|outside| page.contains(outside)));
    sandbox.diff(LEFT, "sh right.sh", ANY, &[]).exits(3).hides("\u{9b}").hides("\u{1b}");

    sandbox.diff("true", "true", ANY, &["--junit", "j.xml"]).exits(4);
    assert!(sandbox.read("j.xml").contains(r#"failures="0" errors="1""#));
}

#[test]
fn on_github_each_cause_is_one_annotation_and_a_request_can_forge_none() {
    let sandbox = Sandbox::new();
    sandbox.write("a,b.yaml", ANY).write("right.sh", RIGHT);
    let diff = format!(
        "GITHUB_ACTIONS=true lockstep diff --no-isolation --scenario a,b.yaml --left '{LEFT}' --right 'sh right.sh'"
    );
    let ran = sandbox.sh(&diff);
    let token =
        ran.exits(3).stdout.lines().next().unwrap().strip_prefix("::stop-commands::").unwrap();
    let obeyed: Vec<&str> =
        ran.stdout.split_once(&format!("\n::{token}::\n")).unwrap().1.lines().collect();
    assert_eq!(obeyed.len(), 1);
    assert!(
        obeyed[0].starts_with("::error file=a%2Cb.yaml,title=")
            && obeyed[0].contains("100%25%0A+  ::error::forged"),
        "{obeyed:?}"
    );
    let ran = sandbox.sh(&format!("{diff} --json"));
    assert!(ran.json()["verdict"] == "different" && ran.stderr.starts_with("::error "));
}
