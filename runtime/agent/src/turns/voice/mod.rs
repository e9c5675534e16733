//! Transcribes the recordings that come with a message.
//!
//! A transcript is kept beside the message's text, which alone can be a command or hold a typed address.

mod allowance;

use std::sync::Arc;
use std::time::Duration;

use alice_documents::EventKind;
use alice_model::{AudioFormat, Block, Progress, Recording, TranscribeError};
use alice_store::{Attachment, ChatId, Delivery, Heard, Transcription, Turn, new_id};
use tokio::sync::Mutex;

use super::pass::{Ending, Halt, Pass};
use crate::channels::deliveries;
use crate::env::{Env, blocking};
use crate::models::Models;
use allowance::Allowance;

const MAX_LENGTH: Duration = Duration::from_mins(20);
const MAX_STRANGERS_LENGTH: Duration = Duration::from_mins(5);
/// Whisper takes about as long for a shorter recording, so each counts as this at least.
const MIN_COUNTED: Duration = Duration::from_secs(20);
/// The sender of a file with such a name is told if its bytes are no recording.
const EXTENSIONS: [&str; 9] = ["aac", "amr", "flac", "m4a", "mp3", "oga", "ogg", "opus", "wav"];

#[derive(Debug, thiserror::Error)]
enum VoiceError {
    #[error(transparent)]
    Transcribe(#[from] TranscribeError),
    #[error(
        "this chat has sent all the recordings that I take in an hour. Type your message, or send it later"
    )]
    Quota,
    #[error("{0}")]
    Setup(String),
}

pub struct Voice {
    env: Arc<Env>,
    models: Arc<Models>,
    /// Held while a child process works, which bounds CPU and memory. The owner never waits for a stranger.
    owners_lane: Mutex<()>,
    strangers_lane: Mutex<()>,
    allowance: Allowance,
}

impl Voice {
    pub fn new(env: &Arc<Env>, models: &Arc<Models>) -> Self {
        let (owners_lane, strangers_lane, allowance) = Default::default();
        Self { env: env.clone(), models: models.clone(), owners_lane, strangers_lane, allowance }
    }

    /// Stores each result with the turn as it comes, so that a restart repeats none. `begin` is called before each.
    pub(super) async fn transcribe(&self, pass: &mut Pass, begin: impl Fn(&mut Pass)) -> Result<(), Halt> {
        if pass.turn().recorded {
            return Ok(());
        }
        for file in pass.turn().message.attachments.clone() {
            if pass.turn().transcriptions.iter().any(|done| done.attachment == file.id) {
                continue;
            }
            let (env, stored) = (self.env.clone(), file.clone());
            let start = blocking(move || env.store.media_start(&stored, AudioFormat::HEADER_BYTES)).await;
            let Ok(Ok(start)) = start else { continue };
            let result = match AudioFormat::of(&start) {
                Some(format) => {
                    begin(pass);
                    pass.cancel.run(self.listen(pass, &file, format)).await?
                }
                None if is_labelled_sound(&file) => {
                    let cause = if start.is_empty() { "it is empty" } else { "its format is unknown" };
                    Err(TranscribeError::Unreadable(cause.into()).into())
                }
                None => continue,
            };
            let Some(heard) = self.heard(pass.turn(), &file, result) else { continue };
            pass.transcript.turn.transcriptions.push(Transcription {
                attachment: file.id,
                name: file.name,
                heard,
            });
            pass.transcript.append(Vec::new()).await?;
        }
        Ok(())
    }

