//! A request's messages, grouped into turns.

use serde_json::Value;

use super::spoken;
use crate::{Block, Message, Role};

/// A user's message and all that came of it.
#[derive(Default)]
pub struct Turn<'a> {
    pub question: &'a str,
    /// Attachments and notes, which the caller puts in square brackets after the question.
    pub extras: String,
    /// The lines of the saved notes that the host has recalled for the question.
    recalled: &'a str,
    pub steps: Vec<Step<'a>>,
    pub answer: &'a str,
}

/// A call that the host has run.
pub struct Step<'a> {
    id: &'a str,
    pub tool: &'a str,
    pub input: &'a Value,
    pub result: &'a str,
    pub failed: bool,
    /// Its changes are in the draft, and not applied yet.
    pub is_staged: bool,
}

pub struct Conversation<'a> {
    pub past: Vec<Turn<'a>>,
    pub current: Turn<'a>,
}

impl<'a> Conversation<'a> {
    pub fn new(messages: &'a [Message]) -> Self {
        let (mut past, mut current) = (Vec::new(), Turn::default());
        for message in messages {
            let (mut asked, mut is_spoken) = (false, false);
            for block in &message.content {
                match block {
                    Block::Text { text } if message.role == Role::Assistant => current.answer = text,
                    Block::Text { text } if asked && text.starts_with(RECALLED) => current.recalled = text,
                    // The note on the recording's own file has nothing to answer from.
                    Block::Text { text } if is_spoken && text.ends_with(" bytes)]") => {}
                    Block::Text { text } if asked && is_extra(text) => current.extras.extend(["\n\n", text]),
                    Block::Text { text } => {
                        asked = true;
                        let heard = spoken::split(text);
                        is_spoken = heard.is_some();
                        let (question, said) = heard.unwrap_or((text, Vec::new()));
                        let turn = Turn { question, extras: said.join("\n\n"), ..Turn::default() };
                        let finished = std::mem::replace(&mut current, turn);
                        let is_turn = !finished.question.is_empty() && !finished.question.starts_with(DRAFT);
                        past.extend(is_turn.then_some(finished));
                    }
                    Block::Image { .. } => current.extras.push_str("\n\n[an image that you cannot see]"),
                    Block::ToolUse { id, name, input, .. } => {
                        current.steps.push(Step {
                            id,
                            tool: name,
                            input,
                            result: "",
                            failed: true,
                            is_staged: false,
                        });
                    }
                    Block::ToolResult { tool_use_id, content, is_error } => {
                        if let Some(step) = current.steps.iter_mut().rfind(|step| step.id == tool_use_id) {
                            let result = content.split_once(STAGED).map_or(&**content, |(result, _)| result);
                            (step.result, step.failed, step.is_staged) =
                                (result, *is_error, result != content);
                        }
                    }
                    Block::Reasoning { .. } => {}
                }
            }
        }
        Self { past, current }
    }
}

impl<'a> Turn<'a> {
    /// The texts of the recalled notes, the best first.
    pub fn recalled(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.recalled.lines().filter_map(|line| Some(line.strip_prefix("Note ")?.split_once("): ")?.1))
    }

    /// The prompt of a scheduled job, if this turn is one.
    pub fn due(&self) -> Option<&'a str> {
        let prompt = self.question.split_once(DUE).filter(|_| is_from_host(self.question))?.1;
        Some(prompt.rsplit_once("\n(").map_or(prompt, |(prompt, _time)| prompt))
    }

    /// The host's account of a draft that was not applied, or of a call that was answered after the chat had moved on.
    pub fn late_result(&self) -> Option<String> {
        if let Some(fate) = self.question.strip_prefix(DRAFT) {
            let fate = fate.split_once(" It is kept").map_or(fate, |(fate, _advice)| fate);
            return Some(format!("My draft {}", fate.trim_end_matches(']')));
        }
        let (fate, result) = self.question.strip_prefix(LATE_RESULT)?.split_once(" Its result:]\n")?;
        Some(format!("My earlier call of {fate} {result}"))
    }
}

// How the host begins the messages that nobody typed.
const DUE: &str = "[Due] ";
const RESUMED: &str = "[You are back in this task";
const LATE_RESULT: &str = "[Your earlier call of ";

const DRAFT: &str = "[Your draft ";
const RECALLED: &str = "[Recalled from your notes";
/// How the host's notice after a result starts.
const STAGED: &str = "\n[Staged in your draft";

fn is_from_host(text: &str) -> bool {
    [DUE, RESUMED, LATE_RESULT, DRAFT].iter().any(|start| text.starts_with(start))
}

/// A spoken message can start with a bracket too.
fn is_extra(text: &str) -> bool {
    let is_spoken = !text.starts_with("[Attached: ") && spoken::split(text).is_some();
    text.starts_with('[') && !is_from_host(text) && !is_spoken
}
