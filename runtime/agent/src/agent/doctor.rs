//! `alice doctor`: looks at each part of an instance, and says how to mend what is wrong.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use alice_documents::Place;
use alice_model::{ModelStatus, Request, probe};
use alice_sandbox::Grants;
use alice_store::{Depth, StorageProblem};
use serde_json::json;

use super::monitor::{Finding, Monitor};
use crate::addons::{AddonState, AddonStatus, Component, Entry, Registry};
use crate::channels::{Channels, owner_chats};
use crate::config::{AddonConfig, AddonSource, ApprovalRule, SecretConfig};
use crate::env::Env;
use crate::error::Result;
use crate::home::Home;
use crate::jobs::{Jobs, heartbeat};
use crate::models::{Configured, Models};
use crate::search::{Search, SearchStatus};
use crate::supervisor::Supervisor;
use crate::text::sha256;
use crate::turns::Prompts;
use crate::turns::asking::sizes::is_cramped;

const MODEL_TIMEOUT: Duration = Duration::from_secs(90);

/// What is said of a part when nothing else was found about it.
const ALL_IS_WELL: [(&str, &str); 5] = [
    ("storage", "nothing is missing or damaged"),
    ("pins", "every addon is the one that was pinned"),
    ("grants", "they match what the addons ask for"),
    ("secrets", "none is missing or open to others"),
    ("addons", "all that are enabled have loaded"),
];

pub struct Doctor {
    pub(super) env: Arc<Env>,
    pub(super) models: Arc<Models>,
    pub(super) channels: Arc<Channels>,
    pub(super) registry: Arc<Registry>,
    pub(super) jobs: Arc<Jobs>,
    pub(super) prompts: Arc<Prompts>,
    pub(super) supervisor: Arc<Supervisor>,
    pub(super) monitor: Arc<Monitor>,
}

impl Doctor {
    /// Reads all the stored data, and sends each hosted model a turn's prompt and tools. `reader` is the
    /// home that the advised commands are for.
    pub async fn diagnose(&self, reader: &Home) -> Result<Vec<Finding>> {
        self.registry.load_all().await;
        self.registry.check_remote_servers().await;
        self.channels.started(None).await;
        let (store, mut found) = (&self.env.store, Vec::new());
        if self.env.switch.is_killed() {
            found.push(Finding::error(
                "kill switch",
                "it is engaged",
                reader.command("resume") + " releases it.",
            ));
        }
        let remedy = "Make room on the disk, and check that data/ can be written.";
        found.extend(store.fault().map(|fault| Finding::error("storage", fault, remedy)));
        store.start_check(Depth::Everything);
        store.checked().await;
        found.extend(store.problems().into_iter().map(|problem| storage_finding(problem, reader)));
        // The other checks read the database, and would fail without saying why.
        if store.problems().contains(&StorageProblem::NeedsRestart) {
            return Ok(found);
        }
        for status in
            self.registry.statuses(reader).iter().filter(|status| status.state != AddonState::Disabled)
        {
            found.extend(self.check_addon(&self.registry.require(&status.name)?, status, reader).await?);
        }
        let (request, models) = (self.prompts.of_owner().await?, self.models.current());
        found.push(self.check_model("model", &models.main, &request, reader).await);
        if let Some(fallback) = &models.fallback {
            found.push(self.check_model("fallback", fallback, &request, reader).await);
        }
        found.push(check_search(&self.monitor.search));
        found.extend(self.monitor.unattended_faults(reader));
        found.extend(self.check_schedule(reader)?);
        let (changes, bytes) = store.read(|db| db.undo_usage())?;
        let size = bytesize::ByteSize(bytes);
        found.push(Finding::ok("undo", format!("the reverses of {changes} changes take {size}")));
        found.extend(self.check_standing_approvals()?);
        for (part, detail) in ALL_IS_WELL {
            if !found.iter().any(|finding| finding.part == part) {
                found.push(Finding::ok(part, detail));
            }
        }
        found.iter_mut().for_each(|finding| finding.detail = self.env.scrub(&finding.detail));
        Ok(found)
    }

