//! The imports of `alice:addon`. Each module implements the trait that `bindgen!` makes of one interface.
//! The `wasi_*` modules serve the standard interfaces that wasmtime-wasi lacks.
//!
//! Every import links, and checks its grant when it is called. An error that is a [`Failure`] goes to the
//! guest as the WIT's `failure`, and any other error traps.

mod catalog;
mod config;
mod events;
mod memory;
mod metadata;
mod notify;
mod programs;
mod repository;
mod runtime;
mod schedule;
mod skills;
mod sockets;
mod store;
mod wasi_config;
mod wasi_keyvalue;
mod wasi_logging;
mod websocket;

use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Engine, Result};

use self::alice::addon as wit;
pub(crate) use self::events::Subscription;
use super::State;
use crate::error::Failure;
use crate::files;

wasmtime::component::bindgen!({
    path: "wit",
    inline: "
        package alice:host;
        world imports {
            include alice:addon/tool-imports@1.1.0;
            include alice:addon/connector-imports@1.1.0;
        }",
    world: "alice:host/imports",
    imports: { default: async | trappable },
    trappable_error_type: { "alice:addon/types.failure" => wasmtime::Error },
    with: {
        "alice:addon/events.subscription": events::Subscription,
        "alice:addon/programs.process": crate::instance::Process,
        "alice:addon/repository.reader": repository::Reader,
        "alice:addon/websocket.socket": crate::net::Socket,
    },
});

pub(crate) fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    Imports::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
    wasi_config::add_to_linker(&mut linker)?;
    wasi_keyvalue::add_to_linker(&mut linker)?;
    wasi_logging::add_to_linker(&mut linker)?;

    linker.allow_shadowing(true);
    files::add_to_linker(&mut linker, State::files)?;
    sockets::refuse(&mut linker)?;
    Ok(linker)
}

impl wit::types::Host for State {
    fn convert_failure(&mut self, error: wasmtime::Error) -> Result<wit::types::Failure> {
        let Failure { code, message } = error.downcast()?;
        Ok(wit::types::Failure { code, message })
    }
}
