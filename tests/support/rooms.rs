//! A home's agent inside the test's own process, so that a test can speak as any stranger.

use std::sync::Arc;

use alice_agent::{Agent, Answer, CallRequest, CallState, Caller, Options, Origin};
use alice_documents::Dispatched;
use alice_store::{ChatId, Conversation, DataDir, Inbound, Outcome, SystemClock};
use serde_json::Value;

use super::http::RUNTIME;
use super::{Alice, BINARY, embedded, eventually};

const CONNECTOR: &str = "room";
/// The one chat that is the owner's. Any other name is a stranger's.
pub const OWNER: &str = "owner";

pub struct Rooms(Arc<Agent>);

impl Rooms {
    pub fn open(alice: &Alice) -> Self {
        let home = alice.offline_home();
        let options = Options {
            bundled: embedded::COMPONENTS,
            programs: embedded::PROGRAMS,
            executable: BINARY.into(),
            daemon: false,
            clock: Arc::new(SystemClock),
            workspace: None,
            killed: false,
        };
        let data = DataDir::lock(&home.data()).unwrap();
        Self(RUNTIME.block_on(Agent::start(home, data, options)).unwrap())
    }

    /// Sends a message, and returns the reply.
    pub fn say(&self, chat: &str, text: &str) -> String {
        let caller = Some(if chat == OWNER { Caller::Owner } else { Caller::Token("visitor".into()) });
        let origin = Origin { connector: CONNECTOR.into(), caller, ..Origin::terminal(None) };
        let (chat, text) = (chat.into(), text.into());
        let message = Inbound { chat, text, private: true, subscribed: true, ..Inbound::default() };
        let dispatched = RUNTIME.block_on(async {
            self.0.registry.load_all().await;
            self.0.intake.dispatch(origin, message).await.unwrap()
        });
        let Dispatched { turn: Some(turn), .. } = &dispatched else { panic!("{dispatched:?}") };
        let ended = || Some(self.0.chats.turn(None, turn).unwrap()).filter(|turn| !turn.state.is_open());
        eventually("the turn ends", ended).text
    }

    /// Runs a tool for a chat, and approves its effects as the owner.
    pub fn call(&self, chat: &str, tool: &str, arguments: Value) -> Outcome {
        let conversation = Conversation::new(ChatId::new(CONNECTOR, chat), chat == OWNER);
        RUNTIME.block_on(async {
            let mut state =
                self.0.calls.call_tool(CallRequest::direct(conversation, tool.into(), arguments)).await;
            loop {
                let approval = match state {
                    CallState::Done { outcome } => return outcome,
                    CallState::Waiting { approval } => approval,
                };
                let yes = Answer { approve: true, ..Answer::default() };
                self.0.calls.answer(&approval.id, yes, "the owner").await.unwrap();
                state = self.0.calls.await_call(&approval.call).await.unwrap();
            }
        })
    }

    /// The text of a call that must succeed.
    #[track_caller]
    pub fn ok(&self, chat: &str, tool: &str, arguments: Value) -> String {
        let outcome = self.call(chat, tool, arguments);
        assert!(outcome.error.is_none(), "{}", outcome.text);
        outcome.text
    }

    /// The text of a call that must fail.
    #[track_caller]
    pub fn failure(&self, chat: &str, tool: &str, arguments: Value) -> String {
        let outcome = self.call(chat, tool, arguments);
        assert!(outcome.error.is_some(), "{}", outcome.text);
        outcome.text
    }
}

impl Drop for Rooms {
    fn drop(&mut self) {
        RUNTIME.block_on(self.0.stop());
    }
}
