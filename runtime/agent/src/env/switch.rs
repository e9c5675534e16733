//! The kill switch, for the instance and for each addon.
//!
//! Engaging it changes only memory, so nothing can hold it up. The sweep in `agent` then saves it, and
//! cancels what waits in the store.

use std::collections::HashMap;
use std::sync::Arc;

use alice_sandbox::{KillSwitch, Stopped};
use alice_store::{KillFile, KillState};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::blocking;
use crate::error::{AgentError, Result};

/// In every method, `None` means the whole instance and `Some` one addon.
pub struct Switch {
    pub(crate) guests: KillSwitch,
    /// What the file is to hold.
    pub(crate) state: watch::Sender<KillState>,
    file: Arc<Mutex<KillFile>>,
    /// How often each switch has been engaged, so that a slow release cannot undo a later engagement.
    engagements: Mutex<HashMap<Option<String>, u64>>,
    next_engagement: Mutex<CancellationToken>,
    trips: mpsc::UnboundedSender<Trip>,
}

/// What an engagement has stopped so far.
pub struct Engagement {
    pub addon: Option<String>,
    pub cause: String,
    pub guests: Vec<Stopped>,
}

/// An engagement by a part below the sweep. The sweep drops the sender when it is done.
pub type Trip = (Engagement, oneshot::Sender<()>);

impl Switch {
    /// Also returns the trips, for the sweep to read.
    pub(crate) fn new(
        guests: KillSwitch,
        file: KillFile,
        state: KillState,
        start_engaged: bool,
    ) -> (Self, mpsc::UnboundedReceiver<Trip>) {
        if start_engaged || state.engaged {
            guests.engage(None);
        }
        for addon in state.addons.keys() {
            guests.engage(Some(addon));
        }
        let (file, state) = (Arc::new(Mutex::new(file)), watch::Sender::new(state));
        let ((engagements, next_engagement), (trips, tripped)) =
            (Default::default(), mpsc::unbounded_channel());
        (Self { guests, state, file, engagements, next_engagement, trips }, tripped)
    }

    pub fn is_killed(&self) -> bool {
        self.guests.is_engaged(None)
    }

    /// Whether the instance's switch or the addon's own is engaged.
    pub(crate) fn is_addon_killed(&self, addon: &str) -> bool {
        self.is_killed() || self.guests.is_engaged(Some(addon))
    }

    /// Fails, saying how to release it, if a switch is engaged that concerns `addon`.
    pub fn check(&self, addon: Option<&str>) -> Result<()> {
        match addon {
            _ if self.is_killed() => Err(AgentError::Killed),
            Some(addon) if self.is_addon_killed(addon) => {
                let stopped = format!("`{addon}` was stopped by its kill switch; ");
                Err(AgentError::advised("unavailable", stopped, format!("resume {addon}"), " releases it"))
            }
            _ => Ok(()),
        }
    }

    /// Why an addon's own switch is engaged.
    pub(crate) fn cause(&self, addon: &str) -> Option<String> {
        self.state.borrow().addons.get(addon).cloned()
    }

    /// A token that is cancelled when the instance's switch is next engaged.
    pub fn next_engagement(&self) -> CancellationToken {
        self.next_engagement.lock().clone()
    }

    /// Returns once neither the instance's switch nor the addon's is engaged.
    pub(crate) async fn released(&self, addon: &str) {
        let mut state = self.state.subscribe();
        while self.is_addon_killed(addon) && state.changed().await.is_ok() {}
    }

    /// The last release of the instance's switch, or of this addon's.
    pub(crate) fn released_at(&self, addon: Option<&str>) -> Option<Timestamp> {
        let state = self.state.borrow();
        state.released_at.max(addon.and_then(|addon| state.addons_released_at.get(addon).copied()))
    }

    /// Stops the guests, and refuses new ones.
    pub(crate) fn engage(&self, addon: Option<&str>, cause: &str) -> Engagement {
        let mut engagements = self.engagements.lock();
        *engagements.entry(addon.map(str::to_owned)).or_default() += 1;
        let guests = self.guests.engage(addon);
        self.state.send_modify(|state| match addon {
            Some(addon) => drop(state.addons.insert(addon.to_owned(), cause.to_owned())),
            None => state.engaged = true,
        });
        if addon.is_none() {
            std::mem::take(&mut *self.next_engagement.lock()).cancel();
        }
        Engagement { addon: addon.map(str::to_owned), cause: cause.to_owned(), guests }
    }

    /// Engages an addon's switch, and waits for the sweep, if there is one.
    pub(crate) async fn trip(&self, addon: &str, cause: &str) {
        let (done, swept) = oneshot::channel();
        let _ = self.trips.send((self.engage(Some(addon), cause), done));
        let _ = swept.await;
    }

    pub(crate) fn engagements(&self, addon: Option<&str>) -> u64 {
        self.engagements.lock().get(&addon.map(str::to_owned)).copied().unwrap_or(0)
    }

    /// Writes the file and then releases, unless the switch has been engaged more than `engagements` times.
    pub(crate) async fn release(&self, addon: Option<&str>, engagements: u64, now: Timestamp) -> Result<()> {
        let unless_engaged_again = |step: &dyn Fn(&mut KillState)| {
            let counts = self.engagements.lock();
            if counts.get(&addon.map(str::to_owned)).is_some_and(|count| *count > engagements) {
                let message = "the kill switch was engaged again meanwhile, and stays engaged";
                return Err(AgentError::Conflict(message.into()));
            }
            self.state.send_modify(step);
            Ok(())
        };
        unless_engaged_again(&|state| match addon {
            Some(addon) => {
                state.addons.remove(addon);
                state.addons_released_at.insert(addon.to_owned(), now);
            }
            None => {
                (state.engaged, state.started_engaged) = (false, false);
                (state.stopped, state.released_at) = (Vec::new(), Some(now));
            }
        })?;
        self.save().await?;
        unless_engaged_again(&|_| self.guests.release(addon))
    }

    /// Writes the latest state to the file.
    pub(crate) async fn save(&self) -> Result<()> {
        let (file, state) = (self.file.clone(), self.state.subscribe());
        let saved = blocking(move || {
            let file = file.lock();
            let state = state.borrow().clone();
            file.save(&state)
        });
        Ok(saved.await??)
    }
}

#[cfg(test)]
mod tests {
    use crate::env::tests::Bottom;

    #[tokio::test]
    async fn a_release_does_not_undo_a_later_engagement() {
        let bottom = Bottom::new("");
        let (switch, now) = (&bottom.env.switch, bottom.env.now());
        let running_call = switch.next_engagement();
        switch.engage(None, "first");
        let seen = switch.engagements(None);
        switch.engage(None, "second");
        assert!(switch.release(None, seen, now).await.is_err() && switch.is_addon_killed("any"));
        switch.release(None, seen + 1, now).await.unwrap();
        assert!(
            !switch.is_killed() && running_call.is_cancelled() && !switch.next_engagement().is_cancelled()
        );
    }
}
