//! Serves the operator API over HTTP.

use alice_agent::Result;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Path, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde::Serialize;
use tokio_util::io::StreamReader;

use crate::http::ApiError;
use crate::http::body::{self, BodyLimit};
use crate::operator::{
    Done, Input, NAME_HOME_HEADER, Operator, Route, approvals, calls, changes, chats, conversations, events,
    jobs, kill, markdown, memory, notify, settings, status, tokens, tool_service,
};
use crate::operator::{addons, install, model, setup};

const BODY_LIMIT: BodyLimit = BodyLimit { bytes: 32 << 20, name: "the limit of the operator API" };

type Routes = Router<Operator>;

/// What the owner may use, on the port and on the control socket.
pub fn routes() -> Routes {
    Router::new()
        .merge(json(status::STATUS, status::status))
        .merge(json(status::USAGE, status::usage))
        .merge(json(status::DOCTOR, status::doctor))
        .merge(json(status::ACCEPT_LOSSES, status::accept_losses))
        .merge(json(calls::TOOLS, calls::tools))
        .merge(json(calls::SKILLS, calls::skills))
        .merge(json(calls::CALL, calls::call))
        .merge(json(calls::AWAIT_CALL, calls::await_call))
        .merge(json(approvals::PENDING, approvals::pending))
        .merge(json(approvals::APPROVAL, approvals::approval))
        .merge(json(approvals::ANSWER, approvals::answer))
        .merge(json(approvals::REVIEW_MCP, approvals::review_mcp))
        .merge(json(approvals::ACCEPT_MCP, approvals::accept_mcp))
        .merge(json(changes::LIST, changes::list))
        .merge(json(changes::CHANGE, changes::change))
        .merge(json(changes::UNDO, changes::undo))
        .merge(json(chats::HISTORY, chats::history))
        .merge(stream(chats::FOLLOW, chats::follow))
        .merge(json(chats::OPEN_TURNS, chats::open_turns))
        .merge(json(chats::TURN, chats::turn))
        .merge(json(chats::CANCEL, chats::cancel))
        .merge(json(chats::FORGET, chats::forget))
        .merge(json(conversations::LIST, conversations::list))
        .merge(json(conversations::TIMELINE, conversations::timeline))
        .merge(json(conversations::CALL, conversations::call))
        .merge(json(conversations::EXPORT, conversations::export))
        .merge(json(conversations::RENAME, conversations::rename))
        .merge(json(conversations::RESEND, conversations::resend))
        .merge(json(markdown::RENDER, markdown::render))
        .merge(json(events::LIST, events::list))
        .merge(stream(events::FOLLOW, events::follow))
        .merge(json(jobs::LIST, jobs::list))
        .merge(json(jobs::ADD, jobs::add))
        .merge(json(jobs::REMOVE, jobs::remove))
        .merge(json(jobs::PAUSE, jobs::pause))
        .merge(json(jobs::RESUME, jobs::resume))
        .merge(json(jobs::DESTINATIONS, jobs::destinations))
        .merge(json(jobs::RUN, jobs::run))
        .merge(json(jobs::RUNS, jobs::runs))
        .merge(json(jobs::RUNS_OF, jobs::runs_of))
        .merge(json(memory::LIST, memory::list))
        .merge(json(memory::SEARCH, memory::search))
        .merge(json(memory::SCOPES, memory::scopes))
        .merge(json(memory::ADD, memory::add))
        .merge(json(memory::EDIT, memory::edit))
        .merge(json(memory::FORGET, memory::forget))
        .merge(json(memory::PROFILE, memory::profile))
        .merge(json(memory::SET_PROFILE, memory::set_profile))
        .merge(json(notify::NOTIFY, notify::notify))
        .merge(json(notify::PAIR, notify::pair))
        .merge(json(settings::RELOAD, settings::reload))
        .merge(json(settings::SWITCH_ADDON, settings::switch_addon))
        .merge(json(model::SETTINGS, model::settings))
        .merge(json(model::PREVIEW, model::preview))
        .merge(json(model::CHOOSE, model::choose))
        .merge(json(model::TEST, model::test))
        .merge(json(addons::LIST, addons::list))
        .merge(json(setup::OVERVIEW, setup::overview))
        .merge(json(setup::CHOOSE_WORKSPACE, setup::choose_workspace))
        .merge(json(setup::FORM, setup::form))
        .merge(json(setup::CONNECT, setup::connect))
        .merge(json(install::START, install::start))
        .merge(stream(install::FOLLOW, install::follow))
        .merge(json(install::ANSWER, install::answer))
        .merge(json(install::CLOSE, install::close))
        .route(install::UPLOAD.path, post(upload_addon))
        .merge(json(tokens::LIST, tokens::list))
        .merge(json(tokens::ISSUE, tokens::issue))
        .merge(switch(kill::KILL, kill::kill))
        .merge(switch(kill::RESUME, kill::resume))
        .route(notify::NOTIFY_STREAM.path, post(notify_stream))
        .route("/api/media/{connector}/{id}", get(media))
        .route("/metrics", get(metrics))
}

