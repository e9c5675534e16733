//! Random sequences of operations, through the overlay and on a real folder.

mod drafts;

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use wasmtime_wasi::p2::bindings::filesystem::types::DescriptorType;

use super::guest::{OpenFlags, READ, WRITE};
use super::*;
use crate::files::view::Outcome;

const SEEDS: u64 = 120;
const STEPS: usize = 80;
/// `a.b` sorts between `a` and `a/b`.
const NAMES: [&str; 5] = ["a", "a.b", "b", "c", "l"];
const START: [&str; 8] =
    ["a/a = one", "a/b/c = two\n", "a/b/a/", "a/c = ", "a/l -> c", "b = one", "c/l -> missing", "l -> a/b"];

#[derive(Debug)]
enum Op {
    Write(String, String),
    Append(String, String),
    WriteAt(String, u64, String),
    SetSize(String, u64),
    CreateNew(String),
    Read(String),
    Stat(String),
    List(String),
    ReadLink(String),
    Mkdir(String),
    Rmdir(String),
    Unlink(String),
    Rename(String, String),
    /// Opens a file and keeps it open, whatever then happens to its name.
    Hold(String),
    WriteHeld(u64, String),
    ReadHeld,
}

/// Mostly a path that exists or a new name in one, so that most operations do something.
fn random_path(rng: &mut StdRng, real: &Site) -> String {
    let entries = real.entries();
    let existing =
        entries.choose(rng).map_or("a", |entry| entry.split(' ').next().unwrap().trim_end_matches('/'));
    let name = NAMES.choose(rng).unwrap();
    match rng.random_range(0..20) {
        0..9 => existing.to_owned(),
        9..13 => format!("{existing}/{name}"),
        13 => format!("./{existing}/..//{name}"),
        // macOS and Linux disagree about a final slash.
        14 if cfg!(target_os = "linux") => format!("{existing}/"),
        _ => (*name).to_owned(),
    }
}

fn random_op(rng: &mut StdRng, real: &Site) -> Op {
    let path = random_path(rng, real);
    let text = (*["", "one", "two\n", "a longer text\n"].choose(rng).unwrap()).to_owned();
    let number = rng.random_range(0..12);
    match rng.random_range(0..23) {
        0 | 1 => Op::Write(path, text),
        2 => Op::Append(path, text),
        3 => Op::WriteAt(path, number, text),
        4 => Op::SetSize(path, number),
        5 => Op::CreateNew(path),
        6 => Op::Read(path),
        7 => Op::Stat(path),
        8 => Op::List(path),
        9 => Op::ReadLink(path),
        10 | 11 => Op::Mkdir(path),
        12 => Op::Rmdir(path),
        13 | 14 => Op::Unlink(path),
        15 => Op::Hold(path),
        16 => Op::WriteHeld(number, text),
        17 => Op::ReadHeld,
        _ => Op::Rename(path, random_path(rng, real)),
    }
}

fn staged(guest: &mut Guest, held: &mut u32, op: &Op) -> Outcome<String> {
    match op {
        Op::Write(path, text) => guest.write(path, text)?,
        Op::Append(path, text) => guest.append(path, text)?,
        Op::WriteAt(path, offset, text) => guest.write_at(path, *offset, text)?,
        Op::SetSize(path, size) => guest.set_size(path, *size)?,
        Op::CreateNew(path) => {
            guest
                .open(path, OpenFlags::CREATE | OpenFlags::EXCLUSIVE, WRITE)
                .map(|file| guest.close(file))?;
        }
        Op::Read(path) => return guest.read(path),
        Op::Stat(path) => {
            let stat = guest.stat(path)?;
            return Ok(format!("{:?}", (stat.type_ != DescriptorType::Directory).then_some(stat.size)));
        }
        Op::List(path) => return Ok(guest.list(path)?.join(" ")),
        Op::ReadLink(path) => return guest.read_link(path),
        Op::Mkdir(path) => guest.mkdir(path)?,
        Op::Rmdir(path) => guest.rmdir(path)?,
        Op::Unlink(path) => guest.unlink(path)?,
        Op::Rename(old, new) => guest.rename(old, new)?,
        Op::Hold(path) => {
            let file = guest.open(path, OpenFlags::empty(), READ | WRITE)?;
            guest.close(std::mem::replace(held, file));
        }
        Op::WriteHeld(offset, text) => guest.write_open(*held, Some(*offset), text)?,
        Op::ReadHeld => return guest.read_open(*held),
    }
    Ok(String::new())
}

