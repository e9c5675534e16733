//! Reloading the config, and switching an addon.

use alice_agent::{LogEvent, Result};
use axum::Json;
use axum::extract::Path;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::{Done, Operator, Route, refused};
use crate::home::settings;

pub const RELOAD: Route<(), Done> = Route::post("/api/reload");
pub const SWITCH_ADDON: Route<(Path<String>, Json<Enabled>), Done> = Route::post("/api/addons/{id}/enabled");

pub async fn reload(operator: Operator, (): ()) -> Result<Done> {
    operator.agent.reloader.reload()?;
    Ok(Done {})
}

#[derive(Serialize, Deserialize)]
pub struct Enabled {
    enabled: bool,
}

pub async fn switch_addon(
    operator: Operator,
    (name, Enabled { enabled }): (String, Enabled),
) -> Result<Done> {
    if enabled {
        operator.check_not_killed()?;
    }
    let agent = operator.agent;
    block_in_place(|| settings::switch_addon(&agent.env.home, &name, enabled)).map_err(refused)?;
    agent.reloader.reload()?;
    agent.env.log(if enabled {
        LogEvent::AddonEnabled { addon: name }
    } else {
        LogEvent::AddonDisabled { addon: name }
    });
    Ok(Done {})
}
