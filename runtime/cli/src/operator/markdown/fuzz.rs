//! Fuzzes the steps that the page builds elements from.

#[path = "../../../../../tests/fuzz/markdown.rs"]
mod markdown;

use serde_json::Value;

#[test]
fn what_only_looks_like_markup_is_shown_as_written() {
    for text in markdown::NOT_MARKUP {
        let steps = super::steps(text);
        let shown =
            steps.iter().filter_map(|step| if step["tag"] == "br" { Some("\n") } else { step.as_str() });
        assert_eq!(shown.collect::<String>(), text);
    }
}

#[test]
fn elements_are_balanced_shallow_and_link_only_to_the_web_or_mail() {
    crate::fuzzer::fuzz(1500, &markdown::EXAMPLES, &markdown::WORDS, |text| {
        let (steps, mut depth) = (super::steps(text), 0_usize);
        for step in &steps {
            match step {
                Value::Null => depth = depth.checked_sub(1).unwrap(),
                Value::Object(_) => depth += 1,
                other => assert!(other.is_string()),
            }
            let is_safe =
                |link: &str| ["http://", "https://", "mailto:"].iter().any(|start| link.starts_with(start));
            assert!(depth <= super::MAX_DEPTH + 1 && step["href"].as_str().is_none_or(is_safe), "{step}");
        }
        assert_eq!(depth, 0);
        !steps.is_empty()
    });
}
