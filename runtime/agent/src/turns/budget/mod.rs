//! Limits on tokens and cost, reserved before each request to the model.
//!
//! Strangers, jobs and the heartbeat each have a share of the day. The rest is the owner's alone.

mod ledger;

use std::collections::BTreeSet;
use std::sync::Arc;

use alice_store::{ChatId, Conversation, Db, Spender, Spent, Tally, Turn, TurnKind};
use jiff::ToSpan;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use ledger::{Account, Ledger, Limit, fraction};
pub(super) use ledger::{Estimate, Reservation};

use super::pass::{Halt, Pass};
use crate::channels::Notifier;
use crate::config;
use crate::env::{Env, LogEvent};
use crate::error::Result;

const TOLD: &str = "budget-said";

/// One spender's use today.
#[derive(Debug, Serialize, Deserialize)]
pub struct Share {
    pub name: String,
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
#[derive(Serialize, Deserialize)]
struct Told {
    day: Date,
    told: BTreeSet<String>,
}

impl Told {
    fn on(db: &Db, day: Date) -> alice_store::Result<Self> {
        Ok(db
            .meta::<Self>(TOLD)?
            .filter(|told| told.day == day)
            .unwrap_or(Self { day, told: BTreeSet::new() }))
    }
}

fn account_of(turn: &Turn) -> Account {
    let Conversation { id, parent_chat, owner, .. } = &turn.conversation;
    let spender = match turn.kind {
        _ if !owner => Spender::Strangers,
        TurnKind::Chat => Spender::Owner,
        TurnKind::Job(_) => Spender::Jobs,
        TurnKind::Heartbeat => Spender::Heartbeat,
    };
    Account { spender, chat: ChatId::new(&id.connector, parent_chat.as_ref().unwrap_or(&id.chat)) }
}

fn check_turn_limit(pass: &Pass, tokens: u64) -> Result<(), Halt> {
    let max = pass.config.budget.turn;
    if pass.turn().tokens.saturating_add(tokens).max(pass.team.tokens()) > max {
        return Err(Halt::failed(format!(
            "this message has reached its limit of {max} tokens (budget.turn)"
        )));
    }
    Ok(())
}

fn describe(limit: Limit, account: &Account, budget: &config::Budget) -> String {
    let name = account.spender.name();
    match limit {
        Limit::Chat => {
            let key = if account.spender == Spender::Strangers { "stranger_chat" } else { "chat" };
            // The chat's id is left out, because a stranger may have chosen it and the owner's model reads this.
            let (connector, max) = (&account.chat.connector, account.chat_limit(budget));
            format!("a chat on {connector} has reached its {max} tokens for today (budget.{key})")
        }
        Limit::Share => format!("today's share of the budget for {name} is used up (budget.{name})"),
        Limit::Day => format!("today's limit of {} tokens is reached (budget.day)", budget.day),
        Limit::Cost => {
            format!("today's cost limit of {} is reached (budget.cost)", budget.cost.unwrap_or_default())
        }
    }
}

pub struct Budget {
    env: Arc<Env>,
    notifier: Arc<Notifier>,
    ledger: Arc<Ledger>,
}

impl Budget {
    pub(crate) fn new(env: &Arc<Env>, notifier: &Arc<Notifier>) -> Arc<Self> {
        Arc::new(Self { env: env.clone(), notifier: notifier.clone(), ledger: Arc::default() })
    }

    /// Budgets follow the machine's calendar day.
    pub(crate) fn today(&self) -> Date {
        self.env.now().to_zoned(jiff::tz::TimeZone::system()).date()
    }

    pub fn shares(&self) -> Result<Vec<Share>> {
        let (config, today) = (self.env.config(), self.today());
        let share = |spender: Spender| {
            let spent = self.env.store.read(|db| db.spent(today, Some(spender)))?;
            let limit = (config.budget.day as f64 * fraction(&config.budget, spender)) as u64;
            Ok(Share { name: spender.name().into(), spent, limit })
        };
        Spender::ALL.into_iter().map(share).collect()
    }

