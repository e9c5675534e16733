//! The receive loop.
//!
//! The position is stored only once the host has every message before it on disk. After a crash the
//! homeserver repeats the rest, and the host drops repeats.

use std::collections::BTreeMap;
use std::time::Duration;

use alice_sdk::time::{self, Instant};
use alice_sdk::{Result, config, json, log, random, runtime, store};
use chat_kit::{SendError, SendResult, expiring};
use serde::{Deserialize, Serialize};

use crate::admission::Admission;
use crate::api::{self, Api, REQUEST_TIMEOUT, patiently};
use crate::event::Events;
use crate::invites::Invites;
use crate::receive::Receiver;
use crate::timeline::{Reader, Timeline};
use crate::words::Me;

const KEY: &str = "position";
const POLL: Duration = Duration::from_secs(30);
/// A homeserver can take minutes over an account's first sync.
const FIRST_SYNC_TIMEOUT: Duration = Duration::from_secs(300);
/// Keeps a busy room from using up the connector's requests.
const MIN_SYNC_INTERVAL: Duration = Duration::from_millis(250);
/// How often waiting invitations are looked at during a poll.
const REVIEW_EVERY: Duration = Duration::from_secs(2);
const TIMELINE_LIMIT: usize = 20;

#[derive(Serialize, Deserialize)]
struct Position {
    account: String,
    /// The token of the last sync whose messages are all stored.
    since: Option<String>,
    /// What was said before this time is history, which she does not answer.
    began_ms: i64,
    saved_ms: i64,
}

#[derive(Deserialize)]
struct Batch {
    next_batch: String,
    #[serde(default)]
    rooms: Rooms,
    #[serde(default)]
    account_data: Events,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rooms {
    join: BTreeMap<String, Update>,
    invite: BTreeMap<String, Update>,
    leave: BTreeMap<String, Update>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Update {
    timeline: Timeline,
    state: Events,
    invite_state: Events,
    summary: Summary,
}

#[derive(Default, Deserialize)]
struct Summary {
    #[serde(rename = "m.joined_member_count")]
    joined: Option<u64>,
}

impl Update {
    /// A crowded room's members change often, but that cannot make it private.
    fn may_change_privacy(&self) -> bool {
        let has_state = self.timeline.limited
            || !self.state.events.is_empty()
            || self.timeline.events.iter().any(|event| event.state_key.is_some());
        has_state && self.summary.joined.is_none_or(|joined| joined <= 2)
    }
}

impl Position {
    fn load(account: &str, now_ms: i64) -> Result<Self> {
        if let Some(stored) = store::get_json::<Self>(KEY)?.filter(|stored| stored.account == account) {
            return Ok(stored);
        }
        let first = Self { account: account.into(), since: None, began_ms: now_ms, saved_ms: now_ms };
        store::set_json(KEY, &first)?;
        Ok(first)
    }
}

pub fn run() -> Result<()> {
    let (api, admission, started_ms) = (Api::new()?, Admission::new()?, time::now_ms());
    let me = Me { id: patiently(|| api.identify())?, handle: config::context()?.instance.handle };
    let mut position = Position::load(&me.id, started_ms)?;
    let mut invites = Invites::load(&api, &me.id, &admission)?;
    let mut receiver = Receiver::new(&api, &me, &admission)?;
    loop {
        expiring::sweep()?;
        let began = Instant::now();
        let batch = match patiently(|| poll(&api, position.since.as_deref(), &mut invites)) {
            Err(SendError::Refused { status: 400, message }) if position.since.is_some() => {
                log!("The homeserver no longer knows her position, so she reads back by time. {message}");
                (position.since, position.began_ms) = (None, position.saved_ms);
                continue;
            }
            batch => batch?,
        };
        let Batch { next_batch, rooms: Rooms { join, invite, leave }, account_data } = batch;
        let must_save = position.since.is_none() || join.len() + invite.len() + leave.len() > 0;
        account_data.events.into_iter().for_each(|event| receiver.note_account_data(event));
        leave.keys().for_each(|room| invites.close(room));
        invite.iter().try_for_each(|(room, update)| invites.add(room, &update.invite_state.events))?;
        for (room, update) in join {
            receiver.refresh(&room, update.may_change_privacy());
            let reader = Reader { api: &api, me: &me.id, room: &room, began_ms: position.began_ms };
            reader
                .read(update.timeline, position.since.as_deref(), &mut |event| receiver.take(&room, event))?;
        }
        position.since = Some(next_batch);
        if must_save {
            position.saved_ms = time::now_ms();
            store::set_json(KEY, &position)?;
        }
        time::sleep(MIN_SYNC_INTERVAL.saturating_sub(began.elapsed()));
    }
}

fn poll(api: &Api, since: Option<&str>, invites: &mut Invites) -> SendResult<Batch> {
    invites.review()?;
    let nothing = json!({"not_types": ["*"]});
    let filter = json!({
        "presence": nothing,
        "account_data": {"types": ["m.direct"]},
        "room": {
            "account_data": nothing,
            "ephemeral": nothing,
            "state": {"lazy_load_members": true},
            "timeline": {"limit": TIMELINE_LIMIT},
        },
    });
    let request = api.request("GET", "/sync").query("filter", &filter.to_string());
    let (request, wait_ms, timeout) = match since {
        Some(since) => (request.query("since", since), POLL.as_millis() as u64, POLL + REQUEST_TIMEOUT),
        // Synapse repeats its answer to the same request for two minutes, after which history would seem
        // new. A first sync never waits, so a random wait only makes the request unlike any earlier one.
        None => (request, random::u64() % POLL.as_millis() as u64, FIRST_SYNC_TIMEOUT),
    };
    let pending = request.query("timeout", &wait_ms.to_string()).timeout(timeout).start()?;
    // Nothing tells the connector when pairing begins or ends.
    while !invites.is_empty() && !pending.is_ready_within(REVIEW_EVERY) {
        runtime::alive(timeout * 2);
        invites.review()?;
    }
    runtime::alive(timeout * 2);
    api::read(pending.wait()?)
}
