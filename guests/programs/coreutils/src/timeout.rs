//! `timeout`. There are no signals, so the command is stopped outright, and `--signal` only sets the status.

use std::io::{self, BufRead, Write};
use std::time::{Duration, Instant};

use alice_program::process::{Command, Event, MAX_WRITE_BYTES, Process};
use uucore::display::Quotable;
use uucore::error::{UResult, USimpleError, set_exit_code};
use uucore::show_error;

use crate::cli::{self, WRAPPER_FAILED, flag, option};

const TIMED_OUT: i32 = 124;
const KILL: i32 = 9;
/// The signals that end a command which does not catch them.
const SIGNALS: [(&str, i32); 8] = [
    ("HUP", 1),
    ("INT", 2),
    ("QUIT", 3),
    ("KILL", KILL),
    ("USR1", 10),
    ("USR2", 12),
    ("ALRM", 14),
    ("TERM", 15),
];

pub fn run() -> UResult<()> {
    let command = cli::command("timeout", "Run COMMAND, and stop it if it still runs after DURATION.")
        .override_usage("timeout [OPTION]... DURATION COMMAND [ARGUMENT]...")
        .args([
            option('s', "signal", "The signal that the status reports")
                .default_value("TERM")
                .value_parser(signal),
            option('k', "kill-after", "Never needed, since a command cannot refuse to stop")
                .value_parser(duration),
            flag(None, "preserve-status", "Exit as the stopped command would, not with 124"),
            flag(None, "foreground", "Has no effect, since there is no terminal"),
            flag('v', "verbose", "Say when the command is stopped"),
            cli::command_line("COMMAND"),
        ]);
    let matches = cli::parse(command, WRAPPER_FAILED)?;
    let failure = |message: String| USimpleError::new(WRAPPER_FAILED, message);
    let operands = cli::get_operands(&matches);
    let [limit, name, arguments @ ..] = operands.as_slice() else {
        return Err(failure("expected a duration and a command".into()));
    };
    let limit = duration(limit).map_err(failure)?;
    let deadline = Instant::now().checked_add(limit).filter(|_| !limit.is_zero());
    let status = Command::new(*name, arguments.iter().copied())
        .spawn()
        .and_then(|process| relay_until(&process, deadline))
        .map_err(|error| failure(format!("failed to run command {}: {error}", name.quote())))?;

    let &(signal_name, number) = matches.get_one::<(&str, i32)>("signal").expect("it has a default");
    if status.is_none() && matches.get_flag("verbose") {
        show_error!("sending signal {signal_name} to command {}", name.quote());
    }
    set_exit_code(match status {
        Some(status) => status.into(),
        None if number == KILL || matches.get_flag("preserve-status") => 128 + number,
        None => TIMED_OUT,
    });
    Ok(())
}

fn duration(text: &str) -> Result<Duration, String> {
    uucore::parser::parse_time::from_str(text, true)
}

fn signal(text: &str) -> Result<(&'static str, i32), String> {
    let wanted = text.to_uppercase();
    SIGNALS
        .into_iter()
        .find(|&(name, number)| wanted.trim_start_matches("SIG") == name || wanted.parse() == Ok(number))
        .ok_or_else(|| "not a signal that ends a command".into())
}

/// Joins the process to this program's streams, and returns its status, or `None` at the deadline.
fn relay_until(process: &Process, deadline: Option<Instant>) -> io::Result<Option<u8>> {
    let mut input = io::stdin().lock();
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left == Some(Duration::ZERO) {
            return Ok(None);
        }
        let left_ms = left.map(|left| i32::try_from(left.as_micros().div_ceil(1000)).unwrap_or(i32::MAX));
        match process.next(left_ms.map(i32::unsigned_abs)) {
            Some(Event::Stdout(bytes)) => wasi_unix::process::write_stdout(&bytes)?,
            Some(Event::Stderr(bytes)) => io::stderr().write_all(&bytes)?,
            Some(Event::WantsInput) => {
                if deadline.is_some_and(|deadline| !wait_for_input(deadline)) {
                    return Ok(None);
                }
                let ready = input.fill_buf()?;
                let count = ready.len().min(MAX_WRITE_BYTES);
                process.write(&ready[..count])?;
                input.consume(count);
            }
            Some(Event::Exited(status)) => return Ok(Some(status)),
            None => {}
        }
    }
}

/// Returns false if the deadline passes before standard input can be read.
fn wait_for_input(deadline: Instant) -> bool {
    let left = deadline.saturating_duration_since(Instant::now());
    let mut stdin = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`, which outlives the call.
    unsafe { libc::poll(&raw mut stdin, 1, i32::try_from(left.as_millis()).unwrap_or(i32::MAX)) != 0 }
}
