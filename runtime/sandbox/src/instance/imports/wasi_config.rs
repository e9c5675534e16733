//! `wasi:config`: the addon's settings and variables, as text. It needs no grant.

use std::collections::BTreeMap;

use wasmtime::component::{ComponentType, Linker, Lower};
use wasmtime::{Result, StoreContextMut};

use super::State;

/// A pre-release matches only its own name, so each is linked. `runtime` is the older name of `store`.
const INTERFACES: [&str; 3] =
    ["wasi:config/store@0.2.0-draft", "wasi:config/store@0.2.0-rc.1", "wasi:config/runtime@0.2.0-draft"];

#[derive(ComponentType, Lower)]
#[component(variant)]
#[allow(dead_code, reason = "the interface has errors, but reading the settings cannot fail")]
enum Error {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    for name in INTERFACES {
        let mut interface = linker.instance(name)?;
        interface.func_wrap("get", |store: StoreContextMut<State>, (key,): (String,)| {
            Ok((Ok::<_, Error>(values(store.data()).remove(&key)),))
        })?;
        interface.func_wrap("get-all", |store: StoreContextMut<State>, (): ()| {
            Ok((Ok::<_, Error>(Vec::from_iter(values(store.data()))),))
        })?;
    }
    Ok(())
}

/// A setting takes the place of a variable of its name. One that is not text is given as JSON.
fn values(State { call, .. }: &State) -> BTreeMap<String, String> {
    let settings = call.settings.as_object().into_iter().flatten().map(|(key, value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        (key.clone(), call.scrubber.scrub(&text).into_owned())
    });
    call.environment().into_iter().chain(settings).collect()
}
