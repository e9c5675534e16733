//! `alice status`.

use alice_agent::text::{head, visible, visible_line};
use alice_agent::{AddonStatus, Health, Share};
use alice_model::ModelStatus;
use anyhow::Result;

use crate::home::how_to_resume;
use crate::operator::Client;
use crate::operator::status::{SETTLED, STATUS, StatusReport};
use crate::terminal::{BAD, FAINT, GOOD, NOTICE, STRONG, describe_state, paint, say_json, widest};

pub async fn status(client: &Client, as_json: bool) -> Result<()> {
    let report = client.send(STATUS, &SETTLED).await?;
    if as_json {
        return say_json(&report);
    }
    let StatusReport { instance: status, url } = report;
    let health = match status.status {
        Health::Ok => paint(GOOD, "ok"),
        Health::Degraded => paint(NOTICE, "degraded"),
        Health::Killed => paint(BAD, "killed"),
    };
    say!("{}: {health}", paint(STRONG, visible_line(&status.identity)));
    say!("home       {}", visible_line(&status.home.to_string_lossy()));
    say!("daemon     {}", visible_line(url.as_deref().unwrap_or("not running")));
    if let (Some(model), Some(state)) = (&status.model, &status.model_status) {
        let starter = if model.starter { ", a starter model" } else { "" };
        say!("model      {}/{} ({}{starter})", model.provider, visible_line(&model.name), model_state(state));
    }
    say!("search     {}", visible_line(&status.search.to_string()));
    let today = status.used_today;
    say!("today      {} tokens in, {} out", today.input, today.output);
    let share = |Share { name, spent, limit }: &Share| {
        format!("{name} {}/{limit}", spent.input.saturating_add(spent.output))
    };
    say!("budget     {}", status.budget.iter().map(share).collect::<Vec<_>>().join(", "));
    if today.cost > 0.0 {
        say!("cost       {:.4} today", today.cost);
    }
    say!("waiting    {} approvals, {} deliveries\n", status.pending_approvals, status.undelivered);
    show_addons(&status.addons);
    status.problems.iter().for_each(|problem| say!("\n{}", paint(NOTICE, visible(problem))));
    if status.status == Health::Killed {
        say!("\nThe kill switch is engaged. {}", how_to_resume(&client.home, None));
        status.stopped.iter().for_each(|stopped| say!("  stopped {}", visible_line(stopped)));
    }
    Ok(())
}

fn model_state(state: &ModelStatus) -> &'static str {
    match state {
        ModelStatus::Ready => "ready",
        ModelStatus::NotDownloaded { .. } => "not-downloaded",
        ModelStatus::Downloading { .. } => "downloading",
        ModelStatus::Preparing => "preparing",
        ModelStatus::Failed { .. } => "failed",
    }
}

fn show_addons(addons: &[AddonStatus]) {
    let width = widest(addons.iter().map(|addon| &addon.name));
    for addon in addons {
        let (state, style) = describe_state(addon.state);
        let digest = head(addon.digest.as_deref().unwrap_or_default(), 12);
        let detail = paint(FAINT, format!("{digest:12}  {}", addon.kinds.join(", ")));
        say!("{:width$}  {}  {detail}", visible_line(&addon.name), paint(style, format!("{state:8}")));
    }
}
