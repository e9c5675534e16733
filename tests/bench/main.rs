//! Benchmarks of the real binary, in alpha-Alice's home. `docs/performance.md` explains each.

mod figures;
mod instant;
mod peers;
mod process;
mod search;
mod turns;

#[allow(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "../support"]
mod support {
    pub mod alice;
    pub mod embeddings;
    pub mod http;
    pub mod model;
    pub mod notes;
    pub mod service;
}

fn main() {
    let all: [(&str, fn()); 10] = [
        ("mcp", peers::against_wassette),
        ("bash", peers::against_bubblewrap),
        ("recording", peers::against_no_recording),
        ("turn", turns::one_turn),
        ("chats", turns::many_chats),
        ("start", process::start),
        ("idle", process::idle),
        ("session", turns::long_session),
        ("memory", turns::memory),
        ("search", search::scaling),
    ];
    // A thousand chats are two thousand sockets here.
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let most = rustix::process::Rlimit { current: files.maximum, ..files };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, most).unwrap();
    all.into_iter().filter(|(name, _)| figures::is_chosen(name)).for_each(|(_, bench)| bench());
}
