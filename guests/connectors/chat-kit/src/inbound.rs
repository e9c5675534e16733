//! Hands a message to the host, with its files if the host wants it.

use alice_sdk::documents::{DispatchStatus, Dispatched, Inbound};
use alice_sdk::http::Request;
use alice_sdk::{Failure, Result, log, runtime};

use crate::download::{self, Meanwhile};
use crate::{SendResult, outline, quote};

/// The most files in one message. The host refuses a message that has more.
const MAX_FILES: usize = 10;

/// A file that is still with the service.
#[derive(Debug, PartialEq)]
pub struct RemoteFile {
    /// Whatever the connector fetches it by.
    pub source: String,
    pub name: String,
    pub media_type: String,
    pub size: u64,
}

/// All that a message shows.
#[derive(Default)]
pub struct Content {
    pub text: String,
    /// Whether the sender's own words mention her.
    pub mentioned: bool,
    pub files: Vec<RemoteFile>,
}

impl Content {
    pub fn is_blank(&self) -> bool {
        self.text.is_empty() && self.files.is_empty()
    }

    /// For a quote, whose files would otherwise seem to be the sender's own.
    pub fn text_and_file_names(&self) -> String {
        let names = self.files.iter().map(|file| outline::line("file", Some(file.name.as_str().into())));
        outline::paragraphs([self.text.clone()].into_iter().chain(names))
    }
}

pub enum Handoff {
    Taken,
    Ignored,
    /// It was meant for her, but is too large or came too fast. Its sender should be told this reason.
    Refused(String),
}

/// What the host would make of the message. It stores nothing.
pub fn probe(message: &Inbound) -> Result<Dispatched> {
    match runtime::dispatch(&Inbound { probe: true, ..message.clone() }) {
        Err(failure) if !failure.is(Failure::UNAVAILABLE) => Ok(Dispatched {
            status: DispatchStatus::Ignored,
            reason: Some(failure.message),
            ..Dispatched::default()
        }),
        probed => probed,
    }
}

/// `locate` gives the request that fetches a file. After a failure, the message must not be acknowledged.
pub fn hand_over(
    mut message: Inbound,
    files: &[RemoteFile],
    locate: impl Fn(&RemoteFile) -> SendResult<Request>,
    meanwhile: Meanwhile,
) -> Result<Handoff> {
    if !files.is_empty() {
        attach(&mut message, files, locate, meanwhile)?;
    }
    // Only people are told of a refusal in a group, where a bot might answer each one.
    let can_be_told = message.private || message.sender.as_ref().is_some_and(|sender| !sender.is_bot);
    match runtime::dispatch(&message) {
        Ok(dispatched) if dispatched.status == DispatchStatus::Accepted => Ok(Handoff::Taken),
        Ok(_) => Ok(Handoff::Ignored),
        Err(failure) if failure.is(Failure::INVALID) || failure.is(Failure::QUOTA) => {
            log!("A message in {} was not taken: {failure}", message.chat);
            Ok(if can_be_told { Handoff::Refused(failure.message) } else { Handoff::Ignored })
        }
        Err(failure) => Err(failure),
    }
}

/// One file must not hold up every later message, so the text says what became of any that is missing.
fn attach(
    message: &mut Inbound,
    files: &[RemoteFile],
    locate: impl Fn(&RemoteFile) -> SendResult<Request>,
    meanwhile: Meanwhile,
) -> Result<()> {
    let probed = probe(message)?;
    let is_command = quote::is_command(&message.text);
    for file in files {
        let stored = if probed.status != DispatchStatus::Accepted {
            Err(Failure::failed(probed.reason.clone().unwrap_or_default()))
        } else if message.attachments.len() == MAX_FILES {
            Err(Failure::failed(format!("a message can have {MAX_FILES} files.")))
        } else {
            download::fetch(file, || locate(file), meanwhile)
                .and_then(|bytes| runtime::put_media(&file.name, &file.media_type, &bytes))
        };
        match stored {
            Ok(attachment) => message.attachments.push(attachment),
            Err(failure) if failure.is(Failure::UNAVAILABLE) => return Err(failure),
            Err(_) if is_command => {}
            // The name and the reason can both hold her handle, which must not become a mention.
            Err(failure) => {
                let note = quote::code(&format!("{} did not arrive: {failure}", file.name));
                let gap = if message.text.is_empty() { "" } else { "\n\n" };
                message.text += &format!("{gap}[file: {note}]");
            }
        }
    }
    Ok(())
}
