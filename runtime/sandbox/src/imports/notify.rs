//! `notify`: messages to the owner.

use super::{Interface, nothing};
use crate::Service;
use crate::authority::Switch;

pub(super) fn link(interface: &mut Interface<'_>) -> wasmtime::Result<()> {
    interface.service("post", nothing, |state, (notification,): (String,)| {
        state.may_stage(Switch::Notify, "notify the owner", &notification)?;
        Ok(Service::Notify { notification: state.parse(&notification)? })
    })
}
