//! The kill switch, for the instance and for one addon. It acts in memory first and then persists.

use std::sync::Arc;
use std::time::Duration;

use alice_sandbox::KillSwitch;
use alice_store::{KillFile, KillState};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;

use crate::agent::{Agent, Options};
use crate::error::{AgentError, Result};

const BY_THE_OPERATOR: &str = "stopped by the operator";

pub(crate) struct Kill {
    file: Mutex<KillFile>,
    /// What is on disk.
    state: watch::Sender<KillState>,
    /// A release must not overtake the engagement before it.
    turning: tokio::sync::Mutex<()>,
}

impl Kill {
    pub fn new(file: KillFile, state: KillState, options: &Options, switch: &KillSwitch) -> Self {
        if options.killed || state.engaged || options.daemon && state.started_engaged {
            switch.engage(None);
        }
        for addon in state.addons.keys() {
            switch.engage(Some(addon));
        }
        Self { file: Mutex::new(file), state: watch::Sender::new(state), turning: Default::default() }
    }

    fn change(&self, change: impl FnOnce(&mut KillState)) -> Result<()> {
        let file = self.file.lock();
        self.state.send_modify(change);
        let state = self.state.borrow().clone();
        Ok(file.save(&state)?)
    }

    pub fn stopped(&self) -> Vec<String> {
        self.state.borrow().stopped.clone()
    }

    /// The last release of the instance's switch, or of this addon's.
    pub fn released_at(&self, addon: Option<&str>) -> Option<Timestamp> {
        let state = self.state.borrow();
        state.released_at.max(addon.and_then(|addon| state.addons_released_at.get(addon).copied()))
    }

    /// Why an addon's own switch is engaged.
    pub fn cause(&self, addon: &str) -> Option<String> {
        self.state.borrow().addons.get(addon).cloned()
    }
}

impl Agent {
    pub fn is_killed(&self) -> bool {
        self.sandbox.kill_switch().is_engaged(None)
    }

    pub(crate) fn is_addon_killed(&self, addon: &str) -> bool {
        self.is_killed() || self.sandbox.kill_switch().is_engaged(Some(addon))
    }

    /// Returns once neither the instance's switch nor the addon's is engaged.
    pub(crate) async fn released(&self, addon: &str) {
        let mut state = self.kill.state.subscribe();
        while self.is_addon_killed(addon) && state.changed().await.is_ok() {}
    }

    /// Stops everything, or one addon, and lists what was stopped.
    pub async fn engage_kill_switch(self: &Arc<Self>, addon: Option<&str>) -> Result<Vec<String>> {
        if let Some(addon) = addon {
            self.registry.require(addon)?;
        }
        self.engage(addon, BY_THE_OPERATOR).await
    }

    pub(crate) async fn engage(self: &Arc<Self>, addon: Option<&str>, cause: &str) -> Result<Vec<String>> {
        let _turning = self.kill.turning.lock().await;
        let switch = self.sandbox.kill_switch();
        // Listed before anything is interrupted, or a turn could end unreported.
        let open_turns =
            if addon.is_none() { self.store.read(|db| db.all_open_turns()) } else { Ok(Vec::new()) };
        let guests = switch.engage(addon);
        if addon.is_none() {
            self.turns.cancel_all();
            self.calls.cancel_all();
            self.live().stop_models();
        }
        let mut stopped: Vec<_> =
            open_turns.iter().flatten().map(|turn| format!("a turn in {}", turn.chat())).collect();
        stopped.extend(guests.iter().map(|guest| format!("{}: {}", guest.addon, guest.what)));
        stopped.extend(self.stop_mcp_servers(addon));
        let saved = self.kill.change(|state| match addon {
            Some(addon) => drop(state.addons.insert(addon.to_owned(), cause.to_owned())),
            None => state.engaged = true,
        });
        let _ = tokio::time::timeout(Duration::from_secs(2), switch.stopped(addon)).await;

        // If the disk is full this fails, and the release does it instead.
        match self.drop_unfinished(addon).await {
            Ok(dropped) => stopped.extend(dropped),
            Err(error) => tracing::error!("the kill switch is engaged, but {error}"),
        }
        tracing::warn!(addon, "the kill switch is engaged: {cause}");
        self.log("kill.engaged", json!({"addon": addon, "cause": cause, "stopped": stopped}));
        saved.map_err(|error| {
            AgentError::Unavailable(format!("she is stopped, but only until a restart: {error}"))
        })?;
        if addon.is_none() && !stopped.is_empty() {
            self.kill.change(|state| state.stopped.clone_from(&stopped))?;
        }
        Ok(stopped)
    }

    async fn drop_unfinished(self: &Arc<Self>, addon: Option<&str>) -> Result<Vec<String>> {
        let only = addon.map(str::to_owned);
        let agent = self.clone();
        let dropped = self.store.write_synced(move |tx| {
            if only.is_none() {
                for turn in tx.all_open_turns()? {
                    agent.cancel_turn(tx, turn)?;
                }
            }
            let concerns =
                |approval: &alice_store::Approval| only.as_ref().is_none_or(|addon| *addon == approval.addon);
            agent.cancel_approvals(tx, concerns, "the kill switch was engaged")
        });
        Ok(dropped
            .await?
            .iter()
            .map(|approval| format!("approval {}: {}", approval.id, approval.title))
            .collect())
    }

    /// A start without `DRIVER_KILL_SWITCH`, after one with it, is a release like any other:
    /// what was sent meanwhile is not answered.
    pub(crate) async fn settle_switch_at_start(self: &Arc<Self>) -> Result<()> {
        let KillState { engaged, started_engaged, .. } = *self.kill.state.borrow();
        if self.options.killed {
            self.kill.change(|state| state.started_engaged = true)?;
        } else if started_engaged && !engaged {
            self.release_kill_switch(None).await?;
        }
        Ok(())
    }

    /// Returns whether the switch had been engaged.
    pub async fn release_kill_switch(self: &Arc<Self>, addon: Option<&str>) -> Result<bool> {
        let _turning = self.kill.turning.lock().await;
        let switch = self.sandbox.kill_switch();
        let is_left_engaged = addon.is_none() && self.kill.state.borrow().started_engaged;
        if !switch.is_engaged(addon) && !is_left_engaged {
            return addon.map_or(Ok(false), |addon| self.registry.require(addon).map(|_| false));
        }
        self.drop_unfinished(addon).await?;
        let now = self.now();
        self.kill.change(|state| match addon {
            Some(addon) => {
                state.addons.remove(addon);
                state.addons_released_at.insert(addon.to_owned(), now);
            }
            None => {
                (state.engaged, state.started_engaged) = (false, false);
                (state.stopped, state.released_at) = (Vec::new(), Some(now));
            }
        })?;
        switch.release(addon);
        self.kill.state.send_modify(|_| {});
        tracing::info!(addon, "the kill switch is released");
        self.log("kill.released", json!({"addon": addon}));
        Ok(true)
    }
}
