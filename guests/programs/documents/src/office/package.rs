//! The parts of an Office file, and the relationships between them.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, BufReader, Cursor, Read};

use zip::ZipArchive;

use super::xml::{Element, Xml};
use crate::contains;
use crate::error::{Error, Result};

/// Real XML packs to a tenth or a fiftieth of its size.
const MAX_PACKING_RATIO: u64 = 300;
/// Opening a part takes about as long as parsing this much.
const BYTES_PER_OPENING: u64 = 1000;
/// An element takes about as long as this many bytes, however short it is.
const BYTES_PER_ELEMENT: u64 = 16;

/// Counts the XML that is unpacked, whatever sizes the archive states.
pub struct Budget {
    max: u64,
    used: Cell<u64>,
    elements: Cell<u64>,
}

impl Budget {
    pub fn check(&self) -> Result<()> {
        let cost = self.used.get().max(self.elements.get() * BYTES_PER_ELEMENT);
        if cost > self.max { Err(Error::TooMuchXml) } else { Ok(()) }
    }

    pub fn count_element(&self) {
        self.elements.set(self.elements.get() + 1);
    }

    fn spend(&self, bytes: u64) {
        self.used.set(self.used.get() + bytes);
    }
}

struct Metered<'a, R>(R, &'a Budget);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.check().map_err(io::Error::other)?;
        self.0.read(buffer).inspect(|length| self.1.spend(*length as u64))
    }
}

pub struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    /// Each entry's index by its name in lower case, since the names of parts ignore case.
    entries: HashMap<String, usize>,
    budget: Budget,
}

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8], max_xml_bytes: u64) -> Result<Self> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(|_| {
            let marks: [&[u8]; 3] = [b"[Content_Types].xml", b"_rels/", b"docProps/"];
            let is_office = marks.iter().any(|mark| contains(bytes, mark));
            if is_office { Error::Truncated } else { Error::NoDocument }
        })?;
        let names = archive.file_names_raw().map(|name| String::from_utf8_lossy(name).replace('\\', "/"));
        let entries = names.enumerate().map(|(index, name)| (name.to_lowercase(), index)).collect();
        Ok(Self {
            archive,
            entries,
            budget: Budget { max: max_xml_bytes, used: Cell::new(0), elements: Cell::new(0) },
        })
    }

    /// Runs `read` on the XML of the part at `path`.
    pub fn stream<T>(&self, path: &str, read: impl FnOnce(&mut Xml) -> Result<T>) -> Result<T> {
        let missing = || Error::damaged(format!("{path} is missing"));
        let index = *self.entries.get(&path.to_lowercase()).ok_or_else(missing)?;
        let mut archive = self.archive.clone();
        let entry = archive.by_index(index).map_err(|error| match error {
            zip::result::ZipError::UnsupportedArchive(zip::result::ZipError::PASSWORD_REQUIRED) => {
                Error::Encrypted
            }
            error => Error::damaged(format!("{path}: {error}")),
        })?;
        if entry.size() > self.budget.max && entry.size() / MAX_PACKING_RATIO > entry.compressed_size() {
            return Err(Error::ZipBomb(entry.size()));
        }
        if entry.size() <= self.budget.max {
            // Only reading to the end verifies the checksum, and damaged bytes can still be valid XML.
            let mut copy = self.archive.clone();
            let mut whole = copy.by_index(index).map_err(Error::damaged)?.take(self.budget.max + 1);
            io::copy(&mut whole, &mut io::sink())
                .map_err(|error| Error::damaged(format!("{path}: {error}")))?;
        }
        self.budget.spend(BYTES_PER_OPENING);
        let mut source = BufReader::new(Metered(entry, &self.budget));
        read(&mut Xml::new(Box::new(&mut source), path, &self.budget))
    }

    pub fn tree(&self, path: &str) -> Result<Element> {
        self.stream(path, |xml| xml.root().and_then(|root| xml.complete(root)))
    }

    /// The empty path stands for the package itself.
    pub fn part(&'a self, path: &str) -> Result<Part<'a>> {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let (list, mut relationships) = (format!("{folder}_rels/{name}.rels"), Vec::new());
        if self.entries.contains_key(&list.to_lowercase()) {
            for element in self.tree(&list)?.all("Relationship") {
                let [id, kind, target, mode] = ["Id", "Type", "Target", "TargetMode"]
                    .map(|name| element.attribute(name).unwrap_or_default());
                relationships.push(Relationship {
                    id: id.into(),
                    kind: kind.rsplit('/').next().unwrap_or_default().into(),
                    target: if mode == "External" { target.into() } else { resolve(folder, &target) },
                });
            }
        }
        Ok(Part { package: self, path: path.into(), relationships })
    }
}

fn resolve(folder: &str, target: &str) -> String {
    let mut path = Vec::new();
    let folder = if target.starts_with('/') { "" } else { folder };
    for name in folder.split('/').chain(target.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(path.pop()),
            _ => path.push(name),
        }
    }
    path.join("/")
}

struct Relationship {
    id: String,
    /// The last word of its type, such as `styles`.
    kind: String,
    /// A part's path, or an address outside the file.
    target: String,
}

pub struct Part<'a> {
    pub package: &'a Package<'a>,
    pub path: String,
    relationships: Vec<Relationship>,
}

impl Part<'_> {
    /// The paths of the parts of one kind that this one refers to.
    pub fn related(&self, kind: &'static str) -> impl Iterator<Item = &str> {
        self.relationships.iter().filter(move |found| found.kind == kind).map(|found| found.target.as_str())
    }

    pub fn related_tree(&self, kind: &'static str) -> Result<Option<Element>> {
        self.related(kind).next().map(|path| self.package.tree(path)).transpose()
    }

    /// What an attribute such as `r:id` refers to.
    pub fn target(&self, element: &Element, attribute: &str) -> Option<&str> {
        let id = element.prefixed_attribute(attribute)?;
        self.relationships.iter().find(|found| found.id == id).map(|found| found.target.as_str())
    }

    pub fn required_target(&self, element: &Element, attribute: &str) -> Result<&str> {
        let missing = || Error::damaged(format!("{} refers to a part that is missing", self.path));
        self.target(element, attribute).ok_or_else(missing)
    }
}
