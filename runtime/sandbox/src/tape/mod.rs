//! What a call takes in, kept by what was asked for.
//!
//! While a call is recorded, the host's parts add each answer to its [`Tape`]. While one is replayed, they take their
//! answers from there, and name what is missing. Either way the tape collects what the call stages and sends.

mod archives;
pub(crate) mod blob;
mod format;
mod sources;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

pub use self::archives::archives_may_hold_secret;
pub use self::blob::{Blob, mask};
pub use self::format::*;
pub(crate) use self::sources::{Sources, TapedClock};
use crate::error::{Failure, shorten};

/// What an entry is assumed to take besides its text.
pub(crate) const ENTRY_BYTES: usize = 100;
/// A guest can ask in a loop; only this many missing inputs are named.
const MAX_MISSING: usize = 100;

/// Why a call has no recording.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unrecorded {
    #[error("it is too large: it took in and gave out more than {0} bytes")]
    TooLarge(u64),
    #[error("{0}")]
    Unrepeatable(&'static str),
}

pub(crate) fn unix_nanos() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

#[derive(Default)]
pub(crate) struct Taken {
    pub inputs: Inputs,
    pub outcome: Outcome,
    /// What a replay was asked for and did not have.
    pub missing: BTreeSet<String>,
}

pub(crate) struct Tape {
    seed: [u8; 32],
    started: u64,
    max_bytes: u64,
    used_bytes: AtomicU64,
    abandoned: OnceLock<Unrecorded>,
    taken: Mutex<Taken>,
    /// How often each thing has been asked for.
    counts: Mutex<HashMap<String, usize>>,
    replayed: Option<Arc<Recording>>,
    /// The replayed answers to each question, in order.
    answers: HashMap<String, Vec<Box<RawValue>>>,
}

impl Tape {
    pub(crate) fn new(max_bytes: u64, replayed: Option<Arc<Recording>>) -> Arc<Self> {
        let mut answers = HashMap::<_, Vec<_>>::new();
        for Answer { service, request, answer } in replayed.iter().flat_map(|from| &from.inputs.answers) {
            answers.entry(question(service, request)).or_default().push(answer.clone());
        }
        Arc::new(Self {
            seed: replayed.as_ref().map_or_else(rand::random, |from| from.inputs.seed),
            started: unix_nanos(),
            max_bytes,
            used_bytes: 0.into(),
            abandoned: OnceLock::new(),
            taken: Mutex::default(),
            counts: Mutex::default(),
            replayed,
            answers,
        })
    }

    /// Set in a replay.
    pub(crate) fn recorded(&self) -> Option<&Inputs> {
        self.replayed.as_ref().map(|from| &from.inputs)
    }

    pub(crate) fn max_bytes(&self) -> u64 {
        self.max_bytes
    }

    pub(crate) fn used_bytes(&self) -> u64 {
        self.used_bytes.load(Ordering::Relaxed)
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.abandoned.get().is_some()
    }

    /// Gives up on the call, and frees what was kept of it.
    pub(crate) fn abandon(&self, cause: Unrecorded) {
        if self.abandoned.set(cause).is_ok() {
            *self.taken.lock() = Taken::default();
        }
    }

    /// Takes room for `bytes`, or abandons the call if there is none.
    pub(crate) fn reserve(&self, bytes: u64) -> bool {
        let bytes = bytes.min(u32::MAX.into());
        if self.used_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > self.max_bytes {
            self.abandon(Unrecorded::TooLarge(self.max_bytes));
        }
        !self.is_abandoned()
    }

    /// Adds something of about this size, if there is room.
    pub(crate) fn keep<T>(&self, bytes: usize, add: impl FnOnce(&mut Taken) -> T) -> Option<T> {
        self.reserve(bytes as u64).then(|| add(&mut self.taken.lock()))
    }

