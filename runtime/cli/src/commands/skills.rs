//! `alice skills`: the library, and what did not load.

use alice_agent::text::head;
use anyhow::Result;
use serde_json::Value;

use super::{items, text};
use crate::link::Link;
use crate::output::{FAINT, NOTICE, STRONG, paint};

const LONGEST_SUMMARY: usize = 100;

pub async fn list(link: &Link, as_json: bool) -> Result<()> {
    let skills: Value = link.get("/api/skills").await?;
    if as_json {
        say!("{skills:#}");
    } else {
        show(items(&skills));
    }
    for problem in items(&link.get::<Value>("/api/status").await?["problems"]) {
        tell!("{}", paint(NOTICE, text(problem)));
    }
    Ok(())
}

fn show(skills: &[Value]) {
    if skills.is_empty() {
        tell!("There are no skills. They need an addon with grants.skills, and go in skills/NAME/SKILL.md.");
    }
    let width = skills.iter().map(|skill| text(&skill["name"]).chars().count()).max().unwrap_or(0);
    for skill in skills {
        let kind = match (skill["addon"].is_string(), skill["runnable"] == true) {
            (true, _) => "addon ",
            (false, true) => "script",
            (false, false) => "text  ",
        };
        let (name, description) = (text(&skill["name"]), text(&skill["description"]));
        let summary = head(&description, LONGEST_SUMMARY);
        let cut = if summary.len() < description.len() { "…" } else { "" };
        say!("{}  {}  {summary}{cut}", paint(STRONG, format!("{name:width$}")), paint(FAINT, kind));
        for warning in items(&skill["warnings"]) {
            tell!("{}", paint(NOTICE, format!("{name}: {}", text(warning))));
        }
    }
}
