//! Voice notes with Whisper, downloaded for real.

use std::fs;

use super::{CORES, with_starter_model};
use crate::support::*;
use crate::voice::{recording, wav};

/// The chat model is the fake, which repeats what it is told.
fn with_whisper() -> Alice {
    let mut alice = Alice::new();
    alice.set("model", &format!("models_dir = {:?}", test_cache().join("models")));
    alice.configure(&format!("[voice]\n{}", super::mirror()));
    alice.allow_downloads();
    alice
}

/// Waits for as long as it takes.
fn ask(alice: &Alice, bytes: &[u8]) -> String {
    alice.write("note.ogg", bytes);
    let output =
        alice.command(&["ask", "--file", alice.path("note.ogg").to_str().unwrap()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().to_lowercase()
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

#[test]
#[ignore = "downloads 292 MB"]
fn whisper_writes_down_short_long_and_foreign_speech_and_invents_nothing_for_noise() {
    let _alone = CORES.lock();
    let alice = with_whisper();
    assert_has(ask(&alice, &recording("reminder.ogg")), "remind me to water the tomatoes tomorrow morning");
    assert_has(ask(&alice, &recording("german.ogg")), "heute abend");

    let heard = words(&ask(&alice, &recording("long.ogg")));
    let said = words(&fs::read_to_string(repository().join("tests/fixtures/voice/long.txt")).unwrap());
    let lost: Vec<_> = said.windows(2).filter(|pair| !heard.windows(2).any(|other| other == *pair)).collect();
    assert!(lost.len() <= 6, "{lost:?} are not in {heard:?}");

    let hiss = (0..80_000).map(|_| rand::random::<i16>() / 4);
    let tune =
        (0..160_000).map(|at| ((at as f32 * (0.08 + 0.02 * (at / 8000 % 5) as f32)).sin() * 9000.0) as i16);
    for noise in [wav(hiss), wav(tune)] {
        assert_has(ask(&alice, &noise), "i can make out no words in it");
    }
}

#[test]
#[ignore = "downloads 3.9 GB"]
fn the_starter_model_answers_what_was_said() {
    let _alone = CORES.lock();
    let alice = with_starter_model();
    assert_has(ask(&alice, &recording("formats/hybrid.ogg")), "144");
    assert_has(ask(&alice, b"no sound"), "could not listen to that");
}
