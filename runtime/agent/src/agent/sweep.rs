//! What follows an engagement of the kill switch: every part is stopped, and then that is stored and reported.

use std::sync::Arc;
use std::time::Duration;

use alice_store::{Approval, Db, KillState, TurnState};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use crate::addons::Registry;
use crate::addons::mcp::Server;
use crate::calls::rows::{cancel_approvals, drafts};
use crate::env::{Engagement, Env, LogEvent, Trip, blocking};
use crate::error::{AgentError, Result};
use crate::models::Models;
use crate::search::Search;
use crate::turns::Inbox;

/// How long the answer to an engagement waits for the guests to end, and for the list of what was stopped.
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long it waits for the store to cancel turns and approvals. That goes on afterwards.
const CLEANUP_TIMEOUT: Duration = Duration::from_millis(500);

fn concerns(addon: Option<&str>, approval: &Approval) -> bool {
    addon.is_none_or(|addon| addon == approval.addon)
}

/// The report's lines for turns, and those for approvals. `taken_up` are the turns that may have ended
/// themselves since the engagement.
fn unfinished(db: &Db, addon: Option<&str>, taken_up: &[String]) -> alice_store::Result<[Vec<String>; 2]> {
    let mut turns = if addon.is_none() { db.all_open_turns()? } else { Vec::new() };
    for id in taken_up.iter().filter(|_| addon.is_none()) {
        if !turns.iter().any(|turn| turn.id == *id) {
            turns.extend(db.turn(id)?.filter(|turn| turn.state == TurnState::Cancelled));
        }
    }
    let approvals = db.pending_approvals()?.into_iter().filter(|approval| concerns(addon, approval));
    Ok([
        turns.iter().map(|turn| format!("a turn in {}", turn.chat())).collect(),
        approvals.map(|approval| format!("approval {}: {}", approval.id, approval.title)).collect(),
    ])
}

pub struct KillSweep {
    pub(super) env: Arc<Env>,
    pub(super) models: Arc<Models>,
    pub(super) search: Arc<Search>,
    pub(super) registry: Arc<Registry>,
    pub(super) inbox: Arc<Inbox>,
    /// Held by a release and by the cleanup after an engagement, which would cancel new work if it came late.
    pub(super) cleanup: tokio::sync::Mutex<()>,
}

impl KillSweep {
    /// Stops everything, or one addon, and lists what was stopped.
    pub async fn engage(self: &Arc<Self>, addon: Option<&str>) -> Result<Vec<String>> {
        addon.map(|addon| self.registry.require(addon)).transpose()?;
        // The turns are noted before anything is interrupted, or one could end unreported.
        let taken_up = self.inbox.taken_up();
        self.sweep(self.env.switch.engage(addon, "stopped by the operator"), taken_up).await
    }

    /// Sweeps after each addon that a lower part has stopped, such as one that keeps crashing.
    pub(super) async fn sweep_trips(self: Arc<Self>, mut trips: UnboundedReceiver<Trip>) {
        while let Some((engagement, _done)) = trips.recv().await {
            // The owner has called nothing off, so the work is saved before the sweep would drop it.
            if let Some(addon) = engagement.addon.clone() {
                let cause = format!("The addon `{addon}` was stopped, and nothing was changed.");
                self.env.store.post(move |tx| drafts::shelve_open(tx, &addon, &cause));
            }
            if let Err(error) = self.sweep(engagement, Vec::new()).await {
                tracing::error!("{error}");
            }
        }
    }

