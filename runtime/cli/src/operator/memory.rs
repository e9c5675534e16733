//! The notes and the owner's profile.

use alice_agent::{AgentError, Profile, Result};
use alice_store::{Note, NotePage, NoteScope};
use axum::Json;
use axum::extract::Query;
use serde::{Deserialize, Serialize};

use super::{Done, Operator, Route, to_the_end};

pub const LIST: Route<Query<Paging>, NotePage> = Route::get("/api/memory/notes");
pub const SEARCH: Route<Query<Sought>, Vec<Note>> = Route::get("/api/memory/search");
pub const SCOPES: Route<(), Vec<NoteScope>> = Route::get("/api/memory/scopes");
pub const ADD: Route<Json<NewNote>, Note> = Route::post("/api/memory/add");
pub const EDIT: Route<Json<Correction>, Note> = Route::post("/api/memory/edit");
pub const FORGET: Route<Json<Which>, Done> = Route::post("/api/memory/forget");
pub const PROFILE: Route<(), Profile> = Route::get("/api/profile");
pub const SET_PROFILE: Route<Json<NewProfile>, Profile> = Route::post("/api/profile");

pub const MAX_PAGE: u32 = 500;
const DEFAULT_PAGE: u32 = 50;
const MAX_FOUND: u32 = 50;
const DEFAULT_FOUND: u32 = 20;
const OWNER: &str = "owner";

/// The owner's, unless it names a stranger's chat.
fn checked(scope: Option<String>) -> Result<String> {
    let scope = scope.filter(|scope| !scope.is_empty()).unwrap_or_else(|| OWNER.into());
    match scope.split_once('/') {
        Some((connector, chat)) if !connector.is_empty() && !chat.is_empty() => Ok(scope),
        None if scope == OWNER => Ok(scope),
        _ => Err(AgentError::Invalid("a scope is `owner`, or a stranger's chat such as telegram/77".into())),
    }
}

#[derive(Serialize, Deserialize)]
pub struct Paging {
    pub scope: Option<String>,
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

pub async fn list(operator: Operator, Paging { scope, before, limit }: Paging) -> Result<NotePage> {
    operator.agent.memory.list(&checked(scope)?, before, limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE))
}

#[derive(Serialize, Deserialize)]
pub struct Sought {
    pub scope: Option<String>,
    pub query: String,
    pub limit: Option<u32>,
}

pub async fn search(operator: Operator, Sought { scope, query, limit }: Sought) -> Result<Vec<Note>> {
    let limit = limit.unwrap_or(DEFAULT_FOUND).clamp(1, MAX_FOUND);
    operator.agent.memory.search(&checked(scope)?, &query, limit).await
}

pub async fn scopes(operator: Operator, (): ()) -> Result<Vec<NoteScope>> {
    operator.agent.memory.scopes()
}

/// An unknown key is refused, since a misspelt `scope` would otherwise mean the owner's.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewNote {
    pub scope: Option<String>,
    pub text: String,
}

pub async fn add(operator: Operator, NewNote { scope, text }: NewNote) -> Result<Note> {
    operator.agent.memory.add(checked(scope)?, &text).await
}

#[derive(Serialize, Deserialize)]
pub struct Correction {
    pub scope: Option<String>,
    pub id: String,
    pub text: String,
}

pub async fn edit(
    Operator { agent, .. }: Operator,
    Correction { scope, id, text }: Correction,
) -> Result<Note> {
    to_the_end(async move { agent.memory.edit(checked(scope)?, id, &text).await }).await
}

#[derive(Serialize, Deserialize)]
pub struct Which {
    pub scope: Option<String>,
    pub id: String,
}

pub async fn forget(Operator { agent, .. }: Operator, Which { scope, id }: Which) -> Result<Done> {
    to_the_end(async move { agent.memory.forget(checked(scope)?, id).await.map(|()| Done {}) }).await
}

pub async fn profile(operator: Operator, (): ()) -> Result<Profile> {
    Ok(operator.agent.memory.profile())
}

#[derive(Serialize, Deserialize)]
pub struct NewProfile {
    pub text: String,
    /// That of the profile which it replaces.
    pub version: String,
}

pub async fn set_profile(Operator { agent, .. }: Operator, new: NewProfile) -> Result<Profile> {
    to_the_end(async move { agent.memory.set_profile(new.text, new.version).await }).await
}
