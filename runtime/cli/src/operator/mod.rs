//! The operator API: all that can be asked of a running instance.
//!
//! Each module has the routes of one topic, the types that they take and give, and the functions that
//! answer them. The gateway serves those functions, the MCP servers call them, and commands reach them
//! through a [`Client`].

pub mod addons;
pub mod approvals;
pub mod calls;
pub mod changes;
pub mod chats;
mod client;
pub mod conversations;
pub mod events;
pub mod install;
pub mod jobs;
pub mod kill;
pub mod markdown;
pub mod memory;
pub mod model;
pub mod notify;
mod route;
pub mod settings;
pub mod setup;
pub mod status;
pub mod tokens;
pub mod tool_service;

use std::sync::Arc;

use alice_agent::config::Config;
use alice_agent::{Agent, AgentError, Home, Result, RouteMatch};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use client::{Client, Held, NotRunning, Start};
pub use route::{ErrorBody, Input, NAME_HOME_HEADER, Route, STOPPING_HEADER};

/// A handle on a running instance, for one reader.
#[derive(Clone)]
pub struct Operator {
    agent: Arc<Agent>,
    /// The home as the reader's commands must name it. Advice is written with it.
    pub reader: Home,
    pub owner_token: Arc<str>,
    /// Where a daemon listens.
    url: Option<Arc<str>>,
    /// Cancelled when the servers must stop accepting requests and end their streams.
    pub closing: CancellationToken,
    /// Cancelled when the command that holds the home is done with it, or a daemon has asked for it.
    pub released: CancellationToken,
    model_tests: Arc<model::ModelTests>,
    installer: Arc<install::Installer>,
}

impl Operator {
    pub fn new(agent: Arc<Agent>, owner_token: &str, url: Option<&str>) -> Self {
        Self {
            reader: agent.env.home.clone(),
            agent,
            owner_token: owner_token.into(),
            url: url.map(Arc::from),
            closing: CancellationToken::new(),
            released: CancellationToken::new(),
            model_tests: Arc::default(),
            installer: Arc::default(),
        }
    }

    /// The same instance, for a reader whose commands must name the home.
    pub fn naming_home(self) -> Self {
        Self { reader: self.reader.named(), ..self }
    }

    pub fn config(&self) -> Arc<Config> {
        self.agent.env.config()
    }

    pub fn check_not_killed(&self) -> Result<()> {
        if self.agent.env.switch.is_killed() { Err(AgentError::Killed) } else { Ok(()) }
    }

    pub fn check_not_stopping(&self) -> Result<()> {
        self.agent.env.tasks.check_not_stopping()
    }

    /// The connector that was granted a path.
    pub async fn connector_at(&self, path: &str) -> Result<RouteMatch> {
        let route = self.agent.supervisor.route(path).await?;
        route.ok_or_else(|| AgentError::NotFound("nothing is served at this path".into()))
    }
}

/// The reply of a route that has nothing to report.
#[derive(Serialize, Deserialize)]
pub struct Done {}

/// The refusal for an edit to the home's files that failed.
fn refused(error: anyhow::Error) -> AgentError {
    error.downcast().unwrap_or_else(|error| AgentError::Invalid(error.to_string()))
}

/// Runs work in a task of its own, so that a caller who hangs up does not leave it half done.
async fn to_the_end<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.map_err(|error| AgentError::Unavailable(error.to_string()))?
}