    async fn listen(
        &self,
        pass: &Pass,
        file: &Attachment,
        format: AudioFormat,
    ) -> Result<String, VoiceError> {
        let transcriber = self.models.current().voice.transcriber.clone();
        let transcriber = transcriber.map_err(|error| VoiceError::Setup(error.to_string()))?;
        let (turn, path) = (pass.turn(), self.env.store.media_path(file));
        let (lane, max_length) = match is_owners(turn) {
            true => (&self.owners_lane, MAX_LENGTH),
            false => (&self.strangers_lane, MAX_STRANGERS_LENGTH),
        };
        let recording = Recording { path: &path, format, max_length };
        let show = |text: String| pass.progress.show(EventKind::Status { text });

        self.spend(turn, MIN_COUNTED)?;
        show("Listening to the recording".into());
        let length = {
            let _lane = lane.lock().await;
            transcriber.inspect(&recording).await?
        };
        self.spend(turn, length.saturating_sub(MIN_COUNTED))?;
        if let Some(size) = transcriber.pending_download() {
            self.announce_download(turn, &size);
            // The details name a folder of this machine.
            let progress = |progress| match progress {
                Progress::Status(text) if turn.conversation.owner => show(text),
                _ => show(format!("Downloading the speech model, {size}")),
            };
            transcriber.prepare(&progress).await?;
            show("Listening to the recording".into());
        }
        let _lane = lane.lock().await;
        Ok(transcriber.transcribe(&recording).await?)
    }

    /// A group's topics share its allowance.
    fn spend(&self, turn: &Turn, length: Duration) -> Result<(), VoiceError> {
        let ChatId { connector, chat } = turn.chat();
        let group = ChatId::new(connector, turn.conversation.parent_chat.as_ref().unwrap_or(chat));
        let fits = is_owners(turn) || self.allowance.spend(&group, length, self.env.now());
        if fits { Ok(()) } else { Err(VoiceError::Quota) }
    }

    /// Sends a message of its own, since not every connector shows a status. A caller who follows the chat sees that.
    fn announce_download(&self, turn: &Turn, size: &str) {
        if turn.message.subscribed {
            return;
        }
        let text = format!(
            "To understand recordings I need a speech model, which is a one-time download of {size}. That can \
             take a few minutes, and then I will answer."
        );
        let (channel, delivery) =
            (turn.chat().connector.clone(), Delivery { id: new_id(), ..deliveries::reply(turn, text) });
        self.env.store.post(move |tx| deliveries::enqueue(tx, &channel, delivery, Vec::new()));
    }

    /// `None` for a video in which nothing is said, which is a file like any other.
    fn heard(&self, turn: &Turn, file: &Attachment, result: Result<String, VoiceError>) -> Option<Heard> {
        let problem = match result {
            Ok(words) => return Some(Heard::Words(self.env.scrub(&words))),
            Err(VoiceError::Transcribe(TranscribeError::NoSound)) if !is_labelled_sound(file) => return None,
            Err(VoiceError::Transcribe(TranscribeError::NoSpeech)) if is_labelled_film(file) => return None,
            Err(VoiceError::Transcribe(error)) if error.blames_recording() => error.to_string(),
            Err(error @ VoiceError::Quota) => error.to_string(),
            Err(error) => {
                let cause = self.env.scrub(&error.to_string());
                tracing::warn!(chat = %turn.chat(), "a recording was not transcribed: {cause}");
                match turn.conversation.owner {
                    true => cause,
                    false => "I cannot listen to recordings at the moment. Type your message instead".into(),
                }
            }
        };
        Some(Heard::Problem(problem))
    }
}

/// Ends her answer with what went wrong with each recording, whatever the model has made of it.
pub(super) fn add_problems(turn: &Turn, ending: &mut Ending) {
    let Ending::Answered { content, .. } = ending else { return };
    for Transcription { name, heard, .. } in &turn.transcriptions {
        if let Heard::Problem(problem) = heard {
            // The sender chose the name, which must not become markup.
            let name = name.replace('`', "'");
            content.push(Block::Text { text: format!("(I could not transcribe `{name}`: {problem}.)") });
        }
    }
}

/// Also in a group, which is not the owner's chat.
fn is_owners(turn: &Turn) -> bool {
    turn.conversation.owner || turn.is_typed_by_owner
}

fn is_labelled_sound(file: &Attachment) -> bool {
    let extension = file.name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
    // A playlist is text, although its type is `audio/x-mpegurl`.
    file.media_type.starts_with("audio/") && !file.media_type.contains("mpegurl")
        || extension.is_some_and(|extension| EXTENSIONS.contains(&&*extension))
}

/// Browsers call any WebM a video, even one of sound alone.
fn is_labelled_film(file: &Attachment) -> bool {
    file.media_type.starts_with("video/") && !file.media_type.contains("webm") && !is_labelled_sound(file)
}
