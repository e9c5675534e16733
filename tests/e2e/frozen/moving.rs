//! A frozen home has placeholders where the live one had this machine's paths and ports.

use std::fs;
use std::path::Path;

use alice_agent::text::sha256;
use rusqlite::Connection;

use crate::support::telegram::FakeTelegram;
use crate::support::*;

/// Each placeholder, and what it stands for in this test.
pub fn places(alice: &Alice, telegram: &FakeTelegram) -> [(String, String); 4] {
    [
        ("{{home}}", alice.home().canonicalize().unwrap().display().to_string()),
        ("{{cache}}", test_cache().display().to_string()),
        ("{{model}}", alice.model.base_url(Wire::OpenAi)),
        ("{{telegram}}", telegram.url()),
    ]
    .map(|(placeholder, place)| (placeholder.to_owned(), place))
}

/// Copies a home, with each first text replaced by the second. Only what holds state is copied.
pub fn copy(from: &Path, to: &Path, replacements: &[(String, String)]) {
    let replace = |text: String| replacements.iter().fold(text, |text, (old, new)| text.replace(old, new));
    for file in files_under(from).iter().filter(|file| !file.ends_with("lock") && !file.starts_with("cache"))
    {
        let bytes = fs::read(from.join(file)).unwrap();
        let bytes =
            String::from_utf8(bytes).map_or_else(|binary| binary.into_bytes(), |text| replace(text).into());
        fs::create_dir_all(to.join(file).parent().unwrap()).unwrap();
        fs::write(to.join(file), bytes).unwrap();
    }

    // A change that waits names its folder, and its approval is bound to the change's hash.
    let sql = Connection::open(to.join("data/state.db")).unwrap();
    let mut waiting = sql.prepare("SELECT effect FROM approvals WHERE pending").unwrap();
    let effects: Vec<String> = waiting.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    for (old, new) in effects.into_iter().map(|effect| (effect.clone(), replace(effect))) {
        let moved = "UPDATE approvals SET effect = ?2, doc = replace(doc, ?3, ?4) WHERE effect = ?1";
        sql.execute(moved, [&old, &new, &sha256(&old), &sha256(&new)]).unwrap();
    }
}
