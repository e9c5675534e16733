//! A consistent copy of a home as a gzipped tar archive, whether or not another process is using the home.
//!
//! The database is copied at one commit. Sessions and the event log only grow, so each is cut where it ended then.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use flate2::{Compression, GzBuilder};
use rusqlite::Connection;

use crate::data_dir::{RECORDINGS, if_present, journal_lock, write_private_with};
use crate::db::chats::ChatId;
use crate::db::events;
use crate::db::sessions::Record;
use crate::db::{self, Db};
use crate::error::{At, Result, StoreError};
use crate::integrity::MARK_FILE;
use crate::jsonl::ReverseLines;

/// In the gzip header. It tells an earlier backup, which may be replaced, from any other archive.
const COMMENT: &[u8] = b"alice backup";
/// The folders under `data/` that can be large, and that no approved change writes to.
const COPIED_LAST: [&str; 2] = ["sessions", "media"];

/// Writes the archive to `target`, which only the user can read, and which appears whole or not at all.
pub fn back_up(home: &Path, target: &Path) -> Result<()> {
    let target = checked_target(home, target)?;
    let scratch = tempfile::tempdir_in(target.parent().unwrap_or(&target)).at(&target)?;
    write_private_with(&target, |file| {
        let tar = tar::Builder::new(
            GzBuilder::new().comment(COMMENT).write(BufWriter::new(file), Compression::fast()),
        );
        let mut archive = Archive { tar, home, last_records: HashMap::new(), lengths: HashMap::new() };
        archive.fill(&scratch.path().join(db::FILE))?;
        archive.tar.into_inner().and_then(GzEncoder::finish).and_then(|mut file| file.flush()).at(&target)
    })
}

fn checked_target(home: &Path, target: &Path) -> Result<PathBuf> {
    let target = std::path::absolute(target).at(target)?;
    let refuse = |why: &str| Err(StoreError::Backup(format!("{} {why}", target.display())));
    let Some((folder, name)) = target.parent().zip(target.file_name()).filter(|_| !target.is_dir()) else {
        return refuse("is a folder; name the file to write");
    };
    let folder = folder.canonicalize().at(folder)?;
    let mut tops =
        fs::read_dir(home).at(home)?.flatten().filter_map(|entry| entry.path().canonicalize().ok());
    if folder.starts_with(home) || tops.any(|top| folder.starts_with(top)) {
        return refuse(
            "is inside the home, where her tools might read the secrets in it; choose a place outside",
        );
    }
    if let Some(existing) = if_present(fs::metadata(&target)).at(&target)? {
        let is_backup =
            |file| GzDecoder::new(file).header().is_some_and(|header| header.comment() == Some(COMMENT));
        if !existing.is_file() || existing.len() > 0 && !is_backup(File::open(&target).at(&target)?) {
            return refuse("exists, and is not an earlier backup");
        }
    }
    Ok(folder.join(name))
}

/// Keeps approved file changes from being applied, so that none is copied by half.
fn pause_file_changes(data: &Path) -> Result<File> {
    let (journal, lock) = (data.join("journal"), journal_lock(data)?);
    lock.lock_shared().at(&journal)?;
    if names_in(&journal)?.iter().any(|name| name != Path::new("lock")) {
        return Err(StoreError::InterruptedChange);
    }
    Ok(lock)
}

fn names_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = if_present(fs::read_dir(folder)).at(folder)?.into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|entry| Ok(entry?.file_name().into())).collect::<io::Result<_>>().at(folder)?;
    names.sort();
    Ok(names)
}

/// Where the last line that `is_last` accepts ends.
fn end_of_line(file: &File, path: &Path, is_last: impl Fn(&[u8]) -> bool) -> Result<Option<u64>> {
    let mut lines = ReverseLines::of(Some(file.try_clone().at(path)?), path, None)?;
    while let Some(line) = lines.next()? {
        if is_last(&line.bytes) {
            return Ok(Some(line.offset + line.bytes.len() as u64 + 1));
        }
    }
    Ok(None)
}

struct Archive<'a, W: Write> {
    tar: tar::Builder<W>,
    home: &'a Path,
    /// The uuid of each session's last record in the copy of the database.
    last_records: HashMap<PathBuf, String>,
    /// Each session's length before that copy. Records that were added by hand come after the last one above.
    lengths: HashMap<PathBuf, u64>,
}

