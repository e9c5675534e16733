//! The same random operations, spread over the calls of a draft.

use super::*;
use crate::files::disk::join;

/// Fewer than for one call, since each trial has many.
const SEEDS: u64 = 60;

/// What a path holds, in the notation of `Site::new`.
type Listing = BTreeMap<String, String>;

fn on_disk(site: &Site) -> Listing {
    let mut found = Listing::new();
    walk(&site.root(), "", &mut found);
    found
}

fn seen(guest: &mut Guest) -> Listing {
    let (mut found, mut folders) = (Listing::new(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        for path in guest.list(&format!("./{folder}")).unwrap().iter().map(|name| join(&folder, name)) {
            let held = match (guest.read_link(&path), guest.read(&path)) {
                (Ok(target), _) => format!(" -> {target}"),
                (_, Err(ErrorCode::IsDirectory)) => {
                    folders.push(path.clone());
                    "/".to_owned()
                }
                (_, content) => format!(" = {}", content.unwrap()),
            };
            found.insert(path, held);
        }
    }
    found
}

fn paths(draft: &ChangeSet) -> Vec<String> {
    draft.paths().iter().map(|changed| changed.path.to_str().unwrap().to_owned()).collect()
}

/// A mounted folder that is only staged to, and a real one that gets the same operations.
struct Trial {
    rng: StdRng,
    site: Site,
    real: Site,
    story: String,
}

/// A guest, and the file that it keeps open, here and in the real folder.
struct Call {
    guest: Guest,
    held: u32,
    really_held: File,
    is_holding: bool,
}

impl Trial {
    fn each() -> impl Iterator<Item = Self> {
        (0..SEEDS).map(|seed| Self {
            rng: StdRng::seed_from_u64(seed),
            site: Site::new(&START),
            real: Site::new(&START),
            story: format!("seed {seed}"),
        })
    }

    fn call(&mut self, draft: &ChangeSet) -> Call {
        self.story += "\na new call";
        let mut guest = self.site.resume(draft);
        assert_eq!(guest.overlay.version(), 0);
        let held = guest.open(".", OpenFlags::empty(), READ).unwrap();
        Call { guest, held, really_held: File::open(self.real.root()).unwrap(), is_holding: false }
    }

    fn work(&mut self, call: &mut Call, max_steps: usize) {
        for _ in 0..self.rng.random_range(0..=max_steps) {
            let op = random_op(&mut self.rng, &self.real);
            if matches!(op, Op::WriteHeld(..) | Op::ReadHeld) && !call.is_holding {
                continue;
            }
            let expected = direct(&self.real, &mut call.really_held, &op).map_err(ErrorCode::from);
            self.story += &format!("\n{op:?}: {expected:?}");
            let got = staged(&mut call.guest, &mut call.held, &op);
            let agree = got == expected || (got.is_err() && expected.is_err() && code_may_differ(&op));
            assert!(agree, "{}\nbut the overlay gave {got:?}", self.story);
            call.is_holding |= matches!(op, Op::Hold(_)) && got.is_ok();
            if let Op::Stat(path) | Op::List(path) = op {
                let mode = *[0o700, 0o750, 0o755].choose(&mut self.rng).unwrap();
                let set = call.guest.set_mode(&format!("/ws/{path}"), mode);
                self.story += &format!("\nchmod {mode:o}: {}", set.is_ok());
            }
        }
    }

    /// A draft of a few calls, between which others fail and are dropped.
    fn draft(&mut self) -> ChangeSet {
        let mut draft = ChangeSet::default();
        for _ in 0..self.rng.random_range(1..=6) {
            let mut call = self.call(&draft);
            if self.rng.random_ratio(1, 4) {
                roll_back_a_nested_call(&mut self.rng, &self.site, &self.real, &call.guest.overlay);
            }
            self.work(&mut call, 16);
            draft = call.guest.changes();
            let mut dropped = self.site.resume(&draft);
            self.assert_same_metadata(&draft, [&mut call.guest, &mut dropped]);
            let mut held = dropped.open(".", OpenFlags::empty(), READ).unwrap();
            for _ in 0..4 {
                drop(staged(&mut dropped, &mut held, &random_op(&mut self.rng, &self.real)));
            }
        }
        draft
    }

    fn assert_same_metadata(&self, draft: &ChangeSet, guests: [&mut Guest; 2]) {
        let (all, staged) = (on_disk(&self.real), paths(draft));
        let [before, after] = guests.map(|guest| {
            let metadata = all.iter().filter(|(_, held)| !held.starts_with(" ->")).map(|(path, _)| {
                let time = guest.stat(path).unwrap().data_modification_timestamp.unwrap();
                let time = staged.contains(path).then_some((time.seconds, time.nanoseconds));
                (path, guest.mode(&format!("/ws/{path}")).unwrap(), time)
            });
            metadata.collect::<Vec<_>>()
        });
        assert_eq!(before, after, "{}", self.story);
    }

    /// Leaves out a path or two, and returns all that went with them.
    fn leave_out(&mut self, draft: &mut ChangeSet) -> Vec<String> {
        let names = [paths(draft), draft.files().into_iter().map(|file| file.path).collect()].concat();
        let count = self.rng.random_range(1..=2);
        let named: Vec<_> = names.choose_multiple(&mut self.rng, count).cloned().collect();
        let taken = draft.leave_out(&named).unwrap();
        self.story += &format!("\nleave out {named:?}: {taken:?}");
        taken.iter().map(|path| path.strip_prefix("/ws/").unwrap().to_owned()).collect()
    }

    /// Applies a draft, which must give what a call that goes on from it sees.
    fn apply(&self, draft: &ChangeSet) {
        let expected = seen(&mut self.site.resume(draft));
        let applied = draft.remake_diff().and_then(|_| draft.apply(&self.site.journals()));
        applied.unwrap_or_else(|error| panic!("{}\n{error}", self.story));
        assert_eq!(on_disk(&self.site), expected, "{}", self.story);
    }
}

#[test]
fn any_sequence_cut_into_calls_equals_a_real_folder_and_until_applied_touches_nothing() {
    let mut changed = 0;
    for mut trial in Trial::each() {
        let untouched = trial.site.entries();
        let mut draft = trial.draft();
        changed += draft.paths().len();
        let all = paths(&draft);
        assert_eq!((draft.set_aside_stale().unwrap(), paths(&draft)), (Vec::new(), all), "{}", trial.story);
        assert_eq!(draft.diff(), draft.remake_diff().unwrap(), "{}", trial.story);
        assert_eq!(draft.files().is_empty(), draft.is_empty(), "{}", trial.story);
        assert_eq!(trial.site.entries(), untouched, "{}", trial.story);
        trial.apply(&draft);
        assert_eq!(trial.site.entries(), trial.real.entries(), "{}", trial.story);
    }
    assert!(changed > 3 * SEEDS as usize, "only {changed} paths changed");
}

#[test]
fn whatever_is_left_out_stays_as_it_was_and_the_rest_is_applied() {
    let mut partial = 0;
    for mut trial in Trial::each() {
        let (start, mut draft) = (on_disk(&trial.site), trial.draft());
        let taken = trial.leave_out(&mut draft);
        partial += usize::from(!taken.is_empty() && !draft.is_empty());
        // A later call can go on from what remains.
        let mut guest = trial.site.resume(&draft);
        guest.write("later", "").and_then(|()| guest.unlink("later")).unwrap();
        trial.apply(&guest.changes());
        let (end, real) = (on_disk(&trial.site), on_disk(&trial.real));
        for path in start.keys().chain(real.keys()).chain(end.keys()) {
            let expected = if taken.contains(path) { &start } else { &real };
            assert_eq!(end.get(path), expected.get(path), "{path} after {}", trial.story);
        }
    }
    assert!(partial > SEEDS as usize / 3, "only {partial} drafts were cut");
}

#[test]
fn whatever_a_person_does_meanwhile_the_rest_applies_and_no_version_is_lost() {
    let mut conflicts = 0;
    for mut trial in Trial::each() {
        let (start, mut draft) = (on_disk(&trial.site), trial.draft());
        let written = draft.mounts.first().cloned().unwrap_or_default().changes;
        let mut held = File::open(trial.site.root()).unwrap();
        for _ in 0..6 {
            let op = random_op(&mut trial.rng, &trial.site);
            trial.story += &format!("\nthe person: {op:?}: {:?}", direct(&trial.site, &mut held, &op));
        }
        let theirs = on_disk(&trial.site);
        let stale = draft.set_aside_stale().unwrap();
        trial.story += &format!("\n{stale:?}");
        conflicts += usize::from(!stale.is_empty());
        assert_eq!(draft.set_aside_stale().unwrap(), [], "{}", trial.story);
        let overlay = Overlay::new(0, 0).resume(&draft).unwrap();
        let mut program = Guest::program(overlay, vec![(trial.site.mount(), MountAccess::Write)], "/");
        trial.apply(&draft);
        let (end, hers) = (on_disk(&trial.site), on_disk(&trial.real));
        for (path, held) in theirs.iter().filter(|(path, held)| start.get(*path) != Some(held)) {
            assert_eq!(end.get(path), Some(held), "{path} after {}", trial.story);
        }
        for (path, content) in
            written.iter().filter_map(|change| Some((&change.path, change.content.as_ref()?)))
        {
            match stale.iter().find(|stale| stale.path == format!("/ws/{path}")) {
                None => assert_eq!(end.get(path), hers.get(path), "{path} after {}", trial.story),
                Some(stale) => {
                    let copy = stale.copy.as_ref().map_or(String::new(), |copy| program.read(copy).unwrap());
                    assert_eq!(copy.as_bytes(), *content.tail, "{path} after {}", trial.story);
                }
            }
        }
    }
    assert!(conflicts > SEEDS as usize / 4, "only {conflicts} drafts had a conflict");
}

#[test]
fn a_call_does_not_notice_that_its_draft_is_applied_and_keeps_only_its_own_changes() {
    for mut trial in Trial::each() {
        let mut draft = trial.draft();
        let mut call = trial.call(&draft);
        trial.work(&mut call, 16);
        let checkpoint = call.guest.overlay.checkpoint();
        let rolls_back = trial.rng.random_bool(0.5);
        if rolls_back {
            let mut nested =
                Guest::new(call.guest.overlay.clone(), vec![(trial.site.mount(), MountAccess::Write)]);
            let mut held = nested.open(".", OpenFlags::empty(), READ).unwrap();
            for _ in 0..8 {
                drop(staged(&mut nested, &mut held, &random_op(&mut trial.rng, &trial.real)));
            }
        }
        let taken = if trial.rng.random_bool(0.5) { trial.leave_out(&mut draft) } else { Vec::new() };
        let rebase = call.guest.overlay.prepare_rebase();
        trial.apply(&draft);
        rebase.finish(&draft).unwrap();
        trial.story += "\nthe draft is applied";
        if rolls_back {
            call.guest.overlay.rollback(checkpoint);
        }
        assert_eq!(seen(&mut call.guest), on_disk(&trial.real), "{}", trial.story);
        trial.work(&mut call, 16);

        let (middle, own) = (on_disk(&trial.site), call.guest.changes());
        trial.apply(&own);
        let (end, real) = (on_disk(&trial.site), on_disk(&trial.real));
        for path in middle.keys().chain(real.keys()).chain(end.keys()) {
            let stays_out = taken.contains(path) && !paths(&own).contains(path);
            let is_as_wanted =
                end.get(path) == real.get(path) || (stays_out && end.get(path) == middle.get(path));
            assert!(is_as_wanted, "{path} is {:?} after {}", end.get(path), trial.story);
        }
    }
}

#[test]
fn nothing_of_an_applied_draft_comes_back_with_a_call_that_wrote_elsewhere() {
    for mut trial in Trial::each() {
        let mut draft = trial.draft();
        let mut guest = trial.site.resume(&draft);
        guest.write("own", "1").unwrap();
        trial.leave_out(&mut draft);
        let rebase = guest.overlay.prepare_rebase();
        trial.apply(&draft);
        rebase.finish(&draft).unwrap();
        assert_eq!(paths(&guest.changes()), ["own"], "{}", trial.story);
    }
}
