//! The life of a stored turn: it is taken up, and ends or is cancelled.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use alice_store::{ChatId, RecordKind, Reply, Turn, TurnState, Tx};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::transcript::history;
use crate::calls::rows::{cancel_approvals, drafts};
use crate::chats::records;
use crate::env::Env;
use crate::error::Result;
use crate::jobs::{DISPLACED, Reports, runs};

/// An open turn that this process has taken up. The entry lasts while the turn waits.
#[derive(Default)]
struct Known {
    cancel: CancellationToken,
    /// Alive while a pass over the turn is running.
    pass: Weak<()>,
}

/// A turn that has just been marked as running.
pub(super) struct TakenUp {
    pub turn: Turn,
    pub cancel: CancellationToken,
    /// Whether this process has not had the turn before, so that a crash may lie behind it.
    pub is_new: bool,
    /// While this is held, a cancelled turn is left to end itself.
    pub running: Arc<()>,
}

pub struct Inbox {
    env: Arc<Env>,
    reports: Arc<Reports>,
    known: Mutex<HashMap<String, Known>>,
}

impl Inbox {
    pub(crate) fn new(env: &Arc<Env>, reports: &Arc<Reports>) -> Arc<Self> {
        Arc::new(Self { env: env.clone(), reports: reports.clone(), known: Mutex::default() })
    }

    /// Returns `None` if the turn has been cancelled meanwhile.
    pub(super) async fn take_up(self: &Arc<Self>, id: String) -> Result<Option<TakenUp>> {
        let this = self.clone();
        let taken = self.env.store.write(move |tx| {
            let Some(mut turn) = tx.turn(&id)?.filter(|turn| turn.state.goes_on()) else { return Ok(None) };
            let (running, mut all) = (Arc::new(()), this.known.lock());
            let is_new = !all.contains_key(&id);
            let known = all.entry(id).or_default();
            known.pass = Arc::downgrade(&running);
            let cancel = known.cancel.clone();
            drop(all);
            if this.env.switch.is_killed() {
                cancel.cancel();
            }
            (turn.state, turn.attempts) = (TurnState::Running, turn.attempts + u32::from(is_new));
            records::save_turn(tx, &mut turn)?;
            Ok(Some(TakenUp { turn, cancel, is_new, running }))
        });
        Ok(taken.await?)
    }

    /// Stores a turn's new state. If that is its end, `cause` is why it failed or was stopped.
    pub(super) fn save(&self, tx: &mut Tx, turn: &mut Turn, cause: &str) -> alice_store::Result<()> {
        records::save_turn(tx, turn)?;
        if turn.state.is_open() {
            return self.limit_waiting_runs(tx, turn);
        }
        self.known.lock().remove(&turn.id);
        self.reports.end_run(tx, turn, cause)
    }

    /// A job goes on while its earlier runs wait, so one of those gives way when there are too many.
    fn limit_waiting_runs(&self, tx: &mut Tx, turn: &Turn) -> alice_store::Result<()> {
        let max_held = self.env.config().policy.max_pending_per_chat;
        let Some(earlier) = runs::displaced_by(tx, turn, max_held)? else { return Ok(()) };
        let id = Some(earlier.id.clone());
        self.cancel_saying(tx, earlier, DISPLACED)?;
        cancel_approvals(tx, |approval| approval.turn == id, "a later run took its place")
    }

    /// The ids of the open turns that this process has taken up.
    pub(crate) fn taken_up(&self) -> Vec<String> {
        self.known.lock().keys().cloned().collect()
    }

    /// Interrupts every turn that has been taken up, without waiting for the store.
    pub(crate) fn interrupt_all(&self) {
        self.known.lock().values().for_each(|known| known.cancel.cancel());
    }

    /// Stops the open turns of a chat that match, and returns how many.
    pub async fn cancel(
        self: &Arc<Self>,
        chat: &ChatId,
        matches: impl Fn(&Turn) -> bool + Send + 'static,
    ) -> Result<u32> {
        let (this, chat) = (self.clone(), chat.clone());
        let cancelled = self.env.store.write(move |tx| {
            let turns: Vec<_> = tx.open_turns(&chat)?.into_iter().filter(matches).collect();
            let ids: Vec<_> = turns.iter().map(|turn| Some(turn.id.clone())).collect();
            turns.into_iter().try_for_each(|turn| this.cancel_in(tx, turn))?;
            cancel_approvals(tx, |approval| ids.contains(&approval.turn), "its turn was stopped")?;
            Ok(ids.len() as u32)
        });
        Ok(cancelled.await?)
    }

    /// A turn that is running ends itself. Any other ends here, and its message is kept in the session.
    pub(crate) fn cancel_in(&self, tx: &mut Tx, turn: Turn) -> alice_store::Result<()> {
        self.cancel_saying(tx, turn, self.stopped_text())
    }

    fn cancel_saying(&self, tx: &mut Tx, mut turn: Turn, text: &str) -> alice_store::Result<()> {
        if let Some(known) = self.known.lock().get(&turn.id) {
            known.cancel.cancel();
            if turn.state == TurnState::Running && known.pass.strong_count() > 0 {
                return Ok(());
            }
        }
        if !std::mem::replace(&mut turn.recorded, true) {
            records::append(tx, turn.chat(), records::of_message(&turn, RecordKind::User))?;
        }
        (turn.state, turn.reply) =
            (TurnState::Cancelled, Reply { text: text.into(), approval_id: None, ..turn.reply });
        records::append(tx, turn.chat(), history::unanswered(&turn, history::STOPPED, text))?;
        self.save(tx, &mut turn, text)?;
        drafts::abandon(tx, &turn, turn.state, self.env.switch.is_killed()).map(drop)
    }

    pub(super) fn stopped_text(&self) -> &'static str {
        if self.env.switch.is_killed() { "Stopped by the kill switch." } else { "Stopped." }
    }
}
