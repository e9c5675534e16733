//! `skills`: the skill library.

use super::{Interface, document, plain};
use crate::Service;
use crate::authority::Switch;

pub(super) fn link(interface: &mut Interface<'_>) -> wasmtime::Result<()> {
    interface.service("search", document, |state, (query, limit)| {
        state.may_read(Switch::Skills, "search the skills")?;
        Ok(Service::SkillSearch { query, limit })
    })?;
    interface.service("read", document, |state, (name, path)| {
        state.may_read(Switch::Skills, "read a skill")?;
        Ok(Service::SkillRead { name, path })
    })?;
    // A read-only caller may run one, as the script is then read-only too.
    interface.nesting_service("run", document, |state, (name, arguments), nested| {
        state.may_read(Switch::Skills, "run a skill")?;
        Ok(Service::SkillRun { name, arguments, nested })
    })?;
    interface.nesting_service("save", plain::<String>, |state, (skill,): (String,), nested| {
        state.may_stage(Switch::Skills, "save a skill", &skill)?;
        Ok(Service::SkillSave { skill: state.parse(&skill)?, nested })
    })
}
