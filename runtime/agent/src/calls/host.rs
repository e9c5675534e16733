//! The agent's services, as one running tool sees them.

use std::sync::Arc;

use alice_documents::{
    Excerpt, Job, NewJob, NewSkill, Note, Notification, SkillFile, SkillSummary, Tool, ToolOutput,
};
use alice_sandbox::{Failure, KeyValueStore, Nested, Program, ProgramNames, Request, ToolServices};
use alice_store::{Conversation, Db};
use async_trait::async_trait;
use serde_json::Value;
use url::Url;

use super::chain::Chain;
use super::effects::Change;
use super::key_value::StagedStore;
use super::run::Run;
use super::{ToolRunner, skills, staged};
use crate::addons::skills::Library;
use crate::config::{MCP, MCP_ASK, SKILLS};
use crate::env::{Env, blocking};
use crate::error::{AgentError, Result};

const MAX_CHANGES: usize = 64;
const MAX_TEXT_BYTES: usize = 16 * 1024;
const MAX_RESULTS: u32 = 50;

/// A note or a notification as it is stored.
pub(super) fn checked_text(env: &Env, text: &str) -> Result<String> {
    if text.trim().is_empty() || text.len() > MAX_TEXT_BYTES {
        return Err(AgentError::Invalid(format!("the text must have 1 to {MAX_TEXT_BYTES} bytes")));
    }
    Ok(env.scrub(text))
}

pub(super) struct ToolHost {
    pub runner: Arc<ToolRunner>,
    pub run: Arc<Run>,
    pub chain: Chain,
}

impl ToolHost {
    pub fn conversation(&self) -> &Conversation {
        &self.run.call.conversation
    }

    pub fn stage(&self, change: Change) -> Result<(), Failure> {
        let mut effects = self.run.effects.lock();
        if effects.changes.len()
            >= MAX_CHANGES + self.run.draft.as_ref().map_or(0, |draft| draft.count_changes())
        {
            return Err(AgentError::Quota(format!("a call can stage at most {MAX_CHANGES} changes")).into());
        }
        effects.changes.push(change);
        effects.note_authors(&self.chain);
        Ok(())
    }

    /// Takes back the staged changes that match, and returns whether there were any.
    pub fn unstage(&self, matches: impl Fn(&Change) -> bool) -> bool {
        self.run.effects.lock().changes.extract_if(.., |change| matches(change)).count() > 0
    }

    /// The library has the draft's skills too. Does `work` off the guest's thread, because it reads the disk.
    pub async fn with_library<T: Send + 'static>(
        &self,
        work: impl FnOnce(Library) -> Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let library = self.run.skills.added_to(self.runner.skills.library(self.conversation()).await?);
        Ok(blocking(move || work(library)).await??)
    }

    /// `query` also gets the scope of the chat's memory and stores.
    pub fn read<T>(&self, query: impl FnOnce(&Db, &str) -> alice_store::Result<T>) -> Result<T, Failure> {
        Ok(self
            .runner
            .env
            .store
            .read(|db| query(db, &self.conversation().scope()))
            .map_err(AgentError::from)?)
    }

    fn with_store<T>(&self, work: impl FnOnce(&mut StagedStore, &Db) -> Result<T>) -> Result<T, Failure> {
        let (config, mut effects) = (&self.chain.tool.entry.config, self.run.effects.lock());
        let staged = effects.stores.entry(config.name.clone());
        Ok(self.read(|db, scope| Ok(work(staged.or_insert_with(|| StagedStore::new(config, scope)), db)))??)
    }
}

#[async_trait]
impl KeyValueStore for ToolHost {
    async fn get(&self, key: String) -> Result<Option<Vec<u8>>, Failure> {
        self.with_store(|store, db| store.get(db, &key))
    }

    async fn put(&self, key: String, value: Option<Vec<u8>>) -> Result<(), Failure> {
        self.with_store(|store, db| store.put(db, key, value))
    }

    async fn keys(&self, prefix: String) -> Result<Vec<String>, Failure> {
        self.with_store(|store, db| store.keys(db, &prefix))
    }

    async fn compare_and_swap(
        &self,
        key: String,
        old: Option<Vec<u8>>,
        new: Option<Vec<u8>>,
    ) -> Result<bool, Failure> {
        self.with_store(|store, db| store.compare_and_swap(db, key, old, new))
    }
}

#[async_trait]
impl ToolServices for ToolHost {
    async fn save_note(&self, text: String) -> Result<String, Failure> {
        staged::save_note(self, checked_text(&self.runner.env, &text)?)
    }

