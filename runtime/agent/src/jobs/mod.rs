//! Jobs and the heartbeat as they are stored, and what follows each run. The scheduler starts the runs.

#[cfg(test)]
mod fuzz;
pub mod heartbeat;
mod quiet;
mod reports;
pub mod runs;
pub mod scope;
pub mod times;

use std::sync::Arc;
use std::time::Duration;

use alice_documents::{self as documents, JobRun, NewJob};
use alice_store::{Conversation, Job, Schedule, Tx};
use jiff::tz::TimeZone;

pub use quiet::NOTHING_TO_REPORT;
pub use reports::{Address, DISPLACED, Reports};

use crate::channels::{Channels, Role, source_of};
use crate::config::{Config, MCP, calendar};
use crate::env::{Env, LogEvent};
use crate::error::{AgentError, Result};
use crate::text::{head, random_code, suggestion};

/// The channel in whose one chat all the owner's jobs run.
pub const CHANNEL: &str = "cron";
const MAX_PROMPT_BYTES: usize = 16 * 1024;
const MAX_JOBS_OF_OWNER: usize = 200;
const MAX_JOBS_OF_STRANGER: usize = 10;
const MAX_RUNS_LISTED: u32 = 200;
/// How much of its last run's text comes with a job.
const MAX_SUMMARY_BYTES: usize = 500;
const PAUSED: &str = "It is paused, and runs only by hand until it is resumed.";

/// A job without its last run.
pub fn view(config: &Config, job: &Job) -> documents::Job {
    let zone = times::zone_of(job);
    let runs = std::iter::successors(job.due_at.filter(|_| !job.paused), |last| times::next_run(job, *last));
    documents::Job {
        id: job.id.clone(),
        prompt: job.prompt.clone(),
        schedule: match &job.schedule {
            Schedule::At(at) => format!("at {}", times::local(*at, &zone)),
            Schedule::Every(interval) => format!("every {interval}"),
            Schedule::Cron(fields) => format!("cron {fields}"),
        },
        time_zone: job.time_zone.clone(),
        to: job.to.clone(),
        next: runs.take(3).map(|at| times::local(at, &zone)).collect(),
        write: job.scope.write.clone(),
        fetch: job.scope.fetch.clone(),
        warning: if job.paused { Some(PAUSED.into()) } else { scope::warning(config, job) },
        last_run: None,
        stranger: (!job.origin.owner).then(|| job.origin.id.to_string()),
        failures: job.failures,
        last_error: job.last_error.clone(),
        paused: job.paused,
    }
}

/// What the person who approves a job reads.
pub fn describe(job: documents::Job) -> String {
    let documents::Job { schedule, time_zone, next, stranger, to, prompt, write, fetch, warning, .. } = job;
    let (next, to) = (next.join("; "), stranger.or(to).unwrap_or_else(|| "where you last spoke".into()));
    let write = write.iter().map(|path| format!("May write without asking: {path}\n"));
    let fetch = fetch.iter().map(|url| format!("May fetch without asking: {url}\n"));
    let scope: String = write.chain(fetch).chain(warning.map(|warning| warning + "\n")).collect();
    // The prompt comes last, so that no line of it can pass for a part of the scope.
    format!("When: {schedule} ({time_zone})\nNext: {next}\nReports to: {to}\n{scope}Task: {prompt}")
}

pub fn insert(tx: &mut Tx, mut job: Job) -> alice_store::Result<()> {
    // Its approval may have taken a while. A single run that is late still happens.
    job.due_at = times::next_run(&job, tx.now()).or(job.due_at);
    LogEvent::CronAdded { job: job.id.clone(), origin: job.origin.id.to_string(), next: job.due_at }
        .log(tx)?;
    tx.save_job(&job)
}

/// Returns whether there was such a job.
pub fn delete(tx: &mut Tx, job: String) -> alice_store::Result<bool> {
    let existed = tx.remove_job(&job)?;
    if existed {
        LogEvent::CronRemoved { job }.log(tx)?;
    }
    Ok(existed)
}

/// Fails if a chat that has `count` jobs can have no more.
pub fn check_room(chat: &Conversation, count: usize) -> Result<()> {
    let max = if chat.owner { MAX_JOBS_OF_OWNER } else { MAX_JOBS_OF_STRANGER };
    if count >= max {
        return Err(AgentError::Quota(format!("there are {max} jobs already; remove one first")));
    }
    Ok(())
}

