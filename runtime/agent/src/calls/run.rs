//! The state of one call while its guest runs. The calls nested in it share it.

use std::sync::Arc;

use alice_documents::OutputFile;
use alice_sandbox::{Mount, Overlay};
use alice_store::{Call, Conversation, ModelUse, Outcome, Sender, new_id};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::drafts::CallDraft;
use super::effects::Effects;
use super::gate::Gate;
use super::mounts::BuiltIn;
use super::{CallState, Calls, Team};
use crate::addons::Tool;
use crate::addons::skills::StagedSkills;
use crate::chats::TypedUrls;
use crate::error::Result;
use crate::home::Home;

pub struct CallRequest {
    pub conversation: Conversation,
    pub tool: String,
    pub arguments: Value,
    pub sender: Option<Sender>,
    /// The turn that asks, and the id that the model gave the call.
    pub turn: Option<(String, String)>,
    /// The key of the draft that the call goes on in. Without one, its changes are decided on alone.
    pub draft: Option<String>,
    pub cancel: CancellationToken,
    /// Set for a call from the operator's terminal, whose failure may advise a command that names the home.
    pub reader: Option<Home>,
    /// What the owner typed for this call alone, besides what they typed in its chat.
    pub typed_urls: TypedUrls,
    /// The steps that its turn, or its sub-turn, has taken.
    pub steps: u32,
    pub team: Arc<Team>,
    /// The call of `delegate` whose task makes it. The turn's own model is then not told its result.
    pub parent: Option<String>,
}

impl CallRequest {
    /// A call that no turn asked for.
    pub fn direct(conversation: Conversation, tool: String, arguments: Value) -> Self {
        Self {
            conversation,
            tool,
            arguments,
            sender: None,
            turn: None,
            draft: None,
            reader: None,
            typed_urls: TypedUrls::default(),
            cancel: CancellationToken::new(),
            steps: 0,
            team: Arc::default(),
            parent: None,
        }
    }
}

pub(super) struct Run {
    /// The call as it started. Its stored row, once there is one, also has what has been sent.
    pub call: Arc<Call>,
    pub mounts: Vec<Mount>,
    pub skills: StagedSkills,
    pub overlay: Overlay,
    pub cancel: CancellationToken,
    /// Everything that is staged, in the draft or by this call, apart from the files.
    pub effects: Mutex<Effects>,
    /// Only the authors: the added programs that may have written. No failed tool takes these back.
    pub of_programs: Mutex<Effects>,
    pub draft: Option<Arc<CallDraft>>,
    pub gate: Gate,
    /// The home that advice in the outcome is for.
    pub reader: Home,
    /// The files that came with an MCP server's error, such as a screenshot of it.
    pub error_files: Mutex<Vec<OutputFile>>,
    /// What Alice's own tools have asked of the model.
    pub model_use: tokio::sync::Mutex<ModelUse>,
    pub steps: u32,
    pub team: Arc<Team>,
    /// What makes the calls of a delegated task.
    pub calls: Arc<Calls>,
    /// The files that those have sent, and what they were told of the draft.
    pub delegated: Mutex<Outcome>,
}

impl Run {
    /// Also returns the receiver of the first state that the call reaches.
    pub async fn new(
        calls: &Arc<Calls>,
        tool: &Tool,
        request: CallRequest,
        built_in: BuiltIn,
        draft: Option<Arc<CallDraft>>,
        reader: Home,
    ) -> Result<(Arc<Self>, oneshot::Receiver<CallState>)> {
        let CallRequest { mut conversation, sender, turn, cancel, typed_urls, steps, team, parent, .. } =
            request;
        let Calls { env, approvals, .. } = &**calls;
        conversation.workspace = conversation.workspace.or_else(|| env.workspace.clone());
        let (config, limits) = (env.config(), &tool.entry.config.limits);
        let max_staged = if conversation.owner { u64::MAX } else { config.policy.max_stranger_change.0 };
        let (mut mounts, (turn, tool_use_id)) = (config.mounts_for(&conversation)?, turn.unzip());
        mounts.extend(built_in.mounts);
        let call = Arc::new(Call {
            id: new_id(),
            conversation,
            sender,
            turn,
            tool_use_id: tool_use_id.unwrap_or_default(),
            addon: tool.entry.name().to_owned(),
            digest: tool.digest().to_owned(),
            tool: tool.name.clone(),
            draft: None,
            sent: Vec::new(),
            staged: None,
            outcome: None,
            reported: parent.is_some(),
            parent,
        });
        let cancel = cancel.child_token();
        let (gate, first_state) = Gate::new(env, approvals, &call, &cancel, typed_urls, draft.clone());
        let overlay = Overlay::new(limits.staged_bytes.min(max_staged), limits.staged_files)
            .with_tmp_bytes(limits.tmp_bytes);
        let (overlay, effects) = match &draft {
            Some(draft) => draft.start(overlay).await?,
            None => (overlay, Effects::default()),
        };
        let (effects, (of_programs, error_files)) = (Mutex::new(effects), Default::default());
        Ok((
            Arc::new(Self {
                call,
                mounts,
                skills: built_in.skills,
                overlay,
                cancel,
                effects,
                of_programs,
                draft,
                gate,
                reader,
                error_files,
                model_use: Default::default(),
                steps,
                team,
                calls: calls.clone(),
                delegated: Mutex::default(),
            }),
            first_state,
        ))
    }

    /// Cancels the call when `token` is cancelled. The guest then ends by itself, so its report is not lost.
    pub async fn cancel_when<T>(&self, token: &CancellationToken, guest: impl Future<Output = T>) -> T {
        let mut guest = Box::pin(guest);
        tokio::select! {
            biased;
            () = token.cancelled() => self.cancel.cancel(),
            report = &mut guest => return report,
        }
        guest.await
    }
}
