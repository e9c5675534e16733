//! The receive loop: empties the inbox in order, and catches up after each new connection.

use std::time::Duration;

use alice_sdk::time::Instant;
use alice_sdk::{Result, runtime};
use chat_kit::expiring;

use crate::account::{self, Account};
use crate::api::{Api, REQUEST_TIMEOUT};
use crate::catch_up::CatchUp;
use crate::connection::Connection;
use crate::events::Events;
use crate::inbox;

const TIDY_EVERY: Duration = Duration::from_secs(60);

pub fn run() -> Result<()> {
    let api = Api::new()?;
    let mut events = Events::new(api.clone(), Account::fetch(&api, &mut || {})?)?;
    let mut connection = Connection::open(api.clone(), events.clone())?;
    let (mut catch_up, mut tidy_at) = (None, Instant::now() + TIDY_EVERY);
    loop {
        runtime::alive(TIDY_EVERY + REQUEST_TIMEOUT * 3);
        if std::mem::take(&mut connection.is_new) {
            catch_up = CatchUp::begin(&api)?;
        }
        let (waiting, step_in) = (connection.inbox.peek(), catch_up.as_ref().and_then(CatchUp::due_in));
        let mut timeout = Duration::ZERO;
        if let Some(reading) = catch_up.as_mut().filter(|_| step_in == Some(Duration::ZERO))
            // In each chat, what was missed comes first.
            && waiting.clone().is_none_or(|(chat, _)| reading.prefer(chat))
        {
            reading.step(&mut connection)?;
        } else if let Some((_, due_in)) = waiting {
            timeout = due_in;
            if due_in.is_zero() {
                hand_over_next(&mut events, &mut connection)?;
            }
        } else if step_in.is_none() && catch_up.take().is_some() {
            inbox::mark_caught_up()?;
        } else {
            timeout = step_in.unwrap_or(TIDY_EVERY).min(tidy_at - Instant::now());
        }
        runtime::alive(TIDY_EVERY + REQUEST_TIMEOUT * 3);
        connection.receive(timeout)?;

        if Instant::now() >= tidy_at {
            tidy_at = Instant::now() + TIDY_EVERY;
            inbox::prune()?;
            expiring::sweep()?;
            // A scope can be added without a new token, so no edit of the config announces it.
            if account::has_problem()? || events.account.lacks("files:read") {
                events.account = Account::fetch(&api, &mut || connection.attend())?;
            }
        }
    }
}

fn hand_over_next(events: &mut Events, connection: &mut Connection) -> Result<()> {
    let Some(mut entry) = connection.inbox.pop() else { return Ok(()) };
    let refusal = events.hand_over(&mut entry, &mut || connection.attend())?;
    connection.tell(&entry, refusal);
    inbox::remove(&entry)
}
