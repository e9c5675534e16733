//! How the instance is, for `/health`, `alice status` and `/status`.
//!
//! `reader` is the home that advised commands are for. See [`Home::named`].

use std::path::PathBuf;
use std::sync::Arc;

use alice_model::{ModelInfo, ModelStatus};
use alice_store::Spent;
use serde::{Deserialize, Serialize};

use super::reload::Reloader;
use crate::addons::{AddonStatus, Registry, Skills};
use crate::channels::Channels;
use crate::env::Env;
use crate::error::Result;
use crate::home::Home;
use crate::jobs::heartbeat;
use crate::models::Models;
use crate::profile::Profile;
use crate::search::{Search, SearchStatus};
use crate::turns::{Budget, Health, HealthSummary, Queue, Share};

const MAX_LOSSES_SHOWN: usize = 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub status: Health,
    pub identity: String,
    pub handle: String,
    pub version: String,
    pub home: PathBuf,
    pub daemon: bool,
    /// Everything that makes her `degraded`, each with its cause.
    pub problems: Vec<String>,
    /// What the kill switch stopped, while it is engaged.
    pub stopped: Vec<String>,
    pub model: Option<ModelInfo>,
    pub model_status: Option<ModelStatus>,
    #[serde(default)]
    pub search: SearchStatus,
    pub addons: Vec<AddonStatus>,
    pub running_guests: usize,
    pub always_ask: bool,
    pub pending_approvals: usize,
    pub undelivered: u32,
    pub used_today: Spent,
    pub budget: Vec<Share>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// It works, but perhaps not as meant.
    Warning,
    Error,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub level: Level,
    pub part: String,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Finding {
    pub fn ok(part: &str, detail: impl ToString) -> Self {
        Self { level: Level::Ok, part: part.into(), detail: detail.to_string(), remedy: None }
    }

    pub fn warning(part: &str, detail: impl ToString, remedy: impl ToString) -> Self {
        Self { level: Level::Warning, remedy: Some(remedy.to_string()), ..Self::ok(part, detail) }
    }

    pub fn error(part: &str, detail: impl ToString, remedy: impl ToString) -> Self {
        Self { level: Level::Error, ..Self::warning(part, detail, remedy) }
    }
}

pub struct Monitor {
    pub(super) env: Arc<Env>,
    pub(super) models: Arc<Models>,
    pub(super) search: Arc<Search>,
    pub(super) channels: Arc<Channels>,
    pub(super) registry: Arc<Registry>,
    pub(super) skills: Arc<Skills>,
    pub(super) budget: Arc<Budget>,
    pub(super) queue: Arc<Queue>,
    pub(super) reloader: Arc<Reloader>,
}

impl Monitor {
    pub fn health(&self) -> Health {
        self.health_given(&self.problems(&self.registry.statuses(&self.env.home), &self.env.home))
    }

    fn health_given(&self, problems: &[String]) -> Health {
        match (self.env.switch.is_killed(), problems.is_empty()) {
            (true, _) => Health::Killed,
            (false, true) => Health::Ok,
            (false, false) => Health::Degraded,
        }
    }

    pub fn status(&self, reader: &Home) -> Status {
        let (config, model) = (self.env.config(), self.models.current().main.model.clone().ok());
        let addons = self.registry.statuses(reader);
        let problems = self.problems(&addons, reader);
        let counts = self.env.store.read(|db| {
            Ok((
                db.pending_approval_origins()?.len(),
                db.count_parcels()?,
                db.spent(self.budget.today(), None)?,
            ))
        });
        let (pending_approvals, undelivered, used_today) = counts.unwrap_or_default();
        let stopped = self.env.switch.state.borrow().stopped.clone();
        Status {
            status: self.health_given(&problems),
            identity: config.identity.id.clone(),
            handle: config.identity.handle.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            home: self.env.home.path().to_owned(),
            daemon: self.env.is_daemon,
            problems,
            stopped,
            model: model.as_ref().map(|model| model.info()),
            model_status: model.map(|model| model.status()),
            search: self.search.status(),
            addons,
            running_guests: self.env.switch.guests.running(),
            always_ask: config.policy.always_ask,
            pending_approvals,
            undelivered,
            used_today,
            budget: self.budget.shares().unwrap_or_default(),
        }
    }

