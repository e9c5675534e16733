//! Fuzzes the renderer against what Telegram demands of a message. It is outside `src/`, so that
//! changing it does not make the bundled component stale.

#[path = "../../../../tests/fuzz/fuzzer.rs"]
mod fuzzer;
#[path = "../../../../tests/fuzz/markdown.rs"]
mod markdown;
#[path = "../src/render.rs"]
mod render;

use chat_kit::styled::units;

/// The text that the HTML shows, after checking its tags.
fn shown(html: &str) -> String {
    let (mut pieces, mut open) = (html.split('<'), Vec::new());
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (tag, after) = piece.split_once('>').expect(html);
        match tag.strip_prefix('/') {
            Some(name) => assert_eq!(open.pop(), Some(name), "{html}"),
            None => {
                let (name, attribute) = tag.split_once(' ').unwrap_or((tag, ""));
                assert!(["b", "i", "s", "a", "code", "pre", "blockquote"].contains(&name), "{html}");
                assert!(!open.contains(&name) && !open.contains(&"code"), "{html}");
                assert!(name != "a" || attribute.starts_with("href=\"http"), "{html}");
                assert!(attribute.is_empty() || attribute.matches('"').count() == 2, "{html}");
                open.push(name);
            }
        }
        text += after;
    }
    assert!(open.is_empty() && !text.contains('>'), "{html}");
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

#[test]
fn fuzz_every_part_is_html_that_fits_a_message() {
    fuzzer::fuzz(1500, &markdown::EXAMPLES, &markdown::WORDS, |markdown| {
        let parts = render::parts(markdown);
        for part in &parts {
            let text = shown(&part.html);
            assert!(!text.trim().is_empty() && units(&text) <= 4096 && units(&part.plain) <= 4096);
        }
        !parts.is_empty()
    });
}
