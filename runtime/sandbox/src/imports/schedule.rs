//! `schedule`: the jobs of the call's chat.

use super::{Interface, document, nothing};
use crate::Service;
use crate::authority::Switch;

pub(super) fn link(interface: &mut Interface<'_>) -> wasmtime::Result<()> {
    interface.service("add", document, |state, (job,): (String,)| {
        state.may_stage(Switch::Schedule, "add a job", &job)?;
        Ok(Service::JobAdd { job: state.parse(&job)? })
    })?;
    interface.service("jobs", document, |state, ()| {
        state.may_read(Switch::Schedule, "list the jobs")?;
        Ok(Service::Jobs)
    })?;
    interface.service("remove", nothing, |state, (id,): (String,)| {
        state.may_stage(Switch::Schedule, "remove a job", &id)?;
        Ok(Service::JobRemove { id })
    })
}
