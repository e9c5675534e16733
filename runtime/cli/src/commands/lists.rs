//! `alice tools` and `alice skills`: what there is, and what did not load.

use alice_agent::text::{head, visible_line};
use alice_agent::{Skill, SkillSource, ToolView};
use anyhow::Result;

use super::show_problems;
use crate::operator::{Client, calls};
use crate::terminal::{FAINT, NOTICE, STRONG, paint, say_json, widest};

const MAX_SUMMARY_BYTES: usize = 100;

pub async fn tools(client: &Client, as_json: bool) -> Result<()> {
    let tools = client.send(calls::TOOLS, &()).await?;
    if as_json {
        say_json(&tools)?
    } else {
        show_tools(&tools)
    }
    show_problems(client).await
}

pub async fn skills(client: &Client, as_json: bool) -> Result<()> {
    let skills = client.send(calls::SKILLS, &()).await?;
    if as_json {
        say_json(&skills)?
    } else {
        show_skills(&skills)
    }
    show_problems(client).await
}

fn show_tools(tools: &[ToolView]) {
    let names = widest(tools.iter().map(|tool| &tool.name));
    let addons = widest(tools.iter().map(|tool| &tool.addon));
    for tool in tools {
        let kind = if tool.read_only { "reads  " } else { "changes" };
        let summary = visible_line(tool.description.lines().next().unwrap_or_default());
        let name = paint(STRONG, format!("{:names$}", visible_line(&tool.name)));
        say!("{name}  {}  {summary}", paint(FAINT, format!("{:addons$}  {kind}", visible_line(&tool.addon))));
    }
}

fn show_skills(skills: &[Skill]) {
    if skills.is_empty() {
        tell!("There are no skills. They need an addon with grants.skills, and go in skills/NAME/SKILL.md.");
    }
    let width = widest(skills.iter().map(|skill| &skill.name));
    for skill in skills {
        let kind = match skill.source {
            SkillSource::Addon { .. } => "addon ",
            _ if skill.runnable => "script",
            _ => "text  ",
        };
        let (name, description) = (visible_line(&skill.name), visible_line(&skill.description));
        let summary = head(&description, MAX_SUMMARY_BYTES);
        let cut = if summary.len() < description.len() { "…" } else { "" };
        let about = match &skill.unavailable {
            Some(cause) => paint(NOTICE, format!("not offered: {}", visible_line(cause))).to_string(),
            None => format!("{summary}{cut}"),
        };
        say!("{}  {}  {about}", paint(STRONG, format!("{name:width$}")), paint(FAINT, kind));
        for warning in &skill.warnings {
            tell!("{}", paint(NOTICE, format!("{name}: {}", visible_line(warning))));
        }
    }
}
