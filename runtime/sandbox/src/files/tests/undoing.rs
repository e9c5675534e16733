//! A change set's reverse restores every byte, mode and time, or changes nothing.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, UNIX_EPOCH};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::applying::crashes;
use super::*;
use crate::files::{Reverse, recover_files};

const SEEDS: u64 = 200;
const NAMES: [&str; 5] = ["a", "a.b", "b", "c", "l"];
const MODES: [u32; 5] = [0o700, 0o711, 0o750, 0o755, 0o777];
const START: [&str; 10] = [
    "a/a = one",
    "a/b/c = two\n",
    "a/b/a/",
    "a/c = ",
    "a/l -> c",
    "a.b/",
    "b = one",
    "c/b = a longer text\n",
    "c/l -> missing",
    "l -> a/b",
];

fn name_of(entry: &str) -> &str {
    entry.split(' ').next().unwrap().trim_end_matches('/')
}

/// Each entry with its mode and owner, and its time unless it is a folder.
fn snapshot(site: &Site) -> Vec<String> {
    let describe = |entry: String| {
        let found = fs::symlink_metadata(site.path(name_of(&entry))).unwrap();
        let time = (!found.is_dir()).then(|| found.modified().unwrap());
        format!("{entry} {:o} {} {time:?}", found.mode(), found.uid())
    };
    site.entries().into_iter().map(describe).collect()
}

fn copies(site: &Site) -> PathBuf {
    site.0.path().join("copies")
}

/// Applies what the guest staged, and returns the reverse as it is read back from storage.
fn apply_keeping_reverse(site: &Site, guest: &Guest) -> Reverse {
    let changes = guest.changes();
    let mut reverse = Reverse::of(&changes).unwrap();
    reverse.write_copies(&mut fs::File::create(copies(site)).unwrap()).unwrap();
    assert_eq!(fs::metadata(copies(site)).unwrap().len(), reverse.copied_bytes());
    changes.apply(&site.journals()).unwrap();
    reverse.note_modes();
    serde_json::from_str(&serde_json::to_string(&reverse).unwrap()).unwrap()
}

fn undo(site: &Site, reverse: &Reverse) -> Result<(), FileError> {
    reverse.apply(&copies(site), &site.journals())
}

/// Tries one operation, mostly on a path that exists or on a new name in one.
fn random_step(rng: &mut StdRng, guest: &mut Guest, known: &mut Vec<String>) -> (String, bool) {
    let mut pick = |rng: &mut StdRng| {
        let (old, name) = (known.choose(rng).unwrap().clone(), NAMES.choose(rng).unwrap());
        let path =
            [old.clone(), old.clone(), format!("{old}/{name}"), (*name).to_owned()].choose(rng).cloned();
        known.extend(path.clone().filter(|path| !known.contains(path) && path.len() < 8));
        path.unwrap()
    };
    let (path, other, kind) = (pick(rng), pick(rng), rng.random_range(0..14));
    let text = *["", "one", "two\n", "a longer text\n"].choose(rng).unwrap();
    let is_done = match kind {
        0 | 1 => guest.write(&path, text).is_ok(),
        2 => guest.append(&path, text).is_ok(),
        3 => guest.write_at(&path, rng.random_range(0..12), text).is_ok(),
        4 => guest.set_size(&path, rng.random_range(0..12)).is_ok(),
        5 => guest.mkdir(&path).is_ok(),
        6 => guest.rmdir(&path).is_ok(),
        7 | 8 => guest.unlink(&path).is_ok(),
        9 | 10 => guest.set_mode(&format!("/ws/{path}"), *MODES.choose(rng).unwrap()).is_ok(),
        _ => guest.rename(&path, &other).is_ok(),
    };
    (format!("\nstep {kind} on {path} and {other}, with {text:?}"), is_done)
}

#[test]
fn any_sequence_applied_and_then_undone_equals_the_folder_before() {
    let mut changed = 0;
    for seed in 0..SEEDS {
        let (mut rng, site) = (StdRng::seed_from_u64(seed), Site::new(&START));
        let mut known: Vec<_> = site.entries().iter().map(|entry| name_of(entry).to_owned()).collect();
        for (path, age) in known.iter().zip(1..).filter(|(path, _)| !site.path(path).is_symlink()) {
            site.set_mode(path, *MODES.choose(&mut rng).unwrap());
            let time = UNIX_EPOCH + Duration::new(1_000_000 * age, 123);
            fs::File::open(site.path(path)).unwrap().set_modified(time).unwrap();
        }
        let (before, mut guest, mut story) = (snapshot(&site), site.program("/ws"), format!("seed {seed}"));
        for _ in 0..rng.random_range(1..=80) {
            if let (step, true) = random_step(&mut rng, &mut guest, &mut known) {
                story += &step;
            }
        }
        let reverse = apply_keeping_reverse(&site, &guest);
        let is_changed = snapshot(&site) != before;
        changed += u64::from(is_changed);
        assert!(!is_changed || !reverse.was_applied(), "{story}");
        undo(&site, &reverse).unwrap_or_else(|error| panic!("{story}\n{error}"));
        assert_eq!(snapshot(&site), before, "{story}");
        assert!(!is_changed || reverse.was_applied(), "{story}");
    }
    assert!(changed > SEEDS * 3 / 4, "only {changed} sequences changed anything");
}

