//! The connector center with native connectors, for the kinds that no chat service stands for.

use std::sync::Arc;

use alice_agent::{Admission, Agent, Connector, ConnectorInfo, Home, Options, Origin};
use alice_documents::Receipt;
use alice_sandbox::Failure;
use alice_store::{DataDir, Delivery, Inbound, SystemClock};
use parking_lot::Mutex;

use crate::support::http::RUNTIME;
use crate::support::*;

struct Recorder {
    info: ConnectorInfo,
    sent: Mutex<Vec<String>>,
}

#[async_trait::async_trait]
impl Connector for Recorder {
    fn info(&self) -> &ConnectorInfo {
        &self.info
    }

    async fn send(&self, delivery: &Delivery) -> Result<Receipt, Failure> {
        self.sent.lock().push(delivery.text.clone());
        Ok(Receipt::default())
    }
}

fn recorder(channel: &str, push: bool) -> Arc<Recorder> {
    let admission = Arc::new(Admission::of_owner());
    let info = ConnectorInfo { channel: channel.into(), push, media: false, streams: false, admission };
    Arc::new(Recorder { info, sent: Mutex::default() })
}

#[test]
fn a_pull_connector_is_sent_nothing_and_a_dropped_handle_unregisters() {
    let alice = Alice::new();
    let options = Options {
        bundled: &[],
        programs: &[],
        executable: BINARY.into(),
        daemon: false,
        clock: Arc::new(SystemClock),
        workspace: None,
        killed: false,
    };
    let data = DataDir::lock(&alice.path("data")).unwrap();
    let agent = RUNTIME.block_on(Agent::start(Home::new(&alice.home()), data, options)).unwrap();
    let [pull, first, second] = [recorder("pull", false), recorder("first", true), recorder("second", true)];
    let _pull = agent.channels.register(pull.clone());
    let _first = agent.channels.register(first.clone());
    let handle = agent.channels.register(second.clone());
    let speak_on = |connector: &Recorder| {
        let ConnectorInfo { channel, admission, .. } = connector.info.clone();
        let origin = Origin { connector: channel, admission, ..Origin::terminal(None) };
        let message = Inbound { chat: "default".into(), text: "/help".into(), ..Inbound::default() };
        RUNTIME.block_on(agent.intake.dispatch(origin, message)).unwrap();
    };
    let notify = |all: bool| -> Vec<String> {
        let chats = RUNTIME.block_on(agent.notifier.notify("news", all)).unwrap();
        wait_until("the outbox is empty", || agent.monitor.status(&agent.env.home).undelivered == 0);
        chats.into_iter().map(|chat| chat.connector).collect()
    };

    assert_eq!(notify(false), ["first"]);
    speak_on(&second);
    speak_on(&pull);
    wait_until("both are answered", || alice.events("message.delivered").len() == 3);
    assert_eq!(notify(false), ["second"]);
    assert_eq!(notify(true), ["second", "first"]);
    drop(handle);
    assert_eq!(notify(false), ["first"]);
    assert_eq!([pull, first, second].map(|connector| connector.sent.lock().len()), [0, 3, 3]);
    RUNTIME.block_on(agent.stop());
}
