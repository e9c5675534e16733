//! What follows a run of a job or of the heartbeat: its report, and after a failure the wait before the next.

use std::sync::Arc;

use alice_documents::{JobRun, RunState};
use alice_store::{ChatId, Delivery, DeliveryKind, Job, Result, Turn, TurnKind, TurnState, Tx};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::heartbeat::{State, alert_in};
use super::quiet::{is_quiet, report_in};
use super::times::{self, MAX_RETRY_WAIT};
use super::{CHANNEL, runs};
use crate::channels::{Channels, Notifier, deliveries, owner_chats};
use crate::env::{Env, Firing, LogEvent, RunEvent};
use crate::models::Models;
use crate::text::{head, visible_line};

const FIRST_RETRY_WAIT: SignedDuration = SignedDuration::from_mins(1);
const BUDGET_WAIT: SignedDuration = SignedDuration::from_hours(1);
/// A failed run is tried this often in all. The owner hears of the first failure, and of every so many.
const MAX_TRIES: u32 = 5;
/// The answer of a waiting run that gave way to a later one.
pub const DISPLACED: &str = "Too many runs were waiting for approval, so a later one took this one's place.";

/// The reply address of a job's run.
#[derive(Default, Serialize, Deserialize)]
pub struct Address {
    pub to: Option<String>,
    pub manual: bool,
}

/// Names a job for the owner. A stranger's words stay out of the owner's chat, where the model would read them.
fn label(job: &Job) -> String {
    match job.origin.owner {
        true => format!("{} ({})", job.id, visible_line(head(&job.prompt, 80))),
        false => format!("{} (made in a chat on {})", job.id, job.origin.id.connector),
    }
}

/// Stores a job, or deletes it if it has no further run.
fn keep(tx: &mut Tx, job: &Job) -> Result<()> {
    if job.due_at.is_some() { tx.save_job(job) } else { tx.remove_job(&job.id).map(drop) }
}

pub struct Reports {
    pub env: Arc<Env>,
    pub models: Arc<Models>,
    pub channels: Arc<Channels>,
    pub notifier: Arc<Notifier>,
}

impl Reports {
    /// Reports a run in the transaction that ends its turn. `cause` is why it failed or was stopped.
    pub fn end_run(&self, tx: &mut Tx, turn: &Turn, cause: &str) -> Result<()> {
        match &turn.kind {
            TurnKind::Chat => Ok(()),
            TurnKind::Job(id) => self.end_job(tx, id, turn, cause.trim_end_matches('.')),
            TurnKind::Heartbeat => self.end_beat(tx, turn, cause.trim_end_matches('.')),
        }
    }

    fn end_job(&self, tx: &mut Tx, id: &str, turn: &Turn, cause: &str) -> Result<()> {
        let address = turn.message.reply_to.as_ref().and_then(|address| Address::deserialize(address).ok());
        let (Address { to, manual }, job) = (address.unwrap_or_default(), tx.job(id)?);
        let run = RunEvent { job: id.into(), key: turn.message.id.clone(), turn: Some(turn.id.clone()) };
        let mut outcome = runs::of_turn(tx, id, turn)?;
        if turn.state == TurnState::Cancelled && turn.reply.text.starts_with(DISPLACED) {
            outcome.state = RunState::Skipped;
        }
        tx.add_job_run(turn.chat(), turn.created_at, &outcome)?;
        if turn.state == TurnState::Done {
            // The owner knows of their own denial, so that alone is not reported.
            let is_known = outcome.state == RunState::Denied
                && turn.offer.as_ref().is_some_and(|offer| is_quiet(&offer.answer));
            let report = (runs::has_report(turn) && !is_known).then(|| report_in(&turn.reply.text));
            let to = report.map(|text| self.send(tx, turn, to.as_deref(), text)).transpose()?;
            LogEvent::CronDone { run, to, state: outcome.state }.log(tx)?;
            return job.map_or(Ok(()), |job| keep(tx, &Job { failures: 0, last_error: None, ..job }));
        }
        LogEvent::CronError { run, cause: cause.into() }.log(tx)?;
        let Some(mut job) = job.filter(|_| !manual) else { return Ok(()) };
        // A run that has had an effect is not repeated.
        let may_retry = tx.calls_of_turn(&turn.id)?.is_empty();
        if turn.state == TurnState::Failed && !turn.over_budget {
            return self.back_off(tx, job, cause, may_retry);
        }
        if turn.over_budget && may_retry {
            job.due_at = job.due_at.or(Some(tx.now() + BUDGET_WAIT));
        }
        if job.due_at.is_none() {
            let text =
                format!("The job {} was stopped before it finished. It will not run again.", label(&job));
            self.notifier.post(tx, &text, false)?;
        }
        keep(tx, &job)
    }

