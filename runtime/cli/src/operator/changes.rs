//! The changes that were applied, and undoing them.

use alice_agent::{Result, UndoRequest};
use alice_store::AppliedChange;
use axum::Json;
use axum::extract::{Path, Query};
use serde::{Deserialize, Serialize};

use super::{Operator, Route, to_the_end};

pub const LIST: Route<Query<Latest>, Vec<AppliedChange>> = Route::get("/api/changes");
pub const CHANGE: Route<Path<String>, ChangeWithDiff> = Route::get("/api/changes/{id}");
pub const UNDO: Route<Json<Which>, AppliedChange> = Route::post("/api/undo");

#[derive(Serialize, Deserialize)]
pub struct Latest {
    /// With `None`, all are listed.
    pub limit: Option<u32>,
}

pub async fn list(operator: Operator, Latest { limit }: Latest) -> Result<Vec<AppliedChange>> {
    operator.agent.undo.list(limit.unwrap_or(u32::MAX))
}

#[derive(Serialize, Deserialize)]
pub struct ChangeWithDiff {
    #[serde(flatten)]
    pub change: AppliedChange,
    /// `None` if it was too long to keep, or has gone with the reverse.
    pub diff: Option<String>,
}

pub async fn change(Operator { agent, .. }: Operator, id: String) -> Result<ChangeWithDiff> {
    let change = agent.undo.get(&id)?;
    Ok(ChangeWithDiff { diff: agent.env.store.read(|db| db.diff_of(&change.id))?, change })
}

/// An unknown key is refused, since a misspelt `id` would otherwise undo the last change.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Which {
    pub id: Option<String>,
}

pub async fn undo(Operator { agent, .. }: Operator, Which { id }: Which) -> Result<AppliedChange> {
    to_the_end(async move { agent.undo.undo(UndoRequest { id, from: None }).await }).await
}
