//! The `objects` folder: finds an object, loose or packed, within limits on memory and work.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::sync::Arc;

use flate2::read::ZlibDecoder;

use super::error::{RepositoryError, Result};
use super::git_folder::read_file;
use super::object::{Object, ObjectId, ObjectKind, take_until};
use super::pack::{Content, Pack, PackEntry, apply_delta};
use super::{MAX_OBJECT_BYTES, OBJECT_TOO_LARGE};
use crate::files::MountReader;

pub(super) const MAX_CACHE_BYTES: usize = 16 << 20;
const MAX_PACKS: usize = 1024;
const MAX_FOUND_IDS: usize = 64;
/// Git itself makes no chain longer than 4,095.
const MAX_DELTA_DEPTH: usize = 5000;
/// The most that one request may decompress and copy, so that it ends soon after its call is stopped.
const MAX_WORK_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum CacheKey {
    Id(ObjectId),
    Packed { pack: usize, offset: u64 },
}

pub(super) struct ObjectStore {
    mount: MountReader,
    folder: String,
    packs: Vec<Pack>,
    cache: HashMap<CacheKey, Arc<Object>>,
    cache_bytes: usize,
    work_bytes: u64,
}

impl ObjectStore {
    pub fn open(mount: MountReader, folder: String) -> Result<Self> {
        if read_file(&mount, &format!("{folder}/info/alternates"))?.is_some_and(|list| !list.is_empty()) {
            return Err(RepositoryError::Unsupported("a repository that borrows objects through alternates"));
        }
        let names: BTreeSet<_> = mount.list(&format!("{folder}/pack"))?.into_iter().collect();
        let stems = names.iter().filter_map(|name| name.strip_suffix(".idx"));
        let stems: Vec<_> = stems.filter(|stem| names.contains(&format!("{stem}.pack"))).collect();
        if stems.len() > MAX_PACKS {
            return Err(RepositoryError::TooLarge { what: "number of packs", limit: "1,024" });
        }
        let packs = stems.iter().map(|stem| Pack::open(&mount, &format!("{folder}/pack/{stem}")));
        let packs = packs.collect::<Result<_>>()?;
        Ok(Self { mount, folder, packs, cache: HashMap::new(), cache_bytes: 0, work_bytes: 0 })
    }

    pub fn start_request(&mut self) {
        self.work_bytes = 0;
    }

    pub fn packed_objects(&self) -> u64 {
        self.packs.iter().map(Pack::object_count).sum()
    }

    pub fn find_ids(&self, prefix: &str) -> Result<Vec<String>> {
        let range = ObjectId::parse(format!("{prefix:0<40}")).zip(ObjectId::parse(format!("{prefix:f<40}")));
        let (first, last) = range
            .filter(|_| prefix.len() >= 4)
            .ok_or(RepositoryError::Invalid("a prefix has 4 to 40 hexadecimal digits"))?;
        let byte = hex::encode(&first.0[..1]);
        let loose = self.mount.list(&format!("{}/{byte}", self.folder))?;
        let loose = loose.iter().filter_map(|name| ObjectId::parse(format!("{byte}{name}")));
        let mut ids: BTreeSet<_> = loose.filter(|id| (first..=last).contains(id)).collect();
        for pack in &self.packs {
            ids.extend(pack.ids_between(&self.mount, [first, last], MAX_FOUND_IDS)?);
        }
        Ok(ids.iter().take(MAX_FOUND_IDS).map(ObjectId::to_string).collect())
    }

    pub fn read(&mut self, id: ObjectId) -> Result<Arc<Object>> {
        if let Some(object) = self.cache.get(&CacheKey::Id(id)) {
            return Ok(object.clone());
        }
        let mut offsets =
            self.packs.iter().map(|pack| pack.offset_of(&self.mount, id).transpose()).enumerate();
        let object = match offsets.find_map(|(pack, offset)| Some((pack, offset?))) {
            Some((pack, offset)) => self.read_packed(pack, offset?)?,
            None => Arc::new(self.read_loose(id)?),
        };
        self.keep(CacheKey::Id(id), &object);
        Ok(object)
    }

