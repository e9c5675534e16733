//! Fuzzes the reading of histories.

use std::collections::HashSet;

use alice_model::{Block, Role};
use alice_store::Record;

use super::history::messages;
use crate::fuzzer::fuzz;

#[test]
fn any_session_becomes_messages_that_a_provider_accepts() {
    let ours = r#"{"type":"user","message":{"content":"a"},"sender":{"id":"7"},"attachments":[{}]}
{"type":"assistant","message":{"content":[{"type":"tool_use","id":"a","name":"f","input":{}}]}}
{"type":"assistant","message":{"content":[{"type":"tool_use","id":"b","name":"f","input":{}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"b","content":"r"}]}}
{"type":"notification","message":{"content":"n"}}
{"type":"system","subtype":"compact_boundary","summary":"s"}
{"type":"assistant","message":{"content":[{"type":"reasoning","provider":"p","data":1},{"type":"text","text":"t"}]}}
"#;
    let examples = [ours, include_str!("../../../../../tests/fixtures/openalice-session.jsonl")];
    let words = ["user", "assistant", "tool_use", "tool_result", "image", "a", "mended_1", "mended_2"];
    fuzz(600, &examples, &words, |text| {
        let records: Vec<Record> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let messages = messages(&records, Vec::new(), &Default::default());
        assert!(messages.len() % 2 == 1, "the user has the first word and the last: {messages:?}");
        let (mut ids, mut unanswered) = (HashSet::new(), Vec::new());
        for (message, role) in messages.iter().zip([Role::User, Role::Assistant].into_iter().cycle()) {
            assert!(message.role == role && !message.content.is_empty(), "{messages:?}");
            for block in &message.content {
                match block {
                    Block::ToolUse { id, .. } => {
                        assert!(role == Role::Assistant && ids.insert(id), "{id} is used twice");
                        unanswered.push(id);
                    }
                    Block::ToolResult { tool_use_id, .. } => assert_eq!(unanswered.remove(0), tool_use_id),
                    Block::Text { text } => {
                        assert!(!text.trim().is_empty() && (role == Role::Assistant || unanswered.is_empty()))
                    }
                    _ => {}
                }
            }
            assert!(role == Role::Assistant || unanswered.is_empty());
        }
        !records.is_empty()
    });
}
