//! What the model is shown of the files in a conversation: each one's path, and its picture or the start of its text.

use std::collections::VecDeque;
use std::sync::Arc;

use alice_model::Block;
use alice_store::{Attachment, Record};
use parking_lot::Mutex;
use serde_json::json;

use super::images::{self, HEADER_BYTES, Image, ImageError, format_of};
use crate::chats::{Location, Uploads};
use crate::env::{Env, blocking};
use crate::text::{Decoded, decode, fenced, head};
use crate::turns::transcript::history::{self, FileSource};

/// How many of the latest images are shown, and how many while they belong to the turn in progress.
const MAX_IMAGES: usize = 4;
const MAX_IMAGES_OF_TURN: usize = 10;
const MAX_INLINE_BYTES: usize = 24 * 1024;
const MAX_CACHED_BYTES: usize = 32 << 20;
const MAX_CACHED_FILES: usize = 256;
const GONE: &str = ", which is no longer stored]";

/// What a file's bytes say that it is. Its label is only its sender's claim.
enum Content {
    Image(Result<Image, ImageError>),
    /// The start of the text, not yet scrubbed.
    Text {
        start: String,
        is_whole: bool,
        guess: Option<&'static str>,
    },
    Binary,
}

impl Content {
    fn of(bytes: &[u8]) -> Self {
        match format_of(bytes) {
            Some(format) => Self::Image(images::prepare(bytes, format)),
            None => decode(bytes).map_or(Self::Binary, |Decoded { text, guess, .. }| Self::Text {
                start: head(&text, MAX_INLINE_BYTES).to_owned(),
                is_whole: text.len() <= MAX_INLINE_BYTES,
                guess,
            }),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Image(Ok(Image { base64: text, .. })) | Self::Text { start: text, .. } => text.len(),
            Self::Image(Err(_)) | Self::Binary => 0,
        }
    }
}

pub struct Attachments {
    env: Arc<Env>,
    /// The files that were shown last, by id and the latest first, so that each is decoded once.
    recent: Mutex<VecDeque<(String, Arc<Content>)>>,
    /// Held while a file is decoded, which bounds the memory of all chats together.
    decoding: Arc<tokio::sync::Mutex<()>>,
}

impl Attachments {
    pub fn new(env: &Arc<Env>) -> Self {
        Self { env: env.clone(), recent: Mutex::default(), decoding: Arc::default() }
    }

    /// The blocks for each of the [`history::files`] of these records, in order.
    pub async fn blocks(
        &self,
        records: &[Record],
        uploads: &Uploads,
        turn: &str,
        takes_images: bool,
    ) -> Vec<Vec<Block>> {
        let (mut all, mut shown) = (Vec::new(), 0);
        for record in records.iter().rev() {
            let max_images =
                if record.turn.as_deref() == Some(turn) { MAX_IMAGES_OF_TURN } else { MAX_IMAGES };
            for (file, source) in history::files(record).into_iter().rev() {
                let location = uploads.locate(&file);
                let blocks = match self.is_image(&file).await {
                    None => vec![note(&file, &Location::Nowhere, GONE)],
                    Some(true) if !takes_images => {
                        vec![note(&file, &location, ", an image, which you cannot see]")]
                    }
                    Some(true) if shown >= max_images => {
                        let rest = format!(", no longer shown: you see only the latest {max_images} images]");
                        vec![note(&file, &location, &rest)]
                    }
                    Some(_) => self.show(&file, &location, source).await,
                };
                shown += usize::from(matches!(blocks.last(), Some(Block::Image { .. })));
                all.push(blocks);
            }
        }
        all.reverse();
        all
    }

    /// Reads only the file's first bytes. Returns `None` if the file is gone.
    async fn is_image(&self, file: &Attachment) -> Option<bool> {
        let (env, file) = (self.env.clone(), file.clone());
        let start = blocking(move || env.store.media_start(&file, HEADER_BYTES)).await.ok()?.ok()?;
        Some(format_of(&start).is_some())
    }

