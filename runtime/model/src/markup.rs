//! Separates a reply's visible text from reasoning and tool calls that a model wrote as text.

use serde_json::Value;

use crate::{Block, Progress};

const THINK: &str = "<think>";
const THINK_END: &str = "</think>";
const CALL: &str = "<tool_call>";
const CALL_END: &str = "</tool_call>";

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Showing,
    Thinking,
    /// The rest may be a call, which only the end of the reply can tell.
    Holding,
}

/// Takes a reply in fragments, and reports its visible text as soon as that is certain.
pub struct Sieve<'a> {
    progress: &'a (dyn Fn(Progress) + Send + Sync),
    state: State,
    pending: String,
    shown: String,
}

impl<'a> Sieve<'a> {
    pub fn new(progress: &'a (dyn Fn(Progress) + Send + Sync)) -> Self {
        Self { progress, state: State::default(), pending: String::new(), shown: String::new() }
    }

    pub fn push(&mut self, fragment: &str) {
        self.pending.push_str(fragment);
        while self.advance() {}
    }

    /// Withdraws the text shown so far.
    pub fn retract(&mut self) {
        if !std::mem::take(&mut self.shown).is_empty() {
            (self.progress)(Progress::Restart);
        }
    }

    /// The visible text, then the calls. `known` gives the real name of a tool that is on offer;
    /// a call to any other stays text.
    pub fn finish(mut self, known: impl Fn(&str) -> Option<String>) -> Vec<Block> {
        let mut calls = Vec::new();
        while self.state != State::Thinking {
            let Some((written, length)) = leading_calls(&self.pending) else { break };
            let named = written.into_iter().map(|(name, input)| Some(tool_use(known(&name)?, input)));
            let Some(found) = named.collect::<Option<Vec<_>>>() else { break };
            calls.extend(found);
            self.pending.drain(..length);
        }
        let only_space_after_calls = !calls.is_empty() && self.pending.trim().is_empty();
        if self.state != State::Thinking && !only_space_after_calls {
            self.show(self.pending.len());
        }
        let text = (!self.shown.is_empty()).then_some(Block::Text { text: self.shown });
        text.into_iter().chain(calls).collect()
    }

    /// Consumes what it can of `pending`, and says whether to go on.
    fn advance(&mut self) -> bool {
        match self.state {
            State::Holding => return false,
            State::Thinking => {
                let Some(at) = self.pending.find(THINK_END) else {
                    let keep = self.pending.len().saturating_sub(THINK_END.len());
                    self.pending.drain(..self.pending.floor_char_boundary(keep));
                    return false;
                };
                self.pending.drain(..at + THINK_END.len());
                self.state = State::Showing;
                return true;
            }
            State::Showing if self.shown.is_empty() && may_be_bare_call(&self.pending) => return false,
            State::Showing => {}
        }
        self.show(self.pending.find('<').unwrap_or(self.pending.len()));
        let tags = [THINK, THINK_END, CALL];
        match tags.into_iter().find(|tag| self.pending.starts_with(tag)) {
            None if tags.iter().any(|tag| tag.starts_with(&self.pending)) => return false,
            None => self.show(1),
            // A tag inside code is being quoted.
            Some(_) if self.shown.matches('`').count() % 2 == 1 => self.show(1),
            Some(THINK) => self.state = State::Thinking,
            // Some chat templates open the reasoning in the prompt, so only its end appears.
            Some(THINK_END) => {
                self.retract();
                self.state = State::Thinking;
            }
            Some(_) => self.state = State::Holding,
        }
        true
    }

    fn show(&mut self, length: usize) {
        let taken: String = self.pending.drain(..length).collect();
        let text = if self.shown.is_empty() { taken.trim_start() } else { &taken };
        if !text.is_empty() {
            self.shown.push_str(text);
            (self.progress)(Progress::Text(text.into()));
        }
    }
}

pub fn tool_use(name: String, input: Value) -> Block {
    let id = format!("call_{}", uuid::Uuid::new_v4().simple());
    Block::ToolUse { id, name, input, extra: None }
}

fn may_be_bare_call(text: &str) -> bool {
    let start: String = text.chars().filter(|c| !c.is_whitespace()).take(16).collect();
    ["", "[", "```", "```[", "```json", "```json["].iter().any(|lead| {
        let opening = format!("{lead}{{\"name\"");
        opening.starts_with(&start) || start.starts_with(&opening)
    })
}

/// The calls that `text` starts with, and their length. Without tags they must be all of the text.
fn leading_calls(text: &str) -> Option<(Vec<(String, Value)>, usize)> {
    let Some(inside) = text.trim_start().strip_prefix(CALL) else {
        let json = text.trim().trim_matches('`').trim_start_matches("json");
        return Some((calls_in(serde_json::from_str(json).ok()?)?, text.len()));
    };
    let mut values = serde_json::Deserializer::from_str(inside).into_iter::<Value>();
    let (calls, rest) = match values.next()? {
        Ok(value) => (calls_in(value)?, &inside[values.byte_offset()..]),
        Err(_) => {
            let (broken, rest) = inside.split_once(CALL_END).unwrap_or((inside, ""));
            let name = broken.split_once("\"name\"")?.1.split('"').nth(1)?;
            (vec![(name.into(), broken.trim().into())], rest)
        }
    };
    let rest = rest.trim_start().strip_prefix(CALL_END).unwrap_or(rest);
    Some((calls, text.len() - rest.len()))
}

fn calls_in(value: Value) -> Option<Vec<(String, Value)>> {
    match value {
        Value::Array(items) if !items.is_empty() => items.iter().map(read_call).collect(),
        single => Some(vec![read_call(&single)?]),
    }
}

/// The name and arguments of `{"name": .., "arguments": ..}`.
pub fn read_call(call: &Value) -> Option<(String, Value)> {
    let arguments = call.get("arguments").or(call.get("parameters"))?;
    let unquoted = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
    let input = match unquoted.unwrap_or_else(|| arguments.clone()) {
        input @ (Value::Object(_) | Value::String(_)) => input,
        other => other.to_string().into(),
    };
    Some((call["name"].as_str()?.into(), input))
}
