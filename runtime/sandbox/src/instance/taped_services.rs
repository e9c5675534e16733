//! The agent's services as a recorded call has them, and as a replay has them without an agent.

use std::sync::Arc;

use alice_documents::{
    Excerpt, Job, NewJob, NewSkill, Note, Notification, SkillFile, SkillSummary, Tool, ToolOutput,
};
use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::{Invocation, KeyValueStore, Program, ProgramNames, Recorder, ToolServices};
use crate::error::Failure;
use crate::nested::Nested;
use crate::net::Request;
use crate::tape::{self, Blob, ENTRY_BYTES, Handover, Left, Tape};

type Result<T> = std::result::Result<T, Failure>;

/// The programs that come with the host. They are part of their caller's call, so a replay runs them again.
#[async_trait]
pub trait BundledPrograms: Send + Sync {
    /// The commands that they provide.
    fn names(&self) -> Vec<&'static str>;
    /// Loads the program that provides `name`, to run under `call`.
    async fn program(&self, name: &str, call: Invocation, services: Arc<dyn ToolServices>)
    -> Result<Program>;
}

#[derive(Clone)]
enum Behind {
    Agent(Arc<dyn ToolServices>),
    /// With the invocation that the programs run under.
    Replay(Arc<dyn BundledPrograms>, Arc<Invocation>),
}

#[derive(Clone)]
pub(crate) struct TapedServices {
    recorder: Recorder,
    behind: Behind,
}

impl TapedServices {
    /// Returns `services` themselves if there is nothing to record.
    pub(crate) fn around(services: Arc<dyn ToolServices>, call: &Invocation) -> Arc<dyn ToolServices> {
        match call.recorder.clone().filter(|recorder| recorder.tape().recorded().is_none()) {
            Some(recorder) => Arc::new(Self { recorder, behind: Behind::Agent(services) }),
            None => services,
        }
    }

    pub(crate) fn of_replay(
        recorder: Recorder,
        programs: Arc<dyn BundledPrograms>,
        call: Invocation,
    ) -> Self {
        Self { recorder, behind: Behind::Replay(programs, Arc::new(call)) }
    }

    fn tape(&self) -> &Tape {
        self.recorder.tape()
    }

    fn agent(&self) -> Result<&dyn ToolServices> {
        match &self.behind {
            Behind::Agent(services) => Ok(&**services),
            Behind::Replay(..) => Err(Failure::new("not-recorded", "a replay has no agent")),
        }
    }

    fn is_replay(&self) -> bool {
        self.agent().is_err()
    }

    /// Stages a change. In a replay, one that was not recorded gets `otherwise` if its answer is no input.
    async fn change<T: Serialize + DeserializeOwned>(
        &self,
        (service, request): (&str, Value),
        otherwise: Option<T>,
        live: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let answer = match otherwise.filter(|_| self.is_replay()) {
            Some(answer) => self.tape().replay_answer(service, &request).unwrap_or(Ok(answer)),
            None => self.tape().ask(service, &request, live).await,
        }?;
        let change = format!("{service} {request}");
        self.tape().keep(change.len(), |taken| taken.outcome.changes.push(change));
        Ok(answer)
    }

    /// A call that runs other guests. They are not part of this call, so a replay only leaves what they left.
    async fn nest<F: Future<Output = Result<ToolOutput>>>(
        &self,
        (service, request): (&str, Value),
        mut nested: Nested,
        live: impl FnOnce(Nested) -> F,
    ) -> Result<ToolOutput> {
        self.tape()
            .note_request(&tape::Request { line: format!("{service} {request}"), ..Default::default() });
        if self.is_replay() {
            let missing = || self.tape().miss(&format!("the answer to {service} {request}"));
            let (answer, left): (_, Left) =
                self.tape().replay_answer(service, &request).ok_or_else(missing)?;
            self.recorder.leave_again(left).await;
            return answer;
        }
        let handover = Handover::default();
        nested.handover = Some(handover.clone());
        let answer = live(nested).await;
        self.tape().keep_answer(service, &request, &(&answer, self.recorder.take_over(&handover)));
        answer
    }

