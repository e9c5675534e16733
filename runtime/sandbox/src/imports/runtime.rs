//! `runtime`: how a connector reaches the agent.

use std::time::Duration;

use super::{Interface, Subscription, document, plain};
use crate::authority::Switch;
use crate::state::{Role, State};
use crate::{EventSource, Failure, Service};

/// The agent buffers events for each, so the cap on handles is too loose.
const MOST_SUBSCRIPTIONS: u32 = 32;

pub(super) fn link(interface: &mut Interface<'_>) -> wasmtime::Result<()> {
    interface.service("dispatch", document, |state, (message,): (String,)| {
        connector(state, "dispatch a message")?;
        Ok(Service::Dispatch { message: state.parse(&message)? })
    })?;
    interface.service("history", document, |state, (query,): (String,)| {
        connector(state, "read a chat's history")?;
        Ok(Service::History { query: state.parse(&query)? })
    })?;
    interface.service("chats", document, |state, ()| {
        connector(state, "list the chats")?;
        Ok(Service::Chats)
    })?;
    interface.service("get-turn", document, |state, (id,)| {
        connector(state, "read a turn")?;
        Ok(Service::Turn { id, patience: Duration::ZERO })
    })?;
    interface.service("await-turn", document, |state, (id, timeout_ms): (String, u32)| {
        connector(state, "wait for a turn")?;
        Ok(Service::Turn { id, patience: Duration::from_millis(timeout_ms.into()) })
    })?;
    interface.service("cancel", plain::<u32>, |state, (chat, turn)| {
        connector(state, "cancel a turn")?;
        Ok(Service::Cancel { chat, turn })
    })?;
    interface.service("answer-approval", plain::<String>, |state, (answer,): (String,)| {
        connector(state, "answer an approval")?;
        state.granted(Switch::Approvals, "answer an approval")?;
        Ok(Service::AnswerApproval { answer: state.parse(&answer)? })
    })?;
    interface.service("put-media", document, |state, (name, media_type, data)| {
        connector(state, "store an attachment")?;
        Ok(Service::PutMedia { name, media_type, data })
    })?;
    interface.0.func_wrap_async("get-media", |mut store, (id,)| {
        Box::new(async move { Ok((media(store.data_mut(), id).await,)) })
    })?;
    interface.0.func_wrap_async("subscribe", |mut store, (chat, cursor)| {
        Box::new(async move {
            Ok((match subscribe(store.data_mut(), chat, cursor).await {
                Ok(events) => Ok(Subscription::open(store.data_mut(), events)?),
                Err(failure) => Err(failure),
            },))
        })
    })?;
    interface.0.func_wrap_async("alive", |mut store, (within_ms,): (u32,)| {
        Box::new(async move {
            let alive = Service::Alive { within: Duration::from_millis(within_ms.into()) };
            let request = connector(store.data(), "report that it is alive").map(|()| alive);
            // The WIT returns nothing, and a denial is already recorded.
            let _ = store.data_mut().serve(request).await;
            Ok(())
        })
    })
}

fn connector(state: &State, action: &str) -> Result<(), Failure> {
    state.only(Role::Connector, "runtime", action)
}

async fn media(state: &mut State, id: String) -> Result<Vec<u8>, Failure> {
    connector(state, "read an attachment")?;
    let agent = &state.around.agent;
    agent.run(agent.host.media(id)).await
}

async fn subscribe(
    state: &mut State,
    chat: String,
    cursor: Option<String>,
) -> Result<Box<dyn EventSource>, Failure> {
    connector(state, "follow a chat")?;
    if state.subscriptions >= MOST_SUBSCRIPTIONS {
        return Err(Failure::new(
            "quota",
            format!("one instance may hold {MOST_SUBSCRIPTIONS} subscriptions"),
        ));
    }
    let agent = &state.around.agent;
    agent.run(agent.host.subscribe(chat, cursor)).await
}