    /// The last 30 days, today last.
    pub fn usage(&self) -> Result<Vec<DayUsage>> {
        let days = self.today().saturating_sub(29.days()).series(1.day()).take(30);
        days.map(|day| Ok(DayUsage { day, spent: self.env.store.read(|db| db.spent(day, None))? })).collect()
    }

    fn tally(&self, account: &Account) -> Result<Tally> {
        Ok(self.env.store.read(|db| db.tally(self.today(), &account.chat))?)
    }

    /// Fails the turn at once if a limit has been reached already.
    pub(super) fn check(&self, pass: &mut Pass) -> Result<(), Halt> {
        check_turn_limit(pass, 1)?;
        let (account, need) = (account_of(pass.turn()), Spent { input: 1, ..Spent::default() });
        match account.exceeded(&pass.config.budget, &self.tally(&account)?, need) {
            Some(limit) => Err(self.refuse(pass, limit)?),
            None => Ok(()),
        }
    }

    /// Reserves the budget for a request, which may mean waiting for other requests to end.
    pub(super) async fn reserve(&self, pass: &mut Pass, estimate: Estimate) -> Result<Reservation, Halt> {
        check_turn_limit(pass, estimate.input)?;
        let account = account_of(pass.turn());
        let reserving = self.ledger.reserve(&pass.config.budget, &account, estimate, || self.tally(&account));
        match pass.cancel.run(reserving).await?? {
            Ok(reservation) => Ok(reservation),
            Err(limit) => Err(self.refuse(pass, limit)?),
        }
    }

    /// Records what a request cost. Its reservation lasts until that is committed.
    pub(super) fn spend(&self, turn: &mut Turn, reservation: Reservation, spent: Spent) {
        turn.tokens = turn.tokens.saturating_add(spent.tokens());
        let (day, Account { spender, chat }) = (self.today(), account_of(turn));
        let written = self.env.store.write(move |tx| tx.spend(day, spender, &chat, spent));
        self.env.tasks.spawn(async move {
            let _reservation = reservation;
            written.await.inspect_err(|error| tracing::error!("{error}"))
        });
    }

    /// The failure of a turn that has met a limit. Each chat hears of a limit once a day, and so does the
    /// owner, but the owner's own messages are always answered.
    fn refuse(&self, pass: &mut Pass, limit: Limit) -> Result<Halt> {
        let (is_stored, turn, today) = (pass.transcript.is_stored, &mut pass.transcript.turn, self.today());
        let account = account_of(turn);
        let (limit, is_owner) =
            (describe(limit, &account, &pass.config.budget), account.spender == Spender::Owner);
        // The turn that called a sub-turn meets the limit next, and tells the chat.
        if !is_stored {
            return Ok(Halt::failed(limit));
        }
        let in_chat = format!("{}: {limit}", turn.chat());
        turn.over_budget = true;
        if self.env.store.read(|db| Told::on(db, today))?.told.contains(&in_chat) {
            // Nothing more is sent. A caller who waits for the turn still gets the cause.
            turn.message.subscribed |= !is_owner;
        } else {
            let (notifier, cause) = (self.notifier.clone(), limit.clone());
            self.env.store.post(move |tx| {
                let mut all = Told::on(tx, today)?;
                all.told.insert(in_chat);
                if all.told.insert(cause.clone()) {
                    LogEvent::BudgetReached { spender: account.spender.name(), cause: cause.clone() }
                        .log(tx)?;
                    if !is_owner {
                        notifier.post(tx, &format!("A limit holds until midnight: {cause}."), false)?;
                    }
                }
                tx.set_meta(TOLD, &all)
            });
        }
        let end =
            if is_owner { "or until you raise it in alice.toml" } else { "and I will not say so again" };
        Ok(Halt::failed(format!("{limit}. That lasts until midnight, {end}")))
    }
}
