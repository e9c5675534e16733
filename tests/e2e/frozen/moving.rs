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
    let mut query = sql.prepare("SELECT id, doc, effect FROM approvals WHERE pending").unwrap();
    let waiting = query.query_map([], |row| <(String, String, String)>::try_from(row)).unwrap();
    for (id, doc, effect) in waiting.map(Result::unwrap).collect::<Vec<_>>() {
        let moved = replace(effect.clone());
        let doc = replace(doc).replace(&sha256(effect), &sha256(&moved));
        sql.execute("UPDATE approvals SET doc = ?2, effect = ?3 WHERE id = ?1", [id, doc, moved]).unwrap();
    }
}