    async fn sweep(self: &Arc<Self>, engagement: Engagement, taken_up: Vec<String>) -> Result<Vec<String>> {
        let Engagement { addon, cause, guests } = engagement;
        if addon.is_none() {
            self.inbox.interrupt_all();
            self.models.stop();
            self.search.stop();
        }
        let entries = self.registry.entries();
        let concerned =
            entries.iter().filter(|entry| addon.as_ref().is_none_or(|addon| addon == entry.name()));
        let servers = concerned.filter(|entry| entry.mcp.as_ref().is_some_and(Server::stop));
        let servers: Vec<_> = servers.map(|entry| format!("{}: its MCP server", entry.name())).collect();

        // Everything is stopped. What follows only records and reports that.
        let (env, only) = (self.env.clone(), addon.clone());
        let (saved, listed, _) = tokio::join!(
            self.env.switch.save(),
            timeout(
                REPORT_TIMEOUT,
                blocking(move || env.store.read(|db| unfinished(db, only.as_deref(), &taken_up)))
            ),
            timeout(REPORT_TIMEOUT, self.env.switch.guests.stopped(addon.as_deref())),
        );
        let [turns, approvals] = if let Ok(Ok(Ok(lines))) = listed { lines } else { Default::default() };
        let guests = guests.iter().map(|guest| format!("{}: {}", guest.addon, guest.what)).collect();
        let stopped = [turns, guests, servers, approvals].concat();
        tracing::warn!(addon, "the kill switch is engaged: {cause}");
        self.env.log(LogEvent::KillEngaged { addon: addon.clone(), cause, stopped: stopped.clone() });
        self.env.switch.state.send_modify(|state| {
            if addon.is_none() && state.engaged && !stopped.is_empty() {
                state.stopped.clone_from(&stopped);
            }
        });
        let _ = timeout(CLEANUP_TIMEOUT, self.env.tasks.spawn(self.clone().clean_up(addon))).await;
        saved.map_err(|error| {
            AgentError::Unavailable(format!("she is stopped, but only until a restart: {error}"))
        })?;
        Ok(stopped)
    }

    /// If the disk is full this fails, and the release does it instead.
    async fn clean_up(self: Arc<Self>, addon: Option<String>) {
        let _cleanup = self.cleanup.lock().await;
        if self.env.switch.guests.is_engaged(addon.as_deref())
            && let Err(error) =
                self.cancel_unfinished(addon.as_deref()).await.and(self.env.switch.save().await)
        {
            tracing::error!("the kill switch is engaged, but {error}");
        }
    }

    async fn cancel_unfinished(&self, addon: Option<&str>) -> Result<()> {
        let (inbox, only) = (self.inbox.clone(), addon.map(str::to_owned));
        let cancelled = self.env.store.write_synced(move |tx| {
            drafts::drop_open(tx, only.as_deref(), "the kill switch was engaged")?;
            if only.is_none() {
                tx.all_open_turns()?.into_iter().try_for_each(|turn| inbox.cancel_in(tx, turn))?;
            }
            cancel_approvals(
                tx,
                |approval| concerns(only.as_deref(), approval),
                "the kill switch was engaged",
            )
        });
        Ok(cancelled.await?)
    }

    /// A start without `DRIVER_KILL_SWITCH`, after one with it, is a release like any other, so what was
    /// sent meanwhile is not answered.
    pub(super) async fn settle_at_start(&self, is_started_killed: bool) -> Result<()> {
        let KillState { engaged, started_engaged, .. } = *self.env.switch.state.borrow();
        if is_started_killed {
            self.env.switch.state.send_modify(|state| state.started_engaged = true);
            self.env.switch.save().await?;
        } else if started_engaged && !engaged {
            self.release(None).await?;
        }
        Ok(())
    }

    /// Returns whether the switch had been engaged.
    pub async fn release(&self, addon: Option<&str>) -> Result<bool> {
        let engagements = self.env.switch.engagements(addon);
        let _cleanup = self.cleanup.lock().await;
        let is_left_engaged = addon.is_none() && self.env.switch.state.borrow().started_engaged;
        if !self.env.switch.guests.is_engaged(addon) && !is_left_engaged {
            return addon.map_or(Ok(false), |addon| self.registry.require(addon).map(|_| false));
        }
        self.cancel_unfinished(addon).await?;
        self.env.switch.release(addon, engagements, self.env.now()).await?;
        tracing::info!(addon, "the kill switch is released");
        self.env.log(LogEvent::KillReleased { addon: addon.map(str::to_owned) });
        Ok(true)
    }
}