    pub(super) fn summary(&self) -> HealthSummary {
        let Status { status: health, problems, model, pending_approvals, used_today, .. } =
            self.status(&self.env.home);
        let model = model.map(|model| format!("{}/{}", model.provider, model.name));
        HealthSummary { health, problems, model, pending_approvals, tokens_today: used_today.tokens() }
    }

    /// The instance's figures in Prometheus's text format.
    pub fn metrics(&self) -> Result<String> {
        super::metrics::page(&self.status(&self.env.home), &self.env.store)
    }

    fn problems(&self, addons: &[AddonStatus], reader: &Home) -> Vec<String> {
        let (mut all, models) = (Vec::new(), self.models.current());
        let mut add = |part: &str, cause: Option<String>| {
            all.extend(cause.map(|cause| self.env.scrub(&format!("{part}: {cause}"))));
        };
        add("config", self.reloader.problem().map(|problem| problem.to_string()));
        add("storage", self.env.store.fault());
        add("files", alice_sandbox::unfinished_files(&self.env.home.journal()));
        add("search", self.search.problem());
        add("turns", self.queue.problem());
        match models.main.model.as_ref().map(|model| model.status()) {
            Err(error) => add("model", Some(error.for_reader(reader))),
            Ok(ModelStatus::Failed { cause }) => add("model", Some(cause)),
            Ok(_) => {}
        }
        let losses = self.env.store.problems();
        losses.iter().take(MAX_LOSSES_SHOWN).for_each(|loss| add("storage", Some(loss.to_string())));
        let more = Some(losses.len().saturating_sub(MAX_LOSSES_SHOWN)).filter(|more| *more > 0);
        add(
            "storage",
            more.map(|more| format!("{more} more losses, which {} lists", reader.command("doctor"))),
        );
        add("voice", models.voice.problem().map(|error| error.for_reader(reader)));
        if let Some(fallback) = &models.fallback {
            let outage = models.outage.lock().clone().filter(|(error, _)| error.is_down());
            add("model", outage.map(|(error, _)| format!("the fallback has taken over, because {error}")));
            add("fallback", fallback.model.as_ref().err().map(|error| error.for_reader(reader)));
        }
        self.unattended_faults(reader).into_iter().for_each(|fault| add(&fault.part, Some(fault.detail)));
        addons.iter().for_each(|addon| add(&addon.name, addon.cause.clone()));
        self.env.config().plugins.iter().for_each(|plugin| add("skill", plugin.problem()));
        self.skills.problems().into_iter().for_each(|problem| add("skill", Some(problem)));
        all
    }

    /// The faults of the budget, the heartbeat, the jobs, the profile and the owner's address, which show in no chat.
    pub(super) fn unattended_faults(&self, reader: &Home) -> Vec<Finding> {
        let (config, store, mut found) = (self.env.config(), &self.env.store, Vec::new());
        if config.budget.cost.is_some() && config.model.price.is_none() {
            let remedy = "Add price = { input = 3, output = 15 } under [model], for a million tokens each.";
            found.push(Finding::error(
                "budget",
                "budget.cost limits nothing until [model] has a `price`",
                remedy,
            ));
        }
        let heartbeat = match (config.heartbeat.enabled, self.models.is_key_refused()) {
            (false, _) => None,
            (true, true) => Some("it is paused, because the model provider refused the key".into()),
            (true, false) => store.read(heartbeat::State::load).ok().and_then(|state| state.error),
        };
        found.extend(heartbeat.map(|cause| {
            Finding::error("heartbeat", cause, "Mend the cause. The next beat then tries again.")
        }));
        let remedy = "Keep USER.md as short, plain text, and the rest in notes.";
        found.extend(
            Profile::load(&self.env.home).problem.map(|cause| Finding::error("profile", cause, remedy)),
        );
        let remedy = "List your own user id in ownerIds. Everyone else in chatIds is then a guest.";
        found.extend(
            self.channels.owner_problems().into_iter().map(|cause| Finding::error("owner", cause, remedy)),
        );
        let [run, remove] = ["cron run ID", "cron remove ID"].map(|command| reader.command(command));
        for job in store.read(|db| db.jobs()).unwrap_or_default().into_iter().filter(|job| !job.paused) {
            let failed = job.last_error.map(|cause| format!("the last run of {} failed: {cause}", job.id));
            found.extend(failed.map(|cause| {
                Finding::error("job", cause, format!("Mend the cause and try {run}, or {remove}."))
            }));
        }
        found
    }
}