    async fn search_notes(&self, query: String, limit: u32) -> Result<Vec<Note>, Failure> {
        staged::search_notes(self, &query, limit.min(MAX_RESULTS)).await
    }

    async fn forget_note(&self, id: String) -> Result<(), Failure> {
        staged::forget_note(self, &id)
    }

    async fn search_sessions(&self, query: String, limit: u32) -> Result<Vec<Excerpt>, Failure> {
        // A token opens one surface, even where that surface shares the owner's notes.
        let only = [MCP, MCP_ASK].into_iter().find(|own| *own == self.conversation().id.connector);
        Ok(self
            .runner
            .search
            .sessions(&self.conversation().scope(), only, &query, limit.min(MAX_RESULTS))
            .await?)
    }

    async fn add_job(&self, job: NewJob) -> Result<Job, Failure> {
        staged::add_job(self, job)
    }

    async fn jobs(&self) -> Result<Vec<Job>, Failure> {
        staged::list_jobs(self)
    }

    async fn remove_job(&self, id: String) -> Result<(), Failure> {
        staged::remove_job(self, id.trim())
    }

    async fn notify(&self, Notification { text, all }: Notification) -> Result<(), Failure> {
        staged::notify(self, checked_text(&self.runner.env, &text)?, all)
    }

    async fn search_skills(&self, query: String, limit: u32) -> Result<Vec<SkillSummary>, Failure> {
        let skills = self.with_library(|library| Ok(library.summaries())).await?;
        let texts: Vec<_> = skills.iter().map(|skill| (&*skill.name, &*skill.description)).collect();
        let ranked = self.runner.search.rank(&texts, &query).await?;
        Ok(ranked
            .into_iter()
            .take(limit.min(MAX_RESULTS) as usize)
            .map(|index| skills[index].clone())
            .collect())
    }

    async fn read_skill(&self, name: String, path: Option<String>) -> Result<SkillFile, Failure> {
        let is_mounted = !self.runner.env.config().gives_mount(self.conversation(), SKILLS);
        self.with_library(move |library| library.require(&name)?.read(path.as_deref(), is_mounted)).await
    }

    async fn run_skill(
        &self,
        name: String,
        arguments: Vec<String>,
        nested: Nested,
    ) -> Result<ToolOutput, Failure> {
        skills::run(self, name, arguments, nested).await
    }

    async fn save_skill(&self, skill: NewSkill, nested: Nested) -> Result<String, Failure> {
        skills::save(self, skill, nested).await
    }

    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        let tools = self.runner.catalog.tools(self.conversation()).await;
        let granted = tools.iter().filter(|tool| self.chain.tool.may_call(&tool.name) && !tool.needs_turn());
        Ok(granted
            .map(|tool| Tool { name: tool.name.clone(), offered_with: Vec::new(), ..tool.spec().clone() })
            .collect())
    }

    async fn call_tool(&self, name: String, arguments: Value, nested: Nested) -> Result<ToolOutput, Failure> {
        let output = self.runner.run_nested(&self.run, &self.chain, &name, arguments, nested).await?;
        if output.is_error { Err(Failure::new("failed", output.text)) } else { Ok(output) }
    }

    async fn programs(&self) -> Result<ProgramNames, Failure> {
        Ok(self.runner.programs.names(self.conversation()).await)
    }

    async fn bundled_program(&self, name: &str) -> Result<Program, Failure> {
        let addon = self.runner.programs.bundled(name).await?;
        Ok(self.runner.program(&self.run, self.chain.clone(), Some(addon))?)
    }

    async fn added_program(&self, name: &str) -> Result<Program, Failure> {
        let chain = self.chain.calling(self.runner.programs.added(self.conversation(), name).await?);
        // Programs write side by side, so one that may write counts as an author whether or not it does.
        if !chain.tool.entry.config.grants.write.is_empty() {
            self.run.of_programs.lock().note_authors(&chain);
        }
        Ok(self.runner.program(&self.run, chain, None)?)
    }

    fn is_free(&self, request: &Request) -> bool {
        self.run.gate.is_free(&self.chain, request)
    }

    async fn hold(&self, request: &Request) -> Result<(), Failure> {
        Ok(self.run.gate.hold(&self.chain, request).await?)
    }

    fn redirected(&self, request: &Request, location: Url) {
        self.run.gate.reasons.note_redirect(request, location);
    }
}
