//! The clocks and random sources of an instance whose call is recorded or replayed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chacha20::ChaCha20Rng;
use chacha20::rand_core::{Rng, SeedableRng};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use wasmtime_wasi::clocks::WallClock;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};

use super::{Tape, unix_nanos};

/// What a reading is assumed to take in the recording.
const READING_BYTES: usize = 20;
/// Past its last recorded reading a clock stands still this many times, so that asking once more changes no
/// output. Then it runs on, so that a wait ends.
const REPEATED_READINGS: usize = 8;

/// Each instance has its own, so the order in which programs run side by side does not matter.
pub(crate) struct Sources {
    tape: Arc<Tape>,
    /// Empty for the call's own instance.
    instance: String,
}

impl Sources {
    /// `arguments` are those of a program that the call runs. The call's own instance has none.
    pub(crate) fn new(tape: &Arc<Tape>, arguments: &[String]) -> Self {
        let instance = arguments.first().map_or_else(String::new, |name| {
            let command = format!("{name} {}", hex::encode(&Sha256::digest(arguments.join("\0"))[..4]));
            format!("{command} #{} ", tape.count(&command) + 1)
        });
        Self { tape: tape.clone(), instance }
    }

    /// ChaCha20, keyed from the call's seed, which the system's generator made.
    pub(crate) fn random(&self, purpose: &str) -> ChaCha20Rng {
        // An abandoned tape has stopped counting instances, so two of them could get the same key.
        if self.tape.is_abandoned() {
            return ChaCha20Rng::from_seed(rand::random());
        }
        let key = Sha256::new_with_prefix(self.tape.seed).chain_update(&self.instance).chain_update(purpose);
        ChaCha20Rng::from_seed(key.finalize().into())
    }

    pub(crate) fn wall_clock(&self, name: &str) -> TapedClock {
        self.clock(name, None)
    }

    fn clock(&self, name: &str, zero: Option<Instant>) -> TapedClock {
        let name = format!("{}{name}", self.instance);
        TapedClock { tape: self.tape.clone(), name, zero, replayed: Mutex::default() }
    }

    pub(crate) fn install(&self, wasi: &mut WasiCtxBuilder) {
        let mut insecure = self.random("insecure");
        wasi.insecure_random_seed(u128::from(insecure.next_u64()) << 64 | u128::from(insecure.next_u64()));
        wasi.secure_random(self.random("secure")).insecure_random(insecure);
        wasi.wall_clock(self.wall_clock("wall"))
            .monotonic_clock(self.clock("monotonic", Some(Instant::now())));
    }
}

pub(crate) struct TapedClock {
    tape: Arc<Tape>,
    name: String,
    /// Where a monotonic clock counts from.
    zero: Option<Instant>,
    /// How many readings a replay has had, and when the clock began to run on.
    replayed: Mutex<(usize, Option<Instant>)>,
}

impl TapedClock {
    pub(crate) fn read(&self) -> u64 {
        let Some(recorded) = self.tape.recorded() else {
            let now = self.zero.map_or_else(unix_nanos, |zero| zero.elapsed().as_nanos() as u64);
            self.tape.keep(READING_BYTES, |taken| match taken.inputs.clocks.get_mut(&self.name) {
                Some(readings) => readings.push(now),
                None => drop(taken.inputs.clocks.insert(self.name.clone(), vec![now])),
            });
            return now;
        };
        let readings = recorded.clocks.get(&self.name).map_or(&[][..], Vec::as_slice);
        let (count, since) = &mut *self.replayed.lock();
        *count += 1;
        if let Some(reading) = readings.get(*count - 1) {
            return *reading;
        }
        let last = readings.last().copied().unwrap_or(if self.zero.is_some() { 0 } else { recorded.started });
        if *count <= readings.len() + REPEATED_READINGS {
            return last;
        }
        last.saturating_add(since.get_or_insert_with(Instant::now).elapsed().as_nanos() as u64)
    }
}

impl HostWallClock for TapedClock {
    fn resolution(&self) -> Duration {
        WallClock.resolution()
    }

    fn now(&self) -> Duration {
        Duration::from_nanos(self.read())
    }
}

impl HostMonotonicClock for TapedClock {
    fn resolution(&self) -> u64 {
        WallClock.resolution().as_nanos() as u64
    }

    fn now(&self) -> u64 {
        self.read()
    }
}
