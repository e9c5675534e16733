//! The `store` import: quotas, and writes that commit together or not at all.

use std::collections::BTreeMap;

use alice_store::{Db, Tx};
use serde::{Deserialize, Serialize};

use crate::config::AddonConfig;
use crate::error::{AgentError, Result};

const MAX_KEY_BYTES: usize = 512;
/// Counted for each entry, so that empty values cannot be hoarded.
const ENTRY_OVERHEAD: u32 = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Write {
    /// What the store held when the call first touched this key.
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

/// One addon's store in one scope, with writes that have not been committed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedStore {
    addon: String,
    scope: String,
    quota: u64,
    writes: BTreeMap<String, Write>,
    /// Each key is read once, so that a write after a read notices another call's write in between.
    #[serde(skip)]
    read: BTreeMap<String, Option<Vec<u8>>>,
}

impl StagedStore {
    pub fn new(addon: &AddonConfig, scope: &str) -> Self {
        let (writes, read) = Default::default();
        Self { addon: addon.name.clone(), scope: scope.into(), quota: addon.store_quota, writes, read }
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub fn emptied(&self) -> Self {
        Self { writes: BTreeMap::new(), ..self.clone() }
    }

    /// Goes on from `applied`, an earlier state of these writes that has been committed.
    pub fn subtract(&mut self, applied: &Self) {
        for (key, Write { before, after: committed }) in &applied.writes {
            let after = self.writes.remove(key).map_or_else(|| before.clone(), |write| write.after);
            if after != *committed {
                self.writes.insert(key.clone(), Write { before: committed.clone(), after });
            }
        }
    }

    pub fn keys(&self, db: &Db, prefix: &str) -> Result<Vec<String>> {
        let mut keys = db.keys(&self.addon, &self.scope, prefix)?;
        keys.retain(|key| !self.writes.contains_key(key));
        let written =
            self.writes.iter().filter(|(key, write)| key.starts_with(prefix) && write.after.is_some());
        keys.extend(written.map(|(key, _)| key.clone()));
        keys.sort();
        Ok(keys)
    }

    pub fn compare_and_swap(
        &mut self,
        db: &Db,
        key: String,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Result<bool> {
        if self.get(db, &key)? != expected {
            return Ok(false);
        }
        self.put(db, key, value).map(|()| true)
    }

    pub fn get(&mut self, db: &Db, key: &str) -> Result<Option<Vec<u8>>> {
        if let Some(known) = self.writes.get(key).map(|write| &write.after).or(self.read.get(key)) {
            return Ok(known.clone());
        }
        let value = db.get(&self.addon, &self.scope, key)?;
        // Look-ups of keys that do not exist are not bounded by the quota.
        if value.is_some() || key.len() <= MAX_KEY_BYTES && self.read.len() < 1024 {
            self.read.insert(key.to_owned(), value.clone());
        }
        Ok(value)
    }

    pub fn put(&mut self, db: &Db, key: String, after: Option<Vec<u8>>) -> Result<()> {
        if key.len() > MAX_KEY_BYTES {
            return Err(AgentError::Invalid(format!("a key can be at most {MAX_KEY_BYTES} bytes long")));
        }
        let current = self.get(db, &key)?;
        let earlier = self.writes.remove(&key);
        let before = earlier.as_ref().map_or(current, |write| write.before.clone());
        if before != after {
            self.writes.insert(key.clone(), Write { before, after });
        }
        self.check_quota(db).inspect_err(|_| {
            self.writes.remove(&key);
            self.writes.extend(earlier.map(|write| (key, write)));
        })
    }

    fn check_quota(&self, db: &Db) -> Result<()> {
        let size = |key: &str, value: &Option<Vec<u8>>| {
            value.as_ref().map_or(0, |value| (key.len() + value.len()) as u64 + u64::from(ENTRY_OVERHEAD))
        };
        let freed: u64 = self.writes.iter().map(|(key, write)| size(key, &write.before)).sum();
        let added: u64 = self.writes.iter().map(|(key, write)| size(key, &write.after)).sum();
        if added > freed
            && db.stored_bytes(&self.addon, &self.scope, ENTRY_OVERHEAD)? + added - freed > self.quota
        {
            return Err(AgentError::Quota(format!(
                "the store is full at {} bytes; raise limits.store under [addons.{}] in alice.toml",
                self.quota, self.addon
            )));
        }
        Ok(())
    }

    /// Fails if another call has written one of these keys meanwhile.
    pub fn check(&self, db: &Db) -> Result<()> {
        for (key, write) in &self.writes {
            if db.get(&self.addon, &self.scope, key)? != write.before {
                return Err(AgentError::Conflict(format!(
                    "another call changed the store of `{}`; try again",
                    self.addon
                )));
            }
        }
        self.check_quota(db)
    }

    pub fn commit(&self, tx: &mut Tx) -> alice_store::Result<()> {
        self.writes
            .iter()
            .try_for_each(|(key, write)| tx.put(&self.addon, &self.scope, key, write.after.as_deref()))
    }
}