/// Whether two jobs were asked for in the same words.
pub fn is_same(one: &Job, other: &Job) -> bool {
    let is_same_time = one.schedule == other.schedule
        || one.at_as_written.is_some() && one.at_as_written == other.at_as_written;
    is_same_time
        && (&one.prompt, &one.time_zone, &one.to, &one.scope)
            == (&other.prompt, &other.time_zone, &other.to, &other.scope)
}

pub fn no_such_job(id: &str) -> AgentError {
    AgentError::NotFound(format!("there is no job `{}`; list the jobs to see their ids", head(id, 40)))
}

pub struct Jobs {
    pub(crate) env: Arc<Env>,
    pub(crate) channels: Arc<Channels>,
}

impl Jobs {
    /// Every chat's jobs, the soonest first.
    pub fn list(&self) -> Result<Vec<documents::Job>> {
        self.with_last_runs(&self.env.store.read(|db| db.jobs())?)
    }

    pub(crate) fn with_last_runs(&self, jobs: &[Job]) -> Result<Vec<documents::Job>> {
        let config = self.env.config();
        Ok(self.env.store.read(|db| {
            let open = db.all_open_turns()?;
            let with_last_run = |job: &Job| {
                let last = runs::latest(db, &open, Some(&job.id), 1)?.pop();
                let summary =
                    |run: JobRun| JobRun { text: runs::shortened(&run.text, MAX_SUMMARY_BYTES), ..run };
                Ok(documents::Job { last_run: last.map(summary), ..view(&config, job) })
            };
            jobs.iter().map(with_last_run).collect()
        })?)
    }

    /// The runs of one job or of all, the latest first. The job may have been removed since.
    pub fn runs(&self, id: Option<&str>) -> Result<Vec<JobRun>> {
        let store = &self.env.store;
        let runs = store.read(|db| runs::latest(db, &db.all_open_turns()?, id, MAX_RUNS_LISTED))?;
        match id {
            Some(id) if runs.is_empty() && store.read(|db| db.job(id))?.is_none() => Err(no_such_job(id)),
            _ => Ok(runs),
        }
    }

    /// Adds a job for the operator, who needs no approval.
    pub async fn add(&self, new: NewJob, origin: &Conversation) -> Result<documents::Job> {
        if new.to.is_some() {
            self.channels.started(None).await;
        }
        let job = self.prepare(new, origin, None)?;
        check_room(origin, self.of_chat(origin)?.len())?;
        let added = view(&self.env.config(), &job);
        self.env.store.write_synced(move |tx| insert(tx, job)).await?;
        Ok(added)
    }

    pub async fn remove(&self, id: &str) -> Result<()> {
        let owned = id.to_owned();
        let existed = self.env.store.write_synced(move |tx| delete(tx, owned)).await?;
        if existed { Ok(()) } else { Err(no_such_job(id)) }
    }

    /// A job that is resumed does not make up for the runs that it missed, unless it has only one.
    pub async fn set_paused(&self, id: &str, paused: bool) -> Result<()> {
        let owned = id.to_owned();
        let existed = self.env.store.write_synced(move |tx| {
            let Some(mut job) = tx.job(&owned)? else { return Ok(false) };
            if job.paused != paused {
                if !paused {
                    job.due_at = times::next_run(&job, tx.now()).or(job.due_at);
                }
                let event = match paused {
                    true => LogEvent::CronPaused { job: owned },
                    false => LogEvent::CronResumed { job: owned, next: job.due_at },
                };
                event.log(tx)?;
                tx.save_job(&Job { paused, ..job })?;
            }
            Ok(true)
        });
        if existed.await? { Ok(()) } else { Err(no_such_job(id)) }
    }

    /// The channels that a job can report to.
    pub fn destinations(&self) -> Vec<String> {
        self.channels.pushing()
    }

    /// A chat sees only the jobs of its own scope.
    pub(crate) fn of_chat(&self, conversation: &Conversation) -> Result<Vec<Job>> {
        let mut jobs = self.env.store.read(|db| db.jobs())?;
        jobs.retain(|job| job.origin.scope() == conversation.scope());
        Ok(jobs)
    }

