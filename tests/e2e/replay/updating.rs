//! The replay that comes before an update.

use super::Diary;
use crate::support::*;

#[test]
fn an_update_shows_the_replay_before_it_asks_and_goes_on_with_yes() {
    let diary = Diary::with_one_entry();
    let (alice, config) = (&diary.alice, diary.alice.read("alice.toml"));
    let unasked = alice.run(&["addon", "update", "diary", diary.version("reworded")]);
    assert_has(&unasked.stdout, "+Noted:");
    assert_has(unasked.failure(), "pass --yes");
    assert_eq!(alice.read("alice.toml"), config);

    let said = alice.run(&["addon", "update", "diary", "next.wasm", "--yes"]).ok();
    assert_has(&said, "+Noted:");
    assert_has(&said, "0 the same, 1 different");
    assert_eq!(diary.weather.requests(), 2);
    assert_has(diary.write("sun"), "Noted:\n2. sun");
}

#[test]
fn a_promotion_replays_the_calls_of_both_homes() {
    let (real, alpha) = (Diary::with_one_entry(), Diary::new());
    let said = alpha.alice.run(&["addon", "update", "diary", alpha.version("one-more-file"), "--yes"]).ok();
    assert_has(said, "There are no recorded calls of `diary`");
    alpha.write("sun");
    alpha.write("snow");

    let from = alpha.alice.home().display().to_string();
    let trial = real.alice.run(&["addon", "replay", "diary", "--from-home", &from]);
    assert_eq!(trial.code, Some(1), "{trial:?}");
    let said = real.alice.run(&["addon", "update", "diary", "--from-home", &from, "--yes"]).ok();
    assert_has(&said, "/workspace/copy.txt");
    assert_has(&said, "2 the same, 1 different");
    assert_eq!(super::recordings(&real.alice, "diary").len(), 1);
}

#[test]
fn recordings_that_cannot_be_listed_are_named_and_stop_no_update() {
    let diary = Diary::with_one_entry();
    let alice = &diary.alice;
    std::os::unix::fs::symlink("strangers", alice.path("data/recordings/diary/strangers")).unwrap();
    assert_has(alice.run(&["addon", "replay", "diary"]).failure(), "diary/strangers");
    let said = alice.run(&["addon", "update", "diary", diary.version("reworded"), "--yes"]).ok();
    assert_has(said, "could not be replayed, so nothing was proved");
    assert_has(diary.write("sun"), "Noted:");
}
