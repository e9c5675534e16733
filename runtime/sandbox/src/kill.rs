//! The kill switch, for all addons and for each one. It lives in memory; the agent persists it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use wasmtime::Engine;

use crate::error::CallError;

/// A guest that the kill switch has stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stopped {
    /// The name in its [`Invocation`](crate::Invocation).
    pub addon: String,
    /// A tool's or a program's name, or `run`, `send`, `send-stream`, `health` or `http`.
    pub what: String,
}

/// In every method, `None` means all addons and `Some` names one.
#[derive(Clone)]
pub struct KillSwitch(Arc<Shared>);

struct Shared {
    engine: Engine,
    state: Mutex<State>,
    ended: Notify,
}

#[derive(Default)]
struct State {
    all: bool,
    addons: HashSet<String>,
    calls: BTreeMap<u64, Call>,
    next_id: u64,
}

struct Call {
    addon: Arc<str>,
    what: String,
    killed: CancellationToken,
}

impl State {
    fn calls_of<'a>(&'a self, addon: Option<&'a str>) -> impl Iterator<Item = &'a Call> {
        self.calls.values().filter(move |call| addon.is_none_or(|addon| addon == &*call.addon))
    }
}

/// Keeps a call registered with the switch until its instance is gone.
pub(crate) struct Admission {
    switch: KillSwitch,
    id: u64,
}

impl KillSwitch {
    pub(crate) fn new(engine: Engine) -> Self {
        Self(Arc::new(Shared { engine, state: Mutex::default(), ended: Notify::new() }))
    }

    /// Stops the running calls and returns them. New calls are refused until the switch is released.
    pub fn engage(&self, addon: Option<&str>) -> Vec<Stopped> {
        let mut state = self.0.state.lock();
        match addon {
            Some(addon) => drop(state.addons.insert(addon.to_owned())),
            None => state.all = true,
        }
        let mut stopped = Vec::new();
        for call in state.calls_of(addon).filter(|call| !call.killed.is_cancelled()) {
            call.killed.cancel();
            stopped.push(Stopped { addon: call.addon.to_string(), what: call.what.clone() });
        }
        self.0.engine.increment_epoch();
        stopped
    }

    /// Releasing the switch for all addons leaves each addon's own switch as it is.
    pub fn release(&self, addon: Option<&str>) {
        let mut state = self.0.state.lock();
        match addon {
            Some(addon) => drop(state.addons.remove(addon)),
            None => state.all = false,
        }
    }

    /// Whether it is engaged for everything, or for this addon.
    pub fn is_engaged(&self, addon: Option<&str>) -> bool {
        let state = self.0.state.lock();
        addon.map_or(state.all, |addon| state.addons.contains(addon))
    }

    /// How many calls are running.
    pub fn running(&self) -> usize {
        self.0.state.lock().calls.len()
    }

    /// Waits until no such call's instance is left.
    pub async fn stopped(&self, addon: Option<&str>) {
        loop {
            let ended = self.0.ended.notified();
            if self.0.state.lock().calls_of(addon).next().is_none() {
                return;
            }
            ended.await;
        }
    }

    pub(crate) fn admit(
        &self,
        addon: &Arc<str>,
        what: &str,
        killed: &CancellationToken,
    ) -> Result<Admission, CallError> {
        let mut state = self.0.state.lock();
        if state.all || state.addons.contains(&**addon) {
            return Err(CallError::Killed);
        }
        state.next_id += 1;
        let id = state.next_id;
        state.calls.insert(id, Call { addon: addon.clone(), what: what.to_owned(), killed: killed.clone() });
        Ok(Admission { switch: self.clone(), id })
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.switch.0.state.lock().calls.remove(&self.id);
        self.switch.0.ended.notify_waiters();
    }
}