    /// A value as JSON, if there is room. It stops early on one that is too large.
    pub(crate) fn json(&self, value: &impl Serialize) -> Option<Box<RawValue>> {
        let mut text = Reserving { tape: self, bytes: Vec::new() };
        serde_json::to_writer(&mut text, value).ok()?;
        RawValue::from_string(String::from_utf8(text.bytes).ok()?).ok()
    }

    /// How often `what` has been counted before.
    pub(crate) fn count(&self, what: &str) -> usize {
        let mut counts = self.counts.lock();
        if !counts.contains_key(what) && !self.reserve((what.len() + ENTRY_BYTES) as u64) {
            return 0;
        }
        let count = counts.entry(what.to_owned()).or_default();
        std::mem::replace(count, *count + 1)
    }

    /// The answer to give this time that `what` is asked. After the last one, that one is given again.
    pub(crate) fn next<'a, T>(&self, what: &str, answers: &'a [T]) -> Option<&'a T> {
        answers.last().map(|last| answers.get(self.count(what)).unwrap_or(last))
    }

    /// Names something that a replay was asked for and does not have. Returns what to tell the guest.
    pub(crate) fn miss(&self, what: &str) -> Failure {
        let (what, missing) = (shorten(what, 500), &mut self.taken.lock().missing);
        let failure = Failure::new("not-recorded", format!("this is a replay, and {what} was not recorded"));
        if missing.len() < MAX_MISSING {
            missing.insert(what);
        }
        failure
    }

    pub(crate) fn note_request(&self, request: &Request) {
        self.keep(request.size(), |taken| taken.outcome.requests.push(request.clone()));
    }

    /// Gets a service's answer from `live` and keeps it. A replay gets the recorded one, and never polls `live`.
    pub(crate) async fn ask<T: Serialize + DeserializeOwned>(
        &self,
        service: &str,
        request: &Value,
        live: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        if self.recorded().is_some() {
            let missing = || Err(self.miss(&format!("the answer to {service} {request}")));
            return self.replay_answer(service, request).unwrap_or_else(missing);
        }
        let answer = live.await;
        self.keep_answer(service, request, &answer);
        answer
    }

    pub(crate) fn keep_answer(&self, service: &str, request: &Value, answer: &impl Serialize) {
        if let Some((request, answer)) = self.json(request).zip(self.json(answer)) {
            let answer = Answer { service: service.to_owned(), request, answer };
            self.keep(ENTRY_BYTES, |taken| taken.inputs.answers.push(answer));
        }
    }

    pub(crate) fn replay_answer<T: DeserializeOwned>(&self, service: &str, request: &Value) -> Option<T> {
        let question = question(service, request);
        serde_json::from_str(self.next(&question, self.answers.get(&question)?)?.get()).ok()
    }

    pub(crate) fn take(&self) -> Result<Taken, Unrecorded> {
        let mut taken = std::mem::take(&mut *self.taken.lock());
        if taken.inputs.runs.iter().any(|run| run.streams.status.is_none()) {
            self.abandon(Unrecorded::Unrepeatable("an added program that it ran did not reach its end"));
        }
        (taken.inputs.seed, taken.inputs.started) = (self.seed, self.started);
        self.abandoned.get().cloned().map_or(Ok(taken), Err)
    }
}

/// One spelling for a request, whatever its layout and the order of its keys.
fn question(service: &str, request: &impl Serialize) -> String {
    let mut request = serde_json::to_value(request).unwrap_or_default();
    request.sort_all_objects();
    format!("{service} {request}")
}

struct Reserving<'a> {
    tape: &'a Tape,
    bytes: Vec<u8>,
}

impl io::Write for Reserving<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.tape.reserve(bytes.len() as u64) {
            self.bytes.write(bytes)
        } else {
            Err(io::ErrorKind::FileTooLarge.into())
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where a nested call puts what it leaves behind, or why that is not known.
pub(crate) type Handover = Arc<Mutex<Option<Result<Left, Unrecorded>>>>;
