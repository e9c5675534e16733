//! The vectors of notes and messages, and the texts that wait for theirs. Triggers keep both in line with the texts.

use std::collections::{HashMap, HashSet};

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::db::{Db, Tx};
use crate::error::Result;
use crate::vector::{Vector, crowding_penalty, distance};

const MODEL: &str = "embedding-model";
/// Every text of a scope is in one of the two tables, unless it is blank.
const ROWS_OF_SCOPE: &str = "SELECT seq FROM vector_index WHERE source = ?1 AND scope = ?2
                             UNION ALL SELECT seq FROM pending_index WHERE source = ?1 AND scope = ?2";
/// How many passages are compared exactly, after all of a scope's have been compared by their signs.
const MAX_COMPARED: usize = 1000;
/// How many texts can match by meaning alone.
const MAX_CLOSEST: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Notes,
    Transcript,
}

impl Source {
    pub(crate) fn table(self) -> &'static str {
        match self {
            Self::Notes => "notes",
            Self::Transcript => "transcript",
        }
    }
}

/// The texts that a search goes through.
#[derive(Clone, Copy)]
pub(crate) struct Searched<'a> {
    pub source: Source,
    pub scope: &'a str,
    /// The one connector whose messages count.
    pub only: Option<&'a str>,
}

/// The model that made the stored vectors.
#[derive(Clone, Serialize, Deserialize)]
pub struct VectorModel {
    pub id: String,
    /// The direction that all of its vectors share, which is taken out of them.
    pub centre: Vec<f32>,
    /// The direction that statements of a preference share.
    pub preference: Vec<f32>,
}

/// A text that has no vectors yet.
pub struct PendingText {
    source: Source,
    scope: String,
    seq: i64,
    pub text: String,
}

/// The offset and the vector of each passage of a text, with `None` for one that the model refused.
type PassageVectors = Vec<(u32, Option<Vector>)>;

/// The passage of a text that is closest to a query.
#[derive(Clone, Copy)]
pub(crate) struct Closest {
    pub similarity: f32,
    /// What has been taken off the similarity, because many texts are like this one.
    pub penalty: f32,
    pub start: usize,
}

