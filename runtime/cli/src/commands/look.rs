//! Commands that only look: `alice tools`, `status` and `events`.

use alice_agent::text::{head, visible, visible_line};
use alice_store::Event;
use anyhow::Result;
use serde_json::{Value, json};

use super::{items, text};
use crate::args::Events;
use crate::home::{aim_advice, how_to_resume};
use crate::link::{Link, with_query};
use crate::output::{BAD, FAINT, GOOD, NOTICE, STRONG, paint};

fn widest(rows: &[Value], key: &str) -> usize {
    rows.iter().map(|row| text(&row[key]).chars().count()).max().unwrap_or(0)
}

pub async fn tools(link: &Link, as_json: bool) -> Result<()> {
    let tools: Vec<Value> = link.get("/api/tools").await?;
    if as_json {
        say!("{:#}", json!(tools));
    } else {
        let (names, addons) = (widest(&tools, "name"), widest(&tools, "addon"));
        for tool in &tools {
            let kind = if tool["readOnly"] == true { "reads  " } else { "changes" };
            let summary = visible_line(
                tool["description"].as_str().unwrap_or_default().lines().next().unwrap_or_default(),
            );
            let name = paint(STRONG, format!("{:names$}", text(&tool["name"])));
            say!("{name}  {}  {summary}", paint(FAINT, format!("{:addons$}  {kind}", text(&tool["addon"]))));
        }
    }
    for problem in items(&link.get::<Value>("/api/status").await?["problems"]) {
        tell!("{}", paint(NOTICE, visible(problem.as_str().unwrap_or_default())));
    }
    Ok(())
}

pub fn paint_state(state: &str, width: usize) -> String {
    let style = match state {
        "ok" | "ready" => GOOD,
        "disabled" | "loading" => FAINT,
        "degraded" => NOTICE,
        _ => BAD,
    };
    paint(style, format!("{state:width$}"))
}

pub async fn status(link: &Link, as_json: bool) -> Result<()> {
    let status: Value = link.get("/api/status?settled=true").await?;
    if as_json {
        say!("{status:#}");
        return Ok(());
    }
    say!("{}: {}", paint(STRONG, text(&status["identity"])), paint_state(&text(&status["status"]), 0));
    say!("home       {}", text(&status["home"]));
    say!("daemon     {}", if status["daemon"] == true { text(&status["url"]) } else { "not running".into() });
    let model = &status["model"];
    if model.is_object() {
        let starter = if model["starter"] == true { ", a starter model" } else { "" };
        say!(
            "model      {}/{} ({}{starter})",
            text(&model["provider"]),
            text(&model["name"]),
            text(&status["modelStatus"]["state"])
        );
    }
    say!("today      {} tokens in, {} out", status["usedToday"]["input"], status["usedToday"]["output"]);
    let share = |share: &Value| {
        let used = ["input", "output"].iter().filter_map(|key| share[key].as_u64()).sum::<u64>();
        format!("{} {used}/{}", text(&share["name"]), share["limit"])
    };
    say!("budget     {}", items(&status["budget"]).iter().map(share).collect::<Vec<_>>().join(", "));
    if let Some(cost) = status["usedToday"]["cost"].as_f64().filter(|cost| *cost > 0.0) {
        say!("cost       {cost:.4} today");
    }
    say!("waiting    {} approvals, {} deliveries", status["pendingApprovals"], status["undelivered"]);
    let addons = items(&status["addons"]);
    say!("");
    for addon in addons {
        let kinds: Vec<_> = items(&addon["kinds"]).iter().map(text).collect();
        let detail = paint(FAINT, format!("{:12}  {}", head(&text(&addon["digest"]), 12), kinds.join(", ")));
        say!(
            "{:width$}  {}  {detail}",
            text(&addon["name"]),
            paint_state(&text(&addon["state"]), 8),
            width = widest(addons, "name")
        );
    }
    for problem in items(&status["problems"]) {
        say!("\n{}", paint(NOTICE, visible(&aim_advice(&link.home, problem.as_str().unwrap_or_default()))));
    }
    if status["status"] == "killed" {
        say!("\nThe kill switch is engaged. {}", how_to_resume(&link.home, None));
        items(&status["stopped"]).iter().for_each(|stopped| say!("  stopped {}", text(stopped)));
    }
    Ok(())
}

pub async fn events(link: &Link, args: Events) -> Result<()> {
    let path = |route: &str, limit: usize, after: Option<u64>| {
        let (limit, after) = (limit.to_string(), after.map(|seq| seq.to_string()));
        let (kind, addon) = (args.kind.as_deref(), args.addon.as_deref());
        with_query(
            route,
            &[("type", kind), ("addon", addon), ("limit", Some(&limit)), ("after", after.as_deref())],
        )
    };
    if !args.follow {
        link.get::<Vec<Event>>(&path("/api/events", args.limit, None))
            .await?
            .iter()
            .for_each(|event| show(event, args.json));
        return Ok(());
    }
    let mut last = None;
    loop {
        let limit = if last.is_some() { usize::MAX } else { args.limit };
        let mut events = link.follow(&path("/api/events/stream", limit, last)).await?;
        while let Some(event) = events.next().await? {
            let event: Event = serde_json::from_value(event)?;
            last = Some(event.seq);
            show(&event, args.json);
        }
        // The holder is leaving. A daemon that is restarting gets the first chance at the home.
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    }
}

fn show(event: &Event, as_json: bool) {
    if as_json {
        return say!("{}", json!(event));
    }
    let is_blank =
        |value: &Value| value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty);
    let field = |(key, value): (&String, &Value)| match value.as_str() {
        Some(id) if ["digest", "call", "turn", "effectHash"].contains(&key.as_str()) => {
            format!("{key}={}", head(id, 8))
        }
        Some(word) if !word.contains([' ', '\n']) => format!("{key}={word}"),
        _ => format!("{key}={value}"),
    };
    let fields: Vec<_> = event
        .payload
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !is_blank(value))
        .map(field)
        .collect();
    let time = event.ts.to_zoned(jiff::tz::TimeZone::system()).strftime("%F %T").to_string();
    say!("{} {} {}", paint(FAINT, time), paint(STRONG, &event.kind), visible_line(&fields.join(" ")));
}
