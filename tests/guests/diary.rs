//! `diary.wasm`: an addon that uses files, HTTP, its store, the clock and random numbers.
//!
//! A test makes another version of it by overwriting the name in `VERSION`.

use alice_sdk::http::Request;
use alice_sdk::{Capability, Manifest, Result, export, fs, random, store, time, tool};

static VERSION: [u8; 24] = *b"version=original        ";

fn is(version: &str) -> bool {
    std::hint::black_box(&VERSION)[8..].trim_ascii() == version.as_bytes()
}

fn fetch(url: &str) -> Result<String> {
    Request::get(url).send()?.body.text()
}

/// Writes an entry. Only one version uses `elsewhere`.
#[tool]
fn diary_entry(url: &str, elsewhere: &str) -> Result<String> {
    let read_notes = || fs::read_to_string("notes.txt");
    let early_notes = is("reordered").then(read_notes);
    if is("reordered") {
        std::hint::black_box(time::now());
    }
    let weather = [fetch(url)?, fetch(url)?].join(", then ");
    let notes = early_notes.unwrap_or_else(read_notes)?;
    let number = store::get_json::<u32>("entries")?.unwrap_or(0) + 1;
    store::set_json("entries", &number)?;
    let dice = if is("reordered") { [random::bytes(3), random::bytes(5)].concat() } else { random::bytes(8) };
    let entry = format!("{number}. {notes}\n{weather}\nat {:?}\ndice {dice:?}\n", time::now());
    fs::write("diary.txt", &entry)?;

    if is("one-more-file") {
        fs::write("copy.txt", "a copy\n")?;
    } else if is("new-host") {
        drop(fetch(elsewhere));
    } else if is("new-page") {
        return fetch(&format!("{url}/archive"));
    } else if is("reads-more") {
        return Ok(fs::read_to_string("private.txt")?);
    } else if is("one-more-key") {
        store::set("spare", "kept")?;
    }
    Ok(format!("{}\n{entry}", if is("reworded") { "Noted:" } else { "Written:" }))
}

export! {
    manifest: Manifest::new("diary", "1.0.0", "Keeps a diary.").request([
        Capability::Read("workspace"),
        Capability::Write("workspace"),
        Capability::Http("*"),
        Capability::Store,
    ]),
    tools: [diary_entry],
}
