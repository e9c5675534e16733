//! Token limits, checked before each request to the model.

use alice_model::Usage;
use alice_store::{Spender, Spent};
use jiff::civil::Date;

use super::turn::Answering;
use crate::agent::Agent;
use crate::error::Result;

impl Agent {
    /// Budgets follow the machine's calendar day.
    pub(crate) fn today(&self) -> Date {
        self.now().to_zoned(jiff::tz::TimeZone::system()).date()
    }
}

impl Answering {
    fn spender(&self) -> Spender {
        if self.turn.conversation.owner { Spender::Owner } else { Spender::Strangers }
    }

    pub fn check_budget(&mut self) -> Result<()> {
        let budget = &self.live.config.budget;
        let today = self.agent.store.read(|db| db.spent(self.agent.today(), Some(self.spender()), None))?;
        if self.turn.tokens >= budget.turn {
            self.fail(format!("this message has used its {} tokens (budget.turn)", budget.turn));
        } else if today.tokens() >= budget.day {
            self.fail(format!("today's {} tokens are used up (budget.day)", budget.day));
        }
        Ok(())
    }

    pub fn spend(&mut self, usage: Usage) {
        let spent = Spent { input: usage.input_tokens, output: usage.output_tokens, cost: 0.0 };
        self.turn.tokens = self.turn.tokens.saturating_add(spent.tokens());
        let (day, spender, chat) = (self.agent.today(), self.spender(), self.turn.chat().clone());
        self.agent.store.post(move |tx| tx.spend(day, spender, &chat, spent));
    }
}
