//! The open store.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use alice_documents::Attachment;
use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::clock::Clock;
use crate::data_dir::DataDir;
use crate::db::chats::ChatId;
use crate::db::events::{self, Event, EventFilter};
use crate::db::sessions::{self, Page, Record};
use crate::db::signal::Listener;
use crate::db::{Db, Tx, media};
use crate::error::{At, Result, StoreError};
use crate::forget::{Deletion, Forgetting, Forgotten, empty_log};
use crate::integrity::{self, Depth, StorageProblem};
use crate::kill_state::KillFile;
use crate::writer::{Shared, Writer};

pub struct Store {
    data: PathBuf,
    writer: Mutex<Option<JoinHandle<()>>>,
    shared: Arc<Shared>,
}

impl Store {
    pub fn open(data: DataDir, identity: &str, clock: Arc<dyn Clock>) -> Result<Self> {
        data.check_stamp(identity)?;
        let path = data.path().to_owned();
        let (sql, integrity) = integrity::open(&data)?;
        if !data.is_stamped() {
            KillFile::open(&data)?;
            data.stamp(identity)?;
        }
        let (writer, incoming) = Writer::new(sql, data, clock, integrity)?;
        let shared = writer.shared.clone();
        let thread =
            std::thread::Builder::new().name("store".into()).spawn(|| writer.run(incoming)).at(&path)?;
        let store = Self { data: path, writer: Mutex::new(Some(thread)), shared };
        store.start_check(Depth::Changed);
        Ok(store)
    }

    pub fn path(&self) -> &Path {
        &self.data
    }

    pub fn read<T>(&self, query: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let reader = self.shared.reader.lock();
        let found = query(&Db { sql: reader.as_ref().ok_or(StoreError::Closed)?, data: &self.data });
        found.inspect_err(|error| self.shared.integrity.note_error(error))
    }

    /// Commits `change`, which then survives the process but not yet a power cut.
    /// It is queued at once, and happens even if the future is dropped.
    pub fn write<T, F>(&self, change: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        self.shared.queue.submit(change, false)
    }

    /// As [`Self::write`], but it is on disk when this returns.
    pub fn write_synced<T, F>(&self, change: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        self.shared.queue.submit(change, true)
    }

    /// As [`Self::write`], for a caller that does not wait. A failure is logged.
    pub fn post(&self, change: impl FnOnce(&mut Tx) -> Result<()> + Send + 'static) {
        drop(self.write(change));
    }

    /// Waits until what has been posted so far is committed.
    pub async fn flush(&self) -> Result<()> {
        self.write(|_| Ok(())).await
    }

    /// Waits until the files have the lines of each commit that [`Self::read`] has seen, unless that fails.
    pub async fn files_caught_up(&self) {
        let mut is_appending = self.shared.is_appending.subscribe();
        if *is_appending.borrow_and_update() {
            // Any change of the flag means that this commit is over, even if the next has begun. The sender outlives `self`.
            let _ = is_appending.changed().await;
        }
    }

    /// The last boundary of a chat's session, if there is one, and then the records that are still in use.
    pub fn active_history(&self, chat: &ChatId) -> Result<Vec<Record>> {
        sessions::active_history(&self.data, chat)
    }

    pub fn history(&self, chat: &ChatId, before: Option<u64>, limit: usize) -> Result<Page> {
        let mut count = 0;
        self.history_until(chat, before, |_| {
            count += 1;
            count >= limit
        })
    }

    /// The records before the offset `before`, back to one that `is_first` picks, or a few more.
    pub fn history_until(
        &self,
        chat: &ChatId,
        before: Option<u64>,
        is_first: impl FnMut(&Record) -> bool,
    ) -> Result<Page> {
        sessions::page(&self.data, chat, before, is_first)
    }

    pub fn media(&self, attachment: &Attachment) -> Result<Vec<u8>> {
        self.media_start(attachment, u64::MAX)
    }

    /// At most the first `bytes` of a file.
    pub fn media_start(&self, attachment: &Attachment, bytes: u64) -> Result<Vec<u8>> {
        media::read(&self.data, &attachment.id, bytes)
    }

    /// Where a file is kept, for a child process to read.
    pub fn media_path(&self, attachment: &Attachment) -> std::path::PathBuf {
        media::media_path(&self.data, &attachment.id)
    }

    /// The last `limit` events that match, oldest first.
    pub fn events(&self, filter: &EventFilter, limit: usize) -> Result<Vec<Event>> {
        events::read(&self.data, filter, limit)
    }

    /// Gives `listener` every signal from now on, for as long as the handle that this returns is kept.
    pub fn subscribe<L: Listener + 'static>(&self, listener: L) -> Arc<L> {
        let listener = Arc::new(listener);
        self.shared.listeners.lock().push(Arc::<L>::downgrade(&listener));
        listener
    }

    /// Events as they are committed.
    pub fn follow_events(&self) -> broadcast::Receiver<Arc<Event>> {
        self.shared.events.subscribe()
    }

    /// How many events of each type have been logged since the store was opened.
    pub fn event_counts(&self) -> BTreeMap<String, u64> {
        self.shared.event_counts.lock().clone()
    }

    /// Why writing fails, while it does.
    pub fn fault(&self) -> Option<String> {
        self.shared.fault.lock().clone()
    }

    /// Checks the stored data in the background.
    pub fn start_check(&self, depth: Depth) {
        let queue = self.shared.queue.clone();
        self.shared
            .integrity
            .start_check(depth, move |found| drop(queue.submit(move |tx| found.store(tx), false)));
    }

    /// Waits until no check is under way.
    pub async fn checked(&self) {
        self.shared.integrity.checked().await;
    }

    pub fn problems(&self) -> Vec<StorageProblem> {
        self.shared.integrity.problems()
    }

    /// Stops reporting the losses found so far, deletes the damaged databases that were kept, and returns the losses.
    pub async fn accept_losses(&self) -> Result<Vec<String>> {
        self.checked().await;
        let losses = self.shared.integrity.losses();
        let losses =
            self.write_synced(move |tx| integrity::store_accepted(tx, &losses).map(|()| losses)).await?;
        self.shared.integrity.clear(&losses).map(|()| losses)
    }

    /// Deletes a conversation everywhere. `None`, with nothing deleted, if the chat is busy.
    pub async fn forget(&self, forgetting: Forgetting) -> Result<Option<Forgotten>> {
        let no_check = self.shared.integrity.exclusive.clone().lock_owned().await;
        // Planning reads every session, so it has a thread and a connection of its own.
        let data = self.data.clone();
        let planned = tokio::task::spawn_blocking(move || Deletion::plan(&data, forgetting));
        let deletion = planned.await.map_err(|_| StoreError::Closed)??;
        self.shared
            .queue
            .between_commits(move |writer| {
                let _no_check = no_check;
                deletion.run(writer)
            })
            .await
    }

    /// Empties the write-ahead log, whose old pages still have what was deleted.
    pub async fn erase_old_pages(&self) -> Result<()> {
        let no_check = self.shared.integrity.exclusive.clone().lock_owned().await;
        let erase = move |writer: &mut Writer| {
            let _no_check = no_check;
            // The database has a copy of each line until its file is synced.
            writer.sync_files()?;
            empty_log(&writer.db())
        };
        self.shared.queue.between_commits(erase).await
    }

    /// Finishes what is queued and gives up the folder's lock.
    pub fn close(&self) {
        self.shared.queue.close();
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
