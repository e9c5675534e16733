//! The recent calls of each addon, kept so that another version can be run against them.
//!
//! A call only queues its recording. The queue is written at once and then at intervals, so in a burst of calls
//! those that would be pruned anyway are never written.

mod folder;
mod format;
mod replayer;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use alice_sandbox::recording::{Recorded, Recorder};
use alice_store::{ChatId, Conversation};
use jiff::Timestamp;
use parking_lot::Mutex;

pub use folder::{Listed, RecordingFolder};
pub use format::{FormatError, RecordedCall, read_test, test_text};
pub use replayer::{Replayer, Verdict};

use crate::addons::{Component, Tool};
use crate::env::{Env, blocking};
use crate::error::Result;

const WRITE_INTERVAL: Duration = Duration::from_millis(250);

struct Pending {
    at: Timestamp,
    chat: ChatId,
    tool: Tool,
    component: Arc<Component>,
    recorded: Recorded,
}

#[derive(Default)]
struct Queue {
    /// By addon, and by whether they are the owner's.
    calls: HashMap<(String, bool), VecDeque<Pending>>,
    has_writer: bool,
}

pub struct Recordings {
    env: Arc<Env>,
    folder: RecordingFolder,
    queue: Mutex<Queue>,
    /// Held while the folder is changed.
    writing: Mutex<()>,
}

impl Recordings {
    pub(crate) fn new(env: &Arc<Env>) -> Arc<Self> {
        let folder = RecordingFolder::of(&env.home);
        Arc::new(Self { env: env.clone(), folder, queue: Mutex::default(), writing: Mutex::default() })
    }

    /// `None` if recording is off.
    pub(crate) fn recorder(
        self: &Arc<Self>,
        conversation: &Conversation,
        tool: &Tool,
        component: &Arc<Component>,
    ) -> Option<Recorder> {
        let config = Some(self.env.config().recordings).filter(|config| config.enabled)?;
        let (this, tool, component) = (self.clone(), tool.clone(), component.clone());
        let (at, chat, is_owners) = (self.env.now(), conversation.id.clone(), conversation.owner);
        Some(Recorder::new(config.max_call_size.0.min(config.max_size.0), move |recorded| {
            this.push(Pending { at, chat, tool, component, recorded }, is_owners);
        }))
    }

    fn push(self: Arc<Self>, call: Pending, is_owners: bool) {
        let (config, mut queue) = (self.env.config().recordings, self.queue.lock());
        let calls = queue.calls.entry((call.tool.entry.name().to_owned(), is_owners)).or_default();
        calls.push_back(call);
        let mut bytes: u64 = calls.iter().map(|call| call.recorded.bytes).sum();
        while calls.len() > config.max_calls || bytes > config.max_size.0 {
            bytes -= calls.pop_front().map_or(0, |call| call.recorded.bytes);
        }
        if !std::mem::replace(&mut queue.has_writer, true) {
            self.env.tasks.spawn_background(self.clone().keep_writing());
        }
    }

    async fn keep_writing(self: Arc<Self>) {
        loop {
            self.flush().await;
            tokio::time::sleep(WRITE_INTERVAL).await;
            let mut queue = self.queue.lock();
            queue.has_writer = !queue.calls.is_empty();
            if !queue.has_writer {
                return;
            }
        }
    }

    /// Returns once every call that has ended is on the disk.
    pub async fn flush(self: &Arc<Self>) {
        let this = self.clone();
        // A recording that cannot be written fails no call.
        if let Ok(Err(error)) = blocking(move || this.write()).await {
            tracing::warn!("a call was not recorded: {error}");
        }
    }

    fn write(&self) -> alice_store::Result<()> {
        let _writing = self.writing.lock();
        let calls = std::mem::take(&mut self.queue.lock().calls);
        let (config, scrubber) = (self.env.config(), self.env.scrubber());
        // A command ends before the timer that would delete the old calls of the other addons.
        let is_cleanup_due = !self.env.is_daemon && !calls.is_empty();
        for ((addon, is_owners), calls) in calls {
            if config.addons.iter().all(|installed| installed.name != addon) {
                continue;
            }
            for Pending { at, chat, tool, component, recorded } in calls {
                let call = RecordedCall::new(&tool, &component, recorded.recording);
                self.folder.add(&addon, is_owners, at, &chat, &call.into_text(&scrubber)?)?;
            }
            self.folder.prune(Some(&addon), &config.recordings, self.env.now())?;
        }
        if is_cleanup_due {
            self.folder.delete_expired(&config.recordings, self.env.now())?;
        }
        Ok(())
    }

    /// Deletes what has grown too old, or is over limits that have been lowered.
    pub(crate) fn expire(self: &Arc<Self>) {
        let this = self.clone();
        self.env.tasks.spawn_background(blocking(move || {
            let _writing = this.writing.lock();
            if let Err(error) = this.folder.prune(None, &this.env.config().recordings, this.env.now()) {
                tracing::warn!("old recordings were not deleted: {error}");
            }
        }));
    }

    /// Deletes a chat's recordings, and returns whether it had any.
    pub(crate) async fn forget(self: &Arc<Self>, chat: &ChatId) -> Result<bool> {
        let (this, chat) = (self.clone(), chat.clone());
        self.flush().await;
        let forget = move || {
            let _writing = this.writing.lock();
            this.folder.forget(&chat)
        };
        Ok(blocking(forget).await??)
    }
}
