//! One request to the model, with its text streamed to whoever follows the chat.

use alice_model::{Block, Model, ModelError, Progress, Response};
use alice_sandbox::ScrubStream;
use alice_store::{is_too_deep, new_id};
use parking_lot::Mutex;
use serde_json::json;

use super::turn::Answering;

struct Draft {
    /// The uuid that the message will be recorded under.
    id: String,
    scrubber: ScrubStream,
}

impl Answering {
    fn new_draft(&self) -> Draft {
        let scrubber = &self.live.scrubber;
        // A stranger could learn a secret from which guesses are held back, so theirs comes by the line.
        Draft {
            id: new_id(),
            scrubber: if self.turn.conversation.owner { scrubber.stream() } else { scrubber.line_stream() },
        }
    }

    /// The response and its draft's id. `None` if the turn is cancelled.
    pub async fn think(&self, model: &dyn Model) -> Option<Result<(String, Response), ModelError>> {
        let draft = Mutex::new(self.new_draft());
        let progress = |progress: Progress| match progress {
            Progress::Text(text) => {
                let mut draft = draft.lock();
                let text = draft.scrubber.push_str(&text);
                if !text.is_empty() {
                    self.show(json!({"type": "delta", "draft": draft.id, "text": text}));
                }
            }
            Progress::Restart => *draft.lock() = self.new_draft(),
            Progress::Status(text) => self.show(json!({"type": "status", "text": self.agent.scrub(&text)})),
        };
        let response = self.unless_cancelled(model.complete(&self.request, &progress)).await?;
        let Draft { id, mut scrubber } = draft.into_inner();
        let rest = scrubber.finish();
        if response.is_ok() && !rest.is_empty() {
            self.show(json!({"type": "delta", "draft": id, "text": String::from_utf8_lossy(&rest)}));
        }
        Some(response.map(|response| (id, made_storable(response))))
    }
}

/// Arguments that are nested too deeply become text, which the tool's check then refuses.
fn made_storable(mut response: Response) -> Response {
    response.content.retain_mut(|block| match block {
        Block::ToolUse { input, extra, .. } => {
            if is_too_deep(input) {
                *input = "JSON that is nested too deeply".into();
            }
            extra.take_if(|extra| is_too_deep(extra));
            true
        }
        Block::Reasoning { data, .. } => !is_too_deep(data),
        _ => true,
    });
    response
}
