//! Fuzzes the renderer against what Slack demands of a message, and the reader of what people send. It is
//! outside `src/`, so that changing it does not make the bundled component stale.

#[path = "../../../../tests/fuzz/fuzzer.rs"]
mod fuzzer;
#[path = "../../../../tests/fuzz/markdown.rs"]
mod markdown;
#[allow(dead_code)]
#[path = "../src/message.rs"]
mod message;
#[allow(dead_code)]
#[path = "../src/render.rs"]
mod render;
#[path = "../src/words.rs"]
mod words;

use alice_sdk::{Value, json};
use chat_kit::inbound::Content;

/// The words that people see of a part.
fn shown(part: &render::Part) -> String {
    let mut shown = String::new();
    for container in &part.elements {
        for element in container["elements"].as_array().unwrap() {
            assert!(element["type"] == "text" || element["type"] == "link", "{element}");
            assert_ne!(element["text"], "");
            shown += element["text"].as_str().unwrap();
        }
    }
    shown
}

fn read(message: &Value) -> Content {
    message::read(message, &mut words::Words::new("U9", "alice", &mut |_| None))
}

#[test]
fn fuzz_every_part_fits_a_message_pings_nobody_and_loses_no_word() {
    let examples =
        [&markdown::EXAMPLES[..], &["<!channel> <@U1> [<!here>](https://a.example/|><!here>)"]].concat();
    fuzzer::fuzz(1500, &examples, &markdown::WORDS, |markdown| {
        let parts = render::parts(markdown);
        for part in &parts {
            assert!(!shown(part).trim().is_empty() && part.text.len() <= 4000, "{part:?}");
            assert!(part.text.split('<').skip(1).all(|rest| rest.starts_with("http")), "{part:?}");
        }
        // A link's address, a fence's language and a list's numbers are not among the words.
        if !["```", "~~~", "]"].iter().any(|markup| markdown.contains(markup)) {
            let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).collect::<Vec<_>>();
            let mut sent = letters(&parts.iter().map(shown).collect::<String>()).into_iter();
            assert!(letters(markdown).into_iter().all(|letter| sent.any(|c| c == letter)), "{parts:?}");
        }
        !parts.is_empty()
    });
}

#[test]
fn fuzz_a_preview_cannot_leave_its_block() {
    fuzzer::fuzz(1000, &markdown::EXAMPLES, &markdown::WORDS, |preview| {
        let fence = "`".repeat(preview.matches('`').count() + 3);
        let parts = render::parts(&format!("{fence}diff\n{preview}\n{fence}"));
        let mut containers = parts.iter().flat_map(|part| &part.elements);
        assert!(containers.all(|container| container["type"] == "rich_text_preformatted"), "{parts:?}");
        !parts.is_empty()
    });
}

#[test]
fn fuzz_any_text_is_read_and_what_is_shared_is_neither_a_mention_nor_a_command() {
    let examples =
        ["<@U9> hi <#C1|a> <!here> `<@U9>` &lt;", "&gt; <https://a.example|b>\n```<@U9>```", "!stop"];
    fuzzer::fuzz(2000, &examples, &["<@U9>", "&gt;", "&amp;", "```", "|", "<!", "/stop"], |text| {
        assert!(!read(&json!({"text": text})).mentioned || text.contains("<@U9"));
        let shared = read(&json!({"attachments": [{"is_share": true, "author_name": text, "text": text}]}));
        assert!(!shared.mentioned && !chat_kit::quote::is_command(&shared.text));
        true
    });
}

#[test]
fn fuzz_a_message_of_any_shape_is_read() {
    let elements = json!([
        {"type": "user", "user_id": "U9", "style": {"code": true}}, {"type": "emoji", "unicode": "1f44d"},
        {"type": "text", "text": " a ", "style": {"bold": true}}, {"type": "link", "url": "http://a.md", "text": "a.md"},
    ]);
    let list =
        json!({"type": "rich_text_list", "offset": 1, "indent": 1, "elements": [{"elements": elements}]});
    let blocks =
        json!([{"type": "rich_text", "elements": [list, {"type": "rich_text_quote", "elements": elements}]}]);
    let example =
        json!({"blocks": blocks, "files": [{"url_private": "a", "size": 1, "subtype": "slack_audio"}]});
    fuzzer::fuzz(2000, &[&example.to_string()], &["rich_text_section", "rich_text_preformatted"], |text| {
        serde_json::from_str(text).map(|message| read(&message)).is_ok()
    });
}

#[test]
fn text_that_is_not_markup_is_shown_as_written() {
    for text in markdown::NOT_MARKUP {
        assert_eq!(render::parts(text).iter().map(shown).collect::<String>(), text);
    }
}
