//! Choosing the model from the console.

use alice_agent::config::Price;
use alice_agent::{AgentError, LogEvent, Result};
use alice_model::Provider;
use axum::Json;
use axum::extract::Query;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::{Operator, Route, refused};
use crate::home::model_choice::ModelChoice;
use crate::home::model_table::{Intent, ModelTable};

pub const SETTINGS: Route<(), ModelSettings> = Route::get("/api/model");
pub const PREVIEW: Route<Query<Intent>, Preview> = Route::get("/api/model/preview");
pub const CHOOSE: Route<Json<ModelChoice>, Chosen> = Route::post("/api/model");
pub const TEST: Route<Json<ModelChoice>, Tested> = Route::post("/api/model/test");

/// Lets only the latest choice go on, so that a slow test cannot overwrite it.
#[derive(Default)]
pub(super) struct ModelTests {
    latest: Mutex<CancellationToken>,
}

impl ModelTests {
    /// Cancels the earlier choice. The token is cancelled by the next, and by the kill switch.
    fn begin(&self, operator: &Operator) -> Result<CancellationToken> {
        let token = operator.agent.env.switch.next_engagement().child_token();
        operator.check_not_killed()?;
        std::mem::replace(&mut *self.latest.lock(), token.clone()).cancel();
        Ok(token)
    }
}

fn cancelled(operator: &Operator) -> AgentError {
    let replaced = || AgentError::Conflict("a later choice took the place of this one".into());
    operator.check_not_killed().err().unwrap_or_else(replaced)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelSettings {
    provider: Provider,
    name: Option<String>,
    base_url: Option<String>,
    has_key: bool,
    price: Option<Price>,
    version: String,
    overridden_by: Option<&'static str>,
}

fn read(operator: &Operator) -> Result<ModelTable> {
    block_in_place(|| ModelTable::read(&operator.agent.env.home)).map_err(refused)
}

pub async fn settings(operator: Operator, (): ()) -> Result<ModelSettings> {
    let ModelTable { model, version, .. } = read(&operator)?;
    Ok(ModelSettings {
        provider: model.options.provider,
        name: model.options.name,
        base_url: model.options.base_url,
        has_key: model.options.api_key.is_some(),
        price: model.price,
        version,
        overridden_by: ModelChoice::overridden_by(),
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    /// What else the choice would do.
    notes: Vec<String>,
    /// Whether she has a key for that server.
    has_key: bool,
}

pub async fn preview(operator: Operator, intent: Intent) -> Result<Preview> {
    let plan = read(&operator)?.plan(&intent);
    Ok(Preview { notes: plan.notes, has_key: plan.known_key.is_some() })
}

#[derive(Serialize)]
pub struct Chosen {
    /// The start of the model's reply, if it was tested.
    reply: Option<String>,
    notes: Vec<String>,
}

/// A caller who hangs up during the test drops this future, so nothing is saved then.
pub async fn choose(operator: Operator, choice: ModelChoice) -> Result<Chosen> {
    let (agent, token) = (&operator.agent, operator.model_tests.begin(&operator)?);
    let reply = if choice.test { Some(try_out(&operator, &choice, &token).await?) } else { None };
    let notes = block_in_place(|| {
        let _no_later_choice = operator.model_tests.latest.lock();
        if token.is_cancelled() {
            Err(cancelled(&operator))
        } else {
            choice.save(&agent.env.home).map_err(refused)
        }
    })?;
    agent.reloader.reload()?;
    agent.env.log(LogEvent::ModelChosen { provider: choice.provider, name: choice.name });
    Ok(Chosen { reply, notes })
}

#[derive(Serialize)]
pub struct Tested {
    reply: String,
}

pub async fn test(operator: Operator, choice: ModelChoice) -> Result<Tested> {
    let token = operator.model_tests.begin(&operator)?;
    Ok(Tested { reply: try_out(&operator, &choice, &token).await? })
}

async fn try_out(operator: &Operator, choice: &ModelChoice, token: &CancellationToken) -> Result<String> {
    let tested = token.run_until_cancelled(async {
        let preamble = operator.agent.prompts.of_owner().await?;
        choice.test(&operator.agent.env.home, preamble).await.map_err(refused)
    });
    tested.await.unwrap_or_else(|| Err(cancelled(operator)))
}
