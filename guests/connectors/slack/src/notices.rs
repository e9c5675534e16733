//! The receive loop's own short answers, such as why a message was refused. They are sent one at a time
//! without waiting for Slack, so that they never hold up an acknowledgement.

use std::collections::VecDeque;
use std::time::Duration;

use alice_sdk::http::PendingResponse;
use alice_sdk::time::Instant;
use alice_sdk::{Failure, Value, log};
use chat_kit::{SendError, SendResult, styled};

use crate::address::Chat;
use crate::api::{self, Api};
use crate::render;

const MAX_QUEUED: usize = 100;
/// In UTF-16 units, so that it fits a message however it is escaped.
const MAX_NOTICE: usize = 750;

pub struct Notices {
    api: Api,
    /// Each method with its arguments.
    queue: VecDeque<(&'static str, Value)>,
    /// The response to the first of them.
    pending: Option<PendingResponse>,
    resume_at: Instant,
}

/// The arguments of a message in `chat` that shows this text as it is.
pub fn plain(chat: &Chat, text: &str) -> Value {
    let text = styled::shorten(text, MAX_NOTICE);
    chat.address(render::quiet(&render::escape(&text), vec![render::section(&text)]))
}

impl Notices {
    pub fn new(api: Api) -> Self {
        Self { api, queue: VecDeque::new(), pending: None, resume_at: Instant::now() }
    }

    pub fn add(&mut self, method: &'static str, arguments: Value) {
        if self.queue.len() < MAX_QUEUED {
            self.queue.push_back((method, arguments));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Does what can be done without waiting.
    pub fn advance(&mut self) {
        while Instant::now() >= self.resume_at {
            match self.advance_first() {
                Ok(false) => return,
                Ok(true) => drop(self.queue.pop_front()),
                Err(SendError::Wait(wait)) => self.resume_at = Instant::now() + wait,
                Err(error) => {
                    log!("An answer was not shown: {}", Failure::from(error));
                    self.queue.pop_front();
                }
            }
        }
    }

    /// Says whether the first has been sent.
    fn advance_first(&mut self) -> SendResult<bool> {
        let Some((method, arguments)) = self.queue.front() else { return Ok(false) };
        if self.pending.is_none() {
            self.pending = Some(self.api.request(method, arguments)?.start()?);
        }
        match self.pending.take_if(|pending| pending.is_ready_within(Duration::ZERO)) {
            Some(pending) => api::read(method, pending.wait()?).map(|_| true),
            None => Ok(false),
        }
    }
}
