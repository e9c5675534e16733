//! What a replay found, call by call, as text and as JSON.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alice_agent::recordings::{RecordedCall, Verdict};
use alice_agent::text::{head, visible, visible_line};
use alice_sandbox::Addon;
use alice_sandbox::recording::{Asked, Aspect, Difference, Recording};
use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::terminal::{BAD, FAINT, GOOD, NOTICE, paint, paint_diff, say_json};

const MAX_ARGUMENT_BYTES: usize = 100;
/// How many lines of each difference are shown beside a question.
const MAX_BRIEF_LINES: usize = 40;

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Same,
    Differs,
    #[default]
    Skipped,
    Damaged,
}

#[derive(Serialize)]
struct Fuel {
    recorded: u64,
    replayed: u64,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    id: String,
    file: PathBuf,
    pub at: Option<Timestamp>,
    pub stranger: bool,
    /// Set for a call that another home recorded.
    pub home: Option<PathBuf>,
    tool: String,
    arguments: Value,
    /// These two are of the component that served it.
    digest: Option<String>,
    version: Option<String>,
    result: State,
    /// Why it was not compared.
    reason: Option<String>,
    differences: Vec<Difference>,
    fuel: Option<Fuel>,
}

impl Row {
    pub fn new(id: &str, file: &Path) -> Self {
        Self { id: id.to_owned(), file: file.to_owned(), ..Self::default() }
    }

    pub fn set_damaged(&mut self, cause: &dyn std::error::Error) {
        (self.result, self.reason) = (State::Damaged, Some(format!("{}: {cause}", self.file.display())));
    }

    pub fn set_call(&mut self, call: &RecordedCall) {
        (self.digest, self.version) = (Some(call.digest.clone()), Some(call.version.clone()));
        match &call.recording {
            Ok(recording) => self.set_recording(recording),
            Err(reason) => (self.tool, self.reason) = (call.tool.clone(), Some(reason.clone())),
        }
    }

    pub fn set_recording(&mut self, recording: &Recording) {
        (self.tool, self.arguments) = match &recording.call {
            Asked::Tool { name, arguments } => (name.clone(), arguments.clone()),
            Asked::Program(command) => (recording.addon.clone(), json!(command.arguments.get(1..))),
        };
    }

    pub fn set_verdict(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Skipped(reason) => self.reason = Some(reason.to_owned()),
            Verdict::Compared { differences, fuel: (recorded, replayed) } => {
                self.result = if differences.is_empty() { State::Same } else { State::Differs };
                (self.differences, self.fuel) = (differences, Some(Fuel { recorded, replayed }));
            }
        }
    }

    fn say(&self, tried: &str, max_lines: usize) {
        let word = match self.result {
            State::Same => paint(GOOD, "same   "),
            State::Differs => paint(BAD, "differs"),
            State::Skipped | State::Damaged => paint(NOTICE, "skipped"),
        };
        let arguments = if self.arguments.is_null() { String::new() } else { self.arguments.to_string() };
        let cut = if arguments.len() > MAX_ARGUMENT_BYTES { "…" } else { "" };
        let call = format!("{}  {} {}{cut}", self.id, self.tool, head(&arguments, MAX_ARGUMENT_BYTES));
        let notes = self.notes(tried);
        let notes =
            if notes.is_empty() { notes } else { format!("  {}", paint(FAINT, format!("({notes})"))) };
        say!("{word}  {}{notes}", visible_line(call.trim_end()));
        self.reason.iter().for_each(|reason| say!("  {}", visible_line(reason)));
        for Difference { aspect, diff } in &self.differences {
            say!("  {}:", title(*aspect));
            let diff = paint_diff(&visible(diff));
            let mut lines = diff.lines();
            lines.by_ref().take(max_lines).for_each(|line| say!("    {line}"));
            if let more @ 1.. = lines.count() {
                say!("    and {more} more lines, which `alice addon replay` shows");
            }
        }
    }

    fn notes(&self, tried: &str) -> String {
        let other = self.digest.as_ref().filter(|digest| *digest != tried).zip(self.version.as_ref());
        let fuel = self.fuel.as_ref().filter(|fuel| fuel.recorded != fuel.replayed);
        let notes = [
            self.stranger.then(|| "a stranger's call".to_owned()),
            self.home.as_ref().map(|home| format!("in {}", home.display())),
            other.map(|(digest, version)| format!("served by {}", version_name(version, digest))),
            fuel.map(|Fuel { recorded, replayed }| format!("fuel {recorded} before, {replayed} now")),
        ];
        visible_line(&notes.into_iter().flatten().collect::<Vec<_>>().join("; "))
    }
}

