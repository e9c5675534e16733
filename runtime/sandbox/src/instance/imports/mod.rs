//! The imports of `alice:addon`. Each module implements the trait that `bindgen!` makes of one interface.
//!
//! Every import links, and checks its grant when it is called. An error that is a [`Failure`] goes to the
//! guest as the WIT's `failure`, and any other error traps.

mod catalog;
mod config;
mod events;
mod memory;
mod notify;
mod runtime;
mod schedule;
mod skills;
mod sockets;
mod store;
mod websocket;

use std::sync::atomic::Ordering;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use wasmtime::component::{ComponentNamedList, HasSelf, Lift, Linker};
use wasmtime::{Engine, Result};

use self::alice::addon as wit;
pub(crate) use self::events::Subscription;
use super::State;
use crate::error::Failure;
use crate::files;

wasmtime::component::bindgen!({
    path: "../../wit",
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
        "alice:addon/websocket.socket": crate::net::Socket,
    },
});

pub(crate) fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    Imports::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;

    linker.allow_shadowing(true);
    files::add_to_linker(&mut linker, State::files)?;
    sockets::refuse(&mut linker)?;
    share_fuel(&mut linker, "catalog", "invoke", |state, (name, arguments)| {
        wit::catalog::Host::invoke(state, name, arguments).boxed()
    })?;
    share_fuel(&mut linker, "skills", "run", |state, (name, arguments)| {
        wit::skills::Host::run(state, name, arguments).boxed()
    })?;
    share_fuel(&mut linker, "skills", "save", |state, (skill,)| {
        wit::skills::Host::save(state, skill).boxed()
    })?;
    Ok(linker)
}

impl wit::types::Host for State {
    fn convert_failure(&mut self, error: wasmtime::Error) -> Result<wit::types::Failure> {
        let Failure { code, message } = error.downcast()?;
        Ok(wit::types::Failure { code, message })
    }
}

/// Links an import that runs other guests once more, so that they spend this guest's fuel.
///
/// Fuel is kept in the store. The `store` flag of `bindgen!` would pass the store to the import, but it needs
/// wasmtime's `component-model-async` feature, which we leave out to keep its code away from guests.
fn share_fuel<P: ComponentNamedList + Lift + Send + 'static>(
    linker: &mut Linker<State>,
    interface: &str,
    function: &str,
    import: fn(&mut State, P) -> BoxFuture<'_, Result<String>>,
) -> Result<()> {
    let mut interface = linker.instance(&format!("alice:addon/{interface}@1.1.0"))?;
    interface.func_wrap_async(function, move |mut store, arguments| {
        Box::new(async move {
            let shared = store.data().shared_fuel.clone();
            shared.store(store.get_fuel()?, Ordering::SeqCst);
            let answer = import(store.data_mut(), arguments).await;
            store.set_fuel(shared.swap(0, Ordering::SeqCst))?;
            Ok((match answer {
                Ok(answer) => Ok(answer),
                Err(error) => Err(error.downcast::<Failure>()?),
            },))
        })
    })
}