    async fn check_addon(
        &self,
        entry: &Arc<Entry>,
        status: &AddonStatus,
        reader: &Home,
    ) -> Result<Vec<Finding>> {
        let (config, name, component) = (&entry.config, entry.name(), entry.component());
        if let Some(finding) = check_pin(config) {
            return Ok(vec![finding]);
        }
        let mut found = check_secrets(config, component.is_some(), reader);
        found.extend(component.iter().flat_map(|component| check_grants(config, component, status)));
        let Some(channel) = &status.channel else {
            let remedy = format!("Mend that, or set enabled = false under [addons.{name}].");
            found.extend(
                status
                    .cause
                    .as_ref()
                    .map(|cause| Finding::error("addons", format!("{name}: {cause}"), remedy)),
            );
            return Ok(found);
        };
        let fault = match &status.cause {
            None => self.supervisor.connector_fault(entry).await,
            cause => cause.clone(),
        };
        let is_unreachable = config.grants.approvals
            && self.channels.can_push(channel)
            && self.env.store.read(|db| owner_chats::on(db, &self.channels, channel))?.is_none();
        found.push(match fault {
            Some(fault) => {
                let remedy = format!(
                    "Check its secret and its settings, or switch \"{channel}\" off in connectors.json."
                );
                Finding::error("connectors", format!("{channel}: {fault}"), remedy)
            }
            None if is_unreachable => {
                let pair = reader.command(&format!("pair {channel}"));
                let remedy = format!("Run {pair}, and send her the code in a private chat.");
                Finding::warning("connectors", format!("{channel} knows no chat of yours to notify"), remedy)
            }
            None => Finding::ok("connectors", format!("{channel} reports no fault")),
        });
        Ok(found)
    }

    async fn check_model(
        &self,
        table: &str,
        configured: &Configured,
        request: &Request,
        reader: &Home,
    ) -> Finding {
        let failed = |cause: String| {
            let remedy = format!("Mend [{table}] in alice.toml; docs/models.md has the keys.");
            Finding::error(table, cause.replace("[model]", &format!("[{table}]")), remedy)
        };
        let model = match &configured.model {
            Ok(model) => model,
            Err(error) => return failed(error.for_reader(reader)),
        };
        let info = model.info();
        let name = format!("{}/{}", info.provider, info.name);
        let ok = |detail: &str| Finding::ok(table, format!("{name} {detail}"));
        match model.status() {
            _ if info.provider == "none" => {
                let remedy = format!("Set `provider` under [{table}].");
                Finding::warning(table, "there is none, so only tools and commands work", remedy)
            }
            ModelStatus::Failed { cause } => failed(cause),
            ModelStatus::NotDownloaded { bytes } => {
                ok(&format!("downloads {} MB at the first message", bytes / 1_000_000))
            }
            _ if info.starter || self.env.switch.is_killed() => ok("is set up, and was not asked anything"),
            _ => match tokio::time::timeout(MODEL_TIMEOUT, probe(&**model, request.clone())).await {
                Ok(Ok(_)) if is_cramped(request, &model.info()) => Finding::warning(
                    table,
                    format!(
                        "{name} answers, but her prompt and tools fill its window of {} tokens",
                        model.info().context_window
                    ),
                    "Raise `context_window`, or for Ollama OLLAMA_CONTEXT_LENGTH, or switch some addons off.",
                ),
                Ok(Ok(probed)) if probed.called_tool => ok("answers, and calls tools"),
                Ok(Ok(_)) => ok("answers, though it did not call the tool offered"),
                Ok(Err(error)) => failed(error.to_string()),
                Err(_) => failed(format!("{name} did not answer in {} s", MODEL_TIMEOUT.as_secs())),
            },
        }
    }

    /// Names each `approval = "allow"` and each job's scope that the config overrides.
    fn check_standing_approvals(&self) -> Result<Vec<Finding>> {
        let (config, mut found) = (self.env.config(), Vec::new());
        let is_overridden = |addon: &&AddonConfig| {
            config.policy.always_ask && addon.enabled && addon.approval == ApprovalRule::Allow
        };
        for AddonConfig { name, .. } in config.addons.iter().filter(is_overridden) {
            found.push(Finding::warning(
                "approvals",
                format!("{name} has approval = \"allow\", which always_ask overrides"),
                format!(
                    "Remove `always_ask = true` under [policy] in alice.toml, or set approval = \"ask\" under [addons.{name}]."
                ),
            ));
        }
        for job in self.jobs.list()? {
            let by = if config.policy.always_ask {
                "always_ask overrides"
            } else {
                "its chat's table does not allow"
            };
            let detail = format!("the job {} has a scope, which {by}", job.id);
            found.extend(job.warning.map(|remedy| Finding::warning("approvals", detail, remedy)));
        }
        Ok(found)
    }

    fn check_schedule(&self, reader: &Home) -> Result<Vec<Finding>> {
        let (config, mut found) = (self.env.config(), Vec::new());
        if config.heartbeat.enabled {
            if let Ok(None) = heartbeat::checklist(&self.env.home) {
                found.push(Finding::warning(
                    "heartbeat",
                    "it is on, but has no checklist",
                    "List what to check in HEARTBEAT.md.",
                ));
            }
            if let Some(Err(problem)) = config.heartbeat.to.as_ref().map(|to| self.jobs.check_destination(to))
            {
                found.push(Finding::error("heartbeat", problem, "Mend `to` under [heartbeat]."));
            }
        }
        if !self.env.is_daemon && (config.heartbeat.enabled || !self.jobs.list()?.is_empty()) {
            let remedy = format!("Start it with {}.", reader.command("run"));
            found.push(Finding::warning("daemon", "it is not running, so nothing runs on schedule", remedy));
        }
        Ok(found)
    }
}

