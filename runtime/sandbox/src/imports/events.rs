//! `events`: a connector's subscription to a chat or to one reply.

use std::time::Duration;

use serde_json::Value;
use wasmtime::component::{Resource, ResourceType};

use super::Interface;
use crate::state::State;
use crate::{EventSource, Failure};

/// Only a connector can get one: from `runtime.subscribe`, or as the argument of `send-stream`.
pub(crate) struct Subscription(Box<dyn EventSource>);

impl Subscription {
    pub(crate) fn open(state: &mut State, events: Box<dyn EventSource>) -> wasmtime::Result<Resource<Self>> {
        let subscription = state.table.push(Self(events))?;
        state.subscriptions += 1;
        Ok(subscription)
    }
}

pub(super) fn link(interface: &mut Interface<'_>) -> wasmtime::Result<()> {
    interface.0.resource("subscription", ResourceType::host::<Subscription>(), |mut store, index| {
        store.data_mut().table.delete(Resource::<Subscription>::new_own(index))?;
        store.data_mut().subscriptions -= 1;
        Ok(())
    })?;
    interface.0.func_wrap_async(
        "[method]subscription.next",
        |mut store, (subscription, timeout_ms): (Resource<Subscription>, u32)| {
            Box::new(async move {
                let State { table, around, .. } = store.data_mut();
                let next = around.agent.run(table.get_mut(&subscription)?.0.next());
                let events = tokio::time::timeout(Duration::from_millis(timeout_ms.into()), next).await;
                let events = events.unwrap_or(Some(Vec::new()));
                Ok((Ok::<_, Failure>(
                    events.map(|events| events.iter().map(Value::to_string).collect::<Vec<_>>()),
                ),))
            })
        },
    )
}
