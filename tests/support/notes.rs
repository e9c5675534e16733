//! Many notes at once, for measuring search.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use alice_agent::Home;
use alice_agent::config::Config;
use alice_store::{DataDir, Note, Store, SystemClock};

use super::alice::{Alice, Daemon};
use super::embeddings::search_status;

fn lines(file: &'static str) -> impl Iterator<Item = &'static str> {
    file.lines().filter(|line| !line.starts_with('#'))
}

/// Each note with its question.
pub fn labelled() -> Vec<(&'static str, &'static str)> {
    lines(include_str!("../fixtures/recall/questions.txt"))
        .map(|line| line.split_once(" | ").unwrap())
        .collect()
}

/// Notes that answer none of those questions, all different, and the same in every run.
pub fn others(count: usize) -> Vec<String> {
    let all = || lines(include_str!("../fixtures/recall/others.txt"));
    let slots: HashMap<_, Vec<_>> = all()
        .filter_map(|line| line.split_once(" = "))
        .map(|(name, values)| (name, values.split(" | ").collect()))
        .collect();
    let patterns: Vec<_> = all().filter(|line| !line.contains(" = ")).collect();
    let mut hasher = DefaultHasher::new();
    let mut pick = |choices: &[&'static str]| {
        0_u8.hash(&mut hasher);
        choices[hasher.finish() as usize % choices.len()]
    };
    let (mut notes, mut seen) = (Vec::new(), HashSet::new());
    while notes.len() < count {
        let parts = pick(&patterns).split(['{', '}']).enumerate();
        let note: String =
            parts.map(|(place, part)| if place % 2 == 1 { pick(&slots[part]) } else { part }).collect();
        notes.extend(seen.insert(note.clone()).then_some(note));
    }
    notes
}

/// Stores notes of the owner's, the oldest first, in a home that is not running.
pub fn store(alice: &Alice, texts: Vec<String>) {
    let home = Home::new(&alice.home());
    let identity = Config::load(&home).unwrap().identity.id;
    let store = Store::open(DataDir::lock(&home.data()).unwrap(), &identity, Arc::new(SystemClock)).unwrap();
    let saved = store.write(move |tx| {
        let saved_at = tx.now().to_string();
        let note = |(number, text)| Note { id: format!("n{number}"), text, saved_at: saved_at.clone() };
        texts.into_iter().enumerate().map(note).try_for_each(|note| tx.save_note("owner", &note))
    });
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(saved).unwrap();
}

/// Waits for as long as the download and the index take, unless the model fails.
pub fn await_all_indexed(daemon: &Daemon) {
    loop {
        let status = search_status(daemon);
        assert_ne!(status["modelStatus"]["state"], "failed", "{status}");
        if status["pending"] == 0 {
            return;
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}
