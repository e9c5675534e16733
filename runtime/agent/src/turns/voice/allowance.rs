//! How much of strangers' sound is transcribed in an hour.

use std::time::Duration;

use alice_store::ChatId;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

const PERIOD: SignedDuration = SignedDuration::from_hours(1);
const MAX_PER_CHAT: Duration = Duration::from_mins(10);
const MAX_IN_ALL: Duration = Duration::from_mins(60);

#[derive(Default)]
pub struct Allowance {
    spent: Mutex<Vec<(Timestamp, ChatId, Duration)>>,
}

impl Allowance {
    /// Counts `length` against the chat, or returns false if that would pass a limit.
    pub fn spend(&self, chat: &ChatId, length: Duration, now: Timestamp) -> bool {
        let mut spent = self.spent.lock();
        spent.retain(|(at, ..)| now.duration_since(*at).abs() < PERIOD);
        let in_all: Duration = spent.iter().map(|(.., length)| length).sum();
        let own: Duration =
            spent.iter().filter(|(_, other, _)| other == chat).map(|(.., length)| length).sum();
        let fits = own + length <= MAX_PER_CHAT && in_all + length <= MAX_IN_ALL;
        if fits {
            spent.push((now, chat.clone(), length));
        }
        fits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_chats_share_one_limit_and_it_returns_after_an_hour() {
        let (allowance, start) = (Allowance::default(), Timestamp::UNIX_EPOCH);
        let spend =
            |chat: u32, now| allowance.spend(&ChatId::new("web", &chat.to_string()), MAX_PER_CHAT, now);
        assert!(spend(0, start) && !spend(0, start));
        assert_eq!((1..100).filter(|chat| spend(*chat, start)).count(), 5);
        assert!(spend(0, start + PERIOD));
    }
}
