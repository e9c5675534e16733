//! A sub-turn: the agent loop inside one call, with a prompt and tools of its own.
//!
//! It starts from one message, and its history is kept only in memory. It spends the steps and the tokens of the
//! turn that made the call.

use std::sync::Arc;

use alice_documents::{EventKind, Inbound};
use alice_model::{Block, Request};
use alice_store::{ModelUse, Record, RecordKind, Turn, TurnKind};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::agent_loop::{AgentLoop, Tools};
use super::prompt::offer;
use super::tool_step::{MAX_PARALLEL_CALLS, OpenCall, open_calls, shortened};
use crate::addons::Tool;
use crate::calls::HostCall;
use crate::chats::Feeds;
use crate::env::Env;
use crate::error::{AgentError, Result};
use crate::models::Models;
use crate::text::{head, visible_line};
use crate::turns::asking::{Asker, Question};
use crate::turns::pass::{Cancel, Ending, Halt, Pass, Progress};
use crate::turns::transcript::Transcript;
use crate::turns::transcript::history::{self, text_of};

const LAST_STEP: &str =
    "[This is your last step. Call no tool. Answer with what you have, and say what is missing.]";
const MAX_DESCRIPTION_BYTES: usize = 500;

/// All that the model of a sub-turn is given.
pub(super) struct Brief {
    pub system: String,
    pub message: String,
    pub tools: Vec<Tool>,
}

pub(super) struct Finding {
    pub answer: String,
    /// The calls that succeeded, each as the tool's name and what it was given.
    pub calls: Vec<String>,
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
        let (kind, steps, tokens) =
            parent.flatten().map_or((TurnKind::Chat, 0, 0), |turn| (turn.kind, turn.steps, turn.tokens));
        let (steps, tokens) = (steps + used.steps + 1, tokens.saturating_add(used.tokens));
        if steps >= self.env.config().policy.max_steps {
            let message =
                format!("This turn has no steps left for `{}` (policy.max_steps). Answer now.", call.name());
            return Err(AgentError::Quota(message));
        }
        Ok(Turn {
            steps,
            tokens,
            ..Turn::new(origin.conversation.clone(), kind, Inbound::default(), self.env.now())
        })
    }

    pub(super) async fn run(
        &self,
        call: &HostCall,
        turn: Turn,
        brief: Brief,
        used: &mut ModelUse,
    ) -> Result<Finding> {
        let (steps, tokens, chat) = (turn.steps, turn.tokens, turn.chat().clone());
        let shown_as = call.origin().turn.clone().unwrap_or_else(|| turn.id.clone());
        let mut pass = Pass {
            transcript: Transcript::in_memory(&self.env, turn),
            config: self.env.config(),
            cancel: Cancel { turn: call.cancel(), shutdown: self.env.tasks.stopped.clone() },
            progress: Progress { feeds: self.feeds.clone(), chat, turn: shown_as, stream: None },
        };
        pass.transcript.append(vec![Record::new(RecordKind::User, "user", brief.message)]).await?;
        let tools = brief.tools.iter().map(offer).collect();
        let request = Request { system: brief.system, tools, ..Request::default() };
        let (question, mut calls) = (Question { models: self.models.current(), request }, Vec::new());
        let tools = NestedCalls { env: &self.env, call, offered: &brief.tools, succeeded: &mut calls };
        let ending = AgentLoop::new(&self.env, &self.asker, question, tools).run(&mut pass).await;
        used.steps += pass.turn().steps - steps;
        used.tokens += pass.turn().tokens - tokens;
        let cause = match ending {
            Ok(Ending::Answered { content, .. }) => {
                return Ok(Finding { answer: self.env.scrub(&text_of(&content)), calls });
            }
            Err(Halt::Error(error)) => return Err(error),
            Err(Halt::Ended(Ending::Failed(cause))) => self.env.scrub(&cause),
            _ => "it was stopped".into(),
        };
        Err(AgentError::Unavailable(format!("`{}` gave no answer: {cause}.", call.name())))
    }
}

/// Runs a sub-turn's calls inside the call that started it.
struct NestedCalls<'a> {
    env: &'a Env,
    call: &'a HostCall,
    offered: &'a [Tool],
    succeeded: &'a mut Vec<String>,
}

impl Tools for NestedCalls<'_> {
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
            pass.progress
                .show(EventKind::Status { text: format!("{}: {}", self.call.name(), describe(one)) });
        }
        let start = |one: &OpenCall| (one.name.clone(), one.input.clone());
        let (call, offered) = (self.call, self.offered);
        let calls = open
            .iter()
            .map(start)
            .map(|(name, input)| async move { call.call_tool(offered, &name, input).await });
        let outcomes = join_all(calls.collect::<Vec<_>>()).await;
        let mut results = Vec::new();
        for (one, outcome) in open.iter().zip(outcomes) {
            let (content, is_error) = (self.env.scrub(&shortened(&outcome)), outcome.error.is_some());
            if !is_error && !self.succeeded.contains(&describe(one)) {
                self.succeeded.push(describe(one));
            }
            let result = Block::ToolResult { tool_use_id: one.id.clone(), content, is_error };
            results.push(Record::new(RecordKind::User, "user", json!([result])));
        }
        pass.transcript.append(results).await?;
        Ok(true)
    }
}

/// A call on one line: the tool, and those of its arguments that are text, such as an address or a query.
fn describe(call: &OpenCall) -> String {
    let texts =
        call.input.as_object().into_iter().flat_map(|fields| fields.values().filter_map(Value::as_str));
    let line = visible_line(&[call.name.as_str()].into_iter().chain(texts).collect::<Vec<_>>().join(" "));
    let cut = head(&line, MAX_DESCRIPTION_BYTES);
    format!("{cut}{}", if cut.len() < line.len() { "…" } else { "" })
}
