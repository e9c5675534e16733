//! Recall with the local embedding model, downloaded for real. `make test-model` runs it.

use serde_json::json;

use crate::support::*;

type Pair = (&'static str, &'static str);

/// The notes with their messages, and the messages that have none.
fn requests() -> (Vec<Pair>, Vec<Pair>) {
    let lines =
        include_str!("../../fixtures/recall/requests.txt").lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| line.split_once(" | ").unwrap()).partition(|(note, _)| !note.is_empty())
}

/// A home with the notes of `pairs`, and `others` more.
fn home(pairs: &[Pair], others: usize) -> Alice {
    let mut alice = Alice::new();
    alice.allow_downloads();
    alice.set("model", &format!("models_dir = {:?}", test_cache().join("models")));
    alice.set("policy", "messages_per_minute = 1000");
    alice.model.respond_with(|_| Reply::text("I see."));
    notes::store(&alice, pairs.iter().map(|(note, _)| (*note).into()).chain(notes::others(others)).collect());
    alice
}

fn last_sent(alice: &Alice) -> String {
    alice.model.requests().pop().unwrap().last_user_text
}

/// How many of `pairs` are recalled after a restart, and how many notes an unrelated message gets on average.
fn score(pairs: &[Pair], others: usize) -> (usize, f32) {
    let (alice, unrelated) = (home(pairs, others), requests().1);
    let daemon = alice.start();
    notes::await_all_indexed(&daemon);
    daemon.stop();
    let (daemon, mut chats) = (alice.start(), 0..);
    let mut sent_with = |message: &str| {
        let chat = format!("c{}", chats.next().unwrap());
        daemon.post("/api/chat", json!({"message": message, "channelId": chat})).ok();
        last_sent(&alice)
    };
    let missed: Vec<_> = pairs.iter().filter(|(note, message)| !sent_with(message).contains(note)).collect();
    let lines: usize =
        unrelated.iter().map(|(_, message)| sent_with(message).matches("\nNote ").count()).sum();
    let (recalled, needless) = (pairs.len() - missed.len(), lines as f32 / unrelated.len() as f32);
    println!(
        "{recalled} of {} beside {others} others, with {needless:.1} needless; missed {missed:?}",
        pairs.len()
    );
    (recalled, needless)
}

#[test]
#[ignore = "downloads 660 MB"]
fn a_preference_is_recalled_among_a_handful_of_notes_also_with_no_daemon() {
    let pairs = requests().0;
    let scores: Vec<_> = pairs.chunks(5).map(|handful| score(handful, 0)).collect();
    assert!(scores.iter().map(|(recalled, _)| recalled).sum::<usize>() >= 32);
    assert!(scores.iter().all(|(_, needless)| *needless < 3.0));

    let alice = home(&pairs[..12], 0);
    alice.run(&["ask", pairs[0].1]).ok();
    assert_has(last_sent(&alice), pairs[0].0);
}

#[test]
#[ignore = "downloads 660 MB and takes minutes"]
fn preferences_are_recalled_among_many_notes() {
    for (others, target) in [(0, 24), (1000, 16)] {
        let (recalled, needless) = score(&requests().0, others);
        assert!(recalled >= target && needless < 4.0);
    }
}