fn storage_finding(problem: StorageProblem, reader: &Home) -> Finding {
    let remedy = match problem {
        StorageProblem::Lost(_) => {
            format!(
                "Restore the home from a backup, or go on without it: {}.",
                reader.command("doctor --accept-loss")
            )
        }
        StorageProblem::NeedsRestart => "Restore the home from a backup, or restart her.".into(),
        StorageProblem::Unchecked | StorageProblem::CheckFailed(_) => "Mend that, and run this again.".into(),
    };
    Finding::error("storage", problem, remedy)
}

/// A running daemon has the old bytes in memory, so a changed file would otherwise show only at the next start.
fn check_pin(config: &AddonConfig) -> Option<Finding> {
    let AddonSource::File { path, sha256: pin } = &config.source else { return None };
    let (name, file) = (&config.name, path.display());
    let (detail, remedy) = match std::fs::read(path).map(sha256) {
        Ok(digest) if pin.as_ref().is_some_and(|pin| pin.eq_ignore_ascii_case(&digest)) => return None,
        Ok(digest) => (
            format!("{name}: {file} is not the pinned file"),
            format!(
                "Put the pinned file back or, if you trust this one, set sha256 = \"{digest}\" under [addons.{name}]."
            ),
        ),
        Err(error) => (
            format!("{name}: {file}: {error}"),
            format!("Put it back, or mend `source` under [addons.{name}]."),
        ),
    };
    Some(Finding::error("pins", detail, remedy))
}

fn check_secrets(config: &AddonConfig, is_loaded: bool, reader: &Home) -> Vec<Finding> {
    let has_address = |place: &Place| {
        !place.host.contains('{')
            || config.settings.keys().any(|key| place.host.contains(&format!("{{{key}}}")))
    };
    let check = |secret: &SecretConfig| {
        let key = format!("{}.{}", config.name, secret.name);
        let file = secret.file.clone().unwrap_or_else(|| reader.secret_file(&key));
        let (detail, remedy) = match &secret.value.0 {
            // An optional secret for an address that has not been set is not missed.
            Err(_) if is_loaded && !secret.places.is_empty() && !secret.places.iter().any(has_address) => {
                return None;
            }
            Err(error) => {
                (format!("{key} is not set"), format!("To supply it: {}.", error.advice().for_reader(reader)))
            }
            Ok(_) if std::fs::metadata(&file).is_ok_and(|file| file.permissions().mode() & 0o077 != 0) => {
                (format!("other users can read {key}"), format!("chmod 600 {}", file.display()))
            }
            Ok(_) => return None,
        };
        Some(Finding::warning("secrets", detail, remedy))
    };
    config.secrets.iter().filter_map(check).collect()
}

/// The names of the capabilities that are set. Writing includes reading.
fn capabilities(grants: &Grants) -> BTreeSet<String> {
    let set = json!(grants);
    let names = set
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| if name == "ask_hosts" { "http" } else { name });
    names.chain((!grants.write.is_empty()).then_some("read")).map(str::to_owned).collect()
}

fn check_grants(config: &AddonConfig, component: &Component, status: &AddonStatus) -> Vec<Finding> {
    let (name, granted) = (&config.name, capabilities(&config.grants));
    let asked = &capabilities(component.addon.grantable()) | &capabilities(&component.connector_requests);
    let is_in_use = !status.tools.is_empty() || status.channel.is_some();
    let lacking =
        asked.difference(&granted).filter(|_| is_in_use && component.addon.ordinary.is_none()).map(|key| {
            let remedy = format!("If it needs that, add grants.{key} under [addons.{name}].");
            Finding::warning("grants", format!("{name} asks for `{key}`, which is not granted"), remedy)
        });
    let spare = granted.difference(&asked).map(|key| {
        let remedy = format!("Remove grants.{key} under [addons.{name}].");
        Finding::warning(
            "grants",
            format!("{name} does not ask for `{key}`, so that grant does nothing"),
            remedy,
        )
    });
    lacking.chain(spare).collect()
}

fn check_search(search: &Search) -> Finding {
    let (status, part) = (search.status(), "search");
    match (search.problem(), &status) {
        (Some(problem), _) => Finding::error(part, problem, "Mend [search] in alice.toml."),
        (_, SearchStatus { model_status: Some(ModelStatus::Failed { .. }), .. }) => Finding::warning(
            part,
            &status,
            "She keeps trying. [search] in alice.toml can name another model, or none.",
        ),
        (_, SearchStatus { refused: 1.., .. }) => Finding::warning(
            part,
            &status,
            "Words still find those. Another model under [search] tries them again.",
        ),
        _ => Finding::ok(part, &status),
    }
}
