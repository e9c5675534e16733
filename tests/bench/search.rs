//! How the time of a search grows with the notes. The embedding server answers at once, so it hides none of it.

use crate::figures::{Target, in_turns, report};
use crate::process::resident_mib;
use crate::support::alice::{Alice, Daemon};
use crate::support::embeddings::FakeEmbeddings;
use crate::support::notes;

/// A word that many notes have, a question, only stop words, and a word that none has.
const QUERIES: [&str; 4] = ["Monday", "Who is looking into the billing API in Lisbon?", "the", "walrus"];

fn started(count: usize, server: Option<&FakeEmbeddings>) -> (Daemon, Alice) {
    let alice = Alice::new();
    notes::store(&alice, notes::others(count));
    match server {
        Some(server) => server.serve(&alice),
        None => alice.configure("[search]\nprovider = \"none\""),
    }
    let daemon = alice.start();
    notes::await_all_indexed(&daemon);
    (daemon, alice)
}

pub fn scaling() {
    let server = FakeEmbeddings::start();
    server.script.lock().dimensions = 768;
    for (way, server) in [("words", None), ("words and meaning", Some(&server))] {
        let (few, many) = (started(10_000, server), started(100_000, server));
        for query in QUERIES {
            let path = format!("/api/memory/search?limit=5&query={}", query.replace(' ', "+"));
            let ask = |daemon: &Daemon| drop(daemon.get(&path).ok());
            let times = in_turns(5, 10, [&mut || ask(&few.0), &mut || ask(&many.0)]);
            let [small, large] = times.map(|times| times.median());
            let detail = format!("{small:.1} ms and {large:.1} ms for \"{query}\"");
            report(
                &format!("100,000 notes against 10,000, by {way}"),
                large / small,
                "times",
                Target::AtMost(10.0),
                &detail,
            );
        }
        report(
            &format!("memory with 100,000 notes, by {way}"),
            resident_mib(&many.0.child),
            "MiB",
            Target::None,
            "",
        );
    }
}
