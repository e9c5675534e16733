//! Stored marks that say how much of a chat's history is no longer sent whole.

use alice_model::{Block, Request, is_signed};
use alice_store::{ChatId, Record, Result, Tx};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::sizes;
use super::withheld::Withheld;
use crate::env::{Env, LogEvent};
use crate::text::sha256;
use crate::turns::transcript::Transcript;
use crate::turns::transcript::history::blocks;

/// The bytes that are left of an old call or result.
const TRIMMED_BYTES: usize = 200;

/// Each mark is a record's uuid.
#[derive(Default, Serialize, Deserialize)]
pub struct Marks {
    /// A digest of the system prompt, the tools and the ids of the recalled notes that have gone.
    preamble: String,
    /// Tool output before this is trimmed.
    trimmed: Option<String>,
    /// Reasoning up to the end of this record's turn was signed for a prompt that has since changed.
    unsigned: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    withheld: Vec<Withheld>,
}

fn key(chat: &ChatId) -> String {
    format!("compaction/{chat}")
}

fn position(records: &[Record], mark: &Option<String>) -> Option<usize> {
    records.iter().position(|record| Some(&record.uuid) == mark.as_ref())
}

impl Marks {
    /// Brings a history that has just been loaded to the form in which it was last sent.
    pub async fn restore(env: &Env, transcript: &mut Transcript, request: &Request) -> Result<()> {
        let marks = Self::load(env, transcript)?;
        transcript.reread_notes()?;
        let gone: String = transcript.recalled.gone.iter().map(String::as_str).collect();
        let preamble = sha256(json!([request.tools, request.system]).to_string() + &gone);
        if marks.preamble == preamble {
            marks.apply(transcript);
            return Ok(());
        }
        let has_changed = !marks.preamble.is_empty();
        Self { preamble, ..marks }.save(env, transcript, has_changed).await
    }

    /// A rewind may take the record that `unsigned` names, so the next turn sets it again, as for a new preamble.
    pub fn note_rewind(tx: &mut Tx, chat: &ChatId) -> Result<()> {
        let marks = tx.meta::<Self>(&key(chat))?.filter(|marks| marks.unsigned.is_some());
        marks.map_or(Ok(()), |marks| tx.set_meta(&key(chat), &Self { preamble: "rewound".into(), ..marks }))
    }

    /// Leaves `part` out from now on.
    pub(super) async fn withhold(env: &Env, transcript: &mut Transcript, part: Withheld) -> Result<()> {
        let mut marks = Self::load(env, transcript)?;
        marks.withheld.push(part);
        env.log(LogEvent::SessionWithheld(transcript.turn.chat().clone()));
        marks.save(env, transcript, false).await
    }

    /// Trims the tool output before the record at `end` from now on.
    pub(super) async fn trim(env: &Env, transcript: &mut Transcript, end: usize) -> Result<()> {
        let mut marks = Self::load(env, transcript)?;
        let end = end.max(position(&transcript.records, &marks.trimmed).unwrap_or(0));
        marks.trimmed = transcript.records.get(end).map(|record| record.uuid.clone());
        marks.save(env, transcript, true).await
    }

    fn load(env: &Env, transcript: &Transcript) -> Result<Self> {
        if !transcript.is_stored {
            return Ok(Self::default());
        }
        Ok(env.store.read(|db| db.meta(&key(transcript.turn.chat())))?.unwrap_or_default())
    }

    /// A change to the prompt also makes the signatures of the reasoning so far invalid.
    async fn save(mut self, env: &Env, transcript: &mut Transcript, changes_prompt: bool) -> Result<()> {
        transcript.saved().await?;
        if changes_prompt {
            self.unsigned = transcript.records.last().map(|record| record.uuid.clone());
        }
        self.apply(transcript);
        if !transcript.is_stored {
            return Ok(());
        }
        let key = key(transcript.turn.chat());
        env.store.write(move |tx| tx.set_meta(&key, &self)).await
    }

    fn apply(&self, Transcript { records, turn, .. }: &mut Transcript) {
        self.withheld.iter().for_each(|part| part.apply(records));
        let trimmed = position(records, &self.trimmed).unwrap_or(0);
        let unsigned = position(records, &self.unsigned).map_or(0, |at| {
            records.iter().rposition(|record| record.turn == records[at].turn).unwrap_or(at) + 1
        });
        for record in records[..trimmed].iter_mut().filter(|record| record.message.content.is_array()) {
            let mut content = blocks(record);
            let output = content.iter_mut().filter(|block| !matches!(block, Block::Text { .. }));
            output.for_each(|block| sizes::shorten(block, TRIMMED_BYTES));
            record.message.content = json!(content);
        }
        // Some providers insist on the reasoning of the turn in progress, so that stays.
        let earlier = records[..unsigned].iter_mut().enumerate();
        for (at, record) in earlier.filter(|(_, record)| record.turn.as_ref() != Some(&turn.id)) {
            if let Value::Array(content) = &mut record.message.content {
                // DeepSeek wants its unsigned reasoning back, so that stays until it is old enough to trim.
                content.retain(|block| {
                    block["type"] != "reasoning" || at >= trimmed && !is_signed(&block["data"])
                });
            }
        }
    }
}
