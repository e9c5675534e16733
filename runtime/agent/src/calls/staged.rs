//! A chat's notes and jobs as a tool sees them: the stored ones, with what its draft and its call have staged.

use alice_documents::{self as documents, NewJob, Note};
use alice_sandbox::Failure;
use alice_store::Job;

use super::effects::Change;
use super::host::ToolHost;
use crate::config::{MCP, MCP_ASK};
use crate::env::Env;
use crate::error::AgentError;
use crate::jobs;
use crate::text::random_code;

/// The notes that are staged, the latest first, and the ids of those that are to be forgotten.
fn staged_notes(host: &ToolHost) -> (Vec<Note>, Vec<String>) {
    let (mut saved, mut forgotten) = (Vec::new(), Vec::new());
    for change in host.run.effects.lock().changes.iter().rev() {
        match change {
            Change::SaveNote { note } => saved.push(note.clone()),
            Change::ForgetNote { note } => forgotten.push(note.id.clone()),
            _ => {}
        }
    }
    saved.retain(|note| !forgotten.contains(&note.id));
    (saved, forgotten)
}

pub(super) fn new_note(env: &Env, text: String) -> Note {
    Note { id: random_code(8), text, saved_at: env.now().to_string() }
}

/// Returns the note's id. An exact repeat stages nothing, and has the id of the note that is there.
pub(super) fn save_note(host: &ToolHost, text: String) -> Result<String, Failure> {
    let (staged, forgotten) = staged_notes(host);
    let mut all = staged.into_iter().chain(host.read(|db, scope| db.notes_saying(scope, &text))?);
    if let Some(same) = all.find(|note| note.text == text && !forgotten.contains(&note.id)) {
        return Ok(same.id);
    }
    let note = new_note(&host.runner.env, text);
    host.stage(Change::SaveNote { note: note.clone() }).map(|()| note.id)
}

pub(super) async fn search_notes(host: &ToolHost, query: &str, limit: u32) -> Result<Vec<Note>, Failure> {
    let ((staged, forgotten), scope) = (staged_notes(host), host.conversation().scope());
    let found = host.runner.search.notes_with(staged, &scope, query, limit + forgotten.len() as u32).await?;
    Ok(found.into_iter().filter(|note| !forgotten.contains(&note.id)).take(limit as usize).collect())
}

/// The store is looked at first, here and for jobs, because the draft may have been applied during this call.
pub(super) fn forget_note(host: &ToolHost, id: &str) -> Result<(), Failure> {
    let is_forgotten = staged_notes(host).1.iter().any(|forgotten| forgotten == id);
    match host.read(|db, scope| db.note(scope, id))? {
        Some(note) if !is_forgotten => host.stage(Change::ForgetNote { note }),
        None if host.unstage(|change| matches!(change, Change::SaveNote { note } if note.id == id)) => Ok(()),
        _ => Err(AgentError::NotFound("there is no note with that id; search for it first".into()).into()),
    }
}

/// The stored jobs that stay, and the staged ones.
fn all_jobs(host: &ToolHost) -> Result<(Vec<Job>, Vec<Job>), AgentError> {
    let (mut stored, mut added) = (host.runner.jobs.of_chat(host.conversation())?, Vec::new());
    for change in &host.run.effects.lock().changes {
        match change {
            Change::AddJob { job, .. } if stored.iter().all(|known| known.id != job.id) => {
                added.push((**job).clone())
            }
            Change::RemoveJob { id, .. } => stored.retain(|job| job.id != *id),
            _ => {}
        }
    }
    Ok((stored, added))
}

pub(super) fn add_job(host: &ToolHost, new: NewJob) -> Result<documents::Job, Failure> {
    let (chat, config) = (host.conversation(), host.runner.env.config());
    let job = host.runner.jobs.prepare(new, chat, host.run.call.turn.as_deref())?;
    let (stored, added) = all_jobs(host)?;
    if let Some(same) = added.iter().find(|staged| jobs::is_same(staged, &job)) {
        return Ok(jobs::view(&config, same));
    }
    jobs::check_room(chat, stored.len() + added.len())?;
    let view = jobs::view(&config, &job);
    host.stage(Change::AddJob { shown: jobs::describe(view.clone()), job: Box::new(job) }).map(|()| view)
}

/// The soonest first.
pub(super) fn list_jobs(host: &ToolHost) -> Result<Vec<documents::Job>, Failure> {
    let (mut all, mut added) = all_jobs(host)?;
    all.append(&mut added);
    all.sort_by_key(|job| (job.due_at.is_none(), job.due_at));
    let mut views = host.runner.jobs.with_last_runs(&all)?;
    // A token opens one surface, and the runs' answers are another's history.
    if [MCP, MCP_ASK].contains(&host.conversation().id.connector.as_str()) {
        views.iter_mut().flat_map(|job| &mut job.last_run).for_each(|run| run.text.clear());
    }
    Ok(views)
}

pub(super) fn remove_job(host: &ToolHost, id: &str) -> Result<(), Failure> {
    match all_jobs(host)?.0.into_iter().find(|job| job.id == id) {
        Some(job) => {
            let shown = jobs::describe(jobs::view(&host.runner.env.config(), &job));
            host.stage(Change::RemoveJob { shown, id: job.id })
        }
        None if host.unstage(|change| matches!(change, Change::AddJob { job, .. } if job.id == id)) => Ok(()),
        None => Err(jobs::no_such_job(id).into()),
    }
}

pub(super) fn notify(host: &ToolHost, text: String, all: bool) -> Result<(), Failure> {
    let is_same = |change: &Change| matches!(change, Change::Notify { text: staged, all: to } if (staged, *to) == (&text, all));
    let is_staged = host.run.effects.lock().changes.iter().any(is_same);
    if is_staged { Ok(()) } else { host.stage(Change::Notify { text, all }) }
}
