//! Lets the console stand in for the terminal. A command that the daemon has started writes what it says and
//! asks to standard output, and reads each answer from standard input, as one JSON value a line.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{Reset, Style};
use serde::{Deserialize, Serialize};

use super::{BAD, FAINT, GOOD, NOTICE, STRONG};

static IS_ON: AtomicBool = AtomicBool::new(false);

#[derive(Serialize, Deserialize)]
pub enum Message {
    Said(Vec<Line>),
    Asked(Kind, Vec<Line>),
    Failed(String),
}

/// What answers a question. A `YesNo` takes `yes`, and anything else is no.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    YesNo,
    Text,
    Secret,
}

pub type Line = Vec<Span>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Span {
    pub text: String,
    pub tone: Tone,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Tone {
    Plain,
    Good,
    Bad,
    Notice,
    Strong,
    Faint,
}

const TONES: [(Style, Tone); 5] = [
    (GOOD, Tone::Good),
    (BAD, Tone::Bad),
    (NOTICE, Tone::Notice),
    (STRONG, Tone::Strong),
    (FAINT, Tone::Faint),
];

pub fn start() {
    IS_ON.store(true, Ordering::Relaxed);
}

pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

pub(super) fn send(message: &Message) {
    // If the daemon has gone, the next question gets no answer, which ends the command.
    let _ = writeln!(std::io::stdout(), "{}", serde_json::json!(message));
}

pub(super) fn say(painted: &str) {
    send(&Message::Said(lines(painted)));
}

/// Gives `None` if the daemon has gone.
pub async fn ask(kind: Kind, question: &str) -> Option<String> {
    send(&Message::Asked(kind, lines(question)));
    let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok()).await.ok()??;
    serde_json::from_str(&line).ok()
}

/// Reads back what [`super::paint`] has written.
fn lines(painted: &str) -> Vec<Line> {
    let styles = TONES.map(|(style, tone)| (style.to_string(), tone));
    let codes: Vec<_> = styles.into_iter().chain([(Reset.to_string(), Tone::Plain)]).collect();
    let mut tone = Tone::Plain;
    let spans = |mut rest: &str| {
        let mut spans = Vec::new();
        while !rest.is_empty() {
            let found = codes.iter().filter_map(|(code, tone)| Some((rest.find(code)?, code.len(), *tone)));
            let (at, length, next) = found.min_by_key(|(at, ..)| *at).unwrap_or((rest.len(), 0, tone));
            spans.extend((at > 0).then(|| Span { text: rest[..at].to_owned(), tone }));
            (rest, tone) = (&rest[at + length..], next);
        }
        spans
    };
    painted.lines().map(spans).collect()
}
