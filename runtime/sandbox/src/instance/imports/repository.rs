//! `repository`: the Git repositories in a mount. Each function reads the disk, and so runs on a blocking thread.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::State;
use super::wit::repository::{
    Checkout, DiskState, HistoryObject, Host, HostReader, IndexEntry, Reference, Summary, TreeEntry,
};
use crate::error::Failure;
use crate::repository::{HELD_BYTES, Repository, RepositoryError, records};

pub struct Reader(Arc<Mutex<Repository>>);

async fn read<T: Send + 'static>(
    state: &mut State,
    reader: Resource<Reader>,
    work: impl FnOnce(&mut Repository) -> Result<T, RepositoryError> + Send + 'static,
) -> Result<T> {
    let repository = state.table.get(&reader)?.0.clone();
    Ok(spawn_blocking(move || work(&mut repository.lock())).await?.map_err(Failure::from)?)
}

impl Host for State {}

impl HostReader for State {
    async fn open(&mut self, folder: String) -> Result<Resource<Reader>> {
        let found = self.files.reader(folder, HELD_BYTES).await?;
        let (mount, folder) = found.ok_or_else(|| Failure::from(RepositoryError::NotOnDisk))?;
        let repository =
            spawn_blocking(move || Repository::open(mount, &folder)).await?.map_err(Failure::from)?;
        Ok(self.table.push(Reader(Arc::new(Mutex::new(repository))))?)
    }

    async fn summary(&mut self, reader: Resource<Reader>) -> Result<Summary> {
        read(self, reader, |repository| repository.summary()).await.map(Into::into)
    }

    async fn references(&mut self, reader: Resource<Reader>) -> Result<Vec<Reference>> {
        read(self, reader, |repository| repository.references()).await.map(convert_all)
    }

    async fn last_checkout(&mut self, reader: Resource<Reader>) -> Result<Option<Checkout>> {
        read(self, reader, |repository| repository.last_checkout()).await.map(|found| found.map(Into::into))
    }

    async fn find_ids(&mut self, reader: Resource<Reader>, prefix: String) -> Result<Vec<String>> {
        read(self, reader, move |repository| repository.find_ids(&prefix)).await
    }

    async fn read_object(&mut self, reader: Resource<Reader>, id: String) -> Result<HistoryObject> {
        read(self, reader, move |repository| repository.read_object(&id)).await.map(Into::into)
    }

    async fn list_tree(
        &mut self,
        reader: Resource<Reader>,
        commit: String,
        path: String,
    ) -> Result<Vec<TreeEntry>> {
        read(self, reader, move |repository| repository.list_tree(&commit, &path)).await.map(convert_all)
    }

    async fn read_file(&mut self, reader: Resource<Reader>, commit: String, path: String) -> Result<Vec<u8>> {
        read(self, reader, move |repository| repository.read_file(&commit, &path)).await
    }

    async fn list_index(&mut self, reader: Resource<Reader>) -> Result<Vec<IndexEntry>> {
        read(self, reader, Repository::list_index).await.map(convert_all)
    }

    async fn read_indexed(&mut self, reader: Resource<Reader>, path: String, stage: u8) -> Result<Vec<u8>> {
        read(self, reader, move |repository| repository.read_indexed(&path, stage)).await
    }

    async fn is_folder(&mut self, reader: Resource<Reader>, path: String) -> Result<bool> {
        read(self, reader, move |repository| repository.is_folder(&path)).await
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
