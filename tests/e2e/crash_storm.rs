//! `kill -9` at seeded random points under mixed load, and then an audit of the home.
//! `docs/testing.md` says how to run and replay it.

mod audit;
mod changes;
mod load;
mod storm;
mod work_item;

use std::fs;

use audit::audit;
use storm::Storm;
use work_item::Task;

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect(variable))
}

/// Keeps the home of a run that fails.
fn survive(seed: u64, kills: u64) -> Storm {
    let (seed, kills) =
        (number("ALICE_CRASH_SEED").unwrap_or(seed), number("ALICE_CRASH_KILLS").unwrap_or(kills));
    println!("ALICE_CRASH_SEED={seed} ALICE_CRASH_KILLS={kills}");
    let mut storm = Storm::new(seed);
    storm.alice.folder.disable_cleanup(true);
    println!("the home is {}", storm.alice.home().display());
    storm.rage(kills);
    storm.clear_up();
    let report = audit(&storm);
    println!("{:?}\n{:?}", storm.hits, report.fates);
    assert!(report.faults.is_empty(), "seed {seed}:\n{}", report.faults.join("\n"));
    storm.alice.folder.disable_cleanup(false);
    storm
}

#[test]
#[ignore = "takes minutes; `make test-crash` runs it"]
fn two_hundred_kills_lose_nothing() {
    let storm = survive(rand::random::<u32>().into(), 200);
    assert!(!storm.server.seen().is_empty(), "a request may be interrupted, but not every one");
}

#[test]
fn a_few_kills_lose_nothing_and_the_audit_would_have_noticed() {
    let storm = survive(1, 10);
    let read = |file: &str| storm.alice.read(file);
    let item = |task| storm.book.lock().items.iter().find(|item| item.task == task).unwrap().clone();
    let (said, written) = (item(Task::Say), item(Task::Files));
    let (session, made) = (format!("data/sessions/web/{}.jsonl", said.chat), &written.files()[0]);
    let without = |file: &str, part: &str| -> String {
        read(file).split_inclusive('\n').filter(|line| !line.contains(part)).collect()
    };
    let log = "data/event-log/events.jsonl";
    // Otherwise the write-ahead log may have a good copy of the pages that are damaged here.
    let sql = rusqlite::Connection::open(storm.alice.path("data/state.db")).unwrap();
    sql.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    drop(sql);
    let mut database = fs::read(storm.alice.path("data/state.db")).unwrap();
    database[4096..16384].fill(0x55);

    for (file, damaged, fault) in [
        (&*session, without(&session, &said.text()).into_bytes(), "is in the sessions 0 times"),
        (&*session, without(&session, &said.answer()).into(), "has 0 replies"),
        (&*session, read(&session).repeat(2).into(), "is in the sessions 2 times"),
        (&*session, (read(&session) + "{\"type\":\"us").into(), "does not open"),
        (made.as_str(), read(made).repeat(2).into(), "by half"),
        (made.as_str(), Vec::new(), "by half"),
        (log, without(log, "{\"seq\":3,").into(), "skips or repeats"),
        ("data/state.db", database, "state.db"),
    ] {
        let whole = fs::read(storm.alice.path(file)).unwrap();
        storm.alice.write(file, damaged);
        let faults = audit(&storm).faults;
        assert!(faults.iter().any(|found| found.contains(fault)), "{fault}: {faults:?}");
        storm.alice.write(file, whole);
    }
    storm.alice.write("data/undo/stray", "no change has this");
    assert!(audit(&storm).faults.concat().contains("data/undo/stray"));
    for (times, fault) in [(2, "applied 2 times"), (0, "was not applied")] {
        written.files().iter().for_each(|file| storm.alice.write(file, written.line().repeat(times)));
        assert!(audit(&storm).faults.concat().contains(fault), "{fault}");
    }
}
