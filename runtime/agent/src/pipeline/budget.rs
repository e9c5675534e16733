//! Limits on tokens and cost, checked before each request to the model.
//!
//! Strangers, jobs and the heartbeat each have a share of the day. The rest is the owner's alone.

use std::collections::BTreeSet;

use alice_store::{Db, Spender, Spent, Tally};
use jiff::ToSpan;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::turn::Answering;
use crate::agent::Agent;
use crate::config::Budget;
use crate::error::Result;

const SAID: &str = "budget-said";

/// One spender's use today.
#[derive(Debug, Serialize)]
pub struct Share {
    pub name: &'static str,
    #[serde(flatten)]
    pub spent: Spent,
    /// In tokens.
    pub limit: u64,
}

#[derive(Debug, Serialize)]
pub struct DayUsage {
    pub day: Date,
    #[serde(flatten)]
    pub spent: Spent,
}

/// Who has been told of which limit today.
#[derive(Default, Serialize, Deserialize)]
struct Said {
    day: Date,
    told: BTreeSet<String>,
}

impl Said {
    fn on(db: &Db, day: Date) -> alice_store::Result<Self> {
        let said = db.meta::<Self>(SAID)?.filter(|said| said.day == day);
        Ok(said.unwrap_or(Self { day, told: BTreeSet::new() }))
    }
}

/// The part of the day's limits that a spender can use.
fn fraction(budget: &Budget, spender: Spender) -> f64 {
    let percent = match spender {
        Spender::Owner => 100,
        Spender::Strangers => budget.strangers,
        Spender::Jobs => budget.jobs,
        Spender::Heartbeat => budget.heartbeat,
    };
    f64::from(percent) / 100.0
}

impl Agent {
    /// Budgets follow the machine's calendar day.
    pub(crate) fn today(&self) -> Date {
        self.now().to_zoned(jiff::tz::TimeZone::system()).date()
    }

    pub fn shares(&self) -> Result<Vec<Share>> {
        let (config, today) = (self.config(), self.today());
        let share = |spender: Spender| {
            let spent = self.store.read(|db| db.spent(today, Some(spender)))?;
            let limit = (config.budget.day as f64 * fraction(&config.budget, spender)) as u64;
            Ok(Share { name: spender.name(), spent, limit })
        };
        Spender::ALL.into_iter().map(share).collect()
    }

    /// The last 30 days, today last.
    pub fn usage(&self) -> Result<Vec<DayUsage>> {
        let days = self.today().saturating_sub(29.days()).series(1.day()).take(30);
        days.map(|day| Ok(DayUsage { day, spent: self.store.read(|db| db.spent(day, None))? })).collect()
    }
}

impl Answering {
    fn spender(&self) -> Spender {
        match (self.turn.conversation.owner, self.turn.heartbeat, &self.turn.job) {
            (false, ..) => Spender::Strangers,
            (true, true, _) => Spender::Heartbeat,
            (true, false, Some(_)) => Spender::Jobs,
            (true, false, None) => Spender::Owner,
        }
    }

    pub fn check_budget(&mut self) -> Result<()> {
        self.afford(Spent { input: 1, ..Spent::default() }).map(drop)
    }

    /// Whether a request of about this size may be made. If not, the turn has failed.
    pub fn afford(&mut self, need: Spent) -> Result<bool> {
        let most = self.live.config.budget.turn;
        if self.turn.tokens.saturating_add(need.tokens()) > most {
            self.fail(format!("this message has reached its limit of {most} tokens (budget.turn)"));
            return Ok(false);
        }
        let today = self.agent.today();
        let tally = self.agent.store.read(|db| db.tally(today, self.turn.chat()))?;
        let Some(limit) = self.daily_limit(tally, need) else { return Ok(true) };
        self.say_once(today, &limit)?;
        self.turn.over_budget = true;
        self.fail(match self.spender() {
            Spender::Owner => {
                format!("{limit}. That lasts until midnight, or until you raise it in alice.toml")
            }
            _ => format!("{limit}. That lasts until midnight, and I will not say so again"),
        });
        Ok(false)
    }

    /// The daily limit that stands in the way, in words.
    fn daily_limit(&self, tally: Tally, need: Spent) -> Option<String> {
        let (budget, spender, chat) = (&self.live.config.budget, self.spender(), self.turn.chat());
        let (key, most) = match spender {
            Spender::Strangers => ("stranger_chat", budget.stranger_chat),
            _ => ("chat", budget.chat),
        };
        if tally.chat_tokens.saturating_add(need.tokens()) > most {
            // The owner's model reads this, and a stranger may have chosen the chat's id.
            let connector = &chat.connector;
            return Some(format!(
                "a chat on {connector} has reached its {most} tokens for today (budget.{key})"
            ));
        }
        let used = tally.spenders;
        let exceeded = |most: f64, measure: fn(&Spent) -> f64, whole: String| {
            let share = |spender| most * fraction(budget, spender);
            let own: f64 =
                used.iter().filter(|(each, _)| *each == spender).map(|(_, spent)| measure(spent)).sum();
            // Requests made side by side can overrun a share. That is not taken from the others.
            let all: f64 = used.iter().map(|(each, spent)| measure(spent).min(share(*each))).sum();
            if spender != Spender::Owner && own + measure(&need) > share(spender) {
                let name = spender.name();
                Some(format!("today's share of the budget for {name} is used up (budget.{name})"))
            } else {
                (all + measure(&need) > most).then_some(whole)
            }
        };
        let tokens = format!("today's limit of {} tokens is reached (budget.day)", budget.day);
        exceeded(budget.day as f64, |spent| spent.tokens() as f64, tokens).or_else(|| {
            let most = budget.cost?;
            exceeded(
                most,
                |spent| spent.cost,
                format!("today's cost limit of {most} is reached (budget.cost)"),
            )
        })
    }

    /// A chat hears of a limit once a day, and so does the owner, whose own messages are always answered.
    fn say_once(&mut self, today: Date, limit: &str) -> Result<()> {
        let in_chat = format!("{}: {limit}", self.turn.chat());
        if self.agent.store.read(|db| Said::on(db, today))?.told.contains(&in_chat) {
            // Nothing more is sent. A caller who waits for the turn still gets the cause.
            self.turn.message.subscribed |= self.spender() != Spender::Owner;
            return Ok(());
        }
        let (agent, limit, spender) = (self.agent.clone(), limit.to_owned(), self.spender());
        self.agent.store.post(move |tx| {
            let mut said = Said::on(tx, today)?;
            said.told.insert(in_chat);
            if said.told.insert(limit.clone()) {
                tx.log("budget.reached", serde_json::json!({"spender": spender.name(), "cause": limit}))?;
                if spender != Spender::Owner {
                    agent.post_notification(tx, &format!("A limit holds until midnight: {limit}."), false)?;
                }
            }
            tx.set_meta(SAID, &said)
        });
        Ok(())
    }

    /// It commits with the turn's next write. Whoever asks the model again before that must flush the store.
    pub fn spend(&mut self, spent: Spent) {
        self.turn.tokens = self.turn.tokens.saturating_add(spent.tokens());
        let (day, spender, chat) = (self.agent.today(), self.spender(), self.turn.chat().clone());
        self.agent.store.post(move |tx| tx.spend(day, spender, &chat, spent));
    }
}
