//! Runs the calls that the model has made, and tells it their true outcome.

use std::collections::BTreeSet;
use std::sync::Arc;

use alice_model::Block;
use alice_store::{Call, Outcome, Record, RecordKind, TurnKind, Tx};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::agent_loop::Tools;
use super::deferred::LOADED_TOOLS;
use crate::addons::{Catalog, HostTool, Tool};
use crate::calls::drafts::STAGED;
use crate::calls::rows::drafts::{Fate, fate_in};
use crate::calls::{CallState, Calls, Team};
use crate::env::Env;
use crate::text::head;
use crate::turns::pass::{Ending, Halt, Pass};
use crate::turns::transcript::Transcript;
use crate::turns::transcript::history::{
    self, ERROR_CODE, FACTS, IS_STAGED, TOOL_FILES, blocks, is_placeholder,
};

pub(super) const MAX_PARALLEL_CALLS: usize = 8;
const MAX_RESULT_BYTES: usize = 48 * 1024;
const STILL_WAITING: &str =
    "This waits for the owner's approval and has not happened yet. You will be told the outcome.";
const TASK_GOES_ON: &str = "This task has begun, but a call of its turn waits for the owner's approval. Do not do it again. \
    You will be given its report.";

pub(super) struct OpenCall {
    pub id: String,
    pub name: String,
    pub input: Value,
}

/// The turn that made the model's last message, and the calls in it that have no result yet.
pub(super) fn open_calls(records: &[Record]) -> (Option<String>, Vec<OpenCall>) {
    let Some(last) = records.iter().rposition(|record| record.kind == RecordKind::Assistant) else {
        return (None, Vec::new());
    };
    let mut open = Vec::new();
    for block in records[last..].iter().flat_map(blocks) {
        match block {
            Block::ToolUse { id, name, input, .. } => open.push(OpenCall { id, name, input }),
            Block::ToolResult { tool_use_id, .. } => open.retain(|call| call.id != tool_use_id),
            _ => {}
        }
    }
    (records[last].turn.clone(), open)
}

/// An outcome as the model reads it. The host's notices follow the cut, so that they are never lost.
pub(super) fn shortened(Outcome { text, notices, .. }: &Outcome) -> String {
    let text = match text.len() {
        0 => "(no output)".into(),
        1..=MAX_RESULT_BYTES => text.to_owned(),
        whole => format!(
            "{}\n[Cut: this is the start of {whole} bytes. Ask for less at a time.]",
            head(text, MAX_RESULT_BYTES)
        ),
    };
    notices.iter().fold(text, |text, notice| format!("{text}\n{notice}"))
}

/// Keeps what `tool_search` has found with its result, whose other data is not stored.
pub(super) fn note_loaded_tools(record: &mut Record, outcome: &Outcome) {
    if let Some(names) = outcome.data.as_ref().and_then(|data| data.get(LOADED_TOOLS)) {
        record.rest.insert(LOADED_TOOLS.into(), names.clone());
    }
}

fn mark_reported(tx: &mut Tx, turn: &str, ids: &[String]) -> alice_store::Result<()> {
    let calls = tx.calls_of_turn(turn)?.into_iter();
    let mut told = calls.filter(|call| call.outcome.is_some() && ids.contains(&call.tool_use_id));
    told.try_for_each(|call| tx.save_call(&Call { reported: true, ..call }))
}

/// The calls that have ended, and whose outcome is not in the session yet.
fn untold(calls: &[Call]) -> impl Iterator<Item = (&Call, &Outcome)> {
    calls.iter().filter(|call| !call.reported).filter_map(|call| Some((call, call.outcome.as_ref()?)))
}

pub(super) struct ToolStep {
    env: Arc<Env>,
    calls: Arc<Calls>,
    catalog: Arc<Catalog>,
    /// The tools that the prompt offers.
    pub offered: Vec<Tool>,
    /// False while this is the turn's first pass, and all its calls have only read.
    may_have_stored_calls: bool,
    /// The id of the turn's draft, when that was last looked at.
    draft: Option<String>,
}

impl ToolStep {
    pub fn new(env: &Arc<Env>, calls: &Arc<Calls>, catalog: &Arc<Catalog>, is_first_pass: bool) -> Self {
        let (env, calls, catalog) = (env.clone(), calls.clone(), catalog.clone());
        Self { env, calls, catalog, offered: Vec::new(), may_have_stored_calls: !is_first_pass, draft: None }
    }

