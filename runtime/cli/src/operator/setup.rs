//! Setting a home up from the console: its workspace and its chat services.

use std::path::PathBuf;

use alice_agent::{AddonState, AgentError, LogEvent, Result};
use axum::Json;
use axum::extract::Path;
use serde::Serialize;
use tokio::task::block_in_place;

use super::{Done, Operator, Route, refused};
use crate::home::services::{self, Connection, Filled, Form};
use crate::home::workspace::{self, WorkspaceChoice};

pub const OVERVIEW: Route<(), Overview> = Route::get("/api/setup");
pub const CHOOSE_WORKSPACE: Route<Json<WorkspaceChoice>, Done> = Route::post("/api/setup/workspace");
pub const FORM: Route<Path<String>, Form> = Route::get("/api/setup/services/{id}");
pub const CONNECT: Route<(Path<String>, Json<Filled>), Connected> = Route::post("/api/setup/services/{id}");

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    /// Whether nobody has written to her yet.
    is_new: bool,
    workspace: Option<PathBuf>,
    /// Whether `--workspace` names it, so that the config does not count.
    is_workspace_fixed: bool,
    services: Vec<ServiceReport>,
}

#[derive(Serialize)]
struct ServiceReport {
    name: String,
    channel: String,
    state: AddonState,
    cause: Option<String>,
    /// The ids of the people who have paired a chat.
    paired: Vec<String>,
    /// The chats that `chatIds` admits.
    listed: Vec<String>,
}

pub async fn overview(operator: Operator, (): ()) -> Result<Overview> {
    let (agent, config) = (&operator.agent, operator.config());
    let statuses = agent.registry.statuses(&operator.reader);
    let report = |service: services::Service| {
        let status = statuses.iter().find(|status| status.name == service.name);
        let addon = config.addons.iter().find(|addon| addon.name == service.name);
        let entries = addon.into_iter().flat_map(|addon| &addon.connector);
        Ok(ServiceReport {
            state: status.map_or(AddonState::Disabled, |status| status.state),
            cause: status.and_then(|status| status.cause.clone()),
            paired: agent.pairing.owners(&service.channel)?,
            listed: entries.flat_map(|(_, entry)| &entry.chat_ids).map(|id| id.0.clone()).collect(),
            name: service.name,
            channel: service.channel,
        })
    };
    let services = block_in_place(|| services::list(&agent.env.home)).map_err(refused)?;
    Ok(Overview {
        is_new: !agent
            .env
            .home
            .data()
            .join("sessions")
            .read_dir()
            .is_ok_and(|mut chats| chats.next().is_some()),
        workspace: agent.env.workspace.clone().or_else(|| workspace::folder(&config)),
        is_workspace_fixed: agent.env.workspace.is_some(),
        services: services.into_iter().map(report).collect::<Result<_>>()?,
    })
}

pub async fn choose_workspace(operator: Operator, choice: WorkspaceChoice) -> Result<Done> {
    let agent = &operator.agent;
    operator.check_not_killed()?;
    if agent.env.workspace.is_some() {
        return Err(AgentError::Invalid(
            "she was started with --workspace, which overrides alice.toml".into(),
        ));
    }
    block_in_place(|| choice.save(&agent.env.home)).map_err(refused)?;
    agent.reloader.reload()?;
    Ok(Done {})
}

fn read(operator: &Operator, name: &str) -> Result<Connection> {
    block_in_place(|| Connection::read(&operator.agent.env.home, name)).map_err(refused)
}

pub async fn form(operator: Operator, name: String) -> Result<Form> {
    let connection = read(&operator, &name)?;
    Ok(connection.form(&operator.agent.registry.inspect(&connection.addon).await?.manifest))
}

#[derive(Serialize)]
pub struct Connected {
    /// What keeps the connector from working, now that it is on.
    fault: Option<String>,
}

pub async fn connect(operator: Operator, (name, filled): (String, Filled)) -> Result<Connected> {
    operator.check_not_killed()?;
    let (agent, connection) = (&operator.agent, read(&operator, &name)?);
    let component = agent.registry.inspect(&connection.addon).await?;
    agent.env.switch.check(Some(&name))?;
    block_in_place(|| connection.save(&component, &filled)).map_err(refused)?;
    agent.reloader.reload()?;
    agent.env.log(LogEvent::AddonEnabled { addon: name.clone() });
    Ok(Connected { fault: agent.supervisor.check_connector(&name).await? })
}
