//! Accepts the invitations of those who are admitted, and keeps the others until they may be.

use std::time::Duration;

use alice_sdk::time::Instant;
use alice_sdk::{Failure, Result, json, log, store};
use chat_kit::{SendError, SendResult};
use serde::{Deserialize, Serialize};

use crate::admission::{self, Admission};
use crate::api::{Api, in_room, patiently};
use crate::direct::DirectRooms;
use crate::event::Event;

const KEY: &str = "invites";
/// The oldest give way, so that nobody can fill the store.
const MAX_WAITING: usize = 100;
/// The pause after a join that may work later, as when the room's server is down.
const RETRY_AFTER: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
struct Invite {
    room: String,
    inviter: String,
    is_direct: bool,
    /// She has joined only to hear a pairing code.
    is_on_trial: bool,
    #[serde(skip)]
    decision: Decision,
}

#[derive(Default, PartialEq)]
enum Decision {
    #[default]
    Due,
    RetryAt(Instant),
    /// It stands until the config changes, or pairing begins or ends.
    Made,
    Closed,
}

pub struct Invites<'a> {
    api: &'a Api,
    me: &'a str,
    admission: &'a Admission,
    waiting: Vec<Invite>,
    is_pairing: bool,
    /// The end of a rate limit on joining, which must not hold up her messages.
    resume_at: Instant,
}

impl<'a> Invites<'a> {
    pub fn load(api: &'a Api, me: &'a str, admission: &'a Admission) -> Result<Self> {
        let waiting = store::get_json(KEY)?.unwrap_or_default();
        Ok(Self { api, me, admission, waiting, is_pairing: false, resume_at: Instant::now() })
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The homeserver tells of an invitation once, so it is stored.
    pub fn add(&mut self, room: &str, state: &[Event]) -> Result<()> {
        let Some(event) = state.iter().rfind(|event| event.new_membership(self.me) == Some("invite")) else {
            return Ok(());
        };
        self.waiting.retain(|invite| invite.room != room);
        self.waiting.push(Invite {
            room: room.into(),
            inviter: event.sender.clone(),
            is_direct: event.content["is_direct"] == true,
            is_on_trial: false,
            decision: Decision::Due,
        });
        store::set_json(KEY, &self.waiting)
    }

    /// She has left the room, or the invitation was withdrawn.
    pub fn close(&mut self, room: &str) {
        for invite in self.waiting.iter_mut().filter(|invite| invite.room == room) {
            invite.decision = Decision::Closed;
        }
    }

    /// Acts on each invitation that is new, or whose answer may have changed. The latest comes first, so
    /// that whoever is pairing does not wait behind strangers.
    pub fn review(&mut self) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let is_pairing = admission::is_pairing()?;
        let pairing_changed = std::mem::replace(&mut self.is_pairing, is_pairing) != is_pairing;
        let (mut waiting, mut changed) = (std::mem::take(&mut self.waiting), false);
        for invite in waiting.iter_mut().rev() {
            match invite.decision {
                Decision::RetryAt(time) if Instant::now() >= time => invite.decision = Decision::Due,
                Decision::RetryAt(_) | Decision::Made if pairing_changed => invite.decision = Decision::Due,
                _ => {}
            }
            let is_due = invite.decision == Decision::Due && Instant::now() >= self.resume_at;
            if is_due {
                invite.decision = self.decide(invite)?;
            }
            changed |= is_due || invite.decision == Decision::Closed;
        }
        waiting.retain(|invite| invite.decision != Decision::Closed);
        changed |= waiting.len() > MAX_WAITING;
        self.waiting = waiting.split_off(waiting.len().saturating_sub(MAX_WAITING));
        if changed { store::set_json(KEY, &self.waiting) } else { Ok(()) }
    }

    fn decide(&mut self, invite: &mut Invite) -> Result<Decision> {
        let is_admitted = self.admission.lists(&invite.room)
            || self.admission.admits_person(&invite.inviter)?
            || !invite.is_direct && self.admission.admits_room(&invite.room)?;
        let decided = match (is_admitted, self.is_pairing, invite.is_on_trial) {
            (true, _, true) => Ok(Decision::Closed),
            (true, _, false) => self.join(invite).map(|()| Decision::Closed),
            // Whoever has the code is not admitted yet, and can send it only in a room that she is in.
            (false, true, false) => self.join(invite).map(|()| {
                invite.is_on_trial = true;
                Decision::Made
            }),
            (false, false, true) => self.leave(invite).map(|()| Decision::Closed),
            (false, ..) => Ok(Decision::Made),
        };
        match decided {
            Ok(decision) => Ok(decision),
            Err(SendError::Wait(wait)) => {
                self.resume_at = Instant::now() + wait;
                Ok(Decision::Due)
            }
            Err(error @ SendError::BadToken(_)) => Err(error.into()),
            Err(error) => {
                let is_final = matches!(error, SendError::Refused { .. });
                log!("The invitation to {} could not be answered: {}", invite.room, Failure::from(error));
                Ok(if is_final { Decision::Closed } else { Decision::RetryAt(Instant::now() + RETRY_AFTER) })
            }
        }
    }

    fn join(&self, invite: &Invite) -> SendResult<()> {
        self.api.call("POST", &in_room(&invite.room, "join"), &json!({}))?;
        if invite.is_direct {
            patiently(|| DirectRooms::add(self.api, self.me, &invite.inviter, &invite.room))?;
        }
        Ok(())
    }

    /// Also leaves any room that she made for the inviter because theirs was encrypted.
    fn leave(&self, invite: &Invite) -> SendResult<()> {
        let direct = patiently(|| DirectRooms::fetch(self.api, self.me))?;
        let mut rooms = direct.of(&invite.inviter);
        rooms.retain(|room| *room != invite.room && !self.admission.lists(room));
        for room in rooms.into_iter().chain([invite.room.as_str()]) {
            match patiently(|| self.api.call("POST", &in_room(room, "leave"), &json!({}))) {
                Ok(_) | Err(SendError::Refused { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
