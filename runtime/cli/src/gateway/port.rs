//! Serves HTTP on the port, within the limits on connections, on a request's head and on waiting for a client.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Method, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::task::TaskTracker;

use super::seats::{Claim, Place, Seats};
use super::stall::Impatient;
use super::{ApiError, Caller, Gateway, body, page};

const LARGEST_HEAD: usize = 64 << 10;
/// With the usual 128, a burst of clients loses a second to TCP's retry.
const BACKLOG: u32 = 4096;
/// Open files that seats may not use: for the standing room, the control socket, storage and addons.
const OTHER_FILES: u64 = 512;
const FEWEST_SEATS: u64 = 8;
/// Closing on a client that is still sending would reset the connection, and lose it the refusal.
const LINGER: Duration = Duration::from_secs(2);

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Raises the limit on open files as far as these seats need, and returns how many it allows.
/// Each may also need a connection to the model.
fn affordable_seats(wanted: u64) -> u64 {
    let (limit, needed) = (getrlimit(Resource::Nofile), 2 * wanted + OTHER_FILES);
    // Twice that if it can be had, since guests open files too.
    for files in [2 * needed, needed].map(|files| files.min(limit.maximum.unwrap_or(u64::MAX))) {
        if limit.current.is_none_or(|current| current >= files)
            || setrlimit(Resource::Nofile, Rlimit { current: Some(files), ..limit }).is_ok()
        {
            break;
        }
    }
    let Some(files) = getrlimit(Resource::Nofile).current.filter(|files| *files < needed) else {
        return wanted;
    };
    let seats = (files.saturating_sub(OTHER_FILES) / 2).max(FEWEST_SEATS);
    tracing::warn!(
        "with {files} open files she takes {seats} connections; gateway.max_connections needs `ulimit -n {needed}`"
    );
    seats
}

/// Returns when the gateway has closed and its connections have ended.
pub fn serve(gateway: Arc<Gateway>, listener: TcpListener) -> impl Future<Output = ()> {
    let seats = Seats::new(affordable_seats(gateway.agent.config().gateway.max_connections.into()) as usize);
    let (router, connections) = (super::public_router(gateway.clone()), TaskTracker::new());
    async move {
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((socket, _)) => {
                        let place = seats.enter().await;
                        connections.spawn(converse(gateway.clone(), router.clone(), socket, place));
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    // Most likely something else has used up the open files.
                    Err(error) => {
                        tracing::debug!("a connection was not accepted: {error}");
                        seats.close_longest_idle();
                        tokio::time::sleep(Duration::from_millis(20)).await;
                    }
                }
            }
        };
        let _: Option<()> = gateway.closing.run_until_cancelled(accept).await;
        drop(listener);
        connections.close();
        connections.wait().await;
    }
}

async fn converse(gateway: Arc<Gateway>, router: Router, mut socket: TcpStream, place: Arc<Place>) {
    // Without this, streamed text waits for acknowledgements. A socket that refuses it is only slower.
    let _ = socket.set_nodelay(true);
    let patience = gateway.agent.config().gateway.client_timeout.0;
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| respond(&gateway, &router, &place, request));
    let exchange = async {
        {
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(patience)
                .max_header_size(LARGEST_HEAD)
                .serve_connection(TokioIo::new(Impatient::new(&mut socket, patience)), service);
            let mut connection = std::pin::pin!(connection);
            match gateway.closing.run_until_cancelled(connection.as_mut()).await {
                None => {
                    connection.as_mut().graceful_shutdown();
                    return drop(connection.await);
                }
                // A head that is too large or malformed has been answered.
                Some(Err(error)) if !error.is_parse() => return,
                Some(_) => {}
            }
        }
        let mut nowhere = tokio::io::sink();
        let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut socket, &mut nowhere)).await;
    };
    place.close.run_until_cancelled(exchange).await;
}

async fn respond(
    gateway: &Gateway,
    router: &TowerToHyperService<Router>,
    place: &Arc<Place>,
    request: Request<Incoming>,
) -> Result<Response, Infallible> {
    let seat = match place.sit(claim(gateway, &request)) {
        Ok(seat) => seat,
        Err(full) => {
            let mut refusal = ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "quota", full).into_response();
            refusal.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
            refusal.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            return Ok(refusal);
        }
    };
    let response = router.call(request).await?;
    Ok(response.map(|body| body::keeping(body, seat)))
}

fn claim(gateway: &Gateway, request: &Request<Incoming>) -> Claim {
    let path = request.uri().path();
    if request.method() == Method::GET && (path == "/health" || page::serves(path)) {
        return Claim::Brief;
    }
    match gateway.caller(request.headers()) {
        Some(Caller::Owner) if ["/api/kill", "/api/resume"].contains(&path) => Claim::Switch,
        Some(Caller::Owner) => Claim::Owner,
        Some(Caller::Token { surface, name }) => Claim::Token(format!("{surface}/{name}")),
        None => Claim::Anonymous,
    }
}
