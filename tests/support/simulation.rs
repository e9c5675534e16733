//! An agent in the test's own process, on a clock that the test moves, with two chat services.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use alice_agent::config::{ConnectorConfig, Id};
use alice_agent::{Admission, Agent, Bundled, Connector, ConnectorInfo, Options, Origin, Registration};
use alice_documents::{Dispatched, Receipt};
use alice_sandbox::Failure;
use alice_store::{ChatId, Clock, Conversation, DataDir, Delivery, Inbound, Sender, TurnState};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::http::RUNTIME;
use super::{Alice, BINARY, Wire, eventually, test_cache};

/// On both services, the owner's private chat and two groups of strangers.
pub const OWNER: &str = "42";
pub const GROUP: &str = "group";
pub const OTHER_GROUP: &str = "other";

static BUNDLED: LazyLock<Vec<Bundled>> = LazyLock::new(|| {
    let is_needed = |bundled: &&Bundled| ["web-chat", "files", "schedule"].contains(&bundled.name);
    super::embedded::COMPONENTS.iter().filter(is_needed).copied().collect()
});

pub const FILES: &str = "[addons.files]\nsource = \"bundled:files\"\ngrants = { read = [\"workspace\"], write = [\"workspace\"] }\n";
pub const SCHEDULE: &str = "[addons.schedule]\nsource = \"bundled:schedule\"\ngrants.schedule = true\n";

struct ManualClock(Mutex<Timestamp>);

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.0.lock()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    /// As `connector/chat`.
    pub to: String,
    pub text: String,
    pub at: Timestamp,
}

struct Service {
    info: ConnectorInfo,
    clock: Arc<ManualClock>,
    sent: Arc<Mutex<Vec<Sent>>>,
}

#[async_trait::async_trait]
impl Connector for Service {
    fn info(&self) -> &ConnectorInfo {
        &self.info
    }

    async fn send(&self, delivery: &Delivery) -> Result<Receipt, Failure> {
        let to = format!("{}/{}", self.info.channel, delivery.chat);
        self.sent.lock().push(Sent { to, text: delivery.text.clone(), at: self.clock.now() });
        Ok(Receipt::default())
    }
}

pub struct Simulation {
    pub alice: Alice,
    pub agent: Arc<Agent>,
    /// The chats that the services admit, from the next start on.
    pub admitted: Vec<&'static str>,
    clock: Arc<ManualClock>,
    sent: Arc<Mutex<Vec<Sent>>>,
    registrations: Vec<Registration>,
}

fn start_agent(alice: &Alice, clock: &Arc<ManualClock>) -> Arc<Agent> {
    let home = alice.offline_home();
    let data = eventually("the home is free", || DataDir::lock(&home.data()).ok());
    let options = Options {
        bundled: &BUNDLED,
        programs: &[],
        executable: BINARY.into(),
        daemon: true,
        clock: clock.clone(),
        workspace: None,
        killed: false,
    };
    RUNTIME.block_on(Agent::start(home, data, options)).unwrap()
}

impl Simulation {
    pub fn start(config: &str) -> Self {
        Self::start_at("2026-03-02T12:00:00Z", Wire::OpenAi, config)
    }

    /// `config` follows the keys of `[model]`, and is all the rest of `alice.toml`.
    pub fn start_at(time: &str, wire: Wire, config: &str) -> Self {
        let alice = Alice::speaking(wire);
        let provider = if wire == Wire::OpenAi { "openai" } else { "anthropic" };
        let (cache, url) = (test_cache().join("compiled"), alice.model.base_url(wire));
        alice.write("connectors.json", "{}");
        alice.write("SOUL.md", "You are Alice.");
        alice.write(
            "alice.toml",
            format!(
                "[mounts]\nworkspace = \"workspace\"\n[sandbox]\ncache_dir = {cache:?}\n[model]\nprovider = \"{provider}\"\n\
                 name = \"fake\"\nbase_url = \"{url}\"\nretries = 0\n{config}\n"
            ),
        );
        let clock = Arc::new(ManualClock(Mutex::new(time.parse().unwrap())));
        let agent = start_agent(&alice, &clock);
        let admitted = vec![OWNER, GROUP, OTHER_GROUP];
        let mut simulation =
            Self { alice, agent, admitted, clock, sent: Arc::default(), registrations: Vec::new() };
        simulation.connect();
        simulation
    }

    fn admission(&self) -> Arc<Admission> {
        let chat_ids = self.admitted.iter().map(|id| Id((*id).into())).collect();
        Arc::new(Admission {
            config: ConnectorConfig { chat_ids, ..Default::default() },
            owner: false,
            approvals: true,
            private_chats: "^[0-9]+$".parse().ok(),
        })
    }

