//! Hands a room's messages, edits and answers to approvals to the host.

use std::collections::BTreeMap;
use std::rc::Rc;

use alice_sdk::documents::{Inbound, Sender};
use alice_sdk::{Result, json, log, runtime};
use chat_kit::inbound::{self, Content, Handoff};
use chat_kit::quote::{self, Author};
use chat_kit::{SendError, outline};

use crate::admission::{self, Admission};
use crate::api::{Api, REQUEST_TIMEOUT, patiently};
use crate::chat::{self, APPROVAL, ReplyTo};
use crate::direct::DirectRooms;
use crate::event::Event;
use crate::message::{self, AUTOMATED};
use crate::notice::{Notices, Topic};
use crate::room::Room;
use crate::words::Me;

const UNSEEN: &str = "[A message that is no longer there, or that cannot be read from here]";

/// A message as the host is to get it.
struct Message {
    content: Content,
    /// The message that it shows as. An edit or a reaction belongs to an earlier one.
    shown_as: String,
    thread: Option<String>,
}

impl Message {
    fn at(event: &Event, content: Content) -> Self {
        Self { content, shown_as: event.id.clone(), thread: event.related("m.thread").map(String::from) }
    }
}

pub struct Receiver<'a> {
    api: &'a Api,
    me: &'a Me,
    admission: &'a Admission,
    notices: Notices<'a>,
    direct: DirectRooms,
    rooms: BTreeMap<String, Rc<Room>>,
}

impl<'a> Receiver<'a> {
    pub fn new(api: &'a Api, me: &'a Me, admission: &'a Admission) -> Result<Self> {
        let (notices, direct) = (Notices { api, me: &me.id }, patiently(|| DirectRooms::fetch(api, &me.id))?);
        Ok(Self { api, me, admission, notices, direct, rooms: BTreeMap::new() })
    }

    pub fn note_account_data(&mut self, event: Event) {
        if event.kind == "m.direct" {
            self.direct = DirectRooms(event.content);
        }
    }

    /// Called before a room's events of each sync. A private room is never trusted to have stayed so.
    pub fn refresh(&mut self, id: &str, has_changed: bool) {
        if has_changed || self.rooms.get(id).is_some_and(|room| room.partner.is_some()) {
            self.rooms.remove(id);
        }
    }

    fn room(&mut self, id: &str) -> Result<Rc<Room>> {
        if !self.rooms.contains_key(id) {
            self.rooms.insert(id.into(), Rc::new(patiently(|| Room::fetch(self.api, id, &self.me.id))?));
        }
        Ok(self.rooms[id].clone())
    }

    /// After a failure, the event must be passed in again.
    pub fn take(&mut self, id: &str, event: &Event) -> Result<()> {
        runtime::alive(REQUEST_TIMEOUT * 4);
        let has_joined = event.new_membership(&self.me.id) == Some("join");
        if has_joined || event.kind == "m.room.encryption" || event.kind == "m.room.encrypted" {
            return self.check_encryption(id, event, has_joined);
        }
        let is_about_room = event.state_key.is_some() || message::is_signal(&event.kind);
        if event.sender == self.me.id || is_about_room || event.is_deleted() {
            return Ok(());
        }
        let room = self.room(id)?;
        let message = match (event.related("m.annotation"), event.related("m.replace")) {
            (Some(request), _) => self.answer(id, event, request)?,
            (_, Some(original)) => self.edit(id, event, original)?,
            _ if event.kind == "m.reaction" => None,
            _ => Some(self.message(id, &room, event)?),
        };
        message.map_or(Ok(()), |message| self.hand_over(id, &room, event, message))
    }

    fn check_encryption(&mut self, id: &str, event: &Event, has_joined: bool) -> Result<()> {
        if !Topic::Encrypted.is_new_in(id)? {
            return Ok(());
        }
        let room = self.room(id)?;
        let is_unreadable = room.is_encrypted || event.kind == "m.room.encrypted";
        let is_theirs = event.sender != self.me.id;
        if is_unreadable
            && (has_joined
                || is_theirs && (self.admission.lists(id) || self.admission.admits_person(&event.sender)?))
        {
            self.notices.encrypted(id, &room)?;
        }
        Ok(())
    }

    fn earlier(&self, room: &str, id: &str) -> Result<Option<Event>> {
        Ok(patiently(|| self.api.event(room, id))?.filter(|event| !event.is_deleted()))
    }

    /// A reaction to her request for approval is the command that answers it, which only the owner can give.
    fn answer(&self, room: &str, reaction: &Event, request: &str) -> Result<Option<Message>> {
        let key = reaction.content["m.relates_to"]["key"].as_str().unwrap_or_default();
        let command = match key.trim_end_matches(|c| matches!(c, '\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}')) {
            chat::APPROVE | "👍" => "approve",
            chat::DENY | "👎" => "deny",
            _ => return Ok(None),
        };
        let request = self.earlier(room, request)?.filter(|request| request.sender == self.me.id);
        Ok(request.and_then(|request| {
            let text = format!("/{command} {}", request.content[APPROVAL].as_str()?);
            Some(Message::at(&request, Content { text, mentioned: true, files: Vec::new() }))
        }))
    }

