//! Checks the sessions, the event log, the stored files, the undo copies and the owner's token against the database.
//!
//! A loss is described in the same words each time it is found, which is how an accepted one is recognised.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;

use flate2::CrcWriter;
use jiff::Timestamp;
use rusqlite::params;

use super::{dated, store_loss};
use crate::data_dir::if_present;
use crate::db::changes::copies_path;
use crate::db::chats::ChatId;
use crate::db::checksums::line_checksum;
use crate::db::events;
use crate::db::media::{collect_session_attachments, media_path};
use crate::db::sessions::{Record, is_unplugged};
use crate::db::{self, Db, Tx, checksum};
use crate::error::{At, Result, StoreError};
use crate::jsonl;

/// What a check found, and what the database is to learn from it.
#[derive(Default)]
pub(crate) struct Findings {
    pub began: Timestamp,
    pub losses: Vec<String>,
    /// The chats whose session files have been deleted, replaced or put back.
    pub moved_sessions: Vec<ChatId>,
    /// By file, the id and the checksum of each line that has none stored, such as 0.1.0's and imported ones.
    pub new_lines: BTreeMap<String, Vec<(String, u32)>>,
    /// The number of the oldest event in the log, if the check read that far back.
    pub first_event: Option<u64>,
    /// The checksums of the files that were stored before checksums were kept.
    pub new_checksums: Vec<(String, u32)>,
    /// Those files among them that only strangers' chats use.
    pub strangers_files: BTreeSet<String>,
    pub token_checksum: Option<u32>,
}

impl Findings {
    pub fn store(&self, tx: &mut Tx) -> Result<()> {
        self.losses.iter().try_for_each(|loss| store_loss(tx.sql, loss))?;
        self.moved_sessions.iter().try_for_each(|chat| tx.follow_session_file(chat))?;
        for (file, lines) in &self.new_lines {
            lines.iter().try_for_each(|(id, crc)| tx.set_checksum(file, id, *crc))?;
        }
        if let Some(first) = self.first_event {
            let rotated_out = "DELETE FROM line_checksums WHERE file = ? AND CAST(id AS INTEGER) < ?";
            tx.run(rotated_out, params![events::FILE, first as i64])?;
        }
        for (id, sum) in &self.new_checksums {
            tx.run("UPDATE media SET file_checksum = ? WHERE id = ?", params![sum, id])?;
            if self.strangers_files.contains(id) {
                tx.let_media_expire(id)?;
            }
        }
        let row = params![self.began.as_millisecond(), self.token_checksum];
        tx.run("UPDATE integrity SET checked_at = ?, token_checksum = coalesce(?, token_checksum)", row)
            .map(drop)
    }
}

/// The lines of one file that differ from their checksums.
#[derive(Default)]
struct Changes {
    first: Option<String>,
    count: usize,
    /// Tells a further edit of the same lines from one that the owner has accepted.
    fingerprint: u32,
}

impl Changes {
    fn add(&mut self, id: &str, crc: u32) {
        self.first.get_or_insert_with(|| id.into());
        (self.count, self.fingerprint) = (self.count + 1, self.fingerprint ^ crc);
    }

    fn describe(self, noun: &str) -> Option<String> {
        let Self { first, count, fingerprint } = self;
        first.map(|id| {
            format!("has been changed in {noun} {id} and {} more (change {fingerprint:08x})", count - 1)
                .replace(" and 0 more", "")
        })
    }
}

/// Whether the file was created when `record` was written, so that nothing has been cut from its start.
fn was_created_for(file: &fs::Metadata, record: &Record) -> bool {
    let created = file.created().ok().and_then(|time| Timestamp::try_from(time).ok());
    let times = created.zip(record.timestamp.parse().ok());
    times.is_some_and(|(created, written)| created.duration_since(written).as_millis().abs() < 2000)
}

pub(super) struct FileCheck<'a> {
    pub db: Db<'a>,
    /// Files that have not changed since this time are not read.
    pub since: Option<Timestamp>,
    pub is_cancelled: &'a dyn Fn() -> bool,
    pub found: Findings,
}

