//! The two short prompts of a small model: one to make a call, and one to talk.
//!
//! Shown tools, it calls one whatever was said, and calls it again after the result. So it sees
//! them only when a part of the message still needs one.

use serde_json::{Map, Value, json};

use super::{
    protocol::Prompt,
    ranking::{first_sentence, fitting},
};
use crate::{Block, Request, Role, Tool};

// Budgets in bytes. Two cores read about 300 a second.
const SYSTEM: usize = 700;
const HISTORY: usize = 2400;
const QUESTION: usize = 3000;
const RESULTS: usize = 3000;
const BACKGROUND: usize = 600;

const CALL_INSTRUCTIONS: &str = "You are an expert in composing functions. Make the function call that does what \
                                 the user asks.\n\nYou have access to the following tools:\n";
const CALL_FORMAT: &str = "Answer only in this format, with an empty list if no function is needed:\n\
                           <tool_call>[{\"name\": \"func_name\", \"arguments\": {\"argument\": \"value\"}}]</tool_call>";

/// A user's message and all that came of it.
#[derive(Default)]
struct Turn<'a> {
    question: String,
    steps: Vec<Step<'a>>,
    answer: String,
}

struct Step<'a> {
    id: &'a str,
    tool: &'a str,
    input: &'a Value,
    result: &'a str,
    failed: bool,
}

pub struct Conversation<'a> {
    request: &'a Request,
    past: Vec<Turn<'a>>,
    current: Turn<'a>,
}

impl<'a> Conversation<'a> {
    pub fn new(request: &'a Request) -> Self {
        let (mut past, mut current) = (Vec::new(), Turn::default());
        for message in &request.messages {
            for block in &message.content {
                match block {
                    Block::Text { text } if message.role == Role::Assistant => {
                        current.answer.clone_from(text)
                    }
                    Block::Text { text } => {
                        let finished = std::mem::replace(
                            &mut current,
                            Turn { question: text.clone(), ..Turn::default() },
                        );
                        past.extend((!finished.question.is_empty()).then_some(finished));
                    }
                    Block::Image { .. } => current.question.push_str("\n[an image that you cannot see]"),
                    Block::ToolUse { id, name, input, .. } => {
                        current.steps.push(Step { id, tool: name, input, result: "", failed: false });
                    }
                    Block::ToolResult { tool_use_id, content, is_error } => {
                        if let Some(step) = current.steps.iter_mut().rfind(|step| step.id == tool_use_id) {
                            (step.result, step.failed) = (content, *is_error);
                        }
                    }
                    Block::Reasoning { .. } => {}
                }
            }
        }
        Self { request, past, current }
    }

    /// The prompt for the next call and the tools that it offers. Each part of the message gets
    /// at most one call, and a failed call ends the calling.
    pub fn call_prompt(&self) -> Option<(Prompt, Vec<&'a Tool>)> {
        let Turn { question, steps, .. } = &self.current;
        if steps.iter().any(|step| step.failed) {
            return None;
        }
        let parts = question.split(" then ").map(|part| (part, fitting(&self.request.tools, part)));
        let (part, tools) = parts.filter(|(_, tools)| !tools.is_empty()).nth(steps.len())?;
        let earlier = steps.last().map(|step| step.result).or(self.past.last().map(|turn| &*turn.answer));
        let mut ask = clip(part, QUESTION);
        if let Some(earlier) = earlier.filter(|_| refers_back(part)) {
            ask = format!("{}\n\n{ask}", clip(earlier, BACKGROUND));
        }
        let offered: Vec<_> = tools.iter().map(|tool| signature(tool)).collect();
        let offered = clip(&spaced(&offered.into()), QUESTION);
        let rest = format!(
            "<tools>{offered}</tools>\n\n{CALL_FORMAT}<|im_end|>\n{}<|im_start|>assistant\n<tool_call>[",
            chat_ml("user", &ask)
        );
        Some((
            Prompt { head: format!("<|im_start|>system\n{CALL_INSTRUCTIONS}"), rest, one_object: true },
            tools,
        ))
    }

