//! Translates conversations to and from rig's types, keeping what a provider wants replayed.

use std::collections::HashMap;

use rig_core::{
    completion::{CompletionRequest, CompletionResponse, FinishReason, ToolDefinition},
    message::{
        self as rig, AssistantContent, AssistantMessage, CallId, ImageMediaType, MimeType, Origin, ToolCall,
        ToolFunction, ToolName, ToolResultContent, UserContent,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::tools::{real_name, repair_schema, wire_name};
use crate::{Block, ModelInfo, Request, Response, Role, Tool, Usage, markup::Sieve};

/// A provider's own data, and the model that it may go back to.
#[derive(Serialize, Deserialize)]
struct Kept<T> {
    origin: Origin,
    item: T,
}

/// Without its tools. With `replay` off, reasoning and signatures are left out.
pub fn request(request: &Request, info: &ModelInfo, replay: bool) -> CompletionRequest {
    let mut history = Vec::new();
    if !request.system.trim().is_empty() {
        history.push(rig::Message::system(&request.system));
    }
    let mut called = HashMap::new();
    for message in &request.messages {
        let blocks = message.content.iter();
        let blocks = blocks.filter(|block| !matches!(block, Block::Text { text } if text.trim().is_empty()));
        match message.role {
            Role::User => {
                let content: Vec<_> = blocks.filter_map(|block| user_part(block, &called, info)).collect();
                history.extend((!content.is_empty()).then_some(rig::Message::User { content }));
            }
            Role::Assistant => {
                let turn = assistant_turn(blocks, replay);
                called =
                    turn.tool_calls().map(|call| (call.id.clone(), call.function.name.clone())).collect();
                history.extend((!turn.content.is_empty()).then_some(rig::Message::Assistant(turn)));
            }
        }
    }
    CompletionRequest::from(history).accept_unknown_finish_reasons(true)
}

pub fn tools(tools: &[Tool]) -> Vec<ToolDefinition> {
    let define = |tool: &Tool| {
        Some(ToolDefinition::new(
            tool_name(&tool.name)?,
            &tool.description,
            repair_schema(&tool.input_schema),
        ))
    };
    tools.iter().filter_map(define).collect()
}

fn tool_name(name: &str) -> Option<ToolName> {
    ToolName::new(wire_name(name)).ok()
}

fn user_part(block: &Block, called: &HashMap<CallId, ToolName>, info: &ModelInfo) -> Option<UserContent> {
    Some(match block {
        Block::Text { text } => UserContent::text(text),
        Block::Image { media_type, data } => match ImageMediaType::from_mime_type(media_type) {
            Some(kind) if info.images => UserContent::image_base64(data, Some(kind), None),
            _ => UserContent::text("[an image that this model cannot see]"),
        },
        Block::ToolResult { tool_use_id, content, is_error } => {
            let call = CallId::from_wire(tool_use_id);
            let name = called.get(&call)?.clone();
            let text = if content.trim().is_empty() { "(no output)" } else { content };
            let content = vec![ToolResultContent::text(text)];
            UserContent::ToolResult(rig::ToolResult { call, name, content, is_error: *is_error })
        }
        Block::ToolUse { .. } | Block::Reasoning { .. } => return None,
    })
}

fn assistant_turn<'a>(blocks: impl Iterator<Item = &'a Block>, replay: bool) -> AssistantMessage {
    let mut turn = AssistantMessage::default();
    for block in blocks {
        match block {
            Block::Text { text } => turn.content.push(AssistantContent::text(text)),
            Block::Reasoning { data, .. } if replay => {
                if let Ok(kept) = Kept::<AssistantContent>::deserialize(data) {
                    turn.origin = Some(kept.origin);
                    turn.content.push(kept.item);
                }
            }
            Block::ToolUse { id, name, input, extra } => {
                let Some(name) = tool_name(name) else { continue };
                let function = ToolFunction::new(name, input.clone());
                let mut call = AssistantContent::ToolCall(ToolCall::from_wire(id, function));
                if let Some(Ok(kept)) = extra.as_ref().filter(|_| replay).map(Kept::<Value>::deserialize) {
                    turn.origin = Some(kept.origin);
                    call = call.with_native(kept.item);
                }
                turn.content.push(call);
            }
            _ => {}
        }
    }
    turn
}

/// `sieve` has seen all of the reply's text.
pub fn response(reply: CompletionResponse, sieve: Sieve, request: &Request, info: &ModelInfo) -> Response {
    let native_calls = reply.tool_calls().next().is_some();
    // The text goes where its first part was, because reasoning must be replayed in order.
    let mut written = sieve.finish(|name| real_name(&request.tools, name).filter(|_| !native_calls));
    let mut content = Vec::new();
    let origin = &reply.origin;
    for part in &reply.choice {
        match part {
            AssistantContent::Text(_) => content.append(&mut written),
            AssistantContent::ToolCall(call) => {
                let function = &call.function;
                let extra = part.native_item().filter(|item| has_extra_fields(item));
                content.push(Block::ToolUse {
                    id: call.id.to_string(),
                    name: real_name(&request.tools, &function.name).unwrap_or(function.name.to_string()),
                    input: function.invalid_arguments.clone().map_or(function.arguments_value(), Value::from),
                    extra: extra.map(|item| json!(Kept { origin: origin.clone(), item })),
                });
            }
            AssistantContent::Reasoning(_) | AssistantContent::Opaque(_) => {
                let data = json!(Kept { origin: origin.clone(), item: part });
                content.push(Block::Reasoning { provider: info.provider.clone(), data });
            }
            _ => {}
        }
    }
    content.append(&mut written);
    let usage = Usage {
        input_tokens: reply.usage.input_tokens.unwrap_or(0),
        output_tokens: reply.usage.output_tokens.unwrap_or(0),
    };
    Response { content, usage, truncated: reply.finish_reason() == Some(FinishReason::Length) }
}

fn has_extra_fields(call: &Value) -> bool {
    let usual = ["id", "type", "function", "name", "input"];
    call.as_object().is_some_and(|fields| fields.keys().any(|key| !usual.contains(&key.as_str())))
}
