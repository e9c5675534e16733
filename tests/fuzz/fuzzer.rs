//! A seeded mutation fuzzer for text, which each crate's tests include. It is not guided by coverage:
//! it mutates examples, and keeps some of the inputs that the parser accepts to mutate further.
//! `docs/testing.md` says how to run and replay it.
#![allow(dead_code, reason = "each crate uses a part of it")]

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

const LONGEST_INPUT: usize = 16 * 1024;
const LARGEST_POOL: usize = 256;
/// One input that takes this long counts as a hang.
const HANG: Duration = Duration::from_secs(20);

/// What has tripped up parsers of every kind.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "", " ", "\t", "\n", "\n\n", "\r", "\r\n", "\0", "\u{1b}", "\u{85}", "\u{a0}", "\u{2028}", "\u{202e}", "\u{feff}",
    "é", "e\u{301}", "İ", "ß", "ǅ", "你", "😀", "\"", "'", "\\", "`", "#", ":", ",", ".", "/", "-", "*", "%", "@",
    "[", "]", "{", "}", "<", ">", "0", "1", "-1", "1.5", "255", "65536", "4294967296", "18446744073709551615",
    "1e999", "null", "true", "[]", "{}", "\"\"",
];

/// SplitMix64, so that a seed means the same everywhere, and the guests need no library for it.
pub struct Random(u64);

impl Random {
    /// For a property's own choices, which must depend on nothing but its input.
    pub fn of(text: &str) -> Self {
        Self(text.bytes().fold(0, |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % limit as u64) as usize
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// `text` as a stream might deliver it.
    pub fn pieces<'a>(&mut self, mut text: &'a str) -> Vec<&'a str> {
        let (longest, mut pieces) = (1 + self.below(12), Vec::new());
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.ceil_char_boundary(1 + self.below(longest)));
            pieces.push(piece);
            text = rest;
        }
        pieces
    }

    /// A few characters, a word, what stands between two quotes, or a line.
    fn stretch(&mut self, text: &str) -> (usize, usize) {
        let at = text.floor_char_boundary(self.below(text.len() + 1));
        let around = |is_edge: fn(char) -> bool| {
            let start = text[..at].trim_end_matches(|c| !is_edge(c)).len();
            (start, text[at..].find(is_edge).map_or(text.len(), |length| at + length))
        };
        match self.below(6) {
            0 => (at, at),
            1 => (at, text.ceil_char_boundary(at + self.below(12))),
            2 | 3 => around(|c| !c.is_alphanumeric() && c != '_'),
            4 => around(|c| c == '"' || c == '\n'),
            _ => {
                let (start, end) = around(|c| c == '\n');
                (start, text.len().min(end + 1))
            }
        }
    }

    fn mutate(&mut self, text: &mut String, pool: &[String], words: &[&str]) {
        let (start, end) = self.stretch(text);
        let new = match self.below(16) {
            0..2 => String::new(),
            2..4 => text[start..end].repeat(2),
            4 => text[start..end].repeat(1 << self.below(9)),
            5..8 => (*self.pick(AWKWARD)).to_owned(),
            8..11 if !words.is_empty() => (*self.pick(words)).to_owned(),
            11..13 if !words.is_empty() => format!("{}{}", self.pick(words), &text[start..end]),
            _ => {
                let other = self.pick(pool);
                let (from, to) = self.stretch(other);
                format!("{}{}", &other[from..to], &text[start..if self.below(2) == 0 { start } else { end }])
            }
        };
        text.replace_range(start..end, &new);
        text.truncate(text.floor_char_boundary(LONGEST_INPUT));
    }
}

/// Where a property failed, and what it said.
type Failure = (String, String);

thread_local! {
    /// While this is `Some`, the thread's panics are kept here and not printed.
    static CAUGHT: RefCell<Option<Failure>> = const { RefCell::new(None) };
}

