//! Fuzzes the renderer against what Discord demands of a message. It is outside `src/`, so that
//! changing it does not make the bundled component stale.

#[path = "../../../../tests/fuzz/fuzzer.rs"]
mod fuzzer;
#[path = "../../../../tests/fuzz/markdown.rs"]
mod markdown;
#[path = "../src/render.rs"]
mod render;

use chat_kit::styled::units;

#[test]
fn fuzz_every_part_fits_a_message_and_no_word_is_lost() {
    fuzzer::fuzz(1500, &markdown::EXAMPLES, &markdown::WORDS, |markdown| {
        let parts = render::parts(markdown);
        assert!(parts.iter().all(|part| !part.trim().is_empty() && units(part) <= 2000));
        // What follows the opening of a fence is cut to a language's name.
        if !markdown.contains("```") && !markdown.contains("~~~") {
            let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<Vec<_>>();
            let mut sent = letters(&parts.concat()).into_iter();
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
        for part in &parts {
            let inside = part.strip_prefix("```diff\n").and_then(|part| part.strip_suffix("\n```"));
            assert!(inside.is_some_and(|inside| !inside.contains("```")), "{part}");
        }
        !parts.is_empty()
    });
}
