//! Tokens used, by day and chat.

use jiff::civil::Date;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use crate::chats::ChatId;
use crate::db::{Db, Tx};
use crate::error::Result;

/// Whose share of the budget a request counts against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spender {
    Owner,
    Strangers,
    Jobs,
    Heartbeat,
}

impl Spender {
    pub const ALL: [Self; 4] = [Self::Owner, Self::Strangers, Self::Jobs, Self::Heartbeat];

    pub fn name(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Strangers => "strangers",
            Self::Jobs => "jobs",
            Self::Heartbeat => "heartbeat",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub input: u64,
    pub output: u64,
    pub cost: f64,
}

impl Spent {
    pub fn tokens(&self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl Db<'_> {
    /// A day's use, by one spender or chat where given.
    pub fn spent(&self, day: Date, spender: Option<Spender>, chat: Option<&ChatId>) -> Result<Spent> {
        let (day, spender) = (day.to_string(), spender.map(Spender::name));
        let read = |row: &Row| {
            let (input, output): (f64, f64) = (row.get(0)?, row.get(1)?);
            Ok(Spent { input: input as u64, output: output as u64, cost: row.get(2)? })
        };
        let rows = match chat {
            // Naming every spender lets the primary key find the chat.
            Some(chat) => self.rows(
                "SELECT total(input), total(output), total(cost) FROM usage
                 WHERE day = ?1 AND spender IN ('owner', 'strangers', 'jobs', 'heartbeat')
                 AND connector = ?3 AND chat = ?4 AND (?2 IS NULL OR spender = ?2)",
                params![day, spender, chat.connector, chat.chat],
                read,
            ),
            None => self.rows(
                "SELECT total(input), total(output), total(cost) FROM usage_totals
                 WHERE day = ?1 AND (?2 IS NULL OR spender = ?2)",
                params![day, spender],
                read,
            ),
        };
        Ok(rows?.first().copied().unwrap_or_default())
    }
}

impl Tx<'_> {
    pub fn spend(&mut self, day: Date, spender: Spender, chat: &ChatId, spent: Spent) -> Result<()> {
        let (day, input, output) = (day.to_string(), spent.input as f64, spent.output as f64);
        self.run(
            "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT DO UPDATE SET input = input + ?5, output = output + ?6, cost = cost + ?7",
            params![day, spender.name(), chat.connector, chat.chat, input, output, spent.cost],
        )?;
        self.run(
            "INSERT INTO usage_totals VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO UPDATE SET input = input + ?3, output = output + ?4, cost = cost + ?5",
            params![day, spender.name(), input, output, spent.cost],
        )
        .map(drop)
    }
}
