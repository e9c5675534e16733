//! `store`: the addon's private key-value store. The agent keeps it, and its quota.

use wasmtime::component::{ComponentNamedList, Lift, Lower};

use super::Interface;
use crate::authority::Switch;
use crate::state::State;
use crate::{Failure, StoreReply, StoreRequest};

pub(super) fn link(interface: &mut Interface<'_>) -> wasmtime::Result<()> {
    let done = |reply| written(reply).map(drop);
    bind(interface, "get", value, |(key,)| StoreRequest::Get { key })?;
    bind(interface, "set", done, |(key, value)| StoreRequest::Put { key, value: Some(value) })?;
    bind(interface, "delete", done, |(key,)| StoreRequest::Put { key, value: None })?;
    bind(interface, "keys", keys, |(prefix,)| StoreRequest::Keys { prefix })?;
    bind(interface, "compare-and-swap", written, |(key, expected, value)| StoreRequest::Swap {
        key,
        expected,
        value,
    })
}

fn value(reply: StoreReply) -> Option<Option<Vec<u8>>> {
    if let StoreReply::Value(value) = reply { Some(value) } else { None }
}

fn keys(reply: StoreReply) -> Option<Vec<String>> {
    if let StoreReply::Keys(keys) = reply { Some(keys) } else { None }
}

fn written(reply: StoreReply) -> Option<bool> {
    if let StoreReply::Written(written) = reply { Some(written) } else { None }
}

fn bind<P, R>(
    interface: &mut Interface<'_>,
    name: &str,
    reply: fn(StoreReply) -> Option<R>,
    request: fn(P) -> StoreRequest,
) -> wasmtime::Result<()>
where
    P: ComponentNamedList + Lift + Send + 'static,
    R: Lower + 'static,
{
    interface.0.func_wrap_async(name, move |mut store, arguments| {
        Box::new(async move {
            let answer = ask(store.data_mut(), request(arguments)).await;
            let mismatch = || Failure::new("failed", "Alice's store answered another question");
            Ok((answer.and_then(|answer| reply(answer).ok_or_else(mismatch)),))
        })
    })
}

async fn ask(state: &mut State, request: StoreRequest) -> Result<StoreReply, Failure> {
    match request {
        StoreRequest::Get { .. } | StoreRequest::Keys { .. } => {
            state.granted(Switch::Store, "read its store")?
        }
        StoreRequest::Put { .. } | StoreRequest::Swap { .. } => {
            state.not_read_only(Switch::Store, "write to its store")?;
            state.granted(Switch::Store, "write to its store")?;
        }
    }
    let agent = &state.around.agent;
    agent.run(agent.host.store(request)).await
}
