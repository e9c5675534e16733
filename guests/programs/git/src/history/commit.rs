//! Commits, tags and the people in them.

use gix_actor::SignatureRef;
use gix_date::Time;
use gix_object::bstr::ByteSlice;
use gix_object::{CommitRef, TagRef};

use crate::error::{Error, Result};
use crate::repo::{HASH, ObjectId, Repo};

#[derive(Clone)]
pub struct Person {
    pub name: String,
    pub email: String,
    pub time: Time,
}

pub struct Commit {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    pub author: Person,
    pub committer: Person,
    pub message: String,
}

pub struct Tag {
    pub name: String,
    pub target: ObjectId,
    pub tagger: Option<Person>,
    /// With its signature.
    pub message: String,
}

/// As in Git, text that is not UTF-8 is taken for Latin-1.
fn decode(bytes: &[u8]) -> String {
    bytes.to_str().map_or_else(|_| bytes.iter().copied().map(char::from).collect(), str::to_owned)
}

impl From<SignatureRef<'_>> for Person {
    fn from(signature: SignatureRef<'_>) -> Self {
        let time = gix_date::parse_header(signature.time).unwrap_or_default();
        Self { name: decode(signature.name.trim()), email: decode(signature.email), time }
    }
}

impl Commit {
    /// A shallow clone lacks the parents of its oldest commits.
    pub fn parse(id: ObjectId, data: &[u8], is_shallow: bool) -> Result<Self> {
        let commit = CommitRef::from_bytes(data, HASH).map_err(Error::other)?;
        Ok(Self {
            id,
            tree: commit.tree(),
            parents: commit.parents().filter(|_| !is_shallow).collect(),
            author: commit.author().map_err(Error::other)?.into(),
            committer: commit.committer().map_err(Error::other)?.into(),
            message: decode(commit.message),
        })
    }

    pub fn time(&self) -> i64 {
        self.committer.time.seconds
    }

    /// The message's lines from the first that is not blank, without spaces at their ends.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.message.lines().map(str::trim_ascii_end).skip_while(|line| line.is_empty())
    }

    /// The first paragraph, on one line.
    pub fn subject(&self) -> String {
        self.lines().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    pub fn body(&self) -> String {
        let is_blank = |line: &&str| line.trim_ascii().is_empty();
        let lines = self.message.split_inclusive('\n').skip_while(is_blank);
        lines.skip_while(|line| !is_blank(line)).skip_while(is_blank).collect()
    }
}

impl Tag {
    pub fn parse(data: &[u8]) -> Result<Self> {
        let tag = TagRef::from_bytes(data, HASH).map_err(Error::other)?;
        Ok(Self {
            name: decode(tag.name),
            target: tag.target(),
            tagger: tag.tagger().map_err(Error::other)?.map(Person::from),
            message: data.split_once_str("\n\n").map(|(_, message)| decode(message)).unwrap_or_default(),
        })
    }
}

/// The proper names and addresses that `.mailmap` gives.
pub struct Mailmap(gix_mailmap::Snapshot);

impl Mailmap {
    pub fn read(repo: &Repo) -> Self {
        Self(gix_mailmap::Snapshot::from_bytes(&std::fs::read(repo.absolute(".mailmap")).unwrap_or_default()))
    }

    pub fn resolve(&self, person: &Person) -> Person {
        let signature =
            SignatureRef { name: person.name.as_str().into(), email: person.email.as_str().into(), time: "" };
        let Some(proper) = self.0.try_resolve_ref(signature) else { return person.clone() };
        Person {
            name: proper.name.unwrap_or(signature.name).to_string(),
            email: proper.email.unwrap_or(signature.email).to_string(),
            time: person.time,
        }
    }
}
