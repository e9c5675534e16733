//! A sub-turn: the agent loop inside one call, with a prompt and tools of its own.
//!
//! It starts from one message, and its history is kept only in memory. It spends the steps and the tokens of the
//! turn that made the call.

use std::sync::Arc;

use alice_documents::{EventKind, Inbound};
use alice_model::Block;
use alice_store::{ModelUse, Record, RecordKind, Turn, TurnKind};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::agent_loop::{AgentLoop, Tools};
use super::prompt::Prompt;
use super::tool_step::{MAX_PARALLEL_CALLS, OpenCall, note_loaded_tools, open_calls, shortened};
use crate::addons::{HostTool, Tool};
use crate::calls::HostCall;
use crate::chats::Feeds;
use crate::env::Env;
use crate::error::{AgentError, Result};
use crate::models::Models;
use crate::text::{head, single_spaced, visible_line};
use crate::turns::asking::{Asker, Question};
use crate::turns::pass::{Cancel, Ending, Halt, Pass, Progress};
use crate::turns::transcript::Transcript;
use crate::turns::transcript::history::{self, TOOL_FILES, text_of};

const LAST_STEP: &str =
    "[This is your last step. Call no tool. Answer with what you have, and say what is missing.]";
const MAX_DESCRIPTION_BYTES: usize = 500;
const MAX_NAMED_FAILURES: usize = 5;

/// All that the model of a sub-turn is given.
pub(super) struct Brief {
    pub prompt: Prompt,
    pub message: String,
    /// What the chat is shown before each of its steps.
    pub title: String,
}

/// How a sub-turn went. A call is given as the tool's name and its arguments that are text.
#[derive(Default)]
pub(super) struct Finding {
    pub answer: String,
    pub succeeded: Vec<String>,
    /// Those that failed and did not succeed later, each with the end of its result.
    failed: Vec<(String, String)>,
}

impl Finding {
    /// A paragraph on the calls that failed, or nothing if none did.
    pub fn failures(&self) -> String {
        if self.failed.is_empty() {
            return String::new();
        }
        let last = &self.failed[self.failed.len().saturating_sub(MAX_NAMED_FAILURES)..];
        let lines: Vec<_> = last.iter().map(|(call, error)| format!("{call}\n  {error}")).collect();
        format!("\n\n[{} of its calls failed. The last:\n- {}]", self.failed.len(), lines.join("\n- "))
    }
}

pub struct SubTurns {
    pub env: Arc<Env>,
    pub models: Arc<Models>,
    pub feeds: Arc<Feeds>,
    pub asker: Asker,
}

impl SubTurns {
    /// A turn that has used what its caller has, and one step more, which is kept for the caller's answer.
    pub(super) fn begin(&self, call: &HostCall, used: ModelUse) -> Result<Turn> {
        let origin = call.origin();
        let parent = origin.turn.as_ref().map(|id| self.env.store.read(|db| db.turn(id))).transpose()?;
        let (kind, steps) =
            (parent.flatten().map_or(TurnKind::Chat, |turn| turn.kind), call.steps() + used.steps + 1);
        if steps >= self.env.config().policy.max_steps {
            let message =
                format!("This turn has no steps left for `{}` (policy.max_steps). Answer now.", call.name());
            return Err(AgentError::Quota(message));
        }
        Ok(Turn { steps, ..Turn::new(origin.conversation.clone(), kind, Inbound::default(), self.env.now()) })
    }

    pub(super) async fn run(
        &self,
        call: &HostCall,
        turn: Turn,
        brief: Brief,
        used: &mut ModelUse,
    ) -> Result<Finding> {
        let (steps, chat) = (turn.steps, turn.chat().clone());
        let shown_as = call.origin().turn.clone().unwrap_or_else(|| turn.id.clone());
        let mut pass = Pass {
            transcript: Transcript::in_memory(&self.env, turn),
            config: self.env.config(),
            cancel: Cancel { turn: call.cancel(), shutdown: self.env.tasks.stopped.clone() },
            progress: Progress { feeds: self.feeds.clone(), chat, turn: shown_as, stream: None },
            team: call.team().clone(),
        };
        pass.transcript.append(vec![Record::new(RecordKind::User, "user", brief.message)]).await?;
        let Prompt { request, deferred, tools } = brief.prompt;
        let (question, mut finding) =
            (Question { models: self.models.current(), request }, Finding::default());
        let calls =
            SubCalls { env: &self.env, call, title: &brief.title, offered: &tools, finding: &mut finding };
        let ending = AgentLoop::new(&self.env, &self.asker, question, deferred, calls).run(&mut pass).await;
        used.steps += pass.turn().steps - steps;
        used.tokens = used.tokens.saturating_add(pass.turn().tokens);
        let cause = match ending {
            Ok(Ending::Answered { content, .. }) => {
                return Ok(Finding { answer: self.env.scrub(&text_of(&content)), ..finding });
            }
            Err(Halt::Error(error)) => return Err(error),
            Err(Halt::Ended(Ending::Failed(cause))) => self.env.scrub(&cause),
            _ => "it was stopped".into(),
        };
        // What `research` has read is not passed on without the warning that its answer gets.
        let failures = if call.tool == HostTool::Delegate { finding.failures() } else { String::new() };
        Err(AgentError::Unavailable(format!("`{}` gave no answer: {cause}.{failures}", call.name())))
    }
}

