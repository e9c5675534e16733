//! The score of the local embedding model, downloaded for real. `make test-model` runs it.

use std::collections::HashSet;
use std::time::Instant;

use super::search;
use crate::support::*;

const NOTES: usize = 5000;
const TARGET: usize = 85;
/// The words that a question may share with its note.
const FUNCTION_WORDS: &str = "a am an and are at do for have i in is it me my of on our the to we \
    a de en la mi ich mein nous в я";

/// The first five letters of each telling word, and each pair of characters in the scripts that have no spaces.
fn telling(text: &str) -> HashSet<String> {
    let (text, mut found) = (text.to_lowercase(), HashSet::new());
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let chars: Vec<_> = word.chars().collect();
        if chars.iter().any(|c| *c >= '\u{3000}') {
            found.extend(chars.windows(2).map(String::from_iter));
        } else if !FUNCTION_WORDS.split(' ').any(|known| known == word) {
            found.insert(word.trim_end_matches('s').chars().take(5).collect());
        }
    }
    found
}

#[test]
fn no_question_shares_a_telling_word_with_its_note() {
    assert!(!telling("My cats sleep").is_disjoint(&telling("Is the cat awake?")));
    assert_eq!(notes::labelled().len(), 100);
    for (note, question) in notes::labelled() {
        assert_eq!(&telling(note) & &telling(question), HashSet::new(), "{note} | {question}");
    }
}

#[test]
#[ignore = "downloads 660 MB and takes minutes"]
fn the_right_note_is_in_the_first_five_for_85_of_100_questions() {
    let (mut alice, labelled) = (Alice::new(), notes::labelled());
    alice.allow_downloads();
    alice.set("model", &format!("models_dir = {:?}", test_cache().join("models")));
    let mut all = notes::others(NOTES - labelled.len());
    for (place, (note, _)) in labelled.iter().enumerate() {
        all.insert(place * NOTES / labelled.len(), (*note).into());
    }
    notes::store(&alice, all);
    let (began, daemon) = (Instant::now(), alice.start());
    notes::await_all_indexed(&daemon);
    println!("{NOTES} notes were indexed in {:.0?}", began.elapsed());

    let mut places = Vec::new();
    for (note, question) in labelled {
        let found = search(&alice, question);
        let place = found.iter().position(|text| text == note);
        if place.is_none() {
            println!("missed: {question} ({note})\n    found {found:?}");
        }
        places.extend(place);
    }
    let first = places.iter().filter(|place| **place == 0).count();
    println!("the right note was first for {first} questions, and in the first five for {}", places.len());

    let unrelated: Vec<_> = include_str!("../../fixtures/recall/unrelated.txt").lines().skip(1).collect();
    let matched: Vec<_> = unrelated.iter().filter(|query| !search(&alice, query).is_empty()).collect();
    println!("of {} queries about nothing stored, these found a note: {matched:?}", unrelated.len());
    assert!(places.len() >= TARGET && matched.len() * 2 < unrelated.len());
}