impl FileCheck<'_> {
    pub fn run(mut self) -> Result<Findings> {
        self.sessions()?;
        self.event_log()?;
        self.media()?;
        self.undo_copies()?;
        self.owner_token()?;
        Ok(self.found)
    }

    fn check_cancelled(&self) -> Result<()> {
        if (self.is_cancelled)() { Err(StoreError::Closed) } else { Ok(()) }
    }

    /// Whether a file may have changed since the last check. File systems round the time of a change, some to two seconds.
    fn has_changed(&self, file: &fs::Metadata) -> bool {
        self.since.is_none_or(|since| file.ctime() + 2 >= since.as_second())
    }

    fn sessions(&mut self) -> Result<()> {
        if is_unplugged(self.db.data) {
            self.found.losses.push(dated("data/sessions is a link to a folder that is not there"));
            return Ok(());
        }
        let mut chats = self.db.rows("SELECT connector, chat, last_uuid FROM chats", [], |row| {
            Ok((ChatId { connector: row.get(0)?, chat: row.get(1)? }, row.get::<_, Option<String>>(2)?, true))
        })?;
        chats.extend(self.db.deleted_sessions()?.into_iter().map(|chat| (chat, None, false)));
        for (chat, last, is_listed) in chats {
            self.check_cancelled()?;
            let name = chat.session_file();
            let path = self.db.data.join(&name);
            let has_moved = match if_present(fs::metadata(&path)).at(&path)? {
                None => is_listed,
                Some(file) if !file.is_file() || is_listed && !self.has_changed(&file) => false,
                Some(_) if self.db.is_session_replaced(&name)? => true,
                Some(file) => {
                    let losses = self.session(&chat, &file, last)?;
                    self.found.losses.extend(losses.iter().map(|loss| format!("data/{name} {loss}")));
                    !is_listed
                }
            };
            self.found.moved_sessions.extend(has_moved.then_some(chat));
        }
        Ok(())
    }

    /// Each record with a checksum must be there unchanged. Those of 0.1.0 have none at first, but each names the
    /// one before it, and the database names the `last`.
    fn session(&mut self, chat: &ChatId, file: &fs::Metadata, last: Option<String>) -> Result<Vec<String>> {
        let (name, session_id) = (chat.session_file(), chat.to_string());
        let (mut present, mut parents, mut losses) = (HashSet::new(), Vec::new(), Vec::new());
        let mut changes = Changes::default();
        for (line, number) in jsonl::read(&self.db.data.join(&name))?.zip(1_u64..) {
            self.check_cancelled()?;
            let line = line?;
            if line.contains(&0) {
                losses.push(format!("has zeroed bytes in line {number}"));
            }
            let Some(record) = Record::parse(&line).filter(|record| present.insert(record.uuid.clone()))
            else {
                continue;
            };
            let is_known = self.compare(&name, &record.uuid, &line, &mut changes)?;
            // In 0.1.0, a chat whose session had been deleted went on from its last record in a new file.
            let may_start =
                number == 1 && (is_known || record.turn.is_none() || was_created_for(file, &record));
            parents.extend(record.parent_uuid.filter(|_| record.session_id == session_id && !may_start));
        }
        losses.extend(changes.describe("record"));

        // The latest pending records may still be on their way to the file.
        let ids = |query| self.db.rows(query, [&name], |row| row.get::<_, String>(0));
        let pending = ids("SELECT line ->> 'uuid' FROM owed WHERE file = ? ORDER BY seq DESC")?;
        present.extend(pending.into_iter().take_while(|id| !present.contains(id)).collect::<Vec<_>>());
        let mut missing = ids("SELECT id FROM line_checksums WHERE file = ? ORDER BY id")?;
        missing.retain(|id| present.insert(id.clone()));
        losses.extend(
            missing
                .first()
                .map(|id| format!("has lost one or more records: {} in all, among them {id}", missing.len())),
        );
        let older = parents.into_iter().chain(last).filter(|id| !present.contains(id));
        losses.extend(older.map(|id| format!("has lost one or more records, up to {id}")));
        Ok(losses)
    }

    /// Compares a line with its checksum, and returns whether it has one.
    fn compare(&mut self, file: &str, id: &str, line: &[u8], changes: &mut Changes) -> Result<bool> {
        let (stored, crc) = (self.db.stored_checksum(file, id)?, line_checksum(line));
        match stored {
            None => self.found.new_lines.entry(file.into()).or_default().push((id.into(), crc)),
            Some(stored) if stored != crc => changes.add(id, crc),
            Some(_) => {}
        }
        Ok(stored.is_some())
    }

    /// The events' numbers must have no gaps, and their lines must be unchanged.
    fn event_log(&mut self) -> Result<()> {
        let data = self.db.data;
        let query = "SELECT last_event FROM integrity WHERE NOT EXISTS (SELECT 1 FROM owed WHERE file = ?)";
        let last = self.db.value::<i64>(query, [events::FILE])?.unwrap_or(0) as u64;
        let files = events::open_all(data)?;
        // Deleting or renaming a file changes its folder.
        let is_rearranged =
            fs::metadata(data.join(events::FOLDER)).is_ok_and(|folder| self.has_changed(&folder));
        // Once the oldest file is in use, the log no longer starts at 1.
        let mut previous = (!events::generation(data, events::MAX_OLD_FILES).exists()).then_some(0);
        let mut gaps = Vec::<(u64, u64)>::new();
        for (index, (path, file)) in files.into_iter().enumerate() {
            if !is_rearranged && !self.has_changed(&file.metadata().at(&path)?) {
                let mut lines = jsonl::ReverseLines::of(Some(file), &path, None)?;
                previous = lines.next()?.and_then(|line| events::seq_of(&line.bytes));
                continue;
            }
            let mut changes = Changes::default();
            for line in jsonl::lines(Some(file), &path) {
                self.check_cancelled()?;
                let line = line?;
                let Some(seq) = events::seq_of(&line) else { continue };
                self.compare(events::FILE, &seq.to_string(), &line, &mut changes)?;
                self.found.first_event = self.found.first_event.or((index == 0).then_some(seq));
                gaps.extend(previous.map(|previous| (previous, seq.saturating_sub(1))));
                gaps.pop_if(|(after, through)| after >= through);
                previous = Some(seq);
            }
            self.found.losses.extend(changes.describe("event").map(|loss| format!("data/event-log {loss}")));
        }
        gaps.extend(previous.filter(|&previous| previous < last).map(|previous| (previous, last)));
        let describe =
            |(after, through)| format!("data/event-log has lost events {} to {through}", after + 1);
        self.found.losses.extend(gaps.into_iter().map(describe));
        Ok(())
    }

    fn media(&mut self) -> Result<()> {
        let rows = self.db.rows("SELECT id, doc ->> 'size', file_checksum FROM media", [], |row| {
            <(String, i64, Option<u32>)>::try_from(row)
        })?;
        for (id, size, stored) in rows {
            self.check_cancelled()?;
            let path = media_path(self.db.data, &id);
            let Some(file) = if_present(fs::metadata(&path)).at(&path)? else { continue };
            if stored.is_some() && !self.has_changed(&file) {
                continue;
            }
            let Some(bytes) = if_present(fs::read(&path)).at(&path)? else { continue };
            let sum = checksum(&bytes);
            if bytes.len() as i64 != size || stored.is_some_and(|stored| stored != sum) {
                self.found.losses.push(format!("data/media/{id} is no longer the file that was stored"));
            }
            if stored.is_none() {
                self.found.new_checksums.push((id, sum));
            }
        }
        if !self.found.new_checksums.is_empty() {
            self.found.strangers_files = self.strangers_files()?;
        }
        Ok(())
    }

    fn undo_copies(&mut self) -> Result<()> {
        let (data, mut suspects) = (self.db.data, Vec::new());
        for (id, stored) in self.db.copies()? {
            self.check_cancelled()?;
            let (path, mut sum) = (copies_path(data, &id), CrcWriter::new(io::sink()));
            match if_present(File::open(&path)).at(&path)? {
                None => suspects.push(((id, stored), "is missing")),
                Some(file) if !self.has_changed(&file.metadata().at(&path)?) => {}
                Some(mut file) => {
                    io::copy(&mut file, &mut sum).at(&path)?;
                    suspects.extend((sum.crc().sum() != stored).then_some(((id, stored), "is damaged")));
                }
            }
        }
        if !suspects.is_empty() {
            // Copies may have been deleted on purpose since this check's snapshot, so a new one is taken.
            let kept = Db { sql: &db::connect(&data.join(db::FILE))?, data }.copies()?;
            let lost = suspects.into_iter().filter(|(copies, _)| kept.contains(copies));
            let describe =
                |((id, _), fate)| format!("data/undo/{id} {fate}, so that change cannot be undone");
            self.found.losses.extend(lost.map(describe));
        }
        Ok(())
    }

    /// The files that only strangers' chats use. The index knows whose each chat has been.
    fn strangers_files(&self) -> Result<BTreeSet<String>> {
        let (mut theirs, mut owners) = (BTreeSet::new(), BTreeSet::new());
        let query =
            "SELECT coalesce(min(scope != 'owner'), 0) FROM transcript WHERE connector = ? AND chat = ?";
        for chat in self.db.all_chats()? {
            self.check_cancelled()?;
            let is_strangers = self.db.value(query, [&chat.connector, &chat.chat])?.unwrap_or(false);
            let ids = if is_strangers { &mut theirs } else { &mut owners };
            collect_session_attachments(&self.db.data.join(chat.session_file()), ids)?;
        }
        Ok(&theirs - &owners)
    }

    fn owner_token(&mut self) -> Result<()> {
        let path = self.db.data.join("owner-token");
        let now = if_present(fs::read(&path)).at(&path)?.map(|token| checksum(token.trim_ascii()));
        let then = self.db.value::<Option<u32>>("SELECT token_checksum FROM integrity", [])?.flatten();
        if now.zip(then).is_some_and(|(now, then)| now != then) {
            let loss =
                "data/owner-token has changed, so links and clients that have the old token are refused";
            self.found.losses.push(dated(loss));
        }
        self.found.token_checksum = now;
        Ok(())
    }
}
