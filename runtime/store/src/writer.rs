//! The one thread that writes. Whatever is waiting commits together, with one sync.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::broadcast;

use crate::clock::Clock;
use crate::data_dir::DataDir;
use crate::db::{Db, Tx};
use crate::error::Result;
use crate::events::{self, Event};
use crate::owed;

const LARGEST_BATCH: usize = 512;
const SETTLE_AFTER_LINES: usize = 4096;
const SETTLE_WHEN_IDLE: Duration = Duration::from_secs(2);

pub(crate) trait Change: Send {
    fn needs_sync(&self) -> bool;

    /// Returns whether its writes are to be kept.
    fn apply(&mut self, tx: &mut Tx) -> bool;

    fn finish(self: Box<Self>, failure: Option<&str>);
}

pub(crate) enum Command {
    Change(Box<dyn Change>),
    Close,
}

pub(crate) struct Writer {
    pub sql: Connection,
    pub data: DataDir,
    pub clock: Arc<dyn Clock>,
    pub events: broadcast::Sender<Arc<Event>>,
    /// Why the last write failed, until one succeeds.
    pub fault: Arc<Mutex<Option<String>>>,
    pub last_event: u64,
    pub unsettled: usize,
    /// A committed line is missing from its file.
    pub behind: bool,
}

impl Writer {
    pub fn run(mut self, commands: Receiver<Command>) {
        let mut closing = false;
        while !closing {
            let wait = if self.unsettled > 0 { SETTLE_WHEN_IDLE } else { Duration::MAX };
            let first = match commands.recv_timeout(wait) {
                Ok(command) => command,
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    self.settle();
                    continue;
                }
            };
            let mut batch = Vec::new();
            for command in std::iter::once(first).chain(commands.try_iter().take(LARGEST_BATCH)) {
                match command {
                    Command::Change(change) => batch.push(change),
                    Command::Close => closing = true,
                }
            }
            self.write(batch);
            if self.unsettled >= SETTLE_AFTER_LINES {
                self.settle();
            }
        }
        self.settle();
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
            self.fault.lock().clone_from(&failure);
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
        let synced = batch.iter().any(|change| change.needs_sync());
        self.sql.pragma_update(None, "synchronous", if synced { "full" } else { "normal" })?;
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
        tx.run("COMMIT", [])?;

        let Tx { lines, events, last_event, after_commit, .. } = tx;
        self.last_event = last_event;
        self.unsettled += lines.len();
        if let Err(error) = owed::append(self.data.path(), &lines) {
            self.behind = true;
            *self.fault.lock() = Some(error.to_string());
        }
        for event in events {
            // Nobody may be listening.
            let _ = self.events.send(Arc::new(event));
        }
        after_commit.into_iter().for_each(|action| action());
        Ok(())
    }

    fn settle(&mut self) {
        let settled = self.catch_up().and_then(|()| {
            self.sql.pragma_update(None, "synchronous", "full")?;
            owed::settle(&self.db())?;
            events::rotate(self.data.path())
        });
        match settled {
            Ok(()) => self.unsettled = 0,
            Err(error) => *self.fault.lock() = Some(error.to_string()),
        }
    }
}
