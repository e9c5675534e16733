//! The end of a turn that has a draft: the answer is recorded, and the turn lasts until the draft is settled.

use std::sync::Arc;

use alice_store::{Offer, new_id};

use crate::calls::Calls;
use crate::calls::drafts::Offered;
use crate::calls::rows::drafts::{Fate, Verdict};
use crate::env::Env;
use crate::error::Result;
use crate::turns::commands::is_command;
use crate::turns::pass::{Ending, Halt, Pass};
use crate::turns::transcript::history;

pub struct Offers {
    pub env: Arc<Env>,
    pub calls: Arc<Calls>,
}

impl Offers {
    /// Records an answer that comes with a draft. Any other ending is handed back.
    pub(super) async fn begin(&self, pass: &mut Pass, mut ending: Ending) -> Result<Option<Ending>> {
        let has_answered = matches!(ending, Ending::Answered { .. });
        if !(has_answered || matches!(ending, Ending::Said(_)))
            || !self.calls.drafts.is_due(pass.turn(), has_answered)?
        {
            return Ok(Some(ending));
        }
        ending.redact(&self.env);
        let Some((record, answer)) = ending.answer(pass.turn()) else { return Ok(Some(ending)) };
        let (transcript, text) = (&mut pass.transcript, answer.clone());
        transcript.turn.offer = Some(Offer { call: new_id(), answer, is_delivered: false });
        let conversation = transcript.turn.conversation.clone();
        let index = move |tx: &mut alice_store::Tx| match has_answered {
            true => tx.index_message(&conversation, "assistant", &text),
            false => Ok(()),
        };
        transcript.begin_append(vec![record], index).await?;
        Ok(transcript.saved().await.map(|()| None)?)
    }

    /// Ends or pauses a turn that has answered, unless the model is to take another step in its draft.
    pub(super) async fn follow(&self, pass: &mut Pass) -> Result<(), Halt> {
        let Some(Offer { call, .. }) = pass.turn().offer.clone() else { return Ok(()) };
        let settled = |said: Option<String>, is_whole| Err(Halt::Ended(Ending::Settled { said, is_whole }));
        if self.env.store.read(|db| db.call(&call))?.is_none() {
            match self.calls.drafts.offer(pass.turn(), &call, &pass.cancel.turn).await? {
                Offered::Nothing => return settled(None, true),
                Offered::Shelved(said) => return settled(Some(said), false),
                Offered::ToRedo if is_command(&pass.turn().message.text) => {
                    let said = "Nothing of it can be applied as it is. Write to let me redo it.";
                    return settled(Some(said.into()), false);
                }
                Offered::ToRedo => {
                    let shelved = self.calls.drafts.shelve(pass.turn(), "Nothing was changed.").await?;
                    return settled(shelved, false);
                }
                Offered::Stale(notice) if is_command(&pass.turn().message.text) => {
                    // There is no model to mend it, so the rest is offered.
                    let offer = pass.transcript.turn.offer.iter_mut();
                    offer.for_each(|offer| offer.answer += &format!("\n\n{notice}"));
                    pass.transcript.append(vec![history::note(notice)]).await?;
                    return Box::pin(self.follow(pass)).await;
                }
                Offered::Stale(notice) => return self.go_on(pass, Some(notice)).await,
                Offered::Call => {}
            }
        }
        let outcome = pass.outcome_of(&self.calls, &call).await?;
        match Verdict::of(&outcome) {
            Some(Verdict { goes_on: true, .. }) if is_command(&pass.turn().message.text) => {
                let shelved = self.calls.drafts.shelve(pass.turn(), &outcome.text).await?;
                settled(shelved.or(Some(outcome.text)), false)
            }
            Some(Verdict { goes_on: true, fate, .. }) => {
                if fate == Fate::Denied {
                    // The owner's reason is a new request, so it gets its own `max_steps`.
                    pass.transcript.turn.steps = 0;
                }
                let notice = self.calls.drafts.refresh(pass.turn()).await;
                self.go_on(pass, notice).await
            }
            // The later turn speaks for the draft.
            None | Some(Verdict { fate: Fate::Superseded, .. }) => settled(None, true),
            Some(Verdict { is_whole, .. }) => settled(Some(outcome.text), is_whole),
        }
    }

    async fn go_on(&self, pass: &mut Pass, notice: Option<String>) -> Result<(), Halt> {
        let turn = &mut pass.transcript.turn;
        if turn.offer.take().is_some_and(|offer| offer.is_delivered) {
            turn.reply.attachments.clear();
        }
        Ok(pass.transcript.append(notice.map(history::note).into_iter().collect()).await?)
    }
}