/// What is served on the control socket alone.
pub fn control_routes() -> Routes {
    Router::new()
        .merge(json(status::PING, |_, ()| async { Ok(Done {}) }))
        .merge(json(status::HAND_OVER, status::hand_over))
        .merge(json(calls::FLUSH_RECORDINGS, calls::flush_recordings))
        .merge(json(chats::SAY, chats::say))
        .merge(json(tokens::OWNER_TOKEN, tokens::owner_token))
        .merge(json(tool_service::LIST, tool_service::list))
        .merge(json(tool_service::CALL, tool_service::call))
        .route(chats::UPLOAD.path, post(upload))
}

/// Holds bodies to their limits, and gives axum's own refusals the shape of ours.
pub fn with_limits(operator: &Operator, routes: Routes) -> Routes {
    routes
        .layer(DefaultBodyLimit::max(BODY_LIMIT.bytes as usize))
        .route_layer(map_response(refusal_as_json))
        .route_layer(from_fn_with_state(operator.clone(), limit_json))
}

/// Extracts the operator for whoever sent the request.
struct ForReader(Operator);

impl FromRequestParts<Operator> for ForReader {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, operator: &Operator) -> Result<Self, Self::Rejection> {
        let operator = operator.clone();
        Ok(Self(if parts.headers.contains_key(NAME_HOME_HEADER) { operator.naming_home() } else { operator }))
    }
}

async fn reply<Out: Serialize>(operator: &Operator, answer: impl Future<Output = Result<Out>>) -> Response {
    answer.await.map(Json).map_err(|error| ApiError::for_reader(&error, &operator.reader)).into_response()
}

/// Serves a route whose reply is JSON. `Via` is axum's marker for the kind of extractor.
fn json<In, Out, Via, Answer>(route: Route<In, Out>, answer: fn(Operator, In::Value) -> Answer) -> Routes
where
    In: Input + FromRequest<Operator, Via> + Send + 'static,
    Out: Serialize + 'static,
    Via: 'static,
    Answer: Future<Output = Result<Out>> + Send + 'static,
{
    let handler = move |ForReader(operator), input: In| async move {
        let answer = answer(operator.clone(), input.into_value());
        reply(&operator, answer).await
    };
    Router::new().route(route.path, if route.method == Method::GET { get(handler) } else { post(handler) })
}

