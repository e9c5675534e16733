//! One connection to an MCP server, over stdio or streamable HTTP, in either era of the protocol.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientCapabilities, ClientConfig, ClientRequest, Implementation,
    ListToolsRequest, PaginatedRequestParams, ProtocolVersion,
};
use rmcp::service::{NotificationContext, RunningService};
use rmcp::{ClientHandler, ClientLifecycleMode, ClientServiceExt, Peer, RoleClient};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::endpoint::Endpoint;
use super::error::{ErrorKind, RequestError};
use super::http::{MAX_REDIRECTS, Redirect, transport};
use super::pin::Listed;
use super::process::{Group, Launch, StderrTail};
use crate::addons::oauth::Bearer;
use crate::config::AddonConfig;
use crate::env::Env;
use crate::text::{visible_line, whole_words};

const MAX_TOOLS: usize = 5000;
const MAX_PAGES: usize = 500;
/// A short `limits.timeout` is meant for calls, and a server may need longer to start.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// How long to wait for what a process wrote just before it ended.
const STDERR_WAIT: Duration = Duration::from_millis(100);

/// It declares no capability, so a server can ask for no model, folder or input.
#[derive(Clone)]
struct Client(Arc<Notify>);

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("alice", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }
}

type Running = (RunningService<RoleClient, Client>, Option<Group>);

pub struct Session {
    peer: Peer<RoleClient>,
    /// Cancelling it ends the session, and it is cancelled when the session ends.
    pub end: CancellationToken,
    changed: Arc<Notify>,
    stderr: StderrTail,
    timeout: Duration,
}

impl Session {
    pub(super) async fn open(
        env: &Env,
        addon: &AddonConfig,
        bearer: &Arc<Bearer>,
        endpoint: &Endpoint,
        end: CancellationToken,
    ) -> Result<Self, RequestError> {
        let (changed, stderr) = (Arc::new(Notify::new()), StderrTail::default());
        let connect =
            |mode| connect(env, &addon.name, bearer, endpoint, Client(changed.clone()), &stderr, mode);
        let connected = async {
            let either = ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::LATEST],
                legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
            };
            match connect(either).await {
                // Some older servers exit on a first request that they do not know.
                Err(error) if error.kind != ErrorKind::Unauthorized => {
                    sleep(STDERR_WAIT).await;
                    connect(ClientLifecycleMode::Initialize).await
                }
                connected => connected,
            }
        };
        let running = within(addon.limits.timeout.max(START_TIMEOUT), &end, connected).await;
        let running = match running {
            Ok(running) => running,
            Err(error) => return Err(explained(error, &stderr).await),
        };
        let peer = running.0.peer().clone();
        tokio::spawn(keep(running, end.clone()));
        Ok(Self { peer, end, changed, stderr, timeout: addon.limits.timeout })
    }

    pub fn version(&self) -> Option<String> {
        Some(visible_line(whole_words(&self.peer.peer_info()?.server_info.as_ref()?.version, 40)))
    }

    pub async fn tools_changed(&self) {
        self.changed.notified().await;
    }

    pub async fn explain(&self, cause: String) -> String {
        explain(cause, &self.stderr).await
    }

    async fn ask<T>(
        &self,
        request: impl Future<Output = Result<T, RequestError>>,
    ) -> Result<T, RequestError> {
        if self.end.is_cancelled() {
            let cause = self.explain("the connection ended".into()).await;
            return Err(RequestError { kind: ErrorKind::NotDelivered, cause: cause.into() });
        }
        match within(self.timeout, &self.end, request).await {
            Err(error) if self.end.is_cancelled() || self.peer.is_transport_closed() => {
                Err(explained(error, &self.stderr).await)
            }
            answered => answered,
        }
    }

    /// In the order of their names. It goes round the SDK's typed list, which one odd tool would spoil.
    pub(super) async fn list_tools(&self, env: &Env) -> Result<Vec<Listed>, RequestError> {
        self.ask(async {
            let (mut tools, mut cursor) = (Vec::new(), None);
            for _ in 0..MAX_PAGES {
                let request =
                    ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
                let page = self.peer.send_request(ClientRequest::ListToolsRequest(request)).await;
                let mut page = json!(page?);
                // The request may have renewed a token, so the scrubber is taken after it.
                env.scrubber().scrub_json(&mut page);
                let listed = page["tools"].as_array();
                let listed =
                    listed.ok_or_else(|| RequestError::failed("its answer to tools/list has no `tools`"))?;
                tools.extend(listed.iter().map(Listed::new));
                cursor = page["nextCursor"].as_str().filter(|next| !next.is_empty()).map(str::to_owned);
                if tools.len() > MAX_TOOLS {
                    break;
                }
                if cursor.is_none() {
                    tools.sort_by(|one: &Listed, other| one.name.cmp(&other.name));
                    return Ok(tools);
                }
            }
            Err(RequestError::failed(format!(
                "its list has more than {MAX_TOOLS} tools or {MAX_PAGES} pages"
            )))
        })
        .await
    }

    /// Dropping the future tells the server to cancel the call.
    pub async fn call(&self, tool: &str, arguments: &Value) -> Result<Value, RequestError> {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        self.ask(async {
            match self.peer.call_tool_once(request).await? {
                CallToolResponse::Complete(result) => Ok(json!(result)),
                _ => Err(RequestError::failed(
                    "it answered with a task or a question, which Alice does not take",
                )),
            }
        })
        .await
    }
}

