//! `POST /api/chat`: hands over a message, and waits for its turn to end.

use alice_sdk::documents::{Attachment, Inbound, Sender, Turn, TurnState};
use alice_sdk::http::server::{Request, Response};
use alice_sdk::{Failure, Result, Value, json, runtime};
use serde::Deserialize;

use crate::{HEARTBEAT, Handled, channel, read_json};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Post {
    #[serde(default)]
    message: String,
    channel_id: Option<String>,
    id: Option<String>,
    attachments: Option<Vec<Attachment>>,
    wait: Option<bool>,
}

pub fn post(request: Request) -> Handled {
    let caller = request.caller().unwrap_or("owner").to_owned();
    let post: Post = read_json(request, r#"{"message": "Hello"}"#)?;
    let message = Inbound {
        chat: channel(post.channel_id.as_deref())?,
        id: post.id,
        text: post.message,
        sender: Some(Sender { id: caller, ..Sender::default() }),
        private: true,
        mentioned: true,
        attachments: post.attachments.unwrap_or_default(),
        subscribed: true,
        ..Inbound::default()
    };
    if message.text.trim().is_empty() && message.attachments.is_empty() {
        return Err(Response::error(400, r#"There is no message. Send JSON such as {"message": "Hello"}."#));
    }

    let dispatched = runtime::dispatch(&message).map_err(|failure| {
        if failure.is(Failure::INVALID) { Response::error(413, &failure.message) } else { failure.into() }
    })?;
    let Some(turn) = dispatched.turn else {
        let text = dispatched.reason.unwrap_or_default();
        return Ok(Response::json(200, &json!({ "text": text, "state": TurnState::Ignored })));
    };
    if post.wait == Some(false) {
        return Ok(Response::json(202, &json!({ "turn": turn, "cursor": dispatched.cursor })));
    }
    let (status, body) = answer(wait_for(&turn)?);
    Ok(Response::json(status, &body))
}

fn wait_for(id: &str) -> Result<Turn> {
    loop {
        let turn = runtime::await_turn(id, HEARTBEAT)?;
        if !matches!(turn.state, TurnState::Queued | TurnState::Running) {
            return Ok(turn);
        }
    }
}

fn answer(turn: Turn) -> (u16, Value) {
    let mut body = json!({ "text": turn.text, "turn": turn.id, "state": turn.state });
    if !turn.attachments.is_empty() {
        body["attachments"] = json!(turn.attachments);
    }
    match turn.state {
        TurnState::Waiting => body["approvalId"] = json!(turn.approval_id),
        TurnState::Failed => body["error"] = json!(turn.text),
        _ => {}
    }
    (if turn.state == TurnState::Failed { 502 } else { 200 }, body)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer_when(state: TurnState) -> (u16, Value) {
        answer(Turn {
            id: "t".into(),
            state,
            text: "x".into(),
            approval_id: Some("a".into()),
            ..Turn::default()
        })
    }

    #[test]
    fn only_a_waiting_turn_names_its_approval() {
        let waiting = json!({ "text": "x", "turn": "t", "state": "waiting", "approvalId": "a" });
        assert_eq!(answer_when(TurnState::Waiting), (200, waiting));
        assert_eq!(answer_when(TurnState::Done), (200, json!({ "text": "x", "turn": "t", "state": "done" })));
    }

    #[test]
    fn a_failed_turn_is_an_error_and_a_cancelled_one_is_not() {
        let (status, body) = answer_when(TurnState::Failed);
        assert_eq!((status, &body["error"]), (502, &json!("x")));
        let (status, body) = answer_when(TurnState::Cancelled);
        assert_eq!((status, &body["state"]), (200, &json!("cancelled")));
    }
}