    /// Passes on a person's edit of their own message. A bot may edit its message every second.
    fn edit(&self, room: &str, edit: &Event, original: &str) -> Result<Option<Message>> {
        let Some(new) = edit.content.get("m.new_content").filter(|_| !is_from_bot(edit)) else {
            return Ok(None);
        };
        let original = self.earlier(room, original)?;
        if original.as_ref().is_some_and(|original| original.sender != edit.sender) {
            return Ok(None);
        }
        let content = message::read(&edit.kind, new, self.me);
        let content = Content { text: quote::edited(&content.text), ..content };
        Ok(Some(Message::at(original.as_ref().unwrap_or(edit), content)))
    }

    fn message(&self, id: &str, room: &Room, event: &Event) -> Result<Message> {
        let mut own = message::read(&event.kind, &event.content, self.me);
        if let Some(answered) = event.answered().filter(|_| !quote::is_command(&own.text)) {
            // In a group she writes notices. Her other messages there are from when the room was private.
            let is_hidden = |quoted: &Event| {
                quoted.sender == self.me.id
                    && room.partner.is_none()
                    && quoted.content["msgtype"] != "m.notice"
            };
            let (author, words) = match self.earlier(id, answered)?.filter(|quoted| !is_hidden(quoted)) {
                None => (Author::Other(None), UNSEEN.into()),
                Some(quoted) => {
                    let shown = message::read(&quoted.kind, quoted.latest_content(), self.me);
                    let words = shown.text_and_file_names();
                    if quoted.sender == self.me.id {
                        (Author::Herself, words)
                    } else {
                        own.files.extend(shown.files);
                        (Author::Other(Some(room.name_of(&quoted.sender))), words)
                    }
                }
            };
            own.text = quote::replying(own.text, &author, &words, false);
        }
        if own.is_blank() {
            own.text = outline::UNREADABLE.into();
        }
        Ok(Message::at(event, own))
    }

    fn hand_over(&mut self, id: &str, room: &Room, event: &Event, message: Message) -> Result<()> {
        let (Message { content, shown_as, thread }, person) = (message, event.sender.as_str());
        let is_alone = room.is_private_with(person);
        // Not every client marks a direct room, and the mark is lost if someone else accepts for her.
        let is_direct = self.direct.of(person).contains(&id) || is_alone && !room.is_named;
        // A listed group stays one while it has two members. A listed direct room is the private chat of a
        // person who is admitted, and otherwise at least needs no mention.
        let is_pairing = quote::command_name(&content.text) == Some("pair");
        let private = is_alone
            && (!self.admission.names(id)
                || is_direct && (is_pairing || self.admission.admits_person(person)?));
        let chat = if private { person } else { id };
        let name = Some(room.name_of(person));
        let facts = Inbound {
            chat: thread.as_ref().map_or_else(|| chat.into(), |root| chat::thread_id(chat, root)),
            parent_chat: thread.map(|_| chat.into()),
            id: Some(event.id.clone()),
            text: content.text,
            sender: Some(Sender { id: person.into(), name, is_bot: is_from_bot(event), is_self: false }),
            private,
            mentioned: content.mentioned || is_alone && is_direct && !private,
            time_ms: Some(event.time_ms),
            reply_to: Some(json!(ReplyTo { room: id.into(), event: shown_as })),
            ..Inbound::default()
        };
        // Matrix forbids answering a notice, which is how its bots avoid loops. It is kept only as context.
        if event.content["msgtype"] == "m.notice" {
            let context = Inbound { text: quote::fenced(&facts.text), mentioned: false, ..facts };
            if !private && !admission::would_answer(&context)? {
                inbound::hand_over(context, &[], |file| self.api.download(&file.source), &mut || {})?;
            }
            return Ok(());
        }
        let is_meant_for_her = is_direct || facts.mentioned;
        match inbound::hand_over(facts, &content.files, |file| self.api.download(&file.source), &mut || {})? {
            Handoff::Refused(reason) => self.notices.tell(id, &event.id, &reason),
            Handoff::Taken if private => self.note_direct_room(person, id),
            Handoff::Ignored if !private && is_meant_for_her && !self.admission.lists(id) => {
                if Topic::NotPrivate.is_new_in(id)? && self.admission.admits_person(person)? {
                    self.notices.not_private(id)?;
                }
                Ok(())
            }
            Handoff::Taken | Handoff::Ignored => Ok(()),
        }
    }

    /// What she sends a person unasked goes to the room in which they last wrote.
    fn note_direct_room(&mut self, person: &str, room: &str) -> Result<()> {
        if self.direct.of(person).last() != Some(&room) {
            match patiently(|| DirectRooms::add(self.api, &self.me.id, person, room)) {
                Err(SendError::Refused { message, .. }) => {
                    log!("{room} was not noted as a direct room. {message}")
                }
                direct => self.direct = direct?,
            }
        }
        Ok(())
    }
}

fn is_from_bot(event: &Event) -> bool {
    event.content["msgtype"] == "m.notice" || event.content[AUTOMATED] == true
}
