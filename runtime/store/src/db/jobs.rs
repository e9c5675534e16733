//! Scheduled jobs.

use alice_documents::Inbound;
use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::db::chats::Conversation;
use crate::db::{Db, Tx, json};
use crate::error::Result;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    At(Timestamp),
    /// A span such as `90m` or `1 month`, counted from the job's creation.
    Every(String),
    Cron(String),
}

/// What a job's runs may do without asking.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobScope {
    /// Files and folders, as `/MOUNT/PATH`.
    pub write: Vec<String>,
    /// URLs, in the spelling in which they are sent.
    pub fetch: Vec<String>,
}

impl JobScope {
    pub fn is_empty(&self) -> bool {
        self.write.is_empty() && self.fetch.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: String,
    pub prompt: String,
    pub schedule: Schedule,
    pub time_zone: String,
    /// The connector that it reports to, if it names one.
    pub to: Option<String>,
    /// The chat that made it, whose authority it has.
    pub origin: Conversation,
    /// Who asked for it there, so that each run can check that they are still admitted.
    pub asked: Option<Inbound>,
    pub created_at: Timestamp,
    /// `None` once there is no further run.
    pub due_at: Option<Timestamp>,
    /// Runs that have failed in a row.
    pub failures: u32,
    pub last_error: Option<String>,
    /// A single run's time as it was given, such as `20m`, to be read again if the clock was wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_as_written: Option<String>,
    /// How often its next run has been corrected.
    #[serde(default)]
    pub clock_corrections: u32,
    #[serde(default, skip_serializing_if = "JobScope::is_empty")]
    pub scope: JobScope,
    /// A paused job is never due, whatever its `due_at`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
}

impl Db<'_> {
    pub fn job(&self, id: &str) -> Result<Option<Job>> {
        self.doc("SELECT doc FROM jobs WHERE id = ?", [id])
    }

    /// The job that a turn is a run of, unless it has been removed.
    pub fn job_of_turn(&self, turn: &str) -> Result<Option<Job>> {
        self.doc("SELECT doc FROM jobs WHERE id = (SELECT doc ->> 'job' FROM inbox WHERE id = ?)", [turn])
    }

    /// The soonest first.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        self.docs("SELECT doc FROM jobs ORDER BY due_at NULLS LAST, rowid", [])
    }

    pub fn due_jobs(&self, now: Timestamp) -> Result<Vec<Job>> {
        self.docs(
            "SELECT doc FROM jobs WHERE due_at <= ? AND doc ->> 'paused' IS NULL ORDER BY due_at, rowid",
            [now.as_millisecond()],
        )
    }
}

impl Tx<'_> {
    pub fn save_job(&mut self, job: &Job) -> Result<()> {
        self.run(
            "INSERT INTO jobs VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET due_at = ?2, doc = ?3",
            params![job.id, job.due_at.map(|at| at.as_millisecond()), json(job)?],
        )
        .map(drop)
    }

    /// Returns whether there was such a job.
    pub fn remove_job(&mut self, id: &str) -> Result<bool> {
        Ok(self.run("DELETE FROM jobs WHERE id = ?", [id])? > 0)
    }
}