    pub fn has_called(&self, tool: &str, input: &Value) -> bool {
        self.current.steps.iter().any(|step| step.tool == tool && step.input == input)
    }

    pub fn talk_prompt(&self) -> Prompt {
        // Old turns go in bulk, because each change to the start means reading everything again.
        let mut history: Vec<String> = Vec::new();
        let size = |history: &[String]| history.iter().map(String::len).sum::<usize>();
        for turn in &self.past {
            let mut text = chat_ml("user", &clip(&turn.as_user_message(), HISTORY / 3));
            if !turn.answer.is_empty() {
                text += &chat_ml("assistant", &clip(&turn.answer, HISTORY / 3));
            }
            history.push(text);
            if size(&history) > HISTORY {
                while history.len() > 1 && size(&history) > HISTORY / 2 {
                    history.remove(0);
                }
            }
        }
        let rest =
            history.concat() + &chat_ml("user", &self.current.as_user_message()) + "<|im_start|>assistant\n";
        Prompt { head: chat_ml("system", &opening(&self.request.system)), rest, one_object: false }
    }
}

impl Turn<'_> {
    /// The model knows no format for tool results, so they are told as part of the question.
    fn as_user_message(&self) -> String {
        let question = clip(&self.question, QUESTION);
        if self.steps.is_empty() {
            return question;
        }
        let told = self.steps.iter().map(|Step { tool, input, result, failed, .. }| {
            let verb = if *failed { "failed" } else { "returned" };
            let (input, result) =
                (clip(&spaced(input), 200), clip(result.trim(), RESULTS / self.steps.len()));
            format!("You already ran {tool} {input}, which {verb}:\n{result}\n\n")
        });
        format!("{question}\n\n{}Tell me the result in one or two sentences.", told.collect::<String>())
    }
}

fn refers_back(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphabetic());
    words.any(|word| ["it", "that", "this", "them", "result", "answer"].contains(&word))
}

/// The tool with its required parameters only, unless it has none: the model fills in all that it sees.
fn signature(tool: &Tool) -> Value {
    let schema = &tool.input_schema;
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    let mut properties = Map::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if required.contains(&json!(name)) || (required.is_empty() && properties.is_empty()) {
            let mut brief = json!({"type": property["type"].as_str().or(property["type"][0].as_str()).unwrap_or("string")});
            if let Some(description) = property["description"].as_str() {
                brief["description"] = first_sentence(description).into();
            }
            if let Some(choices) = property.get("enum") {
                brief["enum"] = choices.clone();
            }
            properties.insert(name.clone(), brief);
        }
    }
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    json!({"name": tool.name, "description": first_sentence(&tool.description), "parameters": parameters})
}

/// JSON on one line with a space after each comma and colon, as in the model's training.
fn spaced(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", joined(items.iter().map(spaced).collect())),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{}: {}", json!(key), spaced(value)));
            format!("{{{}}}", joined(fields.collect()))
        }
        scalar => scalar.to_string(),
    }
}

/// The whole lines that fit at the start of the system prompt, which is where the identity is.
fn opening(system: &str) -> String {
    let start = &system[..system.floor_char_boundary(SYSTEM)];
    let whole = start.rsplit_once('\n').filter(|_| start.len() < system.len());
    clip(whole.map_or(start, |(lines, _)| lines).trim(), SYSTEM)
}

fn chat_ml(role: &str, text: &str) -> String {
    format!("<|im_start|>{role}\n{text}<|im_end|>\n")
}

/// Cuts the middle out of a long text, and disarms the markers that would end its message.
fn clip(text: &str, most: usize) -> String {
    let text = text.replace("<|", "< |");
    if text.len() <= most {
        return text;
    }
    let (start, end) =
        (text.floor_char_boundary(most * 3 / 4), text.ceil_char_boundary(text.len() - most / 4));
    format!("{}\n[...]\n{}", &text[..start], &text[end..])
}
