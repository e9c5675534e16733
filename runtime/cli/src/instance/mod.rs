//! Starts and stops an instance. The process that holds a home's lock is its only writer, and serves the
//! others on a private socket.

pub mod daemon;
mod heap;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use alice_agent::{Agent, Home, Options};
use alice_store::{DataDir, SystemClock};
use anyhow::{Result, anyhow};
use futures_util::future::BoxFuture;
use tokio::net::UnixListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::embedded::{COMPONENTS, PROGRAMS};
use crate::home::{kill_socket_path, leftovers, socket_path};
use crate::operator::{Held, Operator, tokens};
use crate::{gateway, process};

/// How long a command that holds the home lets other commands' work go on, once it is done itself.
const COMMAND_GRACE: Duration = Duration::from_secs(60);

/// Starts an instance with no port and no connectors, for a command that finds no daemon.
pub fn hold(
    home: Home,
    data: DataDir,
    killed: bool,
    hurry: CancellationToken,
) -> BoxFuture<'static, Result<Held>> {
    Box::pin(async move {
        let instance = Instance::start(&home, data, None, killed, None).await?;
        let operator = instance.operator.clone();
        let stopped = tokio::spawn(async move {
            instance.operator.released.cancelled().await;
            instance.shut_down(COMMAND_GRACE, &hurry).await;
        });
        Ok(Held { operator, stopped })
    })
}

struct Instance {
    agent: Arc<Agent>,
    operator: Operator,
    servers: TaskTracker,
    socket: PathBuf,
}

impl Instance {
    /// Only a daemon has a `url`.
    async fn start(
        home: &Home,
        data: DataDir,
        url: Option<&str>,
        killed: bool,
        workspace: Option<PathBuf>,
    ) -> Result<Self> {
        heap::free_large_blocks_at_once();
        leftovers::clear(home);
        // The token is made first, so that the agent knows to scrub it.
        let owner_token = tokens::ensure_owner_token(home)?;
        let options = Options {
            bundled: COMPONENTS,
            programs: PROGRAMS,
            executable: process::own_executable()?,
            daemon: url.is_some(),
            clock: Arc::new(SystemClock),
            workspace,
            killed: killed || process::starts_killed(),
        };
        // The agent's home is never named, so that its messages to chats and the model cannot hold the path.
        let agent = Agent::start(Home::new(home.path()), data, options).await?;
        let operator = Operator::new(agent.clone(), &owner_token, url);
        let socket = socket_path(home)?;
        let kill_socket = kill_socket_path(&socket);
        // This process holds the lock, so a socket that is there was left by a crash.
        let _ = std::fs::remove_file(&socket);
        let _ = std::fs::remove_file(&kill_socket);
        let listener =
            UnixListener::bind(&socket).map_err(|error| anyhow!("{}: {error}", socket.display()))?;
        let kill_server = gateway::kill_socket::serve(&operator, &kill_socket)
            .map_err(|error| anyhow!("{}: {error}", kill_socket.display()))?;
        let servers = TaskTracker::new();
        servers.spawn(kill_server);
        // The control socket has none of the port's limits, so that the owner's commands always get through.
        let control = axum::serve(listener, gateway::control_router(&operator));
        servers
            .spawn(control.with_graceful_shutdown(operator.closing.clone().cancelled_owned()).into_future());
        Ok(Self { agent, operator, servers, socket })
    }

    /// Lets running work finish for `grace`, or until `hurry`, and then gives up the home.
    async fn shut_down(self, grace: Duration, hurry: &CancellationToken) {
        hurry.run_until_cancelled(self.agent.env.tasks.drain(grace)).await;
        let _ = std::fs::remove_file(&self.socket);
        let _ = std::fs::remove_file(kill_socket_path(&self.socket));
        self.operator.closing.cancel();
        self.servers.close();
        // Requests that came in at the last moment are answered, but a stream cannot hold up the end.
        let _ = tokio::time::timeout(Duration::from_millis(200), self.servers.wait()).await;
        hurry.run_until_cancelled(self.agent.env.tasks.drain(grace.min(Duration::from_secs(2)))).await;
        self.agent.stop().await;
        let _ = tokio::time::timeout(Duration::from_millis(200), self.servers.wait()).await;
    }
}
