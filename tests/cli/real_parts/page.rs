//! The page of `lockstep ui`, in Chromium. `npm ci` in tests/browser installs what drives it.

use crate::sandbox::Sandbox;
use crate::ui::Page;

#[test]
fn by_keyboard_a_template_is_copied_and_verified_and_a_prompt_is_edited() {
    let sandbox = Sandbox::new();
    let page = Page::start(&sandbox, ".");
    sandbox.sh(&format!("node \"$REPO/tests/browser/page.js\" '{}'", page.address)).exits(0);
    assert!(sandbox.read("market-etl/agent.yaml").contains("\n  prompts: { initial: brief }\n"));
}
