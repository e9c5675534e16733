//! The documents of the agent's memory, schedule, notifications and skill library.

use serde::{Deserialize, Serialize};

use crate::is_default;

/// Something that the agent remembers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Note {
    pub id: String,
    pub text: String,
    pub saved_at: String,
}

/// A passage of an earlier conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Excerpt {
    pub connector: String,
    pub chat: String,
    pub role: String,
    pub text: String,
    pub at: String,
}

/// A prompt to run later. It has exactly one of `at`, `every` and `cron`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NewJob {
    pub prompt: String,
    /// A time at which to run once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Option<String>,
    /// An interval, such as `30m`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub every: Option<String>,
    /// A cron expression, such as `0 9 * * 1-5`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cron: Option<String>,
    /// An IANA name. The default is the instance's zone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_zone: Option<String>,
    /// The connector that gets the result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<String>,
    /// The files and folders that its runs may change without asking. The owner approves them with the job.
    #[serde(default, skip_serializing_if = "is_default")]
    pub write: Vec<String>,
    /// The exact URLs that its runs may fetch without asking. The owner approves them with the job.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fetch: Vec<String>,
}

/// A scheduled prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: String,
    pub prompt: String,
    /// When it runs, as text.
    pub schedule: String,
    pub time_zone: String,
    /// The connector that gets the result.
    #[serde(default)]
    pub to: Option<String>,
    /// Its next runs, as local times.
    #[serde(default)]
    pub next: Vec<String>,
    /// The files and folders that its runs may change without asking, as `/MOUNT/PATH`.
    #[serde(default)]
    pub write: Vec<String>,
    /// The exact URLs that its runs may fetch without asking.
    #[serde(default)]
    pub fetch: Vec<String>,
    /// Why its runs ask in spite of `write` and `fetch`, and what to edit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warning: Option<String>,
    /// Its latest run, with only the start of a long text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_run: Option<JobRun>,
    /// The chat that made it, unless that is the owner's.
    #[cfg(feature = "host")]
    #[serde(default)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub stranger: Option<String>,
    /// How many runs in a row have failed.
    #[cfg(feature = "host")]
    #[serde(default)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub failures: u32,
    /// Why the last run failed.
    #[cfg(feature = "host")]
    #[serde(default)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub last_error: Option<String>,
    /// Whether it runs only by hand.
    #[cfg(feature = "host")]
    #[serde(default)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub paused: bool,
}

/// One run of a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct JobRun {
    /// The job's id.
    pub job: String,
    /// When it began.
    pub at: String,
    pub state: RunState,
    /// Her answer, or why there is none.
    pub text: String,
    /// What it changed or sent, such as `change workspace/report.md`.
    #[serde(default)]
    pub changed: Vec<String>,
    /// Its turn's id, unless it could not start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turn: Option<String>,
    /// The approval that it waits for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval_id: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum RunState {
    Running,
    /// It waits for the owner's approval.
    Waiting,
    /// It ended with a report.
    Said,
    /// It ended with nothing to report.
    Quiet,
    Failed,
    /// The owner denied what it last asked.
    Denied,
    /// The owner did not answer in time.
    Expired,
    /// The budget was used up, or a later run took its place while it waited.
    Skipped,
    /// The owner or the kill switch stopped it.
    Stopped,
    #[default]
    #[serde(other)]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    Unknown,
}

impl std::fmt::Display for RunState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A message to the owner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    pub text: String,
    /// Sends it to every connector that can push, rather than to where the owner last spoke.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all: bool,
}

/// A skill in the library.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SkillSummary {
    pub name: String,
    pub description: String,
    /// Whether it has a script to run.
    pub runnable: bool,
}

/// A skill's instructions, or one of its files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SkillFile {
    pub text: String,
    /// The paths in the skill's folder.
    #[serde(default)]
    pub files: Vec<String>,
}

/// A skill to add to the library.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NewSkill {
    pub name: String,
    pub description: String,
    /// Markdown.
    pub instructions: String,
    /// Bash, with its arguments in `$1` and on. It may call earlier skills as `skill NAME ARGS...`.
    pub script: String,
    /// Bash that calls the new skill as `skill NAME ARGS...`. It must exit with 0.
    pub check: String,
}
