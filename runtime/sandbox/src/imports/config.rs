//! `config`: the addon's settings and context. It needs no grant.

use super::Interface;

pub(super) fn link(interface: &mut Interface<'_>) -> wasmtime::Result<()> {
    interface.0.func_wrap("settings", |store, ()| Ok((store.data().call.settings.to_string(),)))?;
    interface.0.func_wrap("context", |store, ()| Ok((store.data().context().to_string(),)))
}