    fn read_loose(&mut self, id: ObjectId) -> Result<Object> {
        const DAMAGED: RepositoryError = RepositoryError::Damaged("loose object");
        let digits = id.to_string();
        let compressed =
            read_file(&self.mount, &format!("{}/{}/{}", self.folder, &digits[..2], &digits[2..]))?;
        let compressed = compressed.ok_or(RepositoryError::MissingObject(digits))?;
        let mut data = Vec::new();
        let mut decoder = ZlibDecoder::new(compressed.as_slice()).take(MAX_OBJECT_BYTES + 32);
        decoder.read_to_end(&mut data).map_err(|_| DAMAGED)?;
        self.spend((compressed.len() + data.len()) as u64)?;

        let mut rest = data.as_slice();
        let kind = match take_until(&mut rest, b' ') {
            Some(b"commit") => ObjectKind::Commit,
            Some(b"tree") => ObjectKind::Tree,
            Some(b"blob") => ObjectKind::Blob,
            Some(b"tag") => ObjectKind::Tag,
            _ => return Err(DAMAGED),
        };
        let size = take_until(&mut rest, 0).and_then(|size| str::from_utf8(size).ok()?.parse::<u64>().ok());
        match size {
            Some(size) if size > MAX_OBJECT_BYTES => Err(OBJECT_TOO_LARGE),
            Some(size) if size == rest.len() as u64 => {
                let header = data.len() - rest.len();
                data.drain(..header);
                Ok(Object { kind, data })
            }
            _ => Err(DAMAGED),
        }
    }

    /// Follows the deltas down to a whole or cached object, and then applies them one at a time.
    fn read_packed(&mut self, pack: usize, mut offset: u64) -> Result<Arc<Object>> {
        const DAMAGED: RepositoryError = RepositoryError::Damaged("chain of deltas");
        let file = self.packs[pack].open_data(&self.mount)?;
        let mut deltas = Vec::new();
        let mut object = loop {
            if let Some(object) = self.cache.get(&CacheKey::Packed { pack, offset }) {
                break object.clone();
            }
            let entry = PackEntry::read(&file, offset)?;
            let base = match entry.content {
                Content::Whole(kind) => {
                    let (data, compressed) = entry.inflate(&file)?;
                    self.spend(compressed + data.len() as u64)?;
                    let object = Arc::new(Object { kind, data });
                    self.keep(CacheKey::Packed { pack, offset }, &object);
                    break object;
                }
                _ if deltas.len() == MAX_DELTA_DEPTH => return Err(DAMAGED),
                Content::DeltaOfOffset(base) => base,
                Content::DeltaOfId(id) => self.packs[pack].offset_of(&self.mount, id)?.ok_or(DAMAGED)?,
            };
            deltas.push((offset, entry));
            offset = base;
        };
        for (offset, entry) in deltas.into_iter().rev() {
            let (delta, compressed) = entry.inflate(&file)?;
            object = Arc::new(Object { kind: object.kind, data: apply_delta(&object.data, &delta)? });
            self.spend(compressed + (delta.len() + object.data.len()) as u64)?;
            self.keep(CacheKey::Packed { pack, offset }, &object);
        }
        Ok(object)
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        self.work_bytes += bytes;
        if self.work_bytes > MAX_WORK_BYTES {
            return Err(RepositoryError::TooLarge { what: "data for one request", limit: "2 GiB" });
        }
        Ok(())
    }

    /// A full cache is emptied.
    fn keep(&mut self, key: CacheKey, object: &Arc<Object>) {
        let bytes = object.data.capacity() + 128;
        if bytes > MAX_CACHE_BYTES / 4 {
            return;
        }
        if self.cache_bytes + bytes > MAX_CACHE_BYTES {
            (self.cache, self.cache_bytes) = (HashMap::new(), 0);
        }
        self.cache_bytes += bytes;
        self.cache.insert(key, object.clone());
    }
}
