//! Keeps the paths that the database holds right when the home is moved, or restored elsewhere.

use std::path::{Path, PathBuf};

use rusqlite::params;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::db::{Db, Tx, json};
use crate::error::Result;

const HOME: &str = "home";
/// The fields that hold a folder of this machine: a mount's, a standing approval's, and `--workspace`.
const PATH_FIELDS: [&str; 3] = ["root", "folder", "workspace"];

fn move_paths(document: &mut Value, old: &Path, new: &Path) {
    match document {
        Value::Array(items) => items.iter_mut().for_each(|item| move_paths(item, old, new)),
        Value::Object(fields) => {
            for (name, field) in fields {
                let path = field.as_str().filter(|_| PATH_FIELDS.contains(&name.as_str())).map(Path::new);
                match path.and_then(|path| path.strip_prefix(old).ok()) {
                    Some(inside) => {
                        *field =
                            new.components().chain(inside.components()).collect::<PathBuf>().to_str().into();
                    }
                    None => move_paths(field, old, new),
                }
            }
        }
        _ => {}
    }
}

impl Db<'_> {
    /// Whether this is where the home was when it was last open.
    pub fn is_home(&self, home: &Path) -> Result<bool> {
        Ok(self.meta::<String>(HOME)?.is_some_and(|known| known == home.to_string_lossy()))
    }
}

impl Tx<'_> {
    /// Notes where the home is. What pointed into its former place then points into this one.
    pub fn set_home(&mut self, home: &Path) -> Result<()> {
        if let Some(old) = self.meta::<PathBuf>(HOME)?.filter(|old| old != home) {
            self.move_effects(&old, home)?;
            for (table, key, column, rows) in [
                ("approvals", "id", "doc", "pending"),
                ("calls", "id", "doc", "open"),
                ("changes", "id", "doc", "1"),
                ("changes", "id", "reverse", "reverse IS NOT NULL"),
                ("drafts", "id", "doc", "1"),
                ("draft_effects", "id", "effect", "1"),
                ("inbox", "id", "doc", "open"),
                ("jobs", "id", "doc", "1"),
                ("meta", "key", "doc", "key GLOB 'standing/*'"),
            ] {
                let query = format!("SELECT {key}, {column} FROM {table} WHERE {rows}");
                for (id, doc) in self.rows(&query, [], |row| <(String, String)>::try_from(row))? {
                    let mut doc = serde_json::from_str(&doc)?;
                    move_paths(&mut doc, &old, home);
                    self.run(&format!("UPDATE {table} SET {column} = ? WHERE {key} = ?"), [json(&doc)?, id])?;
                }
            }
        }
        self.set_meta(HOME, &home.to_string_lossy())
    }

    /// An approval is bound to its effect by a hash. An effect that no longer matches is left to be refused.
    fn move_effects(&mut self, old: &Path, new: &Path) -> Result<()> {
        let hash = |effect: &str| hex::encode(Sha256::digest(effect));
        let query = "SELECT id, doc ->> 'effectHash', effect FROM approvals
                     WHERE effect IS NOT NULL AND doc ->> 'kind' = 'changes'";
        for (id, approved, effect) in self.rows(query, [], |row| <(String, String, String)>::try_from(row))? {
            if hash(&effect) == approved {
                let mut effect = serde_json::from_str(&effect)?;
                move_paths(&mut effect, old, new);
                let effect = json(&effect)?;
                let update =
                    "UPDATE approvals SET effect = ?, doc = json_set(doc, '$.effectHash', ?) WHERE id = ?";
                self.run(update, params![effect, hash(&effect), id])?;
            }
        }
        Ok(())
    }
}
