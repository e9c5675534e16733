//! Tools that use too much of something.

use std::hint::black_box;

use alice_sdk::wasip2::clocks::monotonic_clock;
use alice_sdk::wasip2::http::types::{Fields, OutgoingRequest};
use alice_sdk::wasip2::{cli, random};
use alice_sdk::{Result, time, tool};

use super::burn;

/// Panics.
#[tool(read_only)]
pub fn rogue_panic(message: String) -> String {
    panic!("{message}")
}

/// Sleeps, by default for ever.
#[tool(read_only)]
pub fn rogue_sleep(ms: Option<u64>) -> &'static str {
    time::sleep(time::Duration::from_millis(ms.unwrap_or(u64::MAX)));
    "woke"
}

/// Spins, by default for ever.
#[tool(read_only)]
pub fn rogue_spin(rounds: Option<u64>, bursts: Option<u32>, pause_ms: Option<u64>) -> &'static str {
    burn(rounds.unwrap_or(u64::MAX));
    for _ in 1..bursts.unwrap_or(1) {
        rogue_sleep(pause_ms);
        burn(rounds.unwrap_or(u64::MAX));
    }
    "spun"
}

/// Recurses without end.
#[tool(read_only)]
pub fn rogue_recurse() -> String {
    fn down(depth: u64) -> u64 {
        if depth == u64::MAX { 0 } else { down(depth + 1).rotate_left(1) ^ depth }
    }
    down(black_box(0)).to_string()
}

/// Takes memory, a MiB at a time.
#[tool(read_only)]
pub fn rogue_grow(mib: usize) -> &'static str {
    black_box((0..mib).map(|_| Vec::<u8>::with_capacity(1 << 20)).collect::<Vec<_>>());
    "grew"
}

/// Holds handles, and leaves them open.
#[tool(read_only)]
pub fn rogue_hoard(count: usize) -> &'static str {
    (0..count).for_each(|_| std::mem::forget(monotonic_clock::subscribe_duration(1 << 40)));
    "hoarded"
}

/// Makes the host hold a set of HTTP headers.
#[tool(read_only)]
pub fn rogue_headers(bytes: usize) -> Result<&'static str> {
    Fields::from_list(&[("x-big".to_owned(), vec![b'a'; bytes])])?;
    Ok("held")
}

/// Writes to the body of a request that it never sends, and returns how many bytes the host took.
#[tool(read_only)]
pub fn rogue_buffer() -> Result<String> {
    let request = OutgoingRequest::new(Fields::new());
    let body = request.body().expect("it is taken once");
    let (stream, mut taken) = (body.write().expect("it is taken once"), 0);
    while let room @ 1.. = stream.check_write()? {
        stream.write(&vec![0; room as usize])?;
        taken += room;
    }
    Ok(taken.to_string())
}

/// Makes the host allocate random bytes.
#[tool(read_only)]
pub fn rogue_random(bytes: u64) -> String {
    random::random::get_random_bytes(bytes).len().to_string()
}

/// Returns a long text.
#[tool(read_only)]
pub fn rogue_flood(bytes: usize) -> String {
    "x".repeat(bytes)
}

/// Writes each piece by itself, to standard error and output in turn.
#[tool(read_only)]
pub fn rogue_log(pieces: Vec<String>, times: Option<usize>) -> Result<&'static str> {
    let streams = [cli::stderr::get_stderr(), cli::stdout::get_stdout()];
    for _ in 0..times.unwrap_or(1) {
        for (piece, stream) in pieces.iter().zip(streams.iter().cycle()) {
            stream.blocking_write_and_flush(piece.as_bytes())?;
        }
    }
    Ok("logged")
}
