//! What every part stands on: the home, the store, the clock, the config, the event log and the
//! kill switch.

mod events;
mod secrets;
mod switch;
mod tasks;
#[cfg(test)]
pub mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use alice_sandbox::Scrubber;
use alice_store::{Clock, Conversation, Store};
use jiff::Timestamp;
use parking_lot::{RwLock, RwLockUpgradableReadGuard};

pub use events::{CallEvent, Firing, LogEvent, RunEvent};
use secrets::Secrets;
pub use switch::{Engagement, Switch, Trip};
pub use tasks::{Tasks, blocking};

use crate::config::Config;
use crate::home::Home;

pub struct Env {
    pub home: Home,
    pub store: Store,
    pub switch: Switch,
    pub tasks: Tasks,
    /// A daemon listens to the connectors and takes up unfinished work. A single command does neither.
    pub is_daemon: bool,
    /// The folder that `--workspace` puts in place of the owner's workspace.
    pub workspace: Option<PathBuf>,
    clock: Arc<dyn Clock>,
    current: RwLock<Current>,
}

/// What a reload replaces.
struct Current {
    config: Arc<Config>,
    secrets: Secrets,
}

impl Env {
    pub(crate) fn new(
        config: Config,
        store: Store,
        switch: Switch,
        clock: Arc<dyn Clock>,
        is_daemon: bool,
        workspace: Option<PathBuf>,
    ) -> Arc<Self> {
        let home = config.home.clone();
        let current = RwLock::new(Current { secrets: Secrets::of(&config), config: Arc::new(config) });
        Arc::new(Self { home, store, switch, tasks: Tasks::new(), is_daemon, workspace, clock, current })
    }

    pub fn config(&self) -> Arc<Config> {
        self.current.read().config.clone()
    }

    pub(crate) fn set_config(&self, config: Config) {
        let current = self.current.upgradable_read();
        let next =
            Current { secrets: current.secrets.clone().with_config(&config), config: Arc::new(config) };
        *RwLockUpgradableReadGuard::upgrade(current) = next;
    }

    /// Has the tokens of an addon's sign-in scrubbed from now on.
    pub(crate) fn add_tokens(&self, addon: &str, tokens: Vec<String>) {
        if self.current.read().secrets.has_tokens(addon, &tokens) {
            return;
        }
        let current = self.current.upgradable_read();
        let secrets = current.secrets.clone().with_tokens(addon, tokens);
        RwLockUpgradableReadGuard::upgrade(current).secrets = secrets;
    }

    /// Whether notes are recalled in a chat. They are where an addon that it may use has been granted them.
    pub(crate) fn may_recall(&self, conversation: &Conversation) -> bool {
        let config = self.config();
        config.addons.iter().filter(|addon| addon.enabled && addon.grants.memory).any(|addon| {
            config.allows_addon(conversation, &addon.name) && !self.switch.is_addon_killed(&addon.name)
        })
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub(crate) fn scrubber(&self) -> Scrubber {
        self.current.read().secrets.scrubber.clone()
    }

    pub(crate) fn scrub(&self, text: &str) -> String {
        self.scrubber().scrub(text).into_owned()
    }

    /// Scrubs an event and adds it to the log, without waiting.
    pub fn log(&self, event: LogEvent) {
        let (kind, mut payload) = event.into_parts();
        self.scrubber().scrub_json(&mut payload);
        self.store.post(move |tx| tx.log(&kind, payload).map(drop));
    }
}
