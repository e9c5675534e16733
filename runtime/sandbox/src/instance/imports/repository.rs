//! `repository`: the Git repositories in a mount. Each function reads the disk, and so runs on a blocking thread.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::State;
use super::wit::repository::{
    Checkout, DiskState, HistoryObject, Host, HostReader, IndexEntry, Reference, Summary, TreeEntry,
};
use crate::denial::Denials;
use crate::error::Failure;
use crate::instance::Recorder;
use crate::repository::{HELD_BYTES, Repository, RepositoryError, records};
use crate::tape::Blob;

pub struct Reader {
    /// As the guest named it.
    folder: String,
    /// A replay has none.
    repository: Option<Arc<Mutex<Repository>>>,
}

/// Gets an answer through the call's tape, if it has one.
async fn ask<T: Serialize + DeserializeOwned>(
    (recorder, denials): (Option<Recorder>, Denials),
    (function, request): (&str, Value),
    live: impl Future<Output = Result<T, Failure>>,
) -> Result<T> {
    let Some(tape) = recorder.as_ref().map(Recorder::tape) else { return Ok(live.await?) };
    let answer = tape.ask(&format!("repository.{function}"), &request, live).await;
    // An excluded path also leaves a denial.
    if answer.as_ref().is_err_and(|failure| failure.code == "denied") {
        let denial = tape.ask("repository.denial", &request, async { Ok(denials.last()) }).await;
        denial.ok().flatten().into_iter().for_each(|denial| denials.record(denial));
    }
    Ok(answer?)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, RepositoryError> + Send + 'static,
) -> Result<T, Failure> {
    Ok(spawn_blocking(work).await.map_err(|panic| Failure::new("internal", panic))??)
}

async fn read<T: Serialize + DeserializeOwned + Send + 'static>(
    state: &mut State,
    reader: Resource<Reader>,
    (function, arguments): (&str, Value),
    work: impl FnOnce(&mut Repository) -> Result<T, RepositoryError> + Send + 'static,
) -> Result<T> {
    let Reader { folder, repository } = state.table.get(&reader)?;
    let (request, repository) = (json!([folder, arguments]), repository.clone());
    let live = blocking(move || work(&mut repository.ok_or(RepositoryError::NotOnDisk)?.lock()));
    ask((state.call.recorder.clone(), state.environment.denials.clone()), (function, request), live).await
}

impl Host for State {}

impl HostReader for State {
    async fn open(&mut self, folder: String) -> Result<Resource<Reader>> {
        let found = self.files.reader(folder.clone(), HELD_BYTES).await?;
        let mut repository = None;
        let live = async {
            let (mount, inside) = found.ok_or(RepositoryError::NotOnDisk)?;
            repository =
                Some(Arc::new(Mutex::new(blocking(move || Repository::open(mount, &inside)).await?)));
            Ok(())
        };
        ask((self.call.recorder.clone(), self.environment.denials.clone()), ("open", json!(folder)), live)
            .await?;
        Ok(self.table.push(Reader { folder, repository })?)
    }

    async fn summary(&mut self, reader: Resource<Reader>) -> Result<Summary> {
        read(self, reader, ("summary", json!([])), |repository| repository.summary()).await.map(Into::into)
    }

    async fn references(&mut self, reader: Resource<Reader>) -> Result<Vec<Reference>> {
        read(self, reader, ("references", json!([])), |repository| repository.references())
            .await
            .map(convert_all)
    }

    async fn last_checkout(&mut self, reader: Resource<Reader>) -> Result<Option<Checkout>> {
        let found = read(self, reader, ("last-checkout", json!([])), |repository| repository.last_checkout());
        Ok(found.await?.map(Into::into))
    }

    async fn find_ids(&mut self, reader: Resource<Reader>, prefix: String) -> Result<Vec<String>> {
        read(self, reader, ("find-ids", json!([prefix])), move |repository| repository.find_ids(&prefix))
            .await
    }

    async fn read_object(&mut self, reader: Resource<Reader>, id: String) -> Result<HistoryObject> {
        let asked = ("read-object", json!([id]));
        read(self, reader, asked, move |repository| repository.read_object(&id)).await.map(Into::into)
    }

    async fn list_tree(
        &mut self,
        reader: Resource<Reader>,
        commit: String,
        path: String,
    ) -> Result<Vec<TreeEntry>> {
        let asked = ("list-tree", json!([commit, path]));
        read(self, reader, asked, move |repository| repository.list_tree(&commit, &path))
            .await
            .map(convert_all)
    }

    async fn read_file(&mut self, reader: Resource<Reader>, commit: String, path: String) -> Result<Vec<u8>> {
        let asked = ("read-file", json!([commit, path]));
        Ok(read(self, reader, asked, move |repository| repository.read_file(&commit, &path).map(Blob))
            .await?
            .0)
    }

    async fn list_index(&mut self, reader: Resource<Reader>) -> Result<Vec<IndexEntry>> {
        read(self, reader, ("list-index", json!([])), Repository::list_index).await.map(convert_all)
    }

    async fn read_indexed(&mut self, reader: Resource<Reader>, path: String, stage: u8) -> Result<Vec<u8>> {
        let asked = ("read-indexed", json!([path, stage]));
        Ok(read(self, reader, asked, move |repository| repository.read_indexed(&path, stage).map(Blob))
            .await?
            .0)
    }

    async fn is_folder(&mut self, reader: Resource<Reader>, path: String) -> Result<bool> {
        read(self, reader, ("is-folder", json!([path])), move |repository| repository.is_folder(&path)).await
    }

    async fn drop(&mut self, reader: Resource<Reader>) -> Result<()> {
        self.table.delete(reader)?;
        Ok(())
    }
}

fn convert_all<T: Into<U>, U>(records: Vec<T>) -> Vec<U> {
    records.into_iter().map(Into::into).collect()
}

/// Converts a record into the WIT's one of the same name.
macro_rules! convert {
    ($name:ident: $($field:ident)* $(; $optional:ident)?) => {
        impl From<records::$name> for $name {
            fn from(record: records::$name) -> Self {
                Self { $($field: record.$field,)* $($optional: record.$optional.map(Into::into))? }
            }
        }
    };
}

convert!(Summary: root prefix file_mode symlinks ignore_case quote_path auto_crlf exclude_patterns attribute_patterns
    shallow operation packed_objects);
convert!(Reference: name target upstream is_checked_out);
convert!(Checkout: name id);
convert!(TreeEntry: name mode id is_hidden);
convert!(IndexEntry: path mode id stage size modified intent_to_add assume_unchanged; hidden);

impl From<records::HistoryObject> for HistoryObject {
    fn from(object: records::HistoryObject) -> Self {
        match object {
            records::HistoryObject::Commit(data) => Self::Commit(data),
            records::HistoryObject::Tag(data) => Self::Tag(data),
        }
    }
}

impl From<records::DiskState> for DiskState {
    fn from(state: records::DiskState) -> Self {
        match state {
            records::DiskState::Unchanged => Self::Unchanged,
            records::DiskState::Modified => Self::Modified,
            records::DiskState::Missing => Self::Missing,
            records::DiskState::Unknown => Self::Unknown,
        }
    }
}