impl<W: Write> Archive<'_, W> {
    fn fill(&mut self, snapshot: &Path) -> Result<()> {
        let (inside, data) = (Path::new("data"), self.home.join("data"));
        let paused = pause_file_changes(&data)?;
        self.tar.append_dir(inside, &data).at(&data)?;
        // The mark comes before the database, since it must not be ahead of it.
        self.add(&inside.join(MARK_FILE))?;
        if data.join("stamp.json").exists() {
            self.add_database(&data, snapshot)?;
        }
        for name in names_in(self.home)?.iter().filter(|name| *name != inside && *name != Path::new("cache"))
        {
            self.add(name)?;
        }
        let apart = ["lock", "journal", MARK_FILE, events::FOLDER, RECORDINGS];
        for name in names_in(&data)? {
            let text = &*name.to_string_lossy();
            if !apart.contains(&text) && !COPIED_LAST.contains(&text) && !text.starts_with(db::FILE) {
                self.add(&inside.join(&name))?;
            }
        }
        drop(paused);
        COPIED_LAST.iter().try_for_each(|name| self.add(&inside.join(name)))
    }

    /// Adds the database, and the event log up to the same commit.
    fn add_database(&mut self, data: &Path, snapshot: &Path) -> Result<()> {
        let unreadable = |error| StoreError::Unreadable(Box::new(error));
        let name =
            snapshot.to_str().ok_or_else(|| StoreError::Backup("the path is not valid UTF-8".into()))?;
        let live = db::connect(&data.join(db::FILE)).map_err(unreadable)?;
        for chat in (Db { sql: &live, data }).all_chats().map_err(unreadable)? {
            let length = fs::metadata(data.join(chat.session_file())).map_or(0, |file| file.len());
            self.lengths.insert(Path::new("data").join(chat.session_file()), length);
        }
        live.execute("VACUUM INTO ?", [name]).map_err(|error| unreadable(error.into()))?;
        drop(live);
        let logs = events::open_all(data)?;

        let sql = Connection::open(snapshot)?;
        let db = Db { sql: &sql, data };
        let lasts =
            db.rows("SELECT connector, chat, last_uuid FROM chats WHERE last_uuid IS NOT NULL", [], |row| {
                let chat = ChatId { connector: row.get(0)?, chat: row.get(1)? };
                Ok((Path::new("data").join(chat.session_file()), row.get::<_, String>(2)?))
            })?;
        self.last_records.extend(lasts);
        let query = "SELECT max(line ->> 'seq') FROM owed WHERE file = ?";
        let mut last_event = db.value::<Option<i64>>(query, [events::FILE])?.flatten();
        if last_event.is_none() && sql.table_exists(None, "integrity")? {
            last_event = db.value("SELECT last_event FROM integrity WHERE commits > 0", [])?;
        }
        drop(sql);
        self.add_file(&Path::new("data").join(db::FILE), &File::open(snapshot).at(snapshot)?, None)?;

        for (path, file) in logs {
            let is_last =
                |line: &[u8]| events::seq_of(line).is_some_and(|seq| Some(seq as i64) <= last_event);
            let end = last_event.map(|_| end_of_line(&file, &path, is_last)).transpose()?;
            self.add_file(
                path.strip_prefix(self.home).unwrap_or(&path),
                &file,
                end.map(|end| end.unwrap_or(0)),
            )?;
        }
        Ok(())
    }

    /// Adds what is at `name` in the home. Sockets, and whatever vanishes meanwhile, are left out.
    fn add(&mut self, name: &Path) -> Result<()> {
        let path = self.home.join(name);
        // A part of the home that has been moved to another disk is still a part of it.
        let is_part = name.strip_prefix("data").unwrap_or(name).components().count() == 1 && path.exists();
        let found = if is_part { fs::metadata(&path) } else { fs::symlink_metadata(&path) };
        let Some(found) = if_present(found).at(&path)? else { return Ok(()) };
        let mut header = tar::Header::new_gnu();
        header.set_metadata(&found);
        if found.is_symlink() {
            self.tar.append_link(&mut header, name, fs::read_link(&path).at(&path)?).at(&path)?;
        } else if found.is_dir() {
            self.tar.append_data(&mut header, name, io::empty()).at(&path)?;
            names_in(&path)?.iter().try_for_each(|child| self.add(&name.join(child)))?;
        } else if found.is_file()
            && let Some(file) = if_present(File::open(&path)).at(&path)?
        {
            let end = self.last_records.get(name).map(|last| {
                end_of_line(&file, &path, |line| {
                    Record::parse(line).is_some_and(|record| record.uuid == *last)
                })
            });
            let length = self.lengths.get(name).copied().unwrap_or(0);
            self.add_file(name, &file, end.transpose()?.flatten().map(|end| end.max(length)))?;
        }
        Ok(())
    }

    /// Adds a file up to `end`, or else as long as it is now.
    fn add_file(&mut self, name: &Path, mut file: &File, end: Option<u64>) -> Result<()> {
        let (mut header, found) = (tar::Header::new_gnu(), file.metadata().at(name)?);
        let length = found.len().min(end.unwrap_or(u64::MAX));
        header.set_metadata(&found);
        header.set_size(length);
        file.rewind().at(name)?;
        self.tar.append_data(&mut header, name, file.take(length)).at(name)?;
        if file.stream_position().at(name)? != length {
            return Err(StoreError::Backup(format!(
                "{} shrank while it was copied; try again",
                name.display()
            )));
        }
        Ok(())
    }
}