fn direct(site: &Site, held: &mut File, op: &Op) -> io::Result<String> {
    let open = |path| OpenOptions::new().read(true).write(true).open(site.path(path));
    match op {
        Op::Write(path, text) => fs::write(site.path(path), text)?,
        Op::Append(path, text) => {
            OpenOptions::new().append(true).create(true).open(site.path(path))?.write_all(text.as_bytes())?;
        }
        Op::WriteAt(path, offset, text) => open(path)?.write_all_at(text.as_bytes(), *offset)?,
        Op::SetSize(path, size) => open(path)?.set_len(*size)?,
        Op::CreateNew(path) => drop(File::create_new(site.path(path))?),
        Op::Read(path) => return fs::read_to_string(site.path(path)),
        Op::Stat(path) => {
            let meta = fs::metadata(site.path(path))?;
            return Ok(format!("{:?}", meta.is_file().then_some(meta.len())));
        }
        Op::List(path) => {
            let entries = fs::read_dir(site.path(path))?;
            let mut names: Vec<_> =
                entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
            names.sort();
            return Ok(names.join(" "));
        }
        Op::ReadLink(path) => return Ok(fs::read_link(site.path(path))?.display().to_string()),
        Op::Mkdir(path) => fs::create_dir(site.path(path))?,
        Op::Rmdir(path) => fs::remove_dir(site.path(path))?,
        Op::Unlink(path) => fs::remove_file(site.path(path))?,
        Op::Rename(old, new) => fs::rename(site.path(old), site.path(new))?,
        Op::Hold(path) => *held = open(path)?,
        Op::WriteHeld(offset, text) => held.write_all_at(text.as_bytes(), *offset)?,
        Op::ReadHeld => {
            let mut bytes = vec![0; held.metadata()?.len() as usize];
            held.read_exact_at(&mut bytes, 0)?;
            return Ok(String::from_utf8(bytes).unwrap());
        }
    }
    Ok(String::new())
}

/// Systems fail in the same cases, but pick different codes when there are two reasons to.
fn code_may_differ(op: &Op) -> bool {
    !cfg!(target_os = "linux")
        || matches!(op, Op::Rename(old, new) if old.ends_with('/') || new.ends_with('/'))
}

/// A nested call that changes things and then fails.
fn roll_back_a_nested_call(rng: &mut StdRng, site: &Site, real: &Site, overlay: &Overlay) {
    let checkpoint = overlay.checkpoint();
    let mut nested = Guest::new(overlay.clone(), vec![(site.mount(), MountAccess::Write)]);
    let mut held = nested.open("nested", OpenFlags::CREATE, READ | WRITE).unwrap();
    for _ in 0..8 {
        drop(staged(&mut nested, &mut held, &random_op(rng, real)));
    }
    overlay.rollback(checkpoint);
}

#[test]
fn any_sequence_once_applied_equals_a_real_folder_and_until_then_touches_nothing() {
    let mut successes = 0;
    for seed in 0..SEEDS {
        let mut rng = StdRng::seed_from_u64(seed);
        let (site, real) = (Site::new(&START), Site::new(&START));
        let untouched = site.entries();
        let mut guest = site.guest();
        let mut held = guest.open("b", OpenFlags::empty(), READ | WRITE).unwrap();
        let mut really_held = OpenOptions::new().read(true).write(true).open(real.path("b")).unwrap();
        let mut story = format!("seed {seed}");
        for _ in 0..rng.random_range(1..=STEPS) {
            if rng.random_ratio(1, 20) {
                roll_back_a_nested_call(&mut rng, &site, &real, &guest.overlay);
            }
            let op = random_op(&mut rng, &real);
            let expected = direct(&real, &mut really_held, &op).map_err(ErrorCode::from);
            story += &format!("\n{op:?}: {expected:?}");
            let got = staged(&mut guest, &mut held, &op);
            let agree = got == expected || (got.is_err() && expected.is_err() && code_may_differ(&op));
            assert!(agree, "{story}\nbut the overlay gave {got:?}");
            successes += usize::from(got.is_ok());
        }
        let changes = guest.changes();
        assert_eq!(site.entries(), untouched, "{story}");
        let differs = real.entries() != untouched;
        assert_eq!(changes.is_applied(), !differs, "{story}");
        assert_eq!(changes.diff().is_empty(), changes.is_empty(), "{story}");
        changes.apply(&site.journals()).unwrap_or_else(|error| panic!("{story}\n{error}"));
        assert_eq!(site.entries(), real.entries(), "{story}");
        assert!(changes.is_applied(), "{story}");
    }
    assert!(successes > SEEDS as usize * STEPS / 6, "only {successes} operations succeeded");
}