    async fn show(&self, file: &Attachment, location: &Location, source: FileSource) -> Vec<Block> {
        let has_path = matches!(location, Location::Path(_));
        let rest = match self.content(file).await.as_deref() {
            Some(Content::Image(Ok(Image { media_type, base64 }))) => {
                let image = Block::Image { media_type: (*media_type).into(), data: base64.clone() };
                return has_path.then(|| note(file, location, "]")).into_iter().chain([image]).collect();
            }
            Some(Content::Image(Err(error))) => format!(", an image that you cannot see, because {error}]"),
            // A tool's words stay in its result, where they cannot pass for the user's.
            Some(Content::Text { .. }) if source == FileSource::Tool => {
                ", whose text is in the result]".into()
            }
            Some(Content::Text { start, is_whole, guess }) => {
                let guess = guess.map(|name| format!(", read as {name} by a guess")).unwrap_or_default();
                let (part, text) = match is_whole {
                    true => ("", self.env.scrub(start)),
                    // A stream holds back an end that could be the first half of a secret.
                    false => (", of which this is the start", self.env.scrubber().stream().push_str(start)),
                };
                format!("{guess}{part}]\n{}", fenced("", &text))
            }
            Some(Content::Binary) if file.media_type.starts_with("image/") => {
                ", which you cannot see: it is not a PNG, JPEG, GIF, WebP or BMP image]".into()
            }
            Some(Content::Binary) if has_path => "]".into(),
            Some(Content::Binary) => ", which you cannot open]".into(),
            None => return vec![note(file, &Location::Nowhere, GONE)],
        };
        vec![note(file, location, &rest)]
    }

    async fn content(&self, file: &Attachment) -> Option<Arc<Content>> {
        let known = self.recent.lock().iter().find(|(id, _)| *id == file.id).map(|(_, known)| known.clone());
        let content = match known {
            Some(known) => known,
            None => {
                let (env, stored, decoding) =
                    (self.env.clone(), file.clone(), self.decoding.clone().lock_owned().await);
                let read = blocking(move || {
                    let _decoding = decoding;
                    Some(Content::of(&env.store.media(&stored).ok()?))
                });
                // An image decoder that panics has met a damaged file.
                Arc::new(read.await.unwrap_or(Some(Content::Image(Err(ImageError::Damaged))))?)
            }
        };
        let (mut recent, mut bytes) = (self.recent.lock(), 0);
        recent.retain(|(id, _)| *id != file.id);
        recent.push_front((file.id.clone(), content.clone()));
        recent.retain(|(_, content)| {
            bytes += content.bytes();
            bytes <= MAX_CACHED_BYTES
        });
        recent.truncate(MAX_CACHED_FILES);
        Some(content)
    }
}

/// Names a file by its path if it has one. `rest` closes the bracket.
fn note(Attachment { name, media_type, size, .. }: &Attachment, location: &Location, rest: &str) -> Block {
    let (name, remark) = match location {
        Location::Path(path) => (path, ""),
        Location::Credential => (name, "; no tool can read it, because files of that name hold credentials"),
        Location::Nowhere => (name, ""),
    };
    let (name, media_type) = (quoted(name), quoted(media_type));
    Block::Text { text: format!("[Attached: {name} ({media_type}, {size} bytes{remark}){rest}") }
}

/// The sender chose a file's name and type, so one that is more than a word is quoted and cannot end the note.
fn quoted(text: &str) -> String {
    let is_word = text.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c));
    if is_word { text.to_owned() } else { json!(text).to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::tests::Bottom;

    #[tokio::test]
    async fn a_file_is_decoded_once_and_half_a_secret_at_the_cut_is_not_shown() {
        let key = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&key, "Zq7-the-real-secret").unwrap();
        let bottom = Bottom::new(&format!("[model]\napi_key = {{ file = {:?} }}", key.path()));
        let text = format!("{} Zq7-the-real-secret and more", "x".repeat(MAX_INLINE_BYTES - 11));
        let put =
            bottom.env.store.write(move |tx| tx.put_media("web", "a.txt", "text/plain", text.as_bytes()));
        let (file, attachments) = (put.await.unwrap(), Attachments::new(&bottom.env));

        let shown = attachments.show(&file, &Location::Nowhere, FileSource::Sender).await;
        let [Block::Text { text }] = &shown[..] else { panic!() };
        assert!(text.contains("of which this is the start") && text.ends_with("xxx \n```"), "{text}");
        let first = attachments.content(&file).await.unwrap();
        assert!(Arc::ptr_eq(&first, &attachments.content(&file).await.unwrap()));

        let large = Content::Text { start: "A".repeat(MAX_CACHED_BYTES), is_whole: true, guess: None };
        attachments.recent.lock().push_front(("large".into(), Arc::new(large)));
        attachments.content(&file).await;
        assert_eq!(attachments.recent.lock().len(), 1);
    }
}
