//! The open store.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::{broadcast, oneshot};

use crate::clock::Clock;
use crate::data_dir::DataDir;
use crate::db::{self, Db, Tx};
use crate::error::{At, Result, StoreError};
use crate::events::{self, Event};
use crate::owed;
use crate::writer::{Change, Command, Writer};

pub struct Store {
    data: PathBuf,
    reader: Mutex<Connection>,
    commands: Sender<Command>,
    writer: Mutex<Option<JoinHandle<()>>>,
    events: broadcast::Sender<Arc<Event>>,
    fault: Arc<Mutex<Option<String>>>,
}

impl Store {
    pub fn open(data: DataDir, identity: &str, clock: Arc<dyn Clock>) -> Result<Self> {
        data.check_stamp(identity)?;
        let path = data.path().to_owned();
        let sql = db::connect(&path)?;
        let db = Db { sql: &sql, data: &path };
        // On a full disk she still starts, and says why she takes no messages.
        let fault = owed::repair(&db).err().map(|error| error.to_string());
        let writer = Writer {
            last_event: events::last_seq(&db)?,
            sql,
            data,
            clock,
            events: broadcast::channel(1024).0,
            behind: fault.is_some(),
            fault: Arc::new(Mutex::new(fault)),
            unsettled: 1,
        };
        let (commands, queue) = mpsc::channel();
        let (events, fault) = (writer.events.clone(), writer.fault.clone());
        let reader = Mutex::new(db::connect(&path)?);
        let thread =
            std::thread::Builder::new().name("store".into()).spawn(|| writer.run(queue)).at(&path)?;
        Ok(Self { data: path, reader, commands, writer: Mutex::new(Some(thread)), events, fault })
    }

    pub fn path(&self) -> &Path {
        &self.data
    }

    pub fn read<T>(&self, query: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        query(&Db { sql: &self.reader.lock(), data: &self.data })
    }

    /// Commits `change`, which then survives the process but not yet a power cut.
    /// It is queued at once, and happens even if the future is dropped.
    pub fn write<T, F>(&self, change: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        self.submit(change, false)
    }

    /// As [`Self::write`], but it is on disk when this returns.
    pub fn write_synced<T, F>(&self, change: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        self.submit(change, true)
    }

    /// As [`Self::write`], for a caller that does not wait. A failure is logged.
    pub fn post(&self, change: impl FnOnce(&mut Tx) -> Result<()> + Send + 'static) {
        drop(self.submit(change, false));
    }

    fn submit<T, F>(&self, change: F, synced: bool) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let pending = Pending { change: Some(change), synced, result: Err(StoreError::Closed), reply };
        // When the writer is gone, the dropped `reply` says so.
        let _ = self.commands.send(Command::Change(Box::new(pending)));
        async { answer.await.unwrap_or(Err(StoreError::Closed)) }
    }

    /// Events as they are committed.
    pub fn follow_events(&self) -> broadcast::Receiver<Arc<Event>> {
        self.events.subscribe()
    }

    /// Why writing fails, while it does.
    pub fn fault(&self) -> Option<String> {
        self.fault.lock().clone()
    }

    /// Finishes what is queued and gives up the folder's lock.
    pub fn close(&self) {
        let _ = self.commands.send(Command::Close);
        let Some(thread) = self.writer.lock().take() else { return };
        // A queued change may hold the last handle on this store.
        if thread.thread().id() != std::thread::current().id() && thread.join().is_err() {
            tracing::error!("the store's writer panicked");
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.close();
    }
}

struct Pending<T, F> {
    change: Option<F>,
    synced: bool,
    result: Result<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnOnce(&mut Tx) -> Result<T> + Send> Change for Pending<T, F> {
    fn needs_sync(&self) -> bool {
        self.synced
    }

    fn apply(&mut self, tx: &mut Tx) -> bool {
        if let Some(change) = self.change.take() {
            self.result = change(tx);
        }
        self.result.is_ok()
    }

    fn finish(self: Box<Self>, failure: Option<&str>) {
        let result = match (self.result, failure) {
            (Ok(_) | Err(StoreError::Closed), Some(cause)) => Err(StoreError::Unwritable(cause.to_owned())),
            (result, _) => result,
        };
        if let Err(Err(error)) = self.reply.send(result) {
            tracing::error!("{error}");
        }
    }
}
