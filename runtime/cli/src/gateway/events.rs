//! The event log, as a list and as a stream.

use std::sync::Arc;

use alice_store::{Event, EventFilter};
use axum::extract::{Query, State};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use futures_util::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::error::ApiError;
use super::{Answer, Gateway, Shared};

const MOST_EVENTS: usize = 100_000;

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new().route("/api/events", get(list)).route("/api/events/stream", get(follow))
}

impl Gateway {
    pub(super) fn event_stream(&self, events: impl Stream<Item: Serialize> + Send + 'static) -> Response {
        let events = events.map(|event| sse::Event::default().json_data(event));
        Sse::new(events.take_until(self.closing.clone().cancelled_owned()))
            .keep_alive(KeepAlive::default())
            .into_response()
    }

    async fn past_events(&self, filter: &EventFilter, limit: Option<usize>) -> Result<Vec<Event>, ApiError> {
        let store = self.agent.store();
        // Events are logged without waiting, so let those that are queued arrive. A full disk must not hide the rest.
        let _ = store.write(|_| Ok(())).await;
        Ok(tokio::task::block_in_place(|| store.events(filter, limit.unwrap_or(100).min(MOST_EVENTS)))?)
    }
}

#[derive(Deserialize)]
struct Limit {
    limit: Option<usize>,
}

async fn list(
    State(gateway): Shared,
    Query(filter): Query<EventFilter>,
    Query(Limit { limit }): Query<Limit>,
) -> Answer<Vec<Event>> {
    Ok(Json(gateway.past_events(&filter, limit).await?))
}

/// A follower that falls behind is cut off, and comes back with `after`.
async fn follow(
    State(gateway): Shared,
    Query(mut filter): Query<EventFilter>,
    Query(Limit { limit }): Query<Limit>,
) -> Result<Response, ApiError> {
    let live = gateway.agent.store().follow_events();
    let past = gateway.past_events(&filter, limit).await?;
    filter.after = past.last().map(|event| event.seq).or(filter.after);
    let live = stream::unfold(live, |mut live| async { Some((live.recv().await.ok()?, live)) });
    let live = live.filter(move |event| std::future::ready(filter.matches(event)));
    Ok(gateway.event_stream(stream::iter(past).map(Arc::new).chain(live)))
}
