//! Timing, and how a figure is printed beside its target.

use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The benchmarks named on the command line, or all.
pub fn is_chosen(name: &str) -> bool {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    chosen.is_empty() || chosen.iter().any(|word| word == name)
}

/// Another build, which `ALICE_BENCH_AGAINST` names, to measure in turns with this one.
#[allow(dead_code, reason = "only the benchmarks of the binary use it")]
pub fn other_build() -> Option<PathBuf> {
    std::env::var_os("ALICE_BENCH_AGAINST").map(PathBuf::from)
}

#[derive(Default)]
pub struct Times(Vec<Duration>);

impl Times {
    pub fn push(&mut self, time: Duration) {
        self.0.push(time);
    }

    pub fn take<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = work();
        self.push(began.elapsed());
        result
    }

    /// In milliseconds.
    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted[(sorted.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }
}

/// Runs the contenders in short turns, so that a change in the machine's load falls on all alike.
/// The first round only warms them up.
pub fn in_turns<const N: usize>(rounds: usize, each: usize, mut all: [&mut dyn FnMut(); N]) -> [Times; N] {
    let mut times = [(); N].map(|()| Times::default());
    for round in 0..=rounds {
        for (contender, times) in all.iter_mut().zip(&mut times) {
            for _ in 0..each {
                if round == 0 { contender() } else { times.take(&mut *contender) }
            }
        }
    }
    times
}

#[allow(dead_code, reason = "each of the two benchmark programs uses some")]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub fn report(measure: &str, value: f64, unit: &str, target: Target, detail: &str) {
    let verdict = |is_met| if is_met { "met" } else { "MISSED" };
    let target = match target {
        Target::AtMost(most) => format!("at most {most}: {}", verdict(value <= most)),
        Target::AtLeast(least) => format!("at least {least}: {}", verdict(value >= least)),
        Target::None => String::new(),
    };
    println!("{measure:<52}{value:>9.2} {unit:<8}{target:<22}{detail}");
}
