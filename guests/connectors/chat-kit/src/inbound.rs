//! Hands a message to the host, with its files if the host wants it.

use std::time::Duration;

use alice_sdk::documents::{DispatchStatus, Inbound};
use alice_sdk::{Failure, Result, log, runtime, time};

use crate::{Attempt, Setback};

/// The most that Telegram lets a bot fetch, and within the host's default cap on a body.
pub const LARGEST_FILE: u64 = 20 << 20;
const DOWNLOAD_WITHIN: Duration = Duration::from_secs(180);
const RETRIES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(3)];

/// A file that is still with the service.
#[derive(Debug, PartialEq)]
pub struct RemoteFile {
    /// Whatever the connector fetches it by.
    pub source: String,
    pub name: String,
    pub media_type: String,
    pub size: u64,
}

pub enum Handed {
    Taken,
    Ignored,
    /// Too large or too fast. It holds the reason.
    Refused(String),
}

/// What the host would make of the message. It stores nothing.
pub fn probe(message: &Inbound) -> Result<DispatchStatus> {
    match runtime::dispatch(&Inbound { probe: true, ..message.clone() }) {
        Ok(probed) => Ok(probed.status),
        Err(failure) if failure.is(Failure::UNAVAILABLE) => Err(failure),
        Err(_) => Ok(DispatchStatus::Ignored),
    }
}

/// After a failure, the message must not be acknowledged.
pub fn hand_over(
    mut message: Inbound,
    files: &[RemoteFile],
    download: impl Fn(&RemoteFile) -> Attempt<Vec<u8>>,
) -> Result<Handed> {
    if !files.is_empty() && probe(&message)? == DispatchStatus::Accepted {
        for file in files {
            let stored = match fetch(file, &download) {
                Ok(bytes) => runtime::put_media(&file.name, &file.media_type, &bytes),
                Err(cause) => Err(Failure::failed(cause)),
            };
            match stored {
                Ok(attachment) => message.attachments.push(attachment),
                Err(failure) if failure.is(Failure::UNAVAILABLE) => return Err(failure),
                // One file must not hold up every later message, and she can say what happened to it.
                Err(failure) => {
                    message.text += &format!("\n[The file {} did not arrive: {failure}]", file.name)
                }
            }
        }
    }
    match runtime::dispatch(&message) {
        Ok(dispatched) if dispatched.status == DispatchStatus::Accepted => Ok(Handed::Taken),
        Ok(_) => Ok(Handed::Ignored),
        Err(failure) if failure.is(Failure::INVALID) || failure.is(Failure::QUOTA) => {
            log!("A message in {} was not taken: {failure}", message.chat);
            Ok(Handed::Refused(failure.message))
        }
        Err(failure) => Err(failure),
    }
}

fn fetch(file: &RemoteFile, download: impl Fn(&RemoteFile) -> Attempt<Vec<u8>>) -> Result<Vec<u8>, String> {
    if file.size > LARGEST_FILE {
        return Err(format!("it is larger than {} MiB.", LARGEST_FILE >> 20));
    }
    let mut pauses = RETRIES.into_iter();
    loop {
        runtime::alive(DOWNLOAD_WITHIN);
        match (download(file), pauses.next()) {
            (Ok(bytes), _) => return Ok(bytes),
            (Err(Setback::Wait(_) | Setback::Failed(_)), Some(pause)) => time::sleep(pause),
            (Err(setback), _) => return Err(Failure::from(setback).message),
        }
    }
}
