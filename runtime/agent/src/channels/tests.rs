//! The channels and the outbox, built alone with a connector that records what it is sent.

use alice_store::{ChatId, DeliveryKind};
use tokio::sync::mpsc;

use super::*;
use crate::chats::Media;
use crate::env::tests::Bottom;

struct Recorder(ConnectorInfo, mpsc::UnboundedSender<String>);

#[async_trait]
impl Connector for Recorder {
    fn info(&self) -> &ConnectorInfo {
        &self.0
    }

    async fn send(&self, delivery: &Delivery) -> Result<Receipt, Failure> {
        self.1.send(delivery.text.clone()).unwrap();
        Ok(Receipt::default())
    }
}

fn recorder() -> (Arc<dyn Connector>, mpsc::UnboundedReceiver<String>) {
    let (sent, received) = mpsc::unbounded_channel();
    let admission = Arc::new(Admission::of_owner());
    let info = ConnectorInfo { channel: "chat".into(), push: true, media: false, streams: false, admission };
    (Arc::new(Recorder(info, sent)), received)
}

#[tokio::test]
async fn a_channel_has_the_state_that_its_latest_registration_published() {
    let bottom = Bottom::new("");
    let (channels, (connector, _)) = (Channels::new(&bottom.env), recorder());
    let seen = || (channels.is_gone("chat"), channels.can_push("chat"), channels.loaded("chat").is_some());
    assert_eq!(seen(), (true, false, false));
    let first = channels.announce("chat");
    assert_eq!(seen(), (false, false, false));
    first.publish(ChannelState::Down(connector.clone()));
    channels.started(None).await;
    assert_eq!(seen(), (true, false, true));

    let second = channels.register(connector);
    first.publish(ChannelState::Failed);
    drop(first);
    assert_eq!(seen(), (false, true, true));
    drop(second);
    assert_eq!(seen(), (true, false, false));
}

#[tokio::test]
async fn the_outbox_sends_what_was_committed_in_order_and_nothing_that_was_rolled_back() {
    let bottom = Bottom::new("");
    let (env, (connector, mut received)) = (&bottom.env, recorder());
    let channels = Channels::new(env);
    let files = RequestFiles {
        env: env.clone(),
        media: Arc::new(Media { env: env.clone(), lent: Default::default() }),
        with_preview: Box::new(|approval| Box::pin(async { Ok(approval) })),
    };
    let _outbox = Outbox::new(env, &channels, &Streams::new(env, &channels), files);
    let _registration = channels.register(connector);
    for text in ["one", "rolled back", "two"] {
        let written = env.store.write(move |tx| {
            let delivery = deliveries::new(&ChatId::new("chat", "1"), DeliveryKind::Reply, text.into());
            deliveries::enqueue(tx, "chat", delivery, Vec::new())?;
            if text == "rolled back" { Err(alice_store::StoreError::Closed) } else { Ok(()) }
        });
        assert_eq!(written.await.is_ok(), text != "rolled back");
    }
    assert_eq!([received.recv().await.unwrap(), received.recv().await.unwrap()], ["one", "two"]);
}
