//! Typed wrappers for the imports that a tool uses.

/// What the operator configured. It needs no grant.
pub mod config {
    use serde::de::DeserializeOwned;

    use crate::bindings::imports::config;
    use crate::documents::{Context, decode};
    use crate::{Failure, Result};

    /// This addon's settings, with the manifest's defaults filled in.
    pub fn settings<T: DeserializeOwned>() -> Result<T> {
        serde_json::from_str(&config::settings())
            .map_err(|error| Failure::invalid(format!("Correct this addon's settings: {error}.")))
    }

    pub fn context() -> Result<Context> {
        decode(&config::context())
    }
}

/// A private key-value store. Grant: `store`.
pub mod store {
    use serde::Serialize;
    use serde::de::DeserializeOwned;

    use crate::bindings::imports::store;
    use crate::{Failure, Result};

    pub fn get(key: &str) -> Result<Option<Vec<u8>>> {
        Ok(store::get(key)?)
    }

    pub fn set(key: &str, value: impl AsRef<[u8]>) -> Result<()> {
        Ok(store::set(key, value.as_ref())?)
    }

    pub fn get_json<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
        let value = get(key)?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
        value.map_err(|error| Failure::failed(format!("The stored value of {key} is unreadable: {error}.")))
    }

    pub fn set_json(key: &str, value: &impl Serialize) -> Result<()> {
        set(key, serde_json::to_vec(value)?)
    }

    pub fn delete(key: &str) -> Result<()> {
        Ok(store::delete(key)?)
    }

    /// The keys that start with `prefix`, in order.
    pub fn keys(prefix: &str) -> Result<Vec<String>> {
        Ok(store::keys(prefix)?)
    }

    /// Writes `value` only if the key holds `expected`, and says whether it did. `None` stands for
    /// a key that does not exist.
    pub fn compare_and_swap(key: &str, expected: Option<&[u8]>, value: Option<&[u8]>) -> Result<bool> {
        Ok(store::compare_and_swap(key, expected, value)?)
    }
}

/// The agent's memory, within the scope of the calling chat. Grant: `memory`.
pub mod memory {
    use crate::Result;
    use crate::bindings::imports::memory;
    use crate::documents::{Excerpt, Note, decode};

    /// Stages a note and returns its id.
    pub fn save(text: &str) -> Result<String> {
        Ok(memory::save(text)?)
    }

    pub fn search(query: &str, limit: u32) -> Result<Vec<Note>> {
        decode(&memory::search(query, limit)?)
    }

    pub fn forget(id: &str) -> Result<()> {
        Ok(memory::forget(id)?)
    }

    /// Searches earlier conversations. Grant: `sessions`.
    pub fn search_sessions(query: &str, limit: u32) -> Result<Vec<Excerpt>> {
        decode(&memory::search_sessions(query, limit)?)
    }
}

/// What [`fs`](crate::fs) does not tell about files. Links are followed. Grants: `read` and `write`.
pub mod metadata {
    use std::path::Path;

    use crate::bindings::imports::metadata;
    use crate::{Result, fs};

    /// The permission bits, such as 0o644.
    pub fn mode(path: impl AsRef<Path>) -> Result<u32> {
        Ok(metadata::mode(&fs::absolute(path)?)?)
    }

    /// Stages new permission bits. Set-user-id and set-group-id are refused.
    pub fn set_mode(path: impl AsRef<Path>, mode: u32) -> Result<()> {
        Ok(metadata::set_mode(&fs::absolute(path)?, mode)?)
    }

    /// The names in a folder that its listing leaves out.
    pub fn hidden_names(folder: impl AsRef<Path>) -> Result<Vec<String>> {
        Ok(metadata::hidden_names(&fs::absolute(folder)?)?)
    }
}

/// The jobs of the calling chat. Grant: `schedule`.
pub mod schedule {
    use crate::Result;
    use crate::bindings::imports::schedule;
    use crate::documents::{Job, NewJob, decode, encode};

    pub fn add(job: &NewJob) -> Result<Job> {
        decode(&schedule::add(&encode(job))?)
    }

    pub fn jobs() -> Result<Vec<Job>> {
        decode(&schedule::jobs()?)
    }

    pub fn remove(id: &str) -> Result<()> {
        Ok(schedule::remove(id)?)
    }
}

/// Messages to the owner. Grant: `notify`.
pub mod notify {
    use crate::Result;
    use crate::bindings::imports::notify;
    use crate::documents::{Notification, encode};

    pub fn post(notification: &Notification) -> Result<()> {
        Ok(notify::post(&encode(notification))?)
    }
}

/// The skill library. Grant: `skills`.
pub mod skills {
    use crate::bindings::imports::skills;
    use crate::documents::{NewSkill, SkillFile, SkillSummary, decode, encode};
    use crate::{Result, ToolOutput};

    pub fn search(query: &str, limit: u32) -> Result<Vec<SkillSummary>> {
        decode(&skills::search(query, limit)?)
    }

    /// A skill's instructions, or its file at `path`.
    pub fn read(name: &str, path: Option<&str>) -> Result<SkillFile> {
        decode(&skills::read(name, path)?)
    }

    /// Runs a skill's script with this addon's `tools` grant.
    pub fn run(name: &str, arguments: &[String]) -> Result<ToolOutput> {
        decode(&skills::run(name, arguments)?)
    }

    /// Runs the skill's check, stages the skill if it passes, and returns the check's output.
    pub fn save(skill: &NewSkill) -> Result<String> {
        Ok(skills::save(&encode(skill))?)
    }
}

/// Other addons' tools. Grant: `tools`, which names them.
pub mod catalog {
    use crate::bindings::imports::catalog;
    use crate::documents::{Tool, decode};
    use crate::{Result, ToolOutput, Value};

    pub fn available() -> Result<Vec<Tool>> {
        decode(&catalog::available()?)
    }

    pub fn invoke(name: &str, arguments: &Value) -> Result<ToolOutput> {
        decode(&catalog::invoke(name, &arguments.to_string())?)
    }
}
