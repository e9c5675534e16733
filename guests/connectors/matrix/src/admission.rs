//! Asks the host whom it admits, for decisions that come before any message, such as whether to join a room.

use alice_sdk::documents::{DispatchStatus, Health, Inbound, Sender};
use alice_sdk::{Result, config};
use chat_kit::inbound;

use crate::Settings;

pub struct Admission {
    chat_ids: Vec<String>,
}

impl Admission {
    pub fn new() -> Result<Self> {
        Ok(Self { chat_ids: config::settings::<Settings>()?.chat_ids })
    }

    pub fn names(&self, chat: &str) -> bool {
        self.chat_ids.iter().any(|listed| listed == chat)
    }

    pub fn lists(&self, chat: &str) -> bool {
        self.names(chat) || self.names("*")
    }

    /// Like [`Self::lists`], but a refusal is logged with the id to add.
    pub fn admits_room(&self, room: &str) -> Result<bool> {
        Ok(self.lists(room)
            || would_answer(&Inbound { chat: room.into(), mentioned: true, ..Inbound::default() })?)
    }

    /// Whether she answers this person in private. Only the host knows the owners.
    pub fn admits_person(&self, person: &str) -> Result<bool> {
        let sender = Some(Sender { id: person.into(), ..Sender::default() });
        let message =
            Inbound { chat: person.into(), sender, private: true, mentioned: true, ..Inbound::default() };
        Ok(self.lists(person) || would_answer(&message)?)
    }
}

pub fn would_answer(message: &Inbound) -> Result<bool> {
    Ok(inbound::probe(message)?.status == DispatchStatus::Accepted)
}

/// Whether a code from `alice pair` is waiting to be sent.
pub fn is_pairing() -> Result<bool> {
    would_answer(&Inbound { chat: "pairing".into(), text: "/pair".into(), ..Inbound::default() })
}

/// An alias or a bare name in `chatIds` would silently admit nobody.
pub fn health() -> Health {
    let is_id = |id: &str| id == "*" || id.starts_with('!') || id.starts_with('@') && id.contains(':');
    match Admission::new().map(|admission| admission.chat_ids.into_iter().find(|id| !is_id(id))) {
        Ok(None) => Health::ok(),
        Ok(Some(id)) => Health::failing(format!(
            "`{id}` in chatIds admits nobody. List a person as @name:server, and a room by the internal id \
             in its settings, which starts with `!`."
        )),
        Err(failure) => Health::failing(failure.message),
    }
}