    /// Checks a job and returns it, not yet stored. `turn` is the one that asks for it.
    pub(crate) fn prepare(&self, new: NewJob, origin: &Conversation, turn: Option<&str>) -> Result<Job> {
        if new.prompt.trim().is_empty() || new.prompt.len() > MAX_PROMPT_BYTES {
            return Err(AgentError::Invalid(format!(
                "a job's prompt must have 1 to {MAX_PROMPT_BYTES} bytes"
            )));
        }
        let (store, now) = (&self.env.store, self.env.now());
        let zone = calendar::zone(new.time_zone.as_deref())
            .map_err(|error| AgentError::Invalid(error.to_string()))?;
        // A machine's zone can lack a name. The job is then in UTC, and says so.
        let zone = if zone.iana_name().is_some() { zone } else { TimeZone::UTC };
        let min_interval = Duration::from_secs(if origin.owner { 1 } else { 60 });
        let schedule = match (&new.at, &new.every, &new.cron) {
            (Some(at), None, None) => times::parse_at(at.trim(), now, &zone),
            (None, Some(every), None) => times::parse_every(every.trim(), min_interval),
            (None, None, Some(cron)) => times::parse_cron(cron.trim()),
            _ => Err(times::ScheduleError::NotOne),
        }?;
        let turn = turn.map(|id| store.read(|db| db.turn(id))).transpose()?.flatten();
        let (mut maker, asked) = match turn.as_ref().and_then(|turn| turn.kind.job()) {
            // A job that a run makes belongs to the chat behind that run, and has only that chat's authority.
            Some(id) => {
                let parent = store.read(|db| db.job(id))?.ok_or_else(|| no_such_job(id))?;
                (parent.origin, parent.asked)
            }
            None => (origin.clone(), turn.map(|turn| source_of(&turn.message))),
        };
        if !new.write.is_empty() {
            // Its paths are approved for the folder that is the workspace now.
            maker.workspace = maker.workspace.or_else(|| self.env.workspace.clone());
        }
        if new.write.iter().chain(&new.fetch).any(|text| self.env.scrub(text) != *text) {
            return Err(AgentError::Invalid("a job's scope cannot hold one of her secrets".into()));
        }
        let scope =
            scope::parse(&new.write, &new.fetch, &self.env.config().mounts_for(&maker)?, maker.owner)?;
        let mut job = Job {
            id: random_code(6),
            prompt: self.env.scrub(new.prompt.trim()),
            schedule,
            time_zone: zone.iana_name().unwrap_or("UTC").into(),
            to: self.checked_destination(new.to, origin)?,
            origin: maker,
            asked,
            created_at: now,
            due_at: None,
            failures: 0,
            last_error: None,
            at_as_written: new.at.map(|at| at.trim().to_owned()),
            clock_corrections: 0,
            scope,
            paused: false,
        };
        job.due_at = Some(times::next_run(&job, now).ok_or(times::ScheduleError::Never)?);
        Ok(job)
    }

    fn checked_destination(&self, to: Option<String>, origin: &Conversation) -> Result<Option<String>> {
        match to {
            Some(to) if origin.owner => self.check_destination(&to).map(|()| Some(to)),
            _ if !origin.owner && !self.channels.can_push(&origin.id.connector) => Err(AgentError::Invalid(
                "nothing can be sent to this chat later, so it can have no jobs".into(),
            )),
            Some(to) if to != origin.id.connector => {
                Err(AgentError::Denied("a job of this chat reports here; leave `to` out".into()))
            }
            _ => Ok(None),
        }
    }

    /// Fails unless reports can be sent to the channel `to`.
    pub(crate) fn check_destination(&self, to: &str) -> Result<()> {
        let known = self.channels.pushing();
        if known.iter().any(|channel| channel == to) {
            return Ok(());
        }
        let hint = suggestion(to, known.iter().map(String::as_str));
        Err(AgentError::Invalid(format!(
            "`{}` is not a connector that is on and can send; those are: {}.{hint}",
            head(to, 40),
            known.join(", ")
        )))
    }

    /// Why the chat that made a job could not make it today, if it could not.
    pub(crate) fn lost_authority(&self, job: &Job) -> Result<Option<String>> {
        let (chat, channel) = (&job.origin.id, &job.origin.id.connector);
        if job.origin.owner {
            let is_owners = match &job.asked {
                Some(asked) => self.channels.is_still_owners(channel, asked)?,
                None => channel != MCP || self.env.config().mcp_is_owner,
            };
            return Ok(
                (!is_owners).then(|| format!("the chat that made it, {chat}, is no longer the owner's"))
            );
        }
        let role = match (self.channels.loaded(channel), &job.asked) {
            (Some(connector), Some(asked)) => {
                self.env.store.read(|db| connector.info().admission.role_of_earlier(db, channel, asked))?
            }
            _ => Role::Refused,
        };
        Ok((role == Role::Refused).then(|| "the chat that made it is no longer admitted".into()))
    }
}
