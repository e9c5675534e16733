//! Where a program starts: a component's `wasi:cli/run`, or a plain module's `_start`.

use wasmtime::{InstancePre, Store};
use wasmtime_wasi::I32Exit;

use super::exports::{Arguments, Entry};
use super::{ExportedFunc, State, preview1};
use crate::error::CallError;

#[derive(Clone)]
pub(crate) enum Start {
    Component(ExportedFunc<(), (Result<(), ()>,)>),
    Module(InstancePre<State>),
}

impl Entry for Start {
    type Parameters = ();
    /// The exit status.
    type Returned = u8;

    fn check(&self) -> Result<(), CallError> {
        match self {
            Self::Component(run) => run.check(),
            Self::Module(_) => Ok(()),
        }
    }

    async fn call(self, store: &mut Store<State>, arguments: Arguments<()>) -> wasmtime::Result<u8> {
        let ended = match self {
            Self::Component(run) => run.call(store, arguments).await.map(|(ended,)| ended.is_err().into()),
            Self::Module(module) => run_module(store, &module).await.map(|()| 0),
        };
        ended.or_else(|error| error.downcast_ref::<I32Exit>().map(|exit| exit.0 as u8).ok_or(error))
    }
}

async fn run_module(store: &mut Store<State>, module: &InstancePre<State>) -> wasmtime::Result<()> {
    preview1::start(store.data_mut())?;
    let instance = module.instantiate_async(&mut *store).await?;
    instance.get_typed_func::<(), ()>(&mut *store, "_start")?.call_async(store, ()).await
}