fn title(aspect: Aspect) -> &'static str {
    match aspect {
        Aspect::Output => "output",
        Aspect::Effects => "staged effects",
        Aspect::Requests => "requests",
        Aspect::Denials => "denials",
        Aspect::NotRecorded => "asked for, but not recorded, and so not fetched",
    }
}

/// An ordinary component has no version.
fn version_name(version: &str, digest: &str) -> String {
    format!("{version} {}", head(digest, 12)).trim_start().to_owned()
}

#[derive(Default, Serialize)]
pub struct Report {
    addon: String,
    /// These two are of the component that was tried.
    digest: String,
    version: String,
    same: usize,
    different: usize,
    skipped: usize,
    calls: Vec<Row>,
}

impl Report {
    pub fn new(name: &str, addon: &Addon) -> Self {
        let (digest, version) = (addon.digest.clone(), addon.manifest.version.clone());
        Self { addon: name.to_owned(), digest, version, ..Self::default() }
    }

    pub fn add(&mut self, row: Row) {
        *match row.result {
            State::Same => &mut self.same,
            State::Differs => &mut self.different,
            State::Skipped | State::Damaged => &mut self.skipped,
        } += 1;
        self.calls.push(row);
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn has_skipped(&self) -> bool {
        self.skipped > 0
    }

    /// Shows every call whole, and returns the status to exit with.
    pub fn say(&self, json: bool) -> Result<ExitCode> {
        if json {
            say_json(self)?;
        } else {
            self.calls.iter().for_each(|row| row.say(&self.digest, usize::MAX));
        }
        match json {
            true if self.same + self.different == 0 => tell!("{}", self.summary()),
            true => {}
            false => say!("{}", self.summary()),
        }
        Ok(if self.different > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    /// Shows only the calls that are not the same.
    pub fn say_briefly(&self) {
        let notable = self.calls.iter().filter(|row| row.result != State::Same);
        notable.for_each(|row| row.say(&self.digest, MAX_BRIEF_LINES));
        say!("{}\n", self.summary());
    }

    fn summary(&self) -> String {
        let Self { addon, same, different, skipped, .. } = self;
        let tried = visible_line(&version_name(&self.version, &self.digest));
        let compared = same + different;
        if self.is_empty() {
            return paint(
                NOTICE,
                format!("There are no recorded calls of `{addon}`, so nothing was replayed or proved."),
            );
        } else if compared == 0 {
            return paint(
                NOTICE,
                format!("No recorded call of `{addon}` could be replayed, so nothing was proved."),
            );
        }
        let fuel = |of: fn(&Fuel) -> u64| {
            self.calls.iter().flat_map(|row| &row.fuel).map(|fuel| of(fuel) as f64).sum::<f64>()
        };
        let change = (fuel(|fuel| fuel.replayed) / fuel(|fuel| fuel.recorded).max(1.0) - 1.0) * 100.0;
        let fuel = if change.abs() < 0.05 { String::new() } else { format!(" Fuel: {change:+.1}%.") };
        let calls = if compared == 1 { "call" } else { "calls" };
        let summary = format!(
            "Replayed {compared} {calls} against {tried}: {same} the same, {different} different, {skipped} skipped.{fuel}"
        );
        paint(if *different > 0 { BAD } else { GOOD }, summary)
    }
}
