//! Checks `state.db`, and rebuilds a damaged one from the rows that can still be read.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, Row, params_from_iter};

use super::{dated, store_loss};
use crate::data_dir::{if_present, sync, write_private};
use crate::db::schema;
use crate::db::{self, checksum};
use crate::error::{At, Result, StoreError};
use crate::names::new_id;

const DAMAGED_PREFIX: &str = "damaged-state-";
/// The columns whose text comes from outside unchecked. A NUL in any other is damage.
const FREE_TEXT: [&str; 3] = ["text", "key", "message_id"];

/// What the owner calls a table's rows.
fn contents(table: &str) -> &str {
    match table {
        "meta" => "pairings and remembered choices",
        "owed" => "latest records and events",
        "changes" => "list of applied changes",
        "chats" => "list of chats",
        "inbox" => "turns",
        "outbox" => "undelivered messages",
        "job_runs" => "outcomes of jobs",
        "key_value" => "addons' stores",
        "media" | "uploads" => "list of stored files",
        "transcript" => "searchable messages",
        "usage" | "usage_totals" => "token use",
        "integrity" | "line_checksums" | "losses" => "record of checks",
        plain => plain,
    }
}

/// The tables that hold data, and not an index of it.
fn tables(sql: &Connection) -> Result<Vec<String>> {
    let mut query = sql.prepare(
        "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual')
         AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '*_index' ORDER BY name",
    )?;
    Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// Whether a row's values look intact. SQLite checks how its pages fit together, but not the values in them.
fn is_sound(row: &Row) -> bool {
    let statement = row.as_ref();
    (0..statement.column_count()).all(|index| match (statement.column_name(index), row.get_ref(index)) {
        (Ok("checksum"), Ok(ValueRef::Integer(sum))) => {
            let covered = row.get_ref(index - 1).ok().and_then(|value| value.as_bytes().ok());
            covered.is_some_and(|bytes| i64::from(checksum(bytes)) == sum)
        }
        (Ok(name), Ok(ValueRef::Text(text))) => {
            str::from_utf8(text).is_ok() && (FREE_TEXT.contains(&name) || !text.contains(&0))
        }
        _ => true,
    })
}

/// Checks the whole database. An error is one that says nothing about the file, such as an interruption.
pub(super) fn is_whole(sql: &Connection, is_cancelled: impl Fn() -> bool) -> Result<bool> {
    let check = || {
        // SQLite's full check skips the list of free pages if it happens to begin with a virtual table.
        for pragma in ["PRAGMA integrity_check(1)", "PRAGMA integrity_check(sqlite_schema)"] {
            if sql.query_row(pragma, [], |row| row.get::<_, String>(0))? != "ok" {
                return Ok(false);
            }
        }
        for table in tables(sql)? {
            let mut query = sql.prepare(&format!("SELECT * FROM {table}"))?;
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                if is_cancelled() {
                    return Err(StoreError::Closed);
                }
                if !is_sound(row) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    };
    match check() {
        Err(error) if error.is_corruption() => Ok(false),
        // These statements are valid for any database, so one that is refused met a garbled schema.
        Err(StoreError::Sql(error))
            if error.sqlite_error_code().is_none_or(|code| code == ErrorCode::Unknown) =>
        {
            Ok(false)
        }
        checked => checked,
    }
}

/// Copies a table's sound rows, and returns whether that was all of them.
fn copy_table(old: &Connection, new: &Connection, table: &str) -> Result<bool> {
    let mut columns = new.prepare("SELECT name, pk FROM pragma_table_info(?) ORDER BY pk")?;
    let columns = columns.query_map([table], |row| <(String, u32)>::try_from(row))?;
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    let places = vec!["?"; columns.len()].join(", ");
    let mut insert = new.prepare(&format!("INSERT OR REPLACE INTO {table} VALUES ({places})"))?;
    let has_rowid = new.prepare(&format!("SELECT rowid FROM {table}")).is_ok();
    let keys = columns.iter().filter(|(_, place)| *place > 0).map(|(name, _)| format!("{name} DESC"));
    let backwards = if has_rowid { "rowid DESC".into() } else { keys.collect::<Vec<_>>().join(", ") };

    let mut is_complete = true;
    // A damaged page ends a scan, so the rows beyond it are read from the other end.
    for order in [String::new(), format!("ORDER BY {backwards}")] {
        let Ok(mut query) = old.prepare(&format!("SELECT * FROM {table} NOT INDEXED {order}")) else {
            return Ok(false);
        };
        let mut rows = query.query([])?;
        loop {
            let row = match rows.next() {
                Ok(Some(row)) => row,
                Ok(None) => return Ok(is_complete),
                Err(_) => break,
            };
            let values = (0..columns.len()).map_while(|index| row.get_ref(index).ok());
            match is_sound(row).then(|| insert.execute(params_from_iter(values))) {
                Some(Ok(_)) => {}
                Some(Err(error)) if error.sqlite_error_code() == Some(ErrorCode::DiskFull) => {
                    return Err(error.into());
                }
                _ => is_complete = false,
            }
        }
        is_complete = false;
    }
    Ok(false)
}

/// Fills `new` from the database at `path`, and says what is lost. `None` if nothing can be read.
fn salvage(path: &Path, new: &Connection) -> Result<Option<String>> {
    let open = || {
        let old = db::connect(path)?;
        // SQLite then reads on past a cut file or a damaged schema.
        old.pragma_update(None, "writable_schema", true)?;
        schema::version(&old).map(|version| (old, version))
    };
    let Ok((old, version @ 1..)) = open() else { return Ok(None) };
    schema::migrate(new, version)?;
    let (tx, mut lost) = (new.unchecked_transaction()?, Vec::new());
    let tables = tables(new)?;
    for table in &tables {
        if !copy_table(&old, new, table)? {
            lost.push(contents(table));
        }
    }
    if new.table_exists(None, "notes_index")? {
        schema::index_texts(new)?;
    }
    tx.commit()?;
    lost.sort_unstable();
    lost.dedup();
    Ok(Some(if lost.is_empty() {
        "every table could be read to its end, but single rows may be missing".into()
    } else {
        format!("some or all of these are lost: {}", lost.join(", "))
    }))
}

/// Puts a new database in place of one that `was` missing or damaged. The new one records the loss.
pub(super) fn rebuild(data: &Path, was: &str) -> Result<()> {
    let (path, draft) = (data.join(db::FILE), data.join("state.db-new"));
    write_private(&draft, b"")?;
    let new = db::connect(&draft)?;
    // Opening an empty database would delete its write-ahead log.
    let has_content = fs::metadata(&path).is_ok_and(|file| file.len() > 0);
    let lost = if has_content { salvage(&path, &new)? } else { None };
    let lost = lost.unwrap_or_else(|| {
        "all notes, jobs, addons' stores, pairings, tokens, approvals and unanswered messages are lost, and so \
         are the lists of chats and files and the search index"
            .into()
    });
    schema::migrate(&new, schema::LATEST)?;
    let aside = format!("{DAMAGED_PREFIX}{}.db", &new_id()[..8]);
    let kept =
        if has_content { format!(". The damaged file is kept as data/{aside}") } else { String::new() };
    store_loss(&new, &dated(&format!("data/state.db was {was}, and was rebuilt: {lost}{kept}")))?;
    drop(new);
    for suffix in ["", "-wal", "-shm"] {
        let moved =
            fs::rename(data.join(format!("{}{suffix}", db::FILE)), data.join(format!("{aside}{suffix}")));
        if_present(moved).at(&path)?;
    }
    fs::rename(&draft, &path).at(&path)?;
    sync(data)
}

/// The files that [`rebuild`] has set aside.
pub(crate) fn damaged_copies(data: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(data).at(data)?.flatten();
    let copies = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(DAMAGED_PREFIX));
    Ok(copies.map(|entry| entry.path()).collect())
}