    /// Reports a firing that got no turn.
    pub fn refuse_run(&self, tx: &mut Tx, firing: Firing, cause: &str) -> Result<()> {
        let (job, now) = (tx.job(&firing.job)?, tx.now());
        let strangers = job.as_ref().filter(|job| !job.origin.owner).map(|job| job.origin.id.clone());
        let outcome = JobRun {
            job: firing.job.clone(),
            at: runs::time(now),
            state: RunState::Failed,
            text: cause.into(),
            ..JobRun::default()
        };
        tx.add_job_run(&strangers.unwrap_or_else(|| ChatId::new(CHANNEL, "default")), now, &outcome)?;
        let job = job.filter(|_| !firing.manual);
        let run = RunEvent { job: firing.job, key: Some(firing.key), turn: None };
        LogEvent::CronError { run, cause: cause.into() }.log(tx)?;
        job.map_or(Ok(()), |job| self.back_off(tx, job, cause, true))
    }

    fn back_off(&self, tx: &mut Tx, mut job: Job, cause: &str, may_retry: bool) -> Result<()> {
        let earliest = tx.now() + (FIRST_RETRY_WAIT * (1 << job.failures.min(16))).min(MAX_RETRY_WAIT);
        let failures = job.failures.saturating_add(1);
        (job.failures, job.last_error) = (failures, Some(cause.to_owned()));
        job.due_at =
            if may_retry && failures < MAX_TRIES { Some(earliest) } else { times::next_run(&job, earliest) };
        if failures == 1 || failures.is_multiple_of(MAX_TRIES) || job.due_at.is_none() {
            let often = if failures == 1 { String::new() } else { format!(" {failures} times in a row") };
            let next = job.due_at.map_or("It will not run again.".into(), |at| {
                format!("Its next run is {}.", times::local(at, &times::zone_of(&job)))
            });
            self.notifier.post(
                tx,
                &format!("The job {} failed{often}: {cause}. {next}", label(&job)),
                false,
            )?;
        }
        keep(tx, &job)
    }

    fn end_beat(&self, tx: &mut Tx, turn: &Turn, cause: &str) -> Result<()> {
        let mut state = State::load(tx)?;
        if turn.state == TurnState::Done {
            state.error = None;
        }
        let skipped = match (turn.state, alert_in(&turn.reply.text)) {
            (TurnState::Done, None) => Some("nothing-to-report"),
            (TurnState::Done, Some(alert)) if state.is_repeat(&alert, tx.now()) => Some("repeat"),
            (TurnState::Done, Some(alert)) => {
                let to = self.send(tx, turn, self.env.config().heartbeat.to.as_deref(), alert.clone())?;
                LogEvent::HeartbeatDone { turn: turn.id.clone(), to }.log(tx)?;
                state.alert = Some((alert, tx.now()));
                None
            }
            (TurnState::Failed, _) if turn.over_budget => Some("budget"),
            (TurnState::Failed, _) => self.fail_beat(tx, &mut state, cause).map(|()| None)?,
            _ => Some("stopped"),
        };
        if let Some(reason) = skipped {
            LogEvent::HeartbeatSkip { reason, turn: Some(turn.id.clone()) }.log(tx)?;
        }
        state.save(tx)
    }

    /// The owner hears only of the first failure in a row.
    pub fn fail_beat(&self, tx: &mut Tx, state: &mut State, cause: &str) -> Result<()> {
        LogEvent::HeartbeatError { cause: cause.into() }.log(tx)?;
        if state.error.replace(cause.to_owned()).is_none() {
            let fate = if self.models.is_key_refused() { "is paused" } else { "failed" };
            self.notifier.post(tx, &format!("The heartbeat {fate}: {cause}."), false)?;
        }
        Ok(())
    }

    /// Sends a run's result, and returns the chat that gets it.
    fn send(&self, tx: &mut Tx, turn: &Turn, to: Option<&str>, text: String) -> Result<String> {
        let mut delivery = deliveries::new(turn.chat(), DeliveryKind::Notification, text);
        if !turn.conversation.owner {
            // The chat's session has the text already, as the turn's answer.
            let delivery = Delivery { attachments: turn.reply.attachments.clone(), ..delivery };
            deliveries::enqueue(tx, &turn.chat().connector, delivery, Vec::new())?;
            return Ok(turn.chat().to_string());
        }
        let chosen = to.map(|channel| owner_chats::on(tx, &self.channels, channel)).transpose()?.flatten();
        if let (Some(channel), None) = (to, &chosen) {
            delivery.text += &format!("\n\n(This was meant for {channel}, where I know no chat of yours.)");
        }
        let (chat, fallbacks) = match chosen {
            Some(chat) => (chat, Vec::new()),
            None => owner_chats::first_and_rest(tx, &self.channels, delivery.kind)?,
        };
        // A connector can fetch only its own files, so it gets copies.
        for file in &turn.reply.attachments {
            if let Ok(data) = self.env.store.media(file) {
                delivery.attachments.push(tx.put_media(
                    &chat.connector,
                    &file.name,
                    &file.media_type,
                    &data,
                )?);
            }
        }
        deliveries::post(tx, &chat, delivery, fallbacks)?;
        Ok(chat.to_string())
    }
}