    fn connect(&mut self) {
        let register = |channel: &str| {
            let info = ConnectorInfo {
                channel: channel.into(),
                push: true,
                media: false,
                streams: false,
                admission: self.admission(),
            };
            self.agent.channels.register(Arc::new(Service {
                info,
                clock: self.clock.clone(),
                sent: self.sent.clone(),
            }))
        };
        self.registrations = vec![register("telegram"), register("discord")];
        RUNTIME.block_on(self.agent.registry.load_all());
    }

    /// Stops her without waiting for running work, and starts her again after `down`.
    pub fn restart_after(&mut self, down: &str) {
        RUNTIME.block_on(self.agent.stop());
        self.move_clock(down);
        self.agent = start_agent(&self.alice, &self.clock);
        self.connect();
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn move_clock(&self, by: &str) {
        *self.clock.0.lock() += by.parse::<SignedDuration>().unwrap();
    }

    /// Moves the clock, and lets her do all that is then due.
    pub fn advance(&self, by: &str) {
        self.move_clock(by);
        self.settle();
    }

    pub fn tick(&self) {
        RUNTIME.block_on(self.agent.tick());
    }

    pub fn settle(&self) {
        let deadline = Instant::now() + Duration::from_secs(30);
        self.tick();
        // Through the writer, so that whatever was queued before has been done.
        let is_idle = || {
            RUNTIME.block_on(self.agent.env.store.write(|tx| {
                let is_busy = tx.all_open_turns()?.iter().any(|turn| turn.state != TurnState::Waiting);
                Ok(!is_busy && tx.count_parcels()? == 0)
            }))
        };
        while !is_idle().unwrap() {
            assert!(Instant::now() < deadline, "she did not come to rest");
            std::thread::sleep(Duration::from_millis(1));
            self.tick();
        }
    }

    /// Sends a message in `connector/chat`, and returns her answer, delivered or not.
    pub fn say(&self, place: &str, text: &str) -> String {
        let (connector, chat) = place.split_once('/').unwrap();
        let sender = Sender { id: if chat == OWNER { OWNER } else { "7" }.into(), ..Sender::default() };
        let message = Inbound {
            chat: chat.into(),
            text: text.into(),
            sender: Some(sender),
            private: chat == OWNER,
            mentioned: true,
            ..Inbound::default()
        };
        let origin = Origin {
            connector: connector.into(),
            admission: self.admission(),
            caller: None,
            ..Origin::terminal(None)
        };
        let mut events = self.agent.env.store.follow_events();
        let dispatched = RUNTIME.block_on(self.agent.intake.dispatch(origin, message)).unwrap();
        let Dispatched { turn: Some(turn), .. } = dispatched.clone() else { panic!("{dispatched:?}") };
        // Cheaper than polling, which matters over thousands of turns.
        let answered = async { while events.recv().await.is_ok_and(|event| event.kind != "message.sent") {} };
        RUNTIME.block_on(async { tokio::time::timeout(Duration::from_secs(30), answered).await }).unwrap();
        self.settle();
        self.agent.chats.turn(None, &turn).unwrap().text
    }

    /// What has been delivered since the last call.
    pub fn sent(&self) -> Vec<Sent> {
        std::mem::take(&mut self.sent.lock())
    }

    #[track_caller]
    pub fn only_sent(&self, to: &str) -> String {
        let mut sent = self.sent();
        assert!(sent.len() == 1 && sent[0].to == to, "expected one message to {to}: {sent:#?}");
        sent.remove(0).text
    }

    /// Takes a `new-job`, and returns the `job`.
    pub fn add_job(&self, job: Value) -> Value {
        let operator = Conversation::new(ChatId::new("terminal", "cron"), true);
        json!(RUNTIME.block_on(self.agent.jobs.add(serde_json::from_value(job).unwrap(), &operator)).unwrap())
    }

    /// Answers the one request that waits, and returns its preview.
    #[track_caller]
    pub fn answer(&self, approve: bool) -> String {
        let pending = self.agent.env.store.read(|db| db.pending_approvals()).unwrap();
        let [approval] = pending.as_slice() else { panic!("{pending:?}") };
        let answer = alice_agent::Answer { approve, ..Default::default() };
        RUNTIME.block_on(self.agent.calls.answer(&approval.id, answer, "the test")).unwrap();
        self.settle();
        approval.preview.clone()
    }

    pub fn reconfigure(&self, old: &str, new: &str) {
        self.alice.replace("alice.toml", old, new);
        let _runtime = RUNTIME.enter();
        self.agent.reloader.reload().unwrap();
    }

    pub fn problems(&self) -> String {
        self.agent.monitor.status(&self.agent.env.home).problems.join("\n")
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        RUNTIME.block_on(self.agent.stop());
    }
}
