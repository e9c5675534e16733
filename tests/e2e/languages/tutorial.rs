//! Runs docs/tutorial.md as it is written, with a server on loopback in place of GitHub.

use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;
use serde_json::json;

use super::project::with_toolchains;
use crate::support::http::serve;
use crate::support::*;

const TOKEN: &str = "not-a-real-token-4711";

rows! {
    its_commands_print_what_it_shows: follow(),
}

/// Each fenced block's label and text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// A script that writes a page's files and runs its commands, and the output that the page shows.
pub fn script_of(page: &str) -> (String, Vec<&str>) {
    let (mut script, mut shown) = (String::new(), Vec::new());
    for (label, text) in blocks(page) {
        match label.split_once(" title=") {
            Some((_, path)) => script += &format!("cat >{path} <<'END'\n{text}END\n"),
            None if label == "sh" => script += text,
            None if label == "text" => shown.push(text),
            None => panic!("a block of {label:?} would go untested"),
        }
    }
    (script, shown)
}

fn follow() {
    let repository_of = |headers: HeaderMap| async move {
        let is_known = headers.get("authorization").is_some_and(|value| *value == format!("Bearer {TOKEN}"));
        match (is_known, headers.contains_key("user-agent")) {
            (true, true) => {
                Ok(axum::Json(json!({"full_name": "rust-lang/rust", "stargazers_count": 104_233})))
            }
            (false, _) => Err(StatusCode::UNAUTHORIZED),
            (_, false) => Err(StatusCode::FORBIDDEN),
        }
    };
    let github = serve(axum::Router::new().route("/repos/rust-lang/rust", get(repository_of)));
    let page = std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let page = page.replace("https://api.github.com", &github);

    let (script, shown) = script_of(&page);
    assert!(!script.contains("github.com"), "{script}");

    let alice = Alice::new();
    let mut bash = with_toolchains("bash", &alice.home());
    bash.args(["-ec", &script]).current_dir(alice.folder.path()).env("GITHUB_TOKEN", TOKEN);
    let printed = finish(bash.spawn().unwrap()).ok();
    assert_eq!(shown.len(), 2);
    shown.into_iter().for_each(|text| assert_has(&printed, text));
    assert!(!alice.read("alice.toml").contains(TOKEN) && alice.files_holding(TOKEN).is_empty());
}