    /// Tells the model if its draft has gone since the last look, as when an earlier turn's offer of it is denied
    /// or expires. The session has that record, but this pass's copy of the history does not.
    pub async fn follow_draft(&mut self, transcript: &mut Transcript) -> alice_store::Result<()> {
        let store = &self.env.store;
        let now = store.read(|db| db.open_draft(&transcript.turn.draft_key()))?.map(|draft| draft.id);
        let before = std::mem::replace(&mut self.draft, now);
        if before.is_none() || before == self.draft {
            return Ok(());
        }
        store.files_caught_up().await;
        let mut news = store.active_history(transcript.turn.chat())?;
        news.retain(|record| {
            let is_for_turn = match fate_in(record) {
                None => false,
                // The result of the call that applied it says so.
                Some(fate) if transcript.is_own(record) => fate != Fate::Applied,
                Some(_) => transcript.turn.kind == TurnKind::Chat,
            };
            is_for_turn && transcript.records.iter().all(|known| known.uuid != record.uuid)
        });
        transcript.records.append(&mut news);
        Ok(())
    }

    /// Gives other turns' calls the results that are true of them now, before this turn speaks.
    pub async fn close_other_turns_calls(&self, transcript: &mut Transcript) -> alice_store::Result<()> {
        if let (Some(other), open) = open_calls(&transcript.records)
            && other != transcript.turn.id
            && !open.is_empty()
        {
            let (calls, is_open) = self.stored(&other)?;
            let close = |open: &OpenCall| {
                let outcome = match calls.iter().rfind(|call| call.tool_use_id == open.id) {
                    Some(Call { outcome: Some(outcome), .. }) if !is_open => outcome.clone(),
                    Some(call) => {
                        let text = if self.is_task(call) { TASK_GOES_ON } else { STILL_WAITING };
                        Outcome { text: text.into(), ..Outcome::default() }
                    }
                    None => Outcome::failure(
                        "cancelled",
                        "This call was stopped or never started, and changed nothing.",
                    ),
                };
                Record { turn: Some(other.clone()), ..self.result(&open.id, &outcome) }
            };
            transcript.append(open.iter().map(close).collect()).await?;
        }
        // A turn that was stopped while it waited cannot tell the outcome that its placeholder promised.
        let placeholders = transcript.records.iter().filter(|record| is_placeholder(record));
        for other in placeholders.filter_map(|record| record.turn.clone()).collect::<BTreeSet<_>>() {
            let (calls, is_open) = self.stored(&other)?;
            let late = untold(&calls)
                .map(|(call, outcome)| (call.tool_use_id.clone(), self.late_result(call, outcome)));
            let (ids, notes): (Vec<_>, Vec<_>) = late.unzip();
            if !is_open && !notes.is_empty() {
                transcript.begin_append(notes, move |tx| mark_reported(tx, &other, &ids)).await?;
            }
        }
        Ok(())
    }

    /// Whether it is a call of `delegate`, whose name has a prefix if an addon's tool has taken it.
    fn is_task(&self, call: &Call) -> bool {
        let delegate = self.catalog.host_tool(HostTool::Delegate, &[]);
        call.addon == delegate.entry.name() && call.tool.ends_with(&delegate.name)
    }

    /// A turn's stored calls, and whether the turn is still open.
    fn stored(&self, turn: &str) -> alice_store::Result<(Vec<Call>, bool)> {
        self.env
            .store
            .read(|db| Ok((db.calls_of_turn(turn)?, db.turn(turn)?.is_some_and(|turn| turn.state.is_open()))))
    }

    /// Read-only calls run side by side, and so do delegated tasks. Any other call runs alone, in its place.
    async fn run(&mut self, pass: &mut Pass, mut open: Vec<OpenCall>) -> alice_store::Result<()> {
        let readers = open.iter().take_while(|call| self.only_reads(&call.name)).count();
        let is_task =
            |call: &&OpenCall| self.offered.iter().any(|tool| tool.name == call.name && tool.needs_turn());
        let tasks = open.iter().take_while(is_task).count();
        open.truncate(readers.max(tasks).clamp(1, MAX_PARALLEL_CALLS));
        pass.team = Team::new(pass.turn().tokens);
        let start = |call: &mut OpenCall| {
            self.calls.call_tool(pass.call_request(&call.id, &call.name, call.input.take()))
        };
        let states = join_all(open.iter_mut().map(start)).await;
        self.may_have_stored_calls |=
            readers == 0 || states.iter().any(|state| matches!(state, CallState::Waiting { .. }));
        // A shutdown leaves the calls open, and the next start runs them again or knows their outcome.
        if pass.cancel.shutdown.is_cancelled() {
            return Ok(());
        }
        let done = open.into_iter().zip(states).filter_map(|(call, state)| match state {
            CallState::Done { outcome } => Some((call.id.clone(), self.result(&call.id, &outcome), outcome)),
            CallState::Waiting { .. } => None,
        });
        self.report(&mut pass.transcript, done.collect()).await
    }

