//! `memory`: the agent's notes and earlier conversations.

use super::{Interface, document, nothing, plain};
use crate::Service;
use crate::authority::Switch;

pub(super) fn link(interface: &mut Interface<'_>) -> wasmtime::Result<()> {
    interface.service("save", plain::<String>, |state, (text,): (String,)| {
        state.may_stage(Switch::Memory, "save a note", &text)?;
        Ok(Service::MemorySave { text })
    })?;
    interface.service("search", document, |state, (query, limit)| {
        state.may_read(Switch::Memory, "search the notes")?;
        Ok(Service::MemorySearch { query, limit })
    })?;
    interface.service("forget", nothing, |state, (id,): (String,)| {
        state.may_stage(Switch::Memory, "forget a note", &id)?;
        Ok(Service::MemoryForget { id })
    })?;
    interface.service("search-sessions", document, |state, (query, limit)| {
        state.may_read(Switch::Sessions, "search earlier conversations")?;
        Ok(Service::SessionSearch { query, limit })
    })
}
