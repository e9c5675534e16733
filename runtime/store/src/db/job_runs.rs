//! The runs of jobs that have ended. They outlast their job, since one that runs once is then deleted.

use alice_documents::JobRun;
use jiff::{SignedDuration, Timestamp};
use rusqlite::params;

use crate::db::chats::ChatId;
use crate::db::{Db, Tx, json};
use crate::error::Result;

const MAX_RUNS_OF_JOB: u32 = 100;
const MAX_AGE: SignedDuration = SignedDuration::from_hours(30 * 24);

impl Db<'_> {
    /// The runs of one job or of all, the latest first.
    pub fn job_runs(&self, job: Option<&str>, limit: u32) -> Result<Vec<JobRun>> {
        let order = "ORDER BY at DESC, seq DESC LIMIT ?";
        match job {
            Some(job) => {
                self.docs(&format!("SELECT doc FROM job_runs WHERE job = ? {order}"), params![job, limit])
            }
            None => self.docs(&format!("SELECT doc FROM job_runs {order}"), [limit]),
        }
    }
}

impl Tx<'_> {
    /// Adds a run that began `at` in `chat`, and deletes the job's runs that ended longest ago.
    pub fn add_job_run(&mut self, chat: &ChatId, at: Timestamp, run: &JobRun) -> Result<()> {
        let row = params![run.job, chat.connector, chat.chat, at.as_millisecond(), json(run)?];
        self.run("INSERT INTO job_runs VALUES (NULL, ?, ?, ?, ?, ?)", row)?;
        self.run(
            "DELETE FROM job_runs WHERE seq IN
             (SELECT seq FROM job_runs WHERE job = ? ORDER BY seq DESC LIMIT -1 OFFSET ?)",
            params![run.job, MAX_RUNS_OF_JOB],
        )
        .map(drop)
    }

    /// Deletes old runs, but not the last of a job that is still scheduled, which may run only once a year.
    pub(crate) fn prune_job_runs(&mut self) -> Result<()> {
        self.run(
            "DELETE FROM job_runs AS old WHERE at < ? AND (
                 job NOT IN (SELECT id FROM jobs) OR at < (SELECT max(at) FROM job_runs WHERE job = old.job)
             )",
            [(self.now - MAX_AGE).as_millisecond()],
        )
        .map(drop)
    }
}