    /// What the call itself has put under a key, which is no input.
    fn written(&self, key: &str) -> Option<Option<Vec<u8>>> {
        let value = self.tape().keep(0, |taken| taken.outcome.store.get(key).cloned());
        Some(value??.map(|blob| blob.0))
    }

    fn note_put(&self, key: String, value: Option<Vec<u8>>) {
        let bytes = ENTRY_BYTES + key.len() + value.as_ref().map_or(0, Vec::len);
        self.tape().keep(bytes, |taken| taken.outcome.store.insert(key, value.map(Blob)));
    }
}

#[async_trait]
impl KeyValueStore for TapedServices {
    async fn get(&self, key: String) -> Result<Option<Vec<u8>>> {
        match self.written(&key) {
            Some(value) if self.is_replay() => Ok(value),
            Some(_) => self.agent()?.get(key).await,
            None => {
                let live = async { Ok(self.agent()?.get(key.clone()).await?.map(Blob)) };
                Ok(self.tape().ask("store.get", &json!(key), live).await?.map(|blob| blob.0))
            }
        }
    }

    /// Only a refusal is an input. It is recorded by the key and the size.
    async fn put(&self, key: String, value: Option<Vec<u8>>) -> Result<()> {
        let request = json!([key, value.as_ref().map(Vec::len)]);
        match self.agent() {
            Ok(agent) => agent.put(key.clone(), value.clone()).await.inspect_err(|failure| {
                self.tape().keep_answer("store.set", &request, &Err::<(), _>(failure));
            }),
            Err(_) => self.tape().replay_answer("store.set", &request).unwrap_or(Ok(())),
        }?;
        self.note_put(key, value);
        Ok(())
    }

    async fn keys(&self, prefix: String) -> Result<Vec<String>> {
        let live = async { self.agent()?.keys(prefix.clone()).await };
        let mut keys = self.tape().ask("store.keys", &json!(prefix), live).await?;
        if self.is_replay() {
            self.tape().keep(0, |taken| {
                let written = &taken.outcome.store;
                keys.retain(|key| !written.contains_key(key));
                let present =
                    written.iter().filter(|(key, value)| key.starts_with(&prefix) && value.is_some());
                keys.extend(present.map(|(key, _)| key.clone()));
            });
            keys.sort();
        }
        Ok(keys)
    }

    /// It is recorded as a read and a write, so that a version may use either way.
    async fn compare_and_swap(
        &self,
        key: String,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Result<bool> {
        let is_expected = self.get(key.clone()).await? == expected;
        match self.agent() {
            Ok(agent) if agent.compare_and_swap(key.clone(), expected, value.clone()).await? => {
                self.note_put(key, value);
                Ok(true)
            }
            Err(_) if is_expected => self.put(key, value).await.map(|()| true),
            _ => Ok(false),
        }
    }
}

#[async_trait]
impl ToolServices for TapedServices {
    async fn save_note(&self, text: String) -> Result<String> {
        let asked = ("memory.save", json!(text));
        self.change(asked, Some("replayed".into()), async { self.agent()?.save_note(text).await }).await
    }

    async fn search_notes(&self, query: String, limit: u32) -> Result<Vec<Note>> {
        let request = json!([query, limit]);
        self.tape()
            .ask("memory.search", &request, async { self.agent()?.search_notes(query, limit).await })
            .await
    }

    async fn forget_note(&self, id: String) -> Result<()> {
        self.change(("memory.forget", json!(id)), None, async { self.agent()?.forget_note(id).await }).await
    }

    async fn search_sessions(&self, query: String, limit: u32) -> Result<Vec<Excerpt>> {
        let request = json!([query, limit]);
        let live = async { self.agent()?.search_sessions(query, limit).await };
        self.tape().ask("memory.search-sessions", &request, live).await
    }

