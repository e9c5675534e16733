//! Loads addons and keeps them running. One that fails leaves the rest alone.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use super::{Component, Entry};
use crate::agent::Agent;
use crate::config::AddonSource;

const CRASHES_THAT_TRIP: u32 = 5;

/// Waits that double, with some jitter so that restarts do not fall in step.
pub(crate) struct BackOff {
    pub first: Duration,
    pub longest: Duration,
}

impl BackOff {
    pub fn after(&self, failures: u32) -> Duration {
        let wait = self.first.saturating_mul(1 << failures.saturating_sub(1).min(20)).min(self.longest);
        wait.mul_f64(rand::random_range(0.8..=1.0))
    }
}

impl Agent {
    pub(super) fn supervise(self: &Arc<Self>, entry: Arc<Entry>) {
        // A single command loads tools when it needs them, so that a big one does not delay it.
        if !self.options.daemon && entry.config.connector.is_none() {
            return;
        }
        let agent = self.clone();
        tokio::spawn(entry.retired.clone().run_until_cancelled_owned(async move {
            const RELOAD: BackOff =
                BackOff { first: Duration::from_secs(1), longest: Duration::from_secs(1800) };
            if let Some(server) = &entry.mcp {
                return agent.watch_mcp(&entry, server).await;
            }
            if entry.config.source == AddonSource::Native {
                return agent.serve_native(&entry).await;
            }
            if entry.config.connector.is_none() {
                agent.load_connectors().await;
            }
            let mut component = agent.loaded(&entry).await;
            for failures in 1.. {
                if let Some(component) = component {
                    return agent.serve_connector(entry, component).await;
                }
                tokio::time::sleep(RELOAD.after(failures)).await;
                agent.try_load(&entry).await;
                component = entry.component();
            }
        }));
    }

    /// Waits for the first try at loading it. `None` if it is disabled, has failed or is no component.
    pub(crate) async fn loaded(&self, entry: &Entry) -> Option<Arc<Component>> {
        if entry.config.enabled && !entry.first_try.initialized() {
            // Boxed, or every call's future would carry room for it, and be slow to move.
            Box::pin(entry.first_try.get_or_init(|| self.try_load(entry))).await;
        }
        entry.component()
    }

    /// Waits until every addon has loaded or failed.
    pub async fn load_addons(&self) {
        join_all(self.registry.entries().iter().map(|entry| self.loaded(entry))).await;
    }

    /// They go before the tools, so that she takes messages while those still compile.
    async fn load_connectors(&self) {
        let entries = self.registry.entries();
        let connectors = entries.iter().filter(|entry| entry.config.connector.is_some());
        join_all(connectors.map(|entry| self.loaded(entry))).await;
    }

    async fn try_load(&self, entry: &Entry) {
        if let Some(server) = &entry.mcp {
            return self.load_mcp(entry, server);
        }
        if entry.config.source == AddonSource::Native {
            return;
        }
        if let Err(cause) = self.pull_if_missing(&entry.config).await {
            return self.set_problem(entry, Some(cause));
        }
        match Component::load(self, &entry.config).await {
            Ok(component) => {
                if self.options.daemon {
                    self.log(
                        "addon.loaded",
                        json!({"addon": entry.name(), "digest": component.addon.digest}),
                    );
                }
                *entry.component.write() = Some(Arc::new(component));
                self.set_problem(entry, None);
            }
            Err(cause) => self.set_problem(entry, Some(cause)),
        }
    }

    pub(crate) fn note_success(&self, entry: &Entry) {
        entry.crashes.store(0, Ordering::Relaxed);
    }

    /// Trips the addon's own kill switch when it keeps crashing.
    pub(crate) async fn note_crash(self: &Arc<Self>, entry: &Entry, cause: &str) {
        if entry.crashes.fetch_add(1, Ordering::Relaxed) + 1 != CRASHES_THAT_TRIP {
            return;
        }
        self.note_success(entry);
        let last = crate::text::head(cause.lines().next().unwrap_or_default(), 200);
        let cause = self.scrub(&format!("it crashed {CRASHES_THAT_TRIP} times in a row, last with: {last}"));
        if let Err(error) = self.engage(Some(entry.name()), &cause).await {
            tracing::error!("{error}");
        }
        self.tell_owner(format!(
            "I stopped the addon `{0}`: {cause}. `alice resume {0}` releases it.",
            entry.name()
        ));
    }
}