    async fn report(
        &self,
        transcript: &mut Transcript,
        results: Vec<(String, Record, Outcome)>,
    ) -> alice_store::Result<()> {
        let (turn, mut ids, mut records) = (transcript.turn.id.clone(), Vec::new(), Vec::new());
        for (id, mut record, outcome) in results {
            self.env.scrubber().scrub_json(&mut record.message.content);
            transcript.turn.reply.attachments.extend(outcome.attachments);
            let used = outcome.model_use.unwrap_or_default();
            transcript.turn.steps += used.steps;
            transcript.turn.tokens += used.tokens;
            ids.push(id);
            records.push(record);
        }
        transcript.begin_append(records, move |tx| mark_reported(tx, &turn, &ids)).await
    }

    fn result(&self, id: &str, outcome: &Outcome) -> Record {
        let (content, is_error) = (shortened(outcome), outcome.error.is_some());
        let result = Block::ToolResult { tool_use_id: id.to_owned(), content, is_error };
        let mut record = Record::new(RecordKind::User, "user", json!([result]));
        record.rest.extend(outcome.error.as_ref().map(|code| (ERROR_CODE.into(), json!(code))));
        if outcome.notices.iter().any(|notice| notice == STAGED) {
            record.rest.insert(IS_STAGED.into(), true.into());
        }
        self.with_facts(record, outcome)
    }

    /// The result of a call that has a placeholder in the history.
    fn late_result(&self, call: &Call, outcome: &Outcome) -> Record {
        let fate = match outcome.error {
            Some(_) => "did not succeed",
            // A task reports also if what it asked for was denied.
            None if self.is_task(call) => "has ended",
            None => "was approved and is done",
        };
        let text =
            format!("[Your earlier call of {} {fate}. Its result:]\n{}", call.tool, shortened(outcome));
        self.with_facts(history::note(text), outcome)
    }

    fn with_facts(&self, mut record: Record, outcome: &Outcome) -> Record {
        if let Some(facts) = &outcome.call {
            record.rest.insert(FACTS.into(), json!(facts));
            note_loaded_tools(&mut record, outcome);
            // An MCP server's files are part of its answer. A component's attachments are only for the chat.
            let is_server =
                || self.catalog.registry.require(&facts.addon).is_ok_and(|entry| entry.mcp.is_some());
            let answered = outcome.attachments.iter().filter(|_| is_server());
            let files: Vec<_> = outcome.images.iter().chain(answered).collect();
            if !files.is_empty() {
                record.rest.insert(TOOL_FILES.into(), json!(files));
            }
        }
        record
    }
}

impl Tools for ToolStep {
    fn only_reads(&self, name: &str) -> bool {
        self.offered.iter().any(|tool| tool.name == name && tool.spec().read_only)
    }

    async fn advance(&mut self, pass: &mut Pass) -> Result<bool, Halt> {
        self.follow_draft(&mut pass.transcript).await?;
        let mut calls = Vec::new();
        // A turn that is tried again also waits here, so that a failing store costs one request at most.
        if self.may_have_stored_calls {
            pass.transcript.saved().await?;
            calls = self.env.store.read(|db| db.calls_of_turn(&pass.turn().id))?;
        }
        let (caller, mut open) = open_calls(&pass.transcript.records);
        // A call that another program left open in an imported session is not ours to run.
        open.retain(|_| caller.as_ref() == Some(&pass.turn().id));
        let ended = untold(&calls).map(|(call, outcome)| {
            let id = call.tool_use_id.clone();
            let is_open = open.iter().any(|open| open.id == id);
            let record = if is_open { self.result(&id, outcome) } else { self.late_result(call, outcome) };
            (id, record, outcome.clone())
        });
        let ended: Vec<_> = ended.collect();

        if !ended.is_empty() {
            self.report(&mut pass.transcript, ended).await?;
        } else if pass.cancel.turn.is_cancelled() || pass.cancel.shutdown.is_cancelled() {
            return Err(Halt::Ended(Ending::Cancelled));
        } else if let Some(unfinished) = calls.iter().find(|call| call.outcome.is_none()) {
            pass.outcome_of(&self.calls, &unfinished.id).await?;
        } else if open.is_empty() {
            return Ok(false);
        } else {
            self.run(pass, open).await?;
        }
        Ok(true)
    }
}