/// Runs a sub-turn's calls through the call that started it.
struct SubCalls<'a> {
    env: &'a Env,
    call: &'a HostCall,
    title: &'a str,
    offered: &'a [Tool],
    finding: &'a mut Finding,
}

impl Tools for SubCalls<'_> {
    fn only_reads(&self, name: &str) -> bool {
        self.offered.iter().any(|tool| tool.name == name && tool.spec().read_only)
    }

    async fn advance(&mut self, pass: &mut Pass) -> Result<bool, Halt> {
        let ((_, mut open), steps_left) = (
            open_calls(&pass.transcript.records),
            pass.config.policy.max_steps.saturating_sub(pass.turn().steps),
        );
        // Without a step, nobody would read the results.
        if open.is_empty() || steps_left == 0 {
            pass.transcript
                .append(Vec::from_iter((steps_left == 1).then(|| history::note(LAST_STEP.into()))))
                .await?;
            return Ok(false);
        }
        let readers = open.iter().take_while(|call| self.only_reads(&call.name)).count();
        open.truncate(readers.clamp(1, MAX_PARALLEL_CALLS));
        for one in &open {
            pass.progress.show(EventKind::Status { text: format!("{}: {}", self.title, describe(one)) });
        }
        let start = |one: &OpenCall| (one.name.clone(), one.input.clone());
        let (call, offered, steps) = (self.call, self.offered, pass.turn().steps);
        let calls = open
            .iter()
            .map(start)
            .map(|(name, input)| async move { call.call_tool(offered, &name, input, steps).await });
        let outcomes = join_all(calls.collect::<Vec<_>>()).await;
        let mut results = Vec::new();
        for (one, outcome) in open.iter().zip(outcomes) {
            let (content, is_error) = (self.env.scrub(&shortened(&outcome)), outcome.error.is_some());
            let (Finding { succeeded, failed, .. }, described) = (&mut *self.finding, describe(one));
            failed.retain(|(earlier, _)| *earlier != described);
            if is_error {
                failed.push((described, end_of(&content)));
            } else if !succeeded.contains(&described) {
                succeeded.push(described);
            }
            let result = Block::ToolResult { tool_use_id: one.id.clone(), content, is_error };
            let mut record = Record::new(RecordKind::User, "user", json!([result]));
            note_loaded_tools(&mut record, &outcome);
            record
                .rest
                .extend((!outcome.images.is_empty()).then(|| (TOOL_FILES.into(), json!(outcome.images))));
            results.push(record);
            // Its tokens are in the team's count already, and go on to the caller with this sub-turn's.
            let (used, turn) = (outcome.model_use.unwrap_or_default(), &mut pass.transcript.turn);
            (turn.steps, turn.tokens) = (turn.steps + used.steps, turn.tokens.saturating_add(used.tokens));
        }
        pass.transcript.append(results).await?;
        Ok(true)
    }
}

/// A call on one line: the tool, and those of its arguments that are text, such as an address or a query.
fn describe(call: &OpenCall) -> String {
    let texts =
        call.input.as_object().into_iter().flat_map(|fields| fields.values().filter_map(Value::as_str));
    let line = [call.name.as_str()].into_iter().chain(texts).collect::<Vec<_>>().join(" ");
    start_of(&line, MAX_DESCRIPTION_BYTES)
}

/// The end of a result, on one line. That is where a script's error and the owner's denial are.
fn end_of(result: &str) -> String {
    let end = &result[result.ceil_char_boundary(result.len().saturating_sub(MAX_DESCRIPTION_BYTES))..];
    format!("{}{}", if end.len() < result.len() { "…" } else { "" }, visible_line(&end.replace('\n', " ")))
}

/// The start of a text, on one line.
pub(super) fn start_of(text: &str, max_bytes: usize) -> String {
    let line = visible_line(&single_spaced(text));
    let cut = head(&line, max_bytes);
    format!("{cut}{}", if cut.len() < line.len() { "…" } else { "" })
}
