//! Fetches a file without keeping the receive loop from what cannot wait, such as a button's press.

use std::io::Read;
use std::time::Duration;

use alice_sdk::http::{Request, Response};
use alice_sdk::time::{self, Instant};
use alice_sdk::{Failure, runtime};

use crate::inbound::RemoteFile;
use crate::{SendError, SendResult};

/// The most that Telegram lets a bot fetch, and within the host's default cap on a body.
const MAX_FILE_BYTES: u64 = 20 << 20;
const TIMEOUT: Duration = Duration::from_secs(120);
const RETRIES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(3)];
const TICK: Duration = Duration::from_millis(100);

/// The receive loop's urgent work. It is called about ten times a second during a wait.
pub type Meanwhile<'a> = &'a mut dyn FnMut();

pub fn pause(duration: Duration, meanwhile: Meanwhile) {
    let until = Instant::now() + duration;
    while Instant::now() < until {
        time::sleep(TICK.min(until - Instant::now()));
        meanwhile();
    }
}

/// Like [`Request::send`], but the receive loop's urgent work goes on until the response begins.
pub fn send(request: Request, meanwhile: Meanwhile) -> Result<Response, Failure> {
    let pending = request.start()?;
    while !pending.is_ready_within(TICK) {
        meanwhile();
    }
    pending.wait()
}

/// A failure says why the file did not arrive, and is final.
pub(crate) fn fetch(
    file: &RemoteFile,
    locate: impl Fn() -> SendResult<Request>,
    meanwhile: Meanwhile,
) -> Result<Vec<u8>, Failure> {
    let mut pauses = RETRIES.into_iter();
    loop {
        runtime::alive(TIMEOUT * 2);
        let fetched = check_size(file.size).and_then(|()| transfer(file, locate()?, meanwhile));
        match (fetched, pauses.next()) {
            (Ok(bytes), _) => return Ok(bytes),
            (Err(SendError::Wait(_) | SendError::Failed(_)), Some(duration)) => pause(duration, meanwhile),
            (Err(error), _) => return Err(Failure::failed(Failure::from(error).message)),
        }
    }
}

fn check_size(size: u64) -> SendResult<()> {
    if size > MAX_FILE_BYTES {
        let message = format!("it is larger than {} MiB.", MAX_FILE_BYTES >> 20);
        return Err(SendError::Refused { status: 413, message });
    }
    Ok(())
}

fn transfer(file: &RemoteFile, request: Request, meanwhile: Meanwhile) -> SendResult<Vec<u8>> {
    let began = Instant::now();
    let mut response = send(request, meanwhile)?;
    if !response.is_success() {
        return Err(Failure::unavailable(format!("the server answered {}.", response.status)).into());
    }
    let is_page = response.headers.get("content-type").is_some_and(|kind| kind.starts_with("text/html"));
    if is_page && !file.media_type.contains("html") && !file.name.to_lowercase().contains(".htm") {
        let message = "the server sent a web page in its place, such as one to sign in.".into();
        return Err(SendError::Refused { status: 403, message });
    }
    let (mut bytes, mut buffer, mut last_tick) = (Vec::new(), vec![0; 64 << 10], began);
    while began.elapsed() < TIMEOUT {
        if last_tick.elapsed() >= TICK {
            meanwhile();
            last_tick = Instant::now();
        }
        if response.body.is_ready_within(TICK) {
            match response.body.read(&mut buffer).map_err(Failure::from)? {
                0 => return Ok(bytes),
                count => bytes.extend_from_slice(&buffer[..count]),
            }
            check_size(bytes.len() as u64)?;
        }
    }
    Err(SendError::Refused { status: 408, message: format!("it took more than {} s.", TIMEOUT.as_secs()) })
}
