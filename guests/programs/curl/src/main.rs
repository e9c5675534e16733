//! The everyday options of curl, over `wasi:http`. The host applies the network rules, secrets and approvals.

mod body;
mod error;
mod exchange;
mod options;
mod output;
mod request;
mod transfer;
mod write_out;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use crate::error::{Error, Result, Status};
use crate::options::Options;
use crate::output::Output;
use crate::request::Request;
use crate::transfer::Transfer;

/// The statuses that `--retry` takes for passing trouble.
const TRANSIENT: [u16; 6] = [408, 429, 500, 502, 503, 504];

fn main() -> ExitCode {
    alice_program::start();
    let options = match Options::parse() {
        Ok(options) => options,
        Err(error) => return report(&error, true),
    };
    if let Some(answer) = options.answer {
        println!("{answer}");
        return ExitCode::SUCCESS;
    }
    let mut header_output =
        options.header_file.as_ref().map(|name| Output::new((name != "-").then(|| name.into()), false));
    // As in curl, the last URL decides the exit status.
    let mut status = ExitCode::SUCCESS;
    for (at, url) in options.urls.iter().enumerate() {
        status = match fetch(&options, url, options.outputs.get(at), &mut header_output) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                report(&error, !options.is_silent || options.shows_errors || error.status == Status::Usage)
            }
        };
    }
    status
}

fn report(error: &Error, is_shown: bool) -> ExitCode {
    if is_shown {
        eprintln!("curl: ({}) {}", error.status as u8, error.message);
    }
    ExitCode::from(error.status as u8)
}

fn fetch(
    options: &Options,
    url: &str,
    output: Option<&Option<String>>,
    header_output: &mut Option<Output>,
) -> Result<()> {
    let request = Request::new(options, url)?;
    let name = match output {
        Some(Some(name)) => Some(name.as_str()).filter(|name| *name != "-"),
        Some(None) => match request.url.path().rsplit('/').next() {
            None | Some("") => return Err(Status::CannotWrite.because("Remote file name has no length")),
            name => name,
        },
        None => None,
    };
    let path: Option<PathBuf> =
        name.map(|name| Path::new(options.output_folder.as_deref().unwrap_or_default()).join(name));
    let file = path.as_deref().map(Path::to_string_lossy).unwrap_or_default();
    let format = options.write_out.as_deref().unwrap_or_default();

    let mut attempt = 0;
    loop {
        let mut transfer = Transfer::new(options, request.clone());
        // A bad format is refused before anything is sent.
        write_out::expand(format, &transfer, None, &file)?;
        let result = transfer.run(&mut Output::new(path.clone(), options.creates_folders), header_output);
        let Some(delay) = retry_delay(options, &transfer, &result, attempt) else {
            let text = write_out::expand(format, &transfer, result.as_ref().err(), &file)?;
            Output::new(None, false).write(text.as_bytes())?;
            return result;
        };
        if !options.is_silent {
            eprintln!(
                "Warning: Will retry in {} seconds. {} retries left.",
                delay.as_secs(),
                options.retries - attempt
            );
        }
        std::thread::sleep(delay);
        attempt += 1;
    }
}

/// How long to wait before trying again. `None` ends the attempts.
fn retry_delay(
    options: &Options,
    transfer: &Transfer,
    result: &Result<()>,
    attempt: u32,
) -> Option<Duration> {
    let is_transient = match result.as_ref().map_err(|error| error.status) {
        Err(Status::Usage | Status::Refused) => false,
        Err(_) if options.retries_all => true,
        Err(Status::Timeout | Status::NotResolved) => true,
        Err(Status::NotConnected) => options.retries_refused,
        Ok(()) | Err(Status::HttpError) => {
            transfer.head.as_ref().is_some_and(|head| TRANSIENT.contains(&head.status))
        }
        Err(_) => false,
    };
    let asked = transfer
        .head
        .as_ref()
        .and_then(|head| head.header("retry-after")?.parse().ok())
        .map(Duration::from_secs);
    let own = options.retry_delay.unwrap_or(Duration::from_secs(1 << attempt.min(9)));
    (is_transient && attempt < options.retries).then(|| own.max(asked.unwrap_or_default()))
}