/// Serves a route whose reply is a stream of server-sent events. It ends when the gateway closes.
fn stream<In, Out, Via, Answer, Events>(
    route: Route<In, Out>,
    answer: fn(Operator, In::Value) -> Answer,
) -> Routes
where
    In: Input + FromRequest<Operator, Via> + Send + 'static,
    Out: Serialize + 'static,
    Via: 'static,
    Answer: Future<Output = Result<Events>> + Send + 'static,
    Events: Stream<Item = Out> + Send + 'static,
{
    let handler = move |ForReader(operator), input: In| async move {
        let closing = operator.closing.clone().cancelled_owned();
        let answer = answer(operator, input.into_value());
        let events = answer.await?.map(|event| sse::Event::default().json_data(event));
        Ok::<_, ApiError>(Sse::new(events.take_until(closing)).keep_alive(KeepAlive::default()))
    };
    Router::new().route(route.path, get(handler))
}

/// Serves a route of the kill switch, which must also work with no body or no content type.
pub fn switch<Out, Answer>(
    route: Route<Json<kill::Switch>, Out>,
    answer: fn(Operator, kill::Switch) -> Answer,
) -> Routes
where
    Out: Serialize + 'static,
    Answer: Future<Output = Result<Out>> + Send + 'static,
{
    let handler = move |ForReader(operator), body: Bytes| async move {
        let body = Some(body.trim_ascii()).filter(|body| !body.is_empty()).unwrap_or(b"{}");
        reply(&operator, async { answer(operator.clone(), serde_json::from_slice(body)?).await }).await
    };
    Router::new().route(route.path, post(handler))
}

async fn notify_stream(ForReader(operator): ForReader, body: Body) -> Response {
    let text = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
    reply(&operator, notify::notify_stream(operator.clone(), text)).await
}

/// A file may be larger than any other body of this API.
async fn upload(
    ForReader(operator): ForReader,
    Query(file): Query<chats::TerminalFile>,
    body: Body,
) -> Result<Response, ApiError> {
    let content = body::read(&operator, body, BodyLimit::of_uploads(&operator)).await?;
    Ok(reply(&operator, chats::upload(&operator, file, content)).await)
}

async fn upload_addon(
    ForReader(operator): ForReader,
    Query(request): Query<install::Request>,
    body: Body,
) -> Result<Response, ApiError> {
    let limit =
        BodyLimit { bytes: alice_sandbox::MAX_COMPONENT_BYTES as u64, name: "the limit of a component" };
    let content = body::read(&operator, body, limit).await?;
    Ok(reply(&operator, install::upload(&operator, request, content)).await)
}

/// Serves an attachment as bare bytes, because its sender chose the media type, and that may be one that runs.
async fn media(
    State(operator): State<Operator>,
    Path((connector, id)): Path<(String, String)>,
) -> Result<impl IntoResponse, ApiError> {
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, "attachment"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, chats::media(&operator, &connector, &id)?))
}

async fn metrics(State(operator): State<Operator>) -> Result<impl IntoResponse, ApiError> {
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], status::metrics(&operator)?))
}

async fn limit_json(
    State(operator): State<Operator>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let media_type =
        request.headers().get(header::CONTENT_TYPE).map(|value| value.as_bytes().to_ascii_lowercase());
    if !media_type.is_some_and(|media_type| String::from_utf8_lossy(&media_type).contains("json")) {
        return Ok(next.run(request).await);
    }
    let (head, body) = request.into_parts();
    let body = body::read_json(&operator, body, BODY_LIMIT).await?;
    Ok(next.run(Request::from_parts(head, body.into())).await)
}

async fn refusal_as_json(response: Response) -> Response {
    let media_type = response.headers().get(header::CONTENT_TYPE);
    let is_text = media_type.is_some_and(|media_type| media_type.as_bytes().starts_with(b"text/plain"));
    match response.status() {
        status if !status.is_client_error() || !is_text => response,
        StatusCode::PAYLOAD_TOO_LARGE => BODY_LIMIT.refusal().into_response(),
        status => {
            let body = axum::body::to_bytes(response.into_body(), 4096).await.unwrap_or_default();
            ApiError::new(status, "invalid", String::from_utf8_lossy(&body)).into_response()
        }
    }
}