/// A folder after every kind of change, the reverse, and the folder as it was before.
fn changed_site() -> (Site, Reverse, Vec<String>) {
    let site =
        Site::new(&["edit = old", "gone/file = x", "left = L", "link -> edit", "log = 1", "right = R"]);
    site.set_mode("gone", 0o710);
    let (before, mut guest) = (snapshot(&site), site.program("/ws"));
    guest.write("edit", "new").and_then(|()| guest.append("log", "2")).unwrap();
    for (old, new) in [("left", "spare"), ("right", "left"), ("spare", "right")] {
        guest.rename(old, new).unwrap();
    }
    guest.unlink("link").and_then(|()| guest.unlink("gone/file")).and_then(|()| guest.rmdir("gone")).unwrap();
    guest.mkdir("made").and_then(|()| guest.write("made/new", "y")).unwrap();
    guest.mkdir("shut").and_then(|()| guest.write("shut/new", "z")).unwrap();
    guest.set_mode("/ws/shut", 0o555).unwrap();
    let reverse = apply_keeping_reverse(&site, &guest);
    (site, reverse, before)
}

#[test]
fn only_what_is_overwritten_or_deleted_is_copied() {
    let (site, reverse, before) = changed_site();
    assert_eq!(fs::read_to_string(copies(&site)).unwrap(), "oldx");
    undo(&site, &reverse).unwrap();
    assert_eq!(snapshot(&site), before);
}

#[test]
fn a_crash_at_any_step_of_an_undo_is_recovered_to_all_or_nothing_and_the_disk_says_which() {
    let mut outcomes = Vec::new();
    for step in 0.. {
        let (site, reverse, before) = changed_site();
        let (after, journals) = (snapshot(&site), site.journals());
        if !crashes(step, |pause| reverse.apply_pausing(&copies(&site), &journals, pause).unwrap()) {
            break;
        }
        recover_files(&journals).unwrap();
        outcomes.push(reverse.was_applied());
        if !reverse.was_applied() {
            reverse.clean_up();
            assert_eq!(snapshot(&site), after, "crash at step {step}");
            undo(&site, &reverse).unwrap();
        }
        assert_eq!(snapshot(&site), before, "crash at step {step}");
        site.add("edit = by a person, since the crash");
        assert!(reverse.was_applied());
    }
    assert!(outcomes.is_sorted() && outcomes.contains(&false) && outcomes.contains(&true), "{outcomes:?}");
}

#[test]
fn what_a_person_changed_meanwhile_is_named_and_nothing_is_undone() {
    type Edit = fn(&Site);
    let edits: [(&str, Edit); 10] = [
        ("edit", |site| site.add("edit = NEW")),
        ("edit", |site| site.set_mode("edit", 0o604)),
        ("left", |site| site.set_mode("left", 0o604)),
        ("log", |site| site.add("log = 123")),
        ("made", |site| site.set_mode("made", 0o701)),
        ("made/new", |site| site.set_mode("made/new", 0o604)),
        ("made/mine", |site| site.add("made/mine = 1")),
        ("gone", |site| site.add("gone/")),
        ("link", |site| site.add("link = mine")),
        ("right", |site| fs::remove_file(site.path("right")).unwrap()),
    ];
    for (path, edit) in edits {
        let (site, reverse, _) = changed_site();
        edit(&site);
        let edited = snapshot(&site);
        // A folder that is made again is just what the change found there.
        assert_eq!(reverse.was_change_applied(), path != "gone", "{path}");
        let error = undo(&site, &reverse).unwrap_err();
        assert!(
            matches!(&error, FileError::Changed { path: named } if *named == Path::new("/ws").join(path)),
            "{error}"
        );
        assert_eq!(snapshot(&site), edited, "{path}");
        site.set_mode("shut", 0o755);
    }
}

#[test]
fn a_damaged_or_missing_copy_restores_nothing() {
    let (site, reverse, _) = changed_site();
    let after = snapshot(&site);
    for content in [Some("oldy"), Some("old"), None] {
        content
            .map_or_else(|| fs::remove_file(copies(&site)), |text| fs::write(copies(&site), text))
            .unwrap();
        assert!(undo(&site, &reverse).unwrap_err().to_string().contains("missing or damaged"));
        assert_eq!((snapshot(&site), site.journal_count()), (after.clone(), 0));
    }
    site.set_mode("shut", 0o755);
}

#[test]
fn a_file_that_changed_before_it_was_copied_is_not_taken_for_the_original() {
    let site = Site::new(&["a = 1"]);
    let mut guest = site.guest();
    guest.unlink("a").unwrap();
    let reverse = Reverse::of(&guest.changes()).unwrap();
    site.add("a = 2");
    assert!(matches!(reverse.write_copies(&mut Vec::new()), Err(FileError::Changed { .. })));
}

#[test]
fn a_socket_can_be_moved_back_but_not_made_again() {
    let site = Site::new(&[]);
    drop(std::os::unix::net::UnixListener::bind(site.path("socket")).unwrap());
    let mut guest = site.guest();
    guest.rename("socket", "moved").unwrap();
    let reverse = apply_keeping_reverse(&site, &guest);
    assert_eq!(reverse.lost_special_file(), None);
    undo(&site, &reverse).unwrap();
    let mut guest = site.guest();
    guest.unlink("socket").unwrap();
    assert_eq!(Reverse::of(&guest.changes()).unwrap().lost_special_file(), Some("/ws/socket".into()));
}