impl Db<'_> {
    pub fn vector_model(&self) -> Result<Option<VectorModel>> {
        self.meta(MODEL)
    }

    /// Whether there is such a text in `scope`, or without one in any.
    pub fn has_texts(&self, source: Source, scope: Option<&str>) -> Result<bool> {
        let found: Option<i64> = match scope {
            None => self.value(&format!("SELECT 1 FROM {}", source.table()), [])?,
            Some(scope) => self.value(ROWS_OF_SCOPE, [source.table(), scope])?,
        };
        Ok(found.is_some())
    }

    pub(crate) fn rows_of(&self, Searched { source, scope, .. }: Searched) -> Result<HashSet<i64>> {
        Ok(self.rows(ROWS_OF_SCOPE, [source.table(), scope], |row| row.get(0))?.into_iter().collect())
    }

    /// The newest of `scope`, or without one of any.
    pub fn pending_texts(&self, source: Source, scope: Option<&str>, limit: u32) -> Result<Vec<PendingText>> {
        let (table, within) =
            (source.table(), if scope.is_some() { "pending.scope = ?1" } else { "?1 IS NULL" });
        let query = format!(
            "SELECT pending.scope, seq, text FROM pending_index AS pending CROSS JOIN {table} USING (seq)
             WHERE source = '{table}' AND {within} AND NOT refused
             ORDER BY pending.scope DESC, pending.seq DESC LIMIT ?2"
        );
        self.rows(&query, params![scope, limit], |row| {
            Ok(PendingText { source, scope: row.get(0)?, seq: row.get(1)?, text: row.get(2)? })
        })
    }

    /// How many texts wait for the vectors of the model with this id, and how many it has refused.
    pub fn count_pending_texts(&self, model: &str) -> Result<(u32, u32)> {
        if self.vector_model()?.is_some_and(|stored| stored.id != model) {
            let all = "SELECT (SELECT count(*) FROM notes) + (SELECT count(*) FROM transcript)";
            return Ok((self.value(all, [])?.unwrap_or(0), 0));
        }
        let query =
            "SELECT count(*) FILTER (WHERE NOT refused), count(*) FILTER (WHERE refused) FROM pending_index";
        Ok(self.rows(query, [], |row| row.try_into())?.pop().unwrap_or_default())
    }

    /// The texts that are closest to `query`, and those of `also` that have vectors, by their `seq`.
    pub(crate) fn closest(
        &self,
        Searched { source, scope, only }: Searched,
        query: &Vector,
        also: &HashSet<i64>,
    ) -> Result<HashMap<i64, Closest>> {
        let (table, signs) = (source.table(), query.signs());
        let scan = "SELECT rowid, signs FROM vector_index WHERE source = ?1 AND scope = ?2
                    AND (?3 IS NULL OR +seq IN (SELECT seq FROM transcript WHERE connector = ?3))";
        let mut passages = self.rows(scan, params![table, scope, only], |row| {
            Ok((distance(&signs, row.get_ref(1)?.as_blob()?), row.get::<_, i64>(0)?))
        })?;
        if passages.len() > MAX_COMPARED {
            passages.select_nth_unstable(MAX_COMPARED);
            passages.truncate(MAX_COMPARED);
        }
        let mut rowids: Vec<i64> = passages.into_iter().map(|(_, rowid)| rowid).collect();
        for seq in also {
            let of_text = "SELECT rowid FROM vector_index WHERE source = ? AND scope = ? AND seq = ?";
            rowids.extend(self.rows(of_text, params![table, scope, seq], |row| row.get::<_, i64>(0))?);
        }
        let read = "SELECT seq, start, vector, signs FROM vector_index WHERE rowid IN (SELECT value FROM json_each(?))";
        let mut compared: Vec<(i64, Closest, Vec<u8>)> =
            self.rows(read, [serde_json::to_string(&rowids)?], |row| {
                let (start, similarity) =
                    (row.get::<_, u32>(1)? as usize, query.similarity(&Vector(row.get(2)?)));
                Ok((row.get(0)?, Closest { similarity, penalty: 0.0, start }, row.get(3)?))
            })?;
        compared.sort_by(|a, b| b.1.similarity.total_cmp(&a.1.similarity));
        let mut seen = HashSet::new();
        compared.retain(|(seq, ..)| seen.insert(*seq) && (seen.len() <= MAX_CLOSEST || also.contains(seq)));

        let neighbours: Vec<_> = compared.iter().take(MAX_CLOSEST).collect();
        let lowered = |(seq, closest, signs): &(i64, Closest, Vec<u8>)| {
            let others = neighbours.iter().filter(|other| other.0 != *seq).map(|other| &other.2[..]);
            let penalty = crowding_penalty(signs, others, query.0.len());
            (*seq, Closest { similarity: closest.similarity - penalty, penalty, ..*closest })
        };
        Ok(compared.iter().map(lowered).collect())
    }
}

impl Tx<'_> {
    /// Deletes all vectors, for `model` to make them anew.
    pub fn replace_vector_model(&mut self, model: &VectorModel) -> Result<()> {
        self.sql.execute_batch(
            "UPDATE pending_index SET refused = 0 WHERE refused;
             INSERT OR REPLACE INTO pending_index SELECT DISTINCT source, scope, seq, 0 FROM vector_index;
             DELETE FROM vector_index",
        )?;
        self.set_meta(MODEL, model)
    }

    /// Skips a text that has been deleted meanwhile, and all if the model has been replaced.
    pub fn store_vectors(
        &mut self,
        model: &VectorModel,
        texts: Vec<(PendingText, PassageVectors)>,
    ) -> Result<()> {
        if self
            .vector_model()?
            .is_none_or(|stored| stored.id != model.id || stored.centre.len() != model.centre.len())
        {
            return Ok(());
        }
        for (PendingText { source, scope, seq, text }, passages) in texts {
            // The number of a deleted text may have gone to a new one.
            let table = source.table();
            let take = format!(
                "DELETE FROM pending_index WHERE source = ?1 AND scope = ?2 AND seq = ?3 AND NOT refused
                 AND ?4 = (SELECT text FROM {table} WHERE seq = ?3)"
            );
            if self.run(&take, params![table, scope, seq, text])? == 0 {
                continue;
            }
            for (start, vector) in passages {
                match vector {
                    Some(vector) => self.run(
                        "INSERT INTO vector_index VALUES (?, ?, ?, ?, ?, ?)",
                        params![table, scope, seq, start, vector.signs(), vector.0],
                    )?,
                    None => self.run(
                        "INSERT OR IGNORE INTO pending_index VALUES (?, ?, ?, 1)",
                        params![table, scope, seq],
                    )?,
                };
            }
        }
        Ok(())
    }
}