fn attempt(property: &dyn Fn(&str) -> bool, input: &str) -> Result<bool, Failure> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let place = panic.location().map(ToString::to_string).unwrap_or_default();
            let failure = (place, panic.payload_as_str().unwrap_or_default().to_owned());
            if CAUGHT.with_borrow_mut(|caught| caught.as_mut().map(|caught| *caught = failure)).is_none() {
                usual(panic);
            }
        }));
    });
    CAUGHT.set(Some(Failure::default()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| property(input)));
    let failure = CAUGHT.take().unwrap_or_default();
    outcome.map_err(|_| failure)
}

/// Cuts out whatever the failure does not need.
fn shrink(run: &dyn Fn(&str) -> Result<bool, Failure>, mut input: String, mut failure: Failure) -> String {
    let mut length = input.len() / 2;
    while length > 0 {
        let mut at = 0;
        while at < input.len() {
            let end = input.ceil_char_boundary(at + length);
            let shorter = [&input[..at], &input[end..]].concat();
            match run(&shorter) {
                Err(same) if same.0 == failure.0 => (input, failure) = (shorter, same),
                _ => at = end,
            }
        }
        length /= 2;
    }
    format!("the input {input:?} fails at {}:\n{}", failure.0, failure.1)
}

fn setting(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect(variable))
}

/// Tries `examples`, and then `cases` mutations of them that draw on `words`. `property` panics on
/// a fault, and returns whether the parser accepted the input: enough must, or the run proves little.
#[track_caller]
pub fn fuzz(cases: usize, examples: &[&str], words: &[&str], property: impl Fn(&str) -> bool) {
    let (seed, seconds) = (setting("ALICE_FUZZ_SEED").unwrap_or(1), setting("ALICE_FUZZ_SECONDS"));
    let (mut random, began) = (Random(seed), Instant::now());
    let mut pool: Vec<String> = examples.iter().map(|&example| example.into()).collect();
    let (mut tried, mut accepted, mut failures) = (0, 0, BTreeMap::new());
    let name = std::thread::current().name().unwrap_or_default().to_owned();

    watched(&name, &property, |run| {
        while tried < cases || seconds.is_some_and(|seconds| began.elapsed().as_secs() < seconds) {
            let mut input =
                examples.get(tried).map_or_else(|| random.pick(&pool).clone(), |&text| text.into());
            for _ in 0..if tried < examples.len() { 0 } else { 1 << random.below(3) } {
                random.mutate(&mut input, &pool, words);
            }
            tried += 1;
            match run(&input) {
                Ok(false) => {}
                Ok(true) => {
                    accepted += 1;
                    if pool.len() == LARGEST_POOL {
                        pool.swap_remove(examples.len() + random.below(LARGEST_POOL - examples.len()));
                    }
                    // Long inputs would soon crowd out the quick ones.
                    pool.extend((input.len() < 256 + 2 * random.pick(examples).len()).then_some(input));
                }
                Err(failure) => {
                    failures.entry(failure.0.clone()).or_insert_with(|| shrink(run, input, failure));
                }
            }
        }
    });
    println!("{name}: {tried} inputs from seed {seed}, {accepted} accepted");
    assert!(failures.is_empty(), "with seed {seed}, {}", Vec::from_iter(failures.into_values()).join("\n\n"));
    assert!(accepted * 50 > tried, "the parser accepts too few of the inputs");
}

/// Gives `work` a way to try an input, and ends the process if one never returns.
fn watched(
    name: &str,
    property: &dyn Fn(&str) -> bool,
    work: impl FnOnce(&dyn Fn(&str) -> Result<bool, Failure>),
) {
    let current = &Mutex::new((Instant::now(), String::new()));
    std::thread::scope(|threads| {
        let (_working, ended) = mpsc::channel::<()>();
        threads.spawn(move || {
            while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                let (since, input) = &*current.lock().unwrap();
                if since.elapsed() > HANG {
                    // `eprintln!` would be captured, and lost.
                    let _ = writeln!(std::io::stderr(), "{name} hangs on the input {input:?}");
                    std::process::exit(1);
                }
            }
        });
        work(&|input| {
            *current.lock().unwrap() = (Instant::now(), input.to_owned());
            attempt(property, input)
        });
    });
}
