//! Scheduled jobs.

use alice_agent::{Result, TERMINAL};
use alice_documents::{Job, JobRun, NewJob};
use alice_store::{ChatId, Conversation};
use axum::Json;
use axum::extract::Path;
use serde::{Deserialize, Serialize};

use super::{Done, Operator, Route};

pub const LIST: Route<(), Vec<Job>> = Route::get("/api/jobs");
pub const ADD: Route<Json<NewJob>, Job> = Route::post("/api/jobs");
pub const REMOVE: Route<Path<String>, Done> = Route::post("/api/jobs/{id}/remove");
pub const PAUSE: Route<Path<String>, Done> = Route::post("/api/jobs/{id}/pause");
pub const RESUME: Route<Path<String>, Done> = Route::post("/api/jobs/{id}/resume");
pub const DESTINATIONS: Route<(), Vec<String>> = Route::get("/api/jobs/destinations");
pub const RUN: Route<Path<String>, Started> = Route::post("/api/jobs/{id}/run");
pub const RUNS: Route<(), Vec<JobRun>> = Route::get("/api/jobs/runs");
pub const RUNS_OF: Route<Path<String>, Vec<JobRun>> = Route::get("/api/jobs/{id}/runs");

pub async fn runs(operator: Operator, (): ()) -> Result<Vec<JobRun>> {
    operator.agent.jobs.runs(None)
}

pub async fn runs_of(operator: Operator, id: String) -> Result<Vec<JobRun>> {
    operator.agent.jobs.runs(Some(&id))
}

pub async fn list(operator: Operator, (): ()) -> Result<Vec<Job>> {
    operator.agent.jobs.list()
}

pub async fn add(operator: Operator, job: NewJob) -> Result<Job> {
    operator.agent.jobs.add(job, &Conversation::new(ChatId::new(TERMINAL, "cron"), true)).await
}

pub async fn remove(operator: Operator, id: String) -> Result<Done> {
    operator.agent.jobs.remove(&id).await.map(|()| Done {})
}

pub async fn pause(operator: Operator, id: String) -> Result<Done> {
    operator.agent.jobs.set_paused(&id, true).await.map(|()| Done {})
}

pub async fn resume(operator: Operator, id: String) -> Result<Done> {
    operator.agent.jobs.set_paused(&id, false).await.map(|()| Done {})
}

pub async fn destinations(operator: Operator, (): ()) -> Result<Vec<String>> {
    Ok(operator.agent.jobs.destinations())
}

#[derive(Serialize, Deserialize)]
pub struct Started {
    pub turn: String,
}

pub async fn run(operator: Operator, id: String) -> Result<Started> {
    Ok(Started { turn: operator.agent.scheduler.run_job(&id).await? })
}