async fn connect(
    env: &Env,
    addon: &str,
    bearer: &Arc<Bearer>,
    endpoint: &Endpoint,
    client: Client,
    stderr: &StderrTail,
    mode: ClientLifecycleMode,
) -> Result<Running, RequestError> {
    match endpoint {
        Endpoint::Stdio { program, arguments, env: variables, cwd } => {
            let scrubber = env.scrubber();
            stderr.lock().clear();
            let launch = Launch { home: &env.home, addon, program, arguments, env: variables, cwd, scrubber };
            let (group, pipes) = launch.start(stderr.clone()).map_err(|error| {
                RequestError::failed(format!(
                    "`{program}` did not start ({error}); check `command` under [addons.{addon}.mcp]"
                ))
            })?;
            Ok((client.serve_with_lifecycle(pipes, mode).await?, Some(group)))
        }
        Endpoint::Http { url, headers } => {
            let mut url = url.clone();
            for _ in 0..=MAX_REDIRECTS {
                let redirect = Redirect::default();
                let transport =
                    transport(&url, headers, bearer, redirect.clone()).map_err(RequestError::failed)?;
                match client.clone().serve_with_lifecycle(transport, mode.clone()).await {
                    Ok(service) => return Ok((service, None)),
                    Err(error) => url = redirect.target(&url, addon)?.ok_or(error)?,
                }
            }
            Err(RequestError::failed(format!(
                "it redirects more than {MAX_REDIRECTS} times; check `url` under [addons.{addon}.mcp]"
            )))
        }
    }
}

/// Holds the connection and its processes until either side ends it.
async fn keep((service, mut group): Running, end: CancellationToken) {
    let close = service.cancellation_token();
    let exited = async {
        let Some(group) = &mut group else { return std::future::pending().await };
        let _ = group.server.wait().await;
        sleep(STDERR_WAIT).await;
    };
    tokio::select! {
        () = end.cancelled() => {}
        () = exited => {}
        _ = service.waiting() => {}
    }
    drop(group);
    close.cancel();
    end.cancel();
}

async fn within<T>(
    limit: Duration,
    end: &CancellationToken,
    request: impl Future<Output = Result<T, RequestError>>,
) -> Result<T, RequestError> {
    match end.run_until_cancelled(timeout(limit, request)).await {
        Some(Ok(answered)) => answered,
        Some(Err(_)) => Err(RequestError::failed(format!(
            "it did not answer in {limit:?}; raise `limits.timeout` if it needs longer"
        ))),
        None => Err(RequestError::new(ErrorKind::Disconnected, "the connection ended")),
    }
}

async fn explained(error: RequestError, stderr: &StderrTail) -> RequestError {
    let last_words = explain(String::new(), stderr).await;
    RequestError { cause: error.cause.map_text(|text| format!("{text}{last_words}")), ..error }
}

async fn explain(cause: String, stderr: &StderrTail) -> String {
    sleep(STDERR_WAIT).await;
    match String::from_utf8_lossy(&stderr.lock()).trim() {
        "" => cause,
        words => format!("{cause}. It last wrote: {}", visible_line(&words.replace('\n', " "))),
    }
}
