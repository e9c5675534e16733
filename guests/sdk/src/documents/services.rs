//! The documents of the agent's memory, schedule, notifications and skill library.

use alice_sdk_macros::document;

/// Something that the agent remembers.
#[document]
pub struct Note {
    pub id: String,
    pub text: String,
    pub saved_at: String,
}

/// A passage of an earlier conversation.
#[document]
pub struct Excerpt {
    pub connector: String,
    pub chat: String,
    pub role: String,
    pub text: String,
    pub at: String,
}

/// A prompt to run later. It has exactly one of `at`, `every` and `cron`.
#[document]
pub struct NewJob {
    pub prompt: String,
    /// A time at which to run once.
    #[optional]
    pub at: Option<String>,
    /// An interval, such as `30m`.
    #[optional]
    pub every: Option<String>,
    /// A cron expression, such as `0 9 * * 1-5`.
    #[optional]
    pub cron: Option<String>,
    /// An IANA name. The default is the instance's zone.
    #[optional]
    pub time_zone: Option<String>,
    /// The connector that gets the result.
    #[optional]
    pub to: Option<String>,
}

/// A scheduled prompt.
#[document]
pub struct Job {
    pub id: String,
    pub prompt: String,
    /// When it runs, as text.
    pub schedule: String,
    pub time_zone: String,
    /// The connector that gets the result.
    #[optional]
    pub to: Option<String>,
    /// Its next runs, as local times.
    #[optional]
    pub next: Vec<String>,
}

/// A message to the owner.
#[document]
pub struct Notification {
    pub text: String,
    /// Sends it to every connector that can push, rather than to where the owner last spoke.
    #[optional]
    pub all: bool,
}

/// A skill in the library.
#[document]
pub struct SkillSummary {
    pub name: String,
    pub description: String,
    /// Whether it has a script to run.
    pub runnable: bool,
}

/// A skill's instructions, or one of its files.
#[document]
pub struct SkillFile {
    pub text: String,
    /// The paths in the skill's folder.
    #[optional]
    pub files: Vec<String>,
}

/// A skill to add to the library.
#[document]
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