    async fn add_job(&self, job: NewJob) -> Result<Job> {
        self.change(("schedule.add", json!(job)), None, async { self.agent()?.add_job(job).await }).await
    }

    async fn jobs(&self) -> Result<Vec<Job>> {
        self.tape().ask("schedule.jobs", &json!([]), async { self.agent()?.jobs().await }).await
    }

    async fn remove_job(&self, id: String) -> Result<()> {
        self.change(("schedule.remove", json!(id)), None, async { self.agent()?.remove_job(id).await }).await
    }

    async fn notify(&self, notification: Notification) -> Result<()> {
        let asked = ("notify.post", json!(notification));
        self.change(asked, Some(()), async { self.agent()?.notify(notification).await }).await
    }

    async fn search_skills(&self, query: String, limit: u32) -> Result<Vec<SkillSummary>> {
        let request = json!([query, limit]);
        self.tape()
            .ask("skills.search", &request, async { self.agent()?.search_skills(query, limit).await })
            .await
    }

    async fn read_skill(&self, name: String, path: Option<String>) -> Result<SkillFile> {
        let request = json!([name, path]);
        self.tape().ask("skills.read", &request, async { self.agent()?.read_skill(name, path).await }).await
    }

    async fn run_skill(&self, name: String, arguments: Vec<String>, nested: Nested) -> Result<ToolOutput> {
        let asked = ("skills.run", json!([name, arguments]));
        self.nest(asked, nested, |nested| async { self.agent()?.run_skill(name, arguments, nested).await })
            .await
    }

    async fn save_skill(&self, skill: NewSkill, nested: Nested) -> Result<String> {
        let asked = ("skills.save", json!(skill));
        self.change(asked, None, async { self.agent()?.save_skill(skill, nested).await }).await
    }

    async fn tools(&self) -> Result<Vec<Tool>> {
        self.tape().ask("catalog.available", &json!([]), async { self.agent()?.tools().await }).await
    }

    async fn call_tool(&self, name: String, arguments: Value, nested: Nested) -> Result<ToolOutput> {
        let mut request = json!([name, arguments]);
        request.sort_all_objects();
        let live = |nested| async { self.agent()?.call_tool(name, arguments, nested).await };
        self.nest(("catalog.invoke", request), nested, live).await
    }

    async fn programs(&self) -> Result<ProgramNames> {
        match &self.behind {
            Behind::Agent(agent) => agent.programs().await.inspect(|names| {
                self.tape().keep(0, |taken| taken.inputs.programs.clone_from(&names.added));
            }),
            Behind::Replay(bundled, _) => {
                let added = self.tape().recorded().map(|inputs| inputs.programs.clone()).unwrap_or_default();
                Ok(ProgramNames { bundled: bundled.names(), added })
            }
        }
    }

    async fn bundled_program(&self, name: &str) -> Result<Program> {
        let mut program = match &self.behind {
            Behind::Agent(agent) => agent.bundled_program(name).await?,
            Behind::Replay(bundled, call) => {
                bundled.program(name, (**call).clone(), Arc::new(self.clone())).await?
            }
        };
        program.invocation.recorder = Some(self.recorder.clone());
        Ok(program)
    }

    async fn added_program(&self, name: &str) -> Result<Program> {
        self.agent()?.added_program(name).await
    }

    /// Nothing leaves a replay, and a refusal is part of the recorded response.
    fn is_free(&self, request: &Request) -> bool {
        self.agent().ok().is_none_or(|agent| agent.is_free(request))
    }

    async fn hold(&self, request: &Request) -> Result<()> {
        self.agent()?.hold(request).await
    }

    fn redirected(&self, request: &Request, location: Url) {
        if let Ok(agent) = self.agent() {
            agent.redirected(request, location);
        }
    }
}
