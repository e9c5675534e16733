//! The steps that build the database. A step that has been released never changes.

use rusqlite::{Connection, params};

use crate::db::{checksum, uploads};
use crate::error::{Result, StoreError};
use crate::search;

/// A step's SQL, and the part of it that SQL cannot do.
type Step = (&'static str, Option<fn(&Connection) -> Result<()>>);

const STEPS: &[Step] = &[
    (include_str!("1-tables.sql"), None),
    (include_str!("2-totals.sql"), None),
    (include_str!("3-integrity.sql"), Some(|sql| add_checksums(sql, "key_value", "value"))),
    (include_str!("4-search.sql"), Some(index_texts)),
    (include_str!("5-checksums.sql"), None),
    (include_str!("6-uploads.sql"), Some(uploads::add_earlier)),
    (include_str!("7-drafts.sql"), None),
    (include_str!("8-changes.sql"), None),
    (include_str!("9-job-runs.sql"), None),
    (include_str!("10-vectors.sql"), None),
];

pub(crate) const LATEST: u32 = STEPS.len() as u32;

pub(crate) fn version(sql: &Connection) -> Result<u32> {
    let found = sql.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if found > LATEST {
        let path = sql.path().unwrap_or_default().into();
        return Err(StoreError::NewerFormat { path, found, known: LATEST });
    }
    Ok(found)
}

/// Takes the steps up to `target` that the database lacks, in one transaction.
pub(crate) fn migrate(sql: &Connection, target: u32) -> Result<()> {
    let taken = version(sql)?;
    if taken >= target {
        return Ok(());
    }
    let tx = sql.unchecked_transaction()?;
    for (statements, finish) in &STEPS[taken as usize..target as usize] {
        tx.execute_batch(statements)?;
        finish.map_or(Ok(()), |finish| finish(&tx))?;
    }
    tx.pragma_update(None, "user_version", target)?;
    Ok(tx.commit()?)
}

fn add_checksums(sql: &Connection, table: &str, column: &str) -> Result<()> {
    let mut update = sql.prepare(&format!("UPDATE {table} SET checksum = ? WHERE rowid = ?"))?;
    let mut query = sql.prepare(&format!("SELECT rowid, CAST({column} AS BLOB) FROM {table}"))?;
    let sums =
        query.query_map([], |row| Ok((row.get::<_, i64>(0)?, checksum(&row.get::<_, Vec<u8>>(1)?))))?;
    for (rowid, sum) in sums.collect::<Result<Vec<_>, _>>()? {
        update.execute(params![sum, rowid])?;
    }
    Ok(())
}

/// Fills the search indexes, which must be empty.
pub(crate) fn index_texts(sql: &Connection) -> Result<()> {
    for table in ["notes", "transcript"] {
        add_checksums(sql, table, "text")?;
        let mut insert = sql.prepare(&format!("INSERT INTO {table}_index (rowid, terms) VALUES (?, ?)"))?;
        let mut query = sql.prepare(&format!("SELECT seq, text FROM {table}"))?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            insert.execute(params![row.get::<_, i64>(0)?, search::terms(&row.get::<_, String>(1)?)])?;
        }
    }
    Ok(())
}
