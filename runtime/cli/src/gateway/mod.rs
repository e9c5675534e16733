//! The HTTP gateway: one port for the console, the operator API and the connectors' routes, and the
//! private sockets for commands.

mod api;
mod connections;
mod connector_routes;
pub mod kill_socket;
mod origin;
mod page;
pub mod port;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use http_body_util::BodyExt;

use crate::http::{ApiError, auth};
use crate::operator::Operator;
use crate::operator::status::{self, HealthReport};
use crate::operator::tokens::Bearer;

/// All that the port serves. `others` are routes that check their callers themselves.
pub fn public_router(operator: &Operator, others: Router<Operator>) -> Router {
    let quota = Arc::new(connector_routes::InstanceQuota::new(operator.config().sandbox.connectors));
    api::with_limits(operator, api::routes())
        .route_layer(from_fn_with_state(operator.clone(), require_owner))
        .route("/health", get(health))
        .merge(page::routes())
        .merge(others)
        .fallback(move |State(operator): State<Operator>, request: Request| {
            connector_routes::serve(operator, quota, request)
        })
        .layer(from_fn_with_state(operator.clone(), origin::check_host_and_origin))
        .with_state(operator.clone())
}

/// For the control socket, which only the user who owns the home can reach.
pub fn control_router(operator: &Operator) -> Router {
    api::with_limits(operator, api::routes().merge(api::control_routes())).with_state(operator.clone())
}

async fn require_owner(
    State(operator): State<Operator>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    auth::admit(&operator, request.headers(), None)?;
    Ok(next.run(request).await)
}

async fn health(State(operator): State<Operator>, headers: HeaderMap) -> Json<HealthReport> {
    Json(status::health(&operator, auth::bearer(&operator, &headers) == Some(Bearer::Owner)))
}

/// The same body, which keeps `permit` until it has been sent or given up.
fn holding(body: Body, permit: impl Send + 'static) -> Body {
    // The closure only owns the permit. Unlike `map_frame`, `map_err` keeps the body's length.
    Body::new(body.map_err(move |error| {
        let _held = &permit;
        error
    }))
}
