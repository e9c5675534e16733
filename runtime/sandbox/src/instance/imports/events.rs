//! `events`: a connector's subscription to a chat or to one reply.

use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::Resource;

use super::{State, wit};
use crate::instance::EventSource;

/// Only a connector can get one: from `runtime.subscribe`, or as the argument of `send-stream`.
pub struct Subscription(pub(crate) Box<dyn EventSource>);

impl wit::events::Host for State {}

impl wit::events::HostSubscription for State {
    async fn next(&mut self, handle: Resource<Subscription>, timeout_ms: u32) -> Result<Option<Vec<String>>> {
        let next = self.table.get_mut(&handle)?.0.next();
        let next = tokio::time::timeout(Duration::from_millis(timeout_ms.into()), next);
        let events = self.agent.ask(async { Ok(next.await.unwrap_or(Some(Vec::new()))) }).await?;
        Ok(events.map(|events| events.iter().map(serde_json::to_string).collect()).transpose()?)
    }

    async fn drop(&mut self, handle: Resource<Subscription>) -> Result<()> {
        self.table.delete(handle)?;
        self.subscriptions -= 1;
        Ok(())
    }
}
