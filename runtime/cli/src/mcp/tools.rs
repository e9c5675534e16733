//! The main server's side of the protocol: every tool in the catalogue, and notices when they change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use alice_agent::AgentError;
use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Extensions, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::desk::{Desk, Listing, Order, STDIO};
use super::http::caller;
use super::{failure, implementation};
use crate::gateway::Gateway;
use crate::link::{Link, with_query};

const INSTRUCTIONS: &str = "These tools run under the grants in Alice's config. A call that would change something \
    may return an approvalId in place of its result. Only the user can approve it: tell them, then call collect_outcome.";

/// Between two looks at the list. It also lets a daemon take the home before `alice mcp` would again.
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum ToolServer {
    Http(Arc<Gateway>),
    Stdio { link: Arc<Link>, workspace: Option<PathBuf>, ended: CancellationToken },
}

impl ToolServer {
    fn chat(&self, request: &Extensions) -> Result<String, ErrorData> {
        match self {
            Self::Http(_) => caller(request),
            Self::Stdio { .. } => Ok(STDIO.into()),
        }
    }

    async fn list(&self, chat: &str, unlike: Option<&str>) -> Result<Listing> {
        match self {
            Self::Http(gateway) => Ok(Desk { gateway, chat }.list(unlike).await),
            Self::Stdio { link, .. } => {
                link.get(&with_query("/control/mcp/tools", &[("unlike", unlike)])).await
            }
        }
    }

    async fn call(&self, chat: &str, tool: String, arguments: Value) -> Result<CallToolResult> {
        match self {
            Self::Http(gateway) => {
                Ok(Desk { gateway, chat }.call(Order { tool, arguments, workspace: None }).await?)
            }
            Self::Stdio { link, workspace, .. } => {
                let order = Order { tool, arguments, workspace: workspace.clone() };
                // While this process holds the home, it can spare itself the socket.
                if let Some(gateway) = link.own_gateway().await {
                    match (Desk { gateway: &gateway, chat }).call(order.clone()).await {
                        Err(AgentError::Stopping) => {}
                        called => return Ok(called?),
                    }
                }
                Box::pin(link.post("/control/mcp/call", json!(order))).await
            }
        }
    }

    /// Returns when the list differs from the one last `seen`, and never before the first look.
    async fn list_changed(&self, chat: &str, seen: &mut Option<String>) {
        loop {
            let listing = self.list(chat, seen.as_deref()).await;
            if let Ok(Listing { digest, .. }) = listing {
                match seen.replace(digest.clone()) {
                    None => continue,
                    Some(earlier) if earlier != digest => return,
                    Some(_) => {}
                }
            }
            sleep(PAUSE).await;
        }
    }

    fn ended(&self) -> &CancellationToken {
        match self {
            Self::Http(gateway) => &gateway.closing,
            Self::Stdio { ended, .. } => ended,
        }
    }
}

impl ServerHandler for ToolServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
            .with_server_info(implementation("alice"))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listing = self.list(&self.chat(&context.extensions)?, None).await;
        let listing = listing.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(listing.tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let chat = self.chat(&context.extensions)?;
        // Boxed, since rmcp moves this future several times.
        let call = Box::pin(self.call(
            &chat,
            request.name.into_owned(),
            request.arguments.unwrap_or_default().into(),
        ));
        let called = context.ct.run_until_cancelled(call).await;
        Ok(called
            .map_or_else(|| failure("the call was cancelled"), |called| called.unwrap_or_else(failure))
            .into())
    }

    /// A 2025 client gets its notices for as long as its session lasts.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let Ok(chat) = self.chat(&context.extensions) else { return };
        let (server, peer) = (self.clone(), context.peer);
        tokio::spawn(self.ended().clone().run_until_cancelled_owned(async move {
            let mut seen = None;
            while !peer.is_transport_closed() {
                tokio::select! {
                    () = server.list_changed(&chat, &mut seen) => drop(peer.notify_tool_list_changed().await),
                    () = sleep(Duration::from_secs(60)) => {}
                }
            }
        }));
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    /// A 2026 client subscribes to them.
    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let chat = self.chat(&context.request_context().extensions)?;
        let notices = async {
            let mut seen = None;
            loop {
                self.list_changed(&chat, &mut seen).await;
                // It is refused if the client asked only for other notices.
                let _ = context.sink().notify_tool_list_changed().await;
            }
        };
        tokio::select! {
            () = notices => {}
            () = context.cancelled() => {}
            () = self.ended().cancelled() => {}
        }
        Ok(())
    }
}
