//! Fuzzes the reading of mentions and of histories, and the showing of a stranger's text.

use std::collections::HashSet;

use alice_model::{Block, Role};
use alice_store::Record;
use pulldown_cmark::{Event, Parser};

use super::history::messages;
use super::mention::{after_mention, is_mentioned};
use crate::fuzzer::fuzz;
use crate::text::{fenced, visible, visible_line};

#[test]
fn a_mention_is_explicit_and_never_in_code() {
    let examples = ["hi @Alice!", "@alice: /help", "bob@alice.com `@alice` **@alice2**", "> ```\n> @alice\n"];
    fuzz(2000, &examples, &["@alice", "@", "alice", "```", "~~~", "    ", "<a>", "](", "_"], |text| {
        let is_found = is_mentioned(text, "alice");
        // Markdown can also spell it with an escape or an entity.
        assert!(!is_found || text.to_lowercase().contains("@alice") || text.contains(['\\', '&']));
        assert!(is_mentioned(&format!("@alice\n\n{text}"), "alice"));
        assert!(!is_mentioned(&fenced("", text), "alice"));
        assert!(text.trim().ends_with(after_mention(text, "alice")));
        assert_eq!(after_mention(&format!("@Alice {text}"), "alice"), text.trim());
        is_found
    });
}

#[test]
fn a_preview_stays_in_its_fence_and_hides_nothing() {
    fuzz(
        1500,
        &["+one\n-two ``` three\n````\n**four**"],
        &["```", "~~~", "\n```\n", "\u{200b}", "\u{e0041}"],
        |text| {
            let shown = visible(text);
            assert!(!shown.contains(['\r', '\0', '\u{1b}', '\u{200b}', '\u{202e}', '\u{2028}', '\u{e0041}']));
            assert!(visible(&shown) == shown && !visible_line(text).contains('\n'));
            let block = fenced("diff", &shown);
            let events: Vec<_> = Parser::new(&block).collect();
            let inside = events[1..events.len() - 1].iter().map(|event| match event {
                Event::Text(text) => &**text,
                other => panic!("{other:?}"),
            });
            assert_eq!(inside.collect::<String>().trim_end_matches('\n'), shown.trim_end_matches('\n'));
            true
        },
    );
}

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
    let examples = [ours, include_str!("../../../../tests/fixtures/openalice-session.jsonl")];
    let words = ["user", "assistant", "tool_use", "tool_result", "image", "a", "mended_1", "mended_2"];
    fuzz(600, &examples, &words, |text| {
        let records: Vec<Record> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let messages = messages(&records, |_| Block::Text { text: "a file".into() });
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
