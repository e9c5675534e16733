//! Keeps a conversation within the model's window. The session file keeps everything.
//!
//! Old tool output is trimmed first. When that is not enough, the oldest turns become a summary.
//! Both happen seldom and in large steps, so that providers' caches hit in between.

use std::sync::Arc;

use alice_model::{Block, Message};
use alice_store::{Record, RecordKind};

use super::attachments::Attachments;
use super::request::{AskError, Choice, Requester};
use super::{Marks, sizes, summary};
use crate::chats::Uploads;
use crate::env::{Env, LogEvent};
use crate::turns::pass::{Halt, Pass};
use crate::turns::transcript::history::{self, blocks};

/// The most tokens that an attached file comes to in a prompt.
const MAX_ATTACHMENT_TOKENS: u64 = 8192;

fn size_of(record: &Record) -> usize {
    if !matches!(record.kind, RecordKind::User | RecordKind::Assistant | RecordKind::Notification) {
        return 0;
    }
    let files = history::files(record)
        .into_iter()
        .map(|(file, _)| (file.size / 3).min(MAX_ATTACHMENT_TOKENS) as usize);
    blocks(record).iter().map(sizes::of_block).chain(files).sum()
}

/// No call is open at such a record, so the history can be cut there.
fn starts_turn(record: &Record) -> bool {
    record.kind == RecordKind::User
        && record.subtype.is_none()
        && !record.uuid.is_empty()
        && !blocks(record).iter().any(|block| matches!(block, Block::ToolResult { .. }))
}

/// Where the longest end of `records` that has at most `tokens` starts.
fn tail(records: &[Record], tokens: usize) -> usize {
    let mut size = 0;
    let is_over = |record: &Record| {
        size += size_of(record);
        size > tokens
    };
    records.iter().rposition(is_over).map_or(0, |at| at + 1)
}

pub struct Compactor {
    env: Arc<Env>,
    requester: Arc<Requester>,
    attachments: Attachments,
}

impl Compactor {
    pub fn new(env: &Arc<Env>, requester: &Arc<Requester>) -> Self {
        Self { env: env.clone(), requester: requester.clone(), attachments: Attachments::new(env) }
    }

    /// The history as messages, compacted first if it has more than `room` tokens.
    pub async fn messages(
        &self,
        pass: &mut Pass,
        choice: &Choice,
        room: usize,
    ) -> Result<Vec<Message>, AskError> {
        let whole = self.render(pass, choice).await?;
        let before = sizes::of_messages(&whole);
        if before <= room {
            return Ok(whole);
        }
        // The results of the model's latest calls stay whole, because it has not seen them yet.
        let records = &pass.transcript.records;
        let latest = records.iter().rposition(|record| record.kind == RecordKind::Assistant).unwrap_or(0);
        let end = tail(records, room / 4).min(latest);
        Marks::trim(&self.env, &mut pass.transcript, end).await?;
        let trimmed = self.render(pass, choice).await?;
        if sizes::of_messages(&trimmed) <= room * 3 / 4 {
            return Ok(trimmed);
        }

        let records = &pass.transcript.records;
        let starts: Vec<_> = (0..records.len()).filter(|&at| starts_turn(&records[at])).collect();
        let kept = tail(records, room / 3);
        let cut = starts.iter().find(|&&at| at >= kept).or(starts.last()).copied().unwrap_or(0);
        if records[..cut].iter().all(|record| size_of(record) == 0) {
            return Ok(trimmed);
        }
        let summary = self.env.scrub(&summary::summarise(&self.requester, pass, choice, cut, room).await?);
        let transcript = &mut pass.transcript;
        transcript
            .append(vec![Record::boundary(&summary, Some(transcript.records[cut].uuid.clone()))])
            .await?;
        transcript.records.drain(..cut);
        transcript.records.rotate_right(1);
        let compacted = self.render(pass, choice).await?;
        let (chat, after) = (pass.turn().chat().clone(), sizes::of_messages(&compacted));
        self.env.log(LogEvent::SessionCompacted { chat, before, after });
        Ok(compacted)
    }

    async fn render(&self, pass: &mut Pass, choice: &Choice) -> Result<Vec<Message>, Halt> {
        pass.transcript.reread_notes()?;
        let records = &pass.transcript.records;
        let has_uploads =
            records.iter().any(|record| record.kind == RecordKind::User && !record.attachments.is_empty());
        let uploads = has_uploads.then(|| Uploads::of(&self.env, &pass.turn().conversation));
        let uploads = uploads.transpose()?.unwrap_or_default();
        let files = self.attachments.blocks(records, &uploads, &pass.turn().id, choice.model.info().images);
        Ok(history::messages(records, pass.cancel.run(files).await?, &pass.transcript.recalled))
    }
}
