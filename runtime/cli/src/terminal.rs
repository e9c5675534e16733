//! Reads from and writes to the terminal. Results go to standard output and the rest to standard error.

pub mod relay;

use std::fmt::{Arguments, Display};
use std::io::{IsTerminal, Write};
use std::time::Duration;

use alice_agent::AddonState;
use anstyle::{AnsiColor, Style};
use anyhow::{Result, anyhow};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// Writes a line of the result.
macro_rules! say {
    ($($arg:tt)*) => { $crate::terminal::write_result(format_args!("{}\n", format_args!($($arg)*))) };
}

/// Writes a line for the person who is watching.
macro_rules! tell {
    ($($arg:tt)*) => { $crate::terminal::write_aside(format_args!("{}\n", format_args!($($arg)*))) };
}

/// Writes to standard output. If the reader has gone, as after `| head`, the command ends quietly.
pub fn write_result(text: Arguments) {
    if relay::is_on() {
        return relay::say(&text.to_string());
    }
    let mut out = anstream::stdout();
    if let Err(error) = out.write_fmt(text).and_then(|()| out.flush()) {
        let is_closed = error.kind() == std::io::ErrorKind::BrokenPipe;
        if !is_closed {
            write_aside(format_args!("error: the output cannot be written: {error}\n"));
        }
        std::process::exit(i32::from(!is_closed));
    }
}

pub fn write_aside(text: Arguments) {
    if relay::is_on() {
        return relay::say(&text.to_string());
    }
    // There is nowhere left to report a failure to.
    let _ = anstream::stderr().write_fmt(text);
}

/// Says why the command fails.
pub fn write_error(cause: &str) {
    match relay::is_on() {
        true => relay::send(&relay::Message::Failed(cause.to_owned())),
        false => tell!("{}: {cause}", paint(BAD, "error")),
    }
}

/// Writes text from a model or a tool. A terminal gets it without control characters, and a pipe unchanged.
pub fn write_foreign(text: &str) {
    let mut out = std::io::stdout();
    if out.is_terminal() {
        let is_harmless = |c: &char| !c.is_control() || matches!(c, '\n' | '\t');
        write_result(format_args!("{}", text.chars().filter(is_harmless).collect::<String>()));
    } else if out.write_all(text.as_bytes()).and_then(|()| out.flush()).is_err() {
        write_result(format_args!("{text}"));
    }
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Prints a value as indented JSON.
pub fn say_json(value: &impl serde::Serialize) -> Result<()> {
    say!("{}", serde_json::to_string_pretty(value)?);
    Ok(())
}

/// The width of a column that fits all of these cells.
pub fn widest(cells: impl IntoIterator<Item: AsRef<str>>) -> usize {
    cells.into_iter().map(|cell| cell.as_ref().chars().count()).max().unwrap_or(0)
}

/// An addon's state as a word, and the style to show it in.
pub fn describe_state(state: AddonState) -> (&'static str, Style) {
    match state {
        AddonState::Ready => ("ready", GOOD),
        AddonState::Disabled => ("disabled", FAINT),
        AddonState::Loading => ("loading", FAINT),
        AddonState::Held => ("held", BAD),
        AddonState::Failed => ("failed", BAD),
        AddonState::Killed => ("killed", BAD),
    }
}

pub fn paint_diff(diff: &str) -> String {
    let line = |line: &str| match line.bytes().next() {
        Some(b'+') => paint(GOOD, line),
        Some(b'-') => paint(BAD, line),
        Some(b'@' | b'\\') => paint(FAINT, line),
        Some(b' ') | None => line.to_owned(),
        Some(_) => paint(STRONG, line),
    };
    diff.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// Whether someone is there to answer a question.
pub fn is_interactive() -> bool {
    relay::is_on() || std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

fn has_input() -> bool {
    let keyboard = std::io::stdin();
    let ready = poll(&mut [PollFd::new(&keyboard, PollFlags::IN)], Some(&Timespec::default()));
    !matches!(ready, Ok(0) | Err(rustix::io::Errno::INTR))
}

/// Asks for a line, and gives `None` at the end of the input.
pub async fn ask(question: &str) -> Option<String> {
    if relay::is_on() {
        return relay::ask(relay::Kind::Text, question).await;
    }
    // What was typed before the question appeared is not an answer to it.
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
    write_aside(format_args!("{question} "));
    // A read cannot be cancelled: begun early, it would outlive a Ctrl-C and swallow the next line.
    while !has_input() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let read = tokio::task::spawn_blocking(|| {
        let mut line = String::new();
        std::io::stdin().read_line(&mut line).ok().filter(|&bytes| bytes > 0).map(|_| line.trim().to_owned())
    });
    read.await.ok().flatten()
}

/// As [`ask`], and also gives `None` for Ctrl-C. After this, Ctrl-C no longer ends the process.
pub async fn ask_until_ctrl_c(question: &str) -> Option<String> {
    tokio::select! { typed = ask(question) => typed, _ = tokio::signal::ctrl_c() => None }
}

/// The argument itself, or standard input for `-`.
pub fn or_stdin(argument: &str) -> Result<String> {
    if argument != "-" {
        return Ok(argument.to_owned());
    }
    let text =
        std::io::read_to_string(std::io::stdin()).map_err(|error| anyhow!("standard input: {error}"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Reads a secret from the keyboard without showing it, or else from standard input.
pub async fn read_secret(name: &str) -> Result<String> {
    if relay::is_on() {
        let typed = relay::ask(relay::Kind::Secret, &format!("The value of {name}")).await;
        return typed.ok_or_else(|| anyhow!("nothing was stored"));
    }
    let keyboard = std::io::stdin();
    if !keyboard.is_terminal() {
        return or_stdin("-");
    }
    let shown = tcgetattr(&keyboard)?;
    let mut hidden = shown.clone();
    hidden.local_modes.remove(LocalModes::ECHO);
    tcsetattr(&keyboard, OptionalActions::Now, &hidden)?;
    let typed = ask_until_ctrl_c(&format!("The value of {name} (it is not shown):")).await;
    tcsetattr(&keyboard, OptionalActions::Now, &shown)?;
    tell!("");
    typed.ok_or_else(|| anyhow!("nothing was stored"))
}
