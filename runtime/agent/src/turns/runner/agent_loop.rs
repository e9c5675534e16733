//! The agent loop: ask the model, run the tools that it calls, and ask again.
//!
//! What matters is kept in the session and the database, so that the loop can go on from any point after
//! an approval or a restart.

use std::collections::{BTreeSet, HashSet};

use alice_model::{Block, ModelError};
use alice_store::{Record, RecordKind, TurnKind, new_id};
use serde_json::json;

use super::deferred::Deferred;
use super::masks;
use crate::env::Env;
use crate::jobs::NOTHING_TO_REPORT;
use crate::turns::asking::{Answer, Asker, Marks, Question};
use crate::turns::pass::{Ending, Halt, Pass};
use crate::turns::transcript::Transcript;
use crate::turns::transcript::history::{self, blocks, text_of};

/// The same calls with the same results this often in a row will not lead anywhere.
const MAX_REPEATS: usize = 3;

/// What runs the model's calls, for a turn or for a sub-turn.
pub(super) trait Tools {
    fn only_reads(&self, name: &str) -> bool;

    /// Does the next thing that the model's calls need. Returns false when it is the model's turn.
    async fn advance(&mut self, pass: &mut Pass) -> Result<bool, Halt>;
}

pub(super) struct AgentLoop<'a, T> {
    env: &'a Env,
    asker: &'a Asker,
    question: Question,
    deferred: Deferred,
    tools: T,
    /// Whether the last reply was of no use. Two of those in a row end the turn.
    has_failed: bool,
    /// These are added to the answer.
    notices: BTreeSet<&'static str>,
}

impl<'a, T: Tools> AgentLoop<'a, T> {
    pub fn new(env: &'a Env, asker: &'a Asker, question: Question, deferred: Deferred, tools: T) -> Self {
        Self { env, asker, question, deferred, tools, has_failed: false, notices: BTreeSet::new() }
    }

    pub async fn run(mut self, pass: &mut Pass) -> Result<Ending, Halt> {
        self.deferred.load(&pass.transcript.records, &mut self.question.request.tools);
        Marks::restore(self.env, &mut pass.transcript, &self.question.request).await?;
        loop {
            while self.tools.advance(pass).await? {}
            if self.deferred.load(&pass.transcript.records, &mut self.question.request.tools) {
                Marks::restore(self.env, &mut pass.transcript, &self.question.request).await?;
            }
            if let Some(answered) = self.step(pass).await? {
                return Ok(answered);
            }
        }
    }

    /// Asks the model once. Returns `None` unless that gives the turn's answer.
    async fn step(&mut self, pass: &mut Pass) -> Result<Option<Ending>, Halt> {
        let max = pass.config.policy.max_steps;
        if pass.turn().steps >= max {
            return Err(Halt::failed(format!(
                "I stopped after {max} steps without an answer (policy.max_steps)"
            )));
        }
        if is_repeating(&pass.transcript) {
            let cause =
                format!("I stopped, because I made the same call {MAX_REPEATS} times with the same result");
            return Err(Halt::failed(cause));
        }
        let shows_mask = masks::shows_mask(self.env, &pass.transcript)?;
        let Answer { uuid, response, max_output, is_capped, notices } =
            self.asker.ask(pass, &mut self.question).await?;
        let (transcript, mut content) = (&mut pass.transcript, response.content);
        transcript.turn.steps += 1;
        self.notices.extend(notices);
        let has_calls = content.iter().any(|block| matches!(block, Block::ToolUse { .. }));
        let is_empty = !has_calls && !response.truncated && text_of(&content).is_empty();
        if is_empty && transcript.is_stored && transcript.turn.kind != TurnKind::Chat {
            // Nobody waits for this answer. It is put in words, because providers refuse an empty message in a history.
            content.retain(|block| !matches!(block, Block::Text { .. }));
            content.push(Block::Text { text: NOTHING_TO_REPORT.into() });
        }
        // A call in a reply that was cut off may look whole and lack its end, so none of them runs.
        let is_useless = if has_calls { response.truncated } else { text_of(&content).is_empty() };
        let had_failed = std::mem::replace(&mut self.has_failed, is_useless);
        match (is_useless, response.truncated) {
            (false, _) if has_calls => self.record_calls(transcript, uuid, content, shows_mask).await?,
            (false, truncated) => {
                self.notices.extend(truncated.then_some(match is_capped {
                    true => {
                        "(The reply was cut off, because this chat's share of today's budget is used up.)"
                    }
                    false => "(The reply was cut off at model.max_output_tokens.)",
                }));
                content.extend(self.notices.iter().map(|&text| Block::Text { text: text.into() }));
                return Ok(Some(Ending::Answered { uuid, content }));
            }
            (true, true) if had_failed => {
                return Err(Halt::failed(ModelError::OutputLimit { tokens: max_output }));
            }
            (true, false) if had_failed => return Err(Halt::failed("the model gave no answer, twice")),
            (true, true) => {
                let text = format!(
                    "[Your last reply was cut off at the output limit of {max_output} tokens, and none of it ran \
                     or was sent. Think less, and write a long file in several smaller calls.]"
                );
                transcript.append(vec![history::note(text)]).await?;
            }
            (true, false) => self.env.store.flush().await?,
        }
        Ok(None)
    }

    async fn record_calls(
        &self,
        transcript: &mut Transcript,
        uuid: String,
        mut content: Vec<Block>,
        shows_mask: bool,
    ) -> alice_store::Result<()> {
        // Some servers number their calls from zero in every message, or not at all.
        let earlier =
            transcript.records.iter().filter(|record| record.kind == RecordKind::Assistant).flat_map(blocks);
        let mut taken: HashSet<_> = earlier
            .filter_map(|block| if let Block::ToolUse { id, .. } = block { Some(id) } else { None })
            .collect();
        for block in &mut content {
            if let Block::ToolUse { id, .. } = block
                && (id.is_empty() || !taken.insert(id.clone()))
            {
                *id = format!("call_{}", new_id().replace('-', ""));
            }
        }
        let scrubber = self.env.scrubber();
        let refusals = masks::refusals(&content, &scrubber, shows_mask, |name| self.tools.only_reads(name));
        let mut content = json!(content);
        scrubber.scrub_json(&mut content);
        let calls = Record { uuid, ..Record::new(RecordKind::Assistant, "assistant", content) };
        transcript.append([calls].into_iter().chain(refusals).collect()).await
    }
}

fn is_repeating(transcript: &Transcript) -> bool {
    let mut steps: Vec<Vec<String>> = Vec::new();
    for record in transcript.records.iter().filter(|record| transcript.is_own(record)) {
        if record.kind == RecordKind::Assistant {
            steps.push(Vec::new());
        }
        let Some(step) = steps.last_mut() else { continue };
        step.extend(blocks(record).into_iter().filter_map(|block| match block {
            Block::ToolUse { name, input, .. } => Some(format!("{name} {input}")),
            Block::ToolResult { content, .. } => Some(content),
            _ => None,
        }));
    }
    // An answer whose draft came back is a step with no call.
    let last = steps.last_chunk::<MAX_REPEATS>().filter(|last| !last[0].is_empty());
    last.is_some_and(|last| last.iter().all(|step| *step == last[0]))
}
