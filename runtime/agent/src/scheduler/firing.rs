//! From a due job to a turn.
//!
//! Firing a job appends `cron.fire` to the event log, and a reader with a stored cursor dispatches it. The
//! firing's key is the message's id, so a crash between the two cannot double a run.

use std::sync::Arc;

use alice_documents::Dispatched;
use alice_store::{Db, EventFilter, Inbound, Job, TurnKind, Tx};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::caller::Caller;
use crate::channels::Channels;
use crate::env::{Env, Firing, LogEvent};
use crate::error::{AgentError, Result};
use crate::jobs::{Address, CHANNEL, Jobs, Reports, no_such_job, scope, times};
use crate::text::random_code;
use crate::turns::{Intake, Origin};

const CURSOR: &str = "cron/cursor";

/// Numbers in the event log. The firings after `heard`, up to `fired`, have no turn yet.
#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    heard: u64,
    fired: u64,
}

/// What became of a firing.
enum Start {
    Turn(String),
    Refused { cause: String },
}

fn cursor(db: &Db) -> alice_store::Result<Cursor> {
    Ok(db.meta(CURSOR)?.unwrap_or_default())
}

fn fire(tx: &mut Tx, firing: Firing) -> alice_store::Result<()> {
    let Cursor { heard, fired } = cursor(tx)?;
    let seq = LogEvent::CronFire(firing).log_numbered(tx)?;
    // With nothing left to read, or a log that has started again, the reader need not look further back.
    let heard = if heard >= fired || seq <= fired { seq - 1 } else { heard };
    tx.set_meta(CURSOR, &Cursor { heard, fired: seq })
}

/// A run that waits for approval does not count.
fn without_running(db: &Db, mut jobs: Vec<Job>) -> alice_store::Result<Vec<Job>> {
    if !jobs.is_empty() {
        let open = db.all_open_turns()?;
        jobs.retain(|job| !open.iter().any(|turn| turn.state.goes_on() && turn.kind.job() == Some(&job.id)));
    }
    Ok(jobs)
}

/// A job that is still running stays due, and so runs once for all the times that it missed.
fn ready_jobs(db: &Db, now: Timestamp) -> alice_store::Result<Vec<Job>> {
    without_running(db, db.due_jobs(now)?)
}

pub struct JobStarter {
    pub env: Arc<Env>,
    pub channels: Arc<Channels>,
    pub jobs: Arc<Jobs>,
    pub reports: Arc<Reports>,
    pub intake: Arc<Intake>,
}

impl JobStarter {
    pub(super) async fn fire_due(&self) -> Result<()> {
        self.dispatch_firings().await?;
        if self.env.store.read(|db| ready_jobs(db, self.env.now()))?.is_empty() {
            return Ok(());
        }
        let fired = self.env.store.write_synced(|tx| {
            for mut job in ready_jobs(tx, tx.now())? {
                let due = job.due_at.unwrap_or(tx.now());
                job.due_at = times::next_run(&job, tx.now().max(due));
                tx.save_job(&job)?;
                // Once the clock has been set back, the same due time can come a second time.
                let key = match job.clock_corrections {
                    0 => format!("{}@{due}", job.id),
                    count => format!("{}@{due}#{count}", job.id),
                };
                fire(tx, Firing { key, job: job.id, due, manual: false })?;
            }
            Ok(())
        });
        fired.await?;
        self.dispatch_firings().await.map(drop)
    }

    pub(super) async fn fire_now(&self, id: &str) -> Result<String> {
        let job = self.env.store.read(|db| db.job(id))?.ok_or_else(|| no_such_job(id))?;
        let Some(job) = self.env.store.read(|db| without_running(db, vec![job]))?.pop() else {
            return Err(AgentError::Conflict("this job is running now; try again when it has ended".into()));
        };
        let firing = Firing {
            key: format!("{id}@{}", random_code(8)),
            job: job.id,
            due: self.env.now(),
            manual: true,
        };
        self.env.store.write_synced(move |tx| fire(tx, firing)).await?;
        match self.dispatch_firings().await? {
            Some(Start::Turn(turn)) => Ok(turn),
            Some(Start::Refused { cause }) => Err(AgentError::Conflict(cause)),
            None => Err(AgentError::Conflict("the event log cannot be written".into())),
        }
    }

    /// Starts a turn for each firing that has none yet, and returns what became of the last.
    async fn dispatch_firings(&self) -> Result<Option<Start>> {
        let (store, mut last) = (&self.env.store, None);
        let Cursor { heard, fired } = store.read(cursor)?;
        if heard >= fired {
            return Ok(None);
        }
        // Just after a start, the report must not miss the connector that the owner last spoke on.
        self.channels.started(None).await;
        let filter =
            EventFilter { kind: Some("cron.fire".into()), after: Some(heard), ..EventFilter::default() };
        for event in store.events(&filter, usize::MAX)? {
            let mut refusal = None;
            if let Ok(firing) = serde_json::from_value::<Firing>(event.payload)
                && let Some(job) = store.read(|db| db.job(&firing.job))?
                && let Start::Refused { cause } = last.insert(self.start_run(&job, &firing).await?)
            {
                refusal = Some((firing, cause.clone()));
            }
            let (reports, heard) = (self.reports.clone(), event.seq);
            let moved = store.write(move |tx| {
                refusal.map_or(Ok(()), |(firing, cause)| reports.refuse_run(tx, firing, &cause))?;
                let moved = Cursor { heard, ..cursor(tx)? };
                tx.set_meta(CURSOR, &moved)
            });
            moved.await?;
        }
        Ok(last)
    }

    /// After an error, the firing is read again.
    async fn start_run(&self, job: &Job, firing: &Firing) -> Result<Start> {
        if let Some(cause) = self.jobs.lost_authority(job)? {
            return Ok(Start::Refused { cause });
        }
        let kind = TurnKind::Job(job.id.clone());
        let mut origin =
            Origin { connector: CHANNEL.into(), kind, ..Origin::terminal(job.origin.workspace.clone()) };
        let (due, hint) =
            (times::local(firing.due, &times::zone_of(job)), scope::hint(&self.env.config(), job));
        let mut message = Inbound {
            chat: "default".into(),
            id: Some(firing.key.clone()),
            // The mark also keeps a prompt from passing for a chat command.
            text: format!("[Due] {}\n({due}{hint})", job.prompt),
            mentioned: true,
            subscribed: true,
            reply_to: Some(json!(Address { to: job.to.clone(), manual: firing.manual })),
            ..Inbound::default()
        };
        if !job.origin.owner {
            // It runs in the stranger's own chat, with that chat's history, memory, tools and budget.
            (origin.connector, origin.caller) =
                (job.origin.id.connector.clone(), Some(Caller::Job(job.id.clone())));
            (message.chat, message.parent_chat) =
                (job.origin.id.chat.clone(), job.origin.parent_chat.clone());
            message.sender = job.asked.as_ref().and_then(|asked| asked.sender.clone());
        }
        Ok(match self.intake.dispatch(origin, message).await {
            Ok(Dispatched { turn: Some(turn), .. }) => Start::Turn(turn),
            Ok(Dispatched { reason, .. }) => Start::Refused { cause: reason.unwrap_or_default() },
            Err(AgentError::Quota(cause) | AgentError::Invalid(cause)) => Start::Refused { cause },
            Err(error) => return Err(error),
        })
    }
}
