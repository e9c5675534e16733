//! The one thread that writes. Whatever is waiting commits together, with one sync.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::{broadcast, watch};

use crate::clock::Clock;
use crate::data_dir::DataDir;
use crate::db::{Db, Tx};
use crate::error::Result;
use crate::events::{self, Event};
use crate::owed::{self, Settling};
use crate::queue::Queue;

const SETTLE_AFTER_LINES: usize = 16_384;
const SETTLE_WHEN_IDLE: Duration = Duration::from_secs(2);

pub(crate) trait Change: Send {
    fn needs_sync(&self) -> bool;

    /// Returns whether its writes are to be kept.
    fn apply(&mut self, tx: &mut Tx) -> bool;

    fn finish(self: Box<Self>, failure: Option<&str>);
}

/// What the writer and the store's handle both see.
pub(crate) struct Shared {
    pub queue: Queue,
    pub events: broadcast::Sender<Arc<Event>>,
    /// How many events of each type have been logged since the store was opened.
    pub event_counts: Mutex<BTreeMap<String, u64>>,
    /// Why the last write failed, until one succeeds.
    pub fault: Mutex<Option<String>>,
    /// Whether readers may see a commit whose lines are not in their files yet.
    pub is_appending: watch::Sender<bool>,
}

pub(crate) struct Writer {
    sql: Connection,
    data: DataDir,
    clock: Arc<dyn Clock>,
    pub shared: Arc<Shared>,
    last_event: u64,
    /// Lines that are owed, and that no settling covers yet.
    unsettled: usize,
    settling: Option<Settling>,
    /// A committed line is missing from its file.
    behind: bool,
    /// Whether the connection is set to sync its commits.
    syncs: Option<bool>,
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.shared.queue.abandon();
        self.shared.is_appending.send_replace(false);
    }
}

impl Writer {
    pub fn new(sql: Connection, data: DataDir, clock: Arc<dyn Clock>) -> Result<Self> {
        let db = Db { sql: &sql, data: data.path() };
        // On a full disk she still starts, and says why she takes no messages.
        let fault = owed::repair(&db).err().map(|error| error.to_string());
        let (last_event, behind) = (events::last_seq(&db)?, fault.is_some());
        let shared = Arc::new(Shared {
            queue: Queue::default(),
            events: broadcast::channel(1024).0,
            event_counts: Mutex::default(),
            fault: Mutex::new(fault),
            is_appending: watch::Sender::new(false),
        });
        Ok(Self { sql, data, clock, shared, last_event, unsettled: 1, settling: None, behind, syncs: None })
    }

    pub fn run(mut self) {
        loop {
            let is_settled = self.unsettled == 0 && self.settling.is_none();
            let patience = if is_settled { Duration::MAX } else { SETTLE_WHEN_IDLE };
            let Some(batch) = self.shared.queue.take(patience) else { break };
            let is_idle = batch.is_empty();
            if !is_idle {
                self.write(batch);
            }
            if self.settling.as_ref().is_some_and(Settling::is_done) {
                self.note(Self::finish_settling);
            }
            let is_due = self.unsettled >= if is_idle { 1 } else { SETTLE_AFTER_LINES };
            if is_due && self.settling.is_none() {
                self.note(Self::start_settling);
            }
        }
        for step in [Self::finish_settling, Self::start_settling, Self::finish_settling] {
            self.note(step);
        }
    }

    fn db(&self) -> Db<'_> {
        Db { sql: &self.sql, data: self.data.path() }
    }

    fn write(&mut self, mut batch: Vec<Box<dyn Change>>) {
        let failure = self.catch_up().and_then(|()| self.commit(&mut batch)).err().map(|e| e.to_string());
        if failure.is_some() && !self.sql.is_autocommit() {
            // It fails only when SQLite has already rolled back.
            let _ = self.sql.execute_batch("ROLLBACK");
        }
        if !self.behind || failure.is_some() {
            self.shared.fault.lock().clone_from(&failure);
        }
        for change in batch {
            change.finish(failure.as_deref());
        }
    }

    /// Nothing new is taken while a file lacks a line, so that lines keep their order.
    fn catch_up(&mut self) -> Result<()> {
        if self.behind {
            owed::repair(&self.db())?;
            self.behind = false;
        }
        Ok(())
    }

    fn commit(&mut self, batch: &mut [Box<dyn Change>]) -> Result<()> {
        self.set_syncing(batch.iter().any(|change| change.needs_sync()))?;
        let mut tx = Tx {
            db: self.db(),
            now: self.clock.now(),
            lines: Vec::new(),
            events: Vec::new(),
            last_event: self.last_event,
            after_commit: Vec::new(),
        };
        tx.run("BEGIN IMMEDIATE", [])?;
        for change in batch {
            let mark = (tx.lines.len(), tx.events.len(), tx.last_event, tx.after_commit.len());
            tx.run("SAVEPOINT change", [])?;
            if !change.apply(&mut tx) {
                tx.run("ROLLBACK TO change", [])?;
                tx.lines.truncate(mark.0);
                tx.events.truncate(mark.1);
                tx.last_event = mark.2;
                tx.after_commit.truncate(mark.3);
            }
            tx.run("RELEASE change", [])?;
        }
        self.shared.is_appending.send_replace(true);
        let appended = tx.run("COMMIT", []).map(|_| owed::append(self.data.path(), &tx.lines));
        self.shared.is_appending.send_replace(false);
        let appended = appended?;

        let Tx { lines, events, last_event, after_commit, .. } = tx;
        self.last_event = last_event;
        self.unsettled += lines.len();
        if let Err(error) = appended {
            self.behind = true;
            *self.shared.fault.lock() = Some(error.to_string());
        }
        for event in events {
            *self.shared.event_counts.lock().entry(event.kind.clone()).or_default() += 1;
            // Nobody may be listening.
            let _ = self.shared.events.send(Arc::new(event));
        }
        after_commit.into_iter().for_each(|action| action());
        Ok(())
    }

    fn set_syncing(&mut self, syncs: bool) -> Result<()> {
        if self.syncs != Some(syncs) {
            self.sql.pragma_update(None, "synchronous", if syncs { "full" } else { "normal" })?;
            self.syncs = Some(syncs);
        }
        Ok(())
    }

    fn note(&mut self, step: fn(&mut Self) -> Result<()>) {
        if let Err(error) = step(self) {
            // It is tried again when the writer is next idle.
            self.unsettled = 1;
            *self.shared.fault.lock() = Some(error.to_string());
        }
    }

    fn start_settling(&mut self) -> Result<()> {
        self.catch_up()?;
        self.settling = Settling::start(&self.db())?;
        self.unsettled = 0;
        Ok(())
    }

    fn finish_settling(&mut self) -> Result<()> {
        let Some(settling) = self.settling.take() else { return Ok(()) };
        self.set_syncing(true)?;
        settling.finish(&self.db())?;
        self.catch_up()?;
        events::rotate(&self.db())
    }
}
