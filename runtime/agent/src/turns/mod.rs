//! Turns: taking a message in, queueing it, and answering it.
//!
//! Every message passes the same stages in the same order. `intake` lists those that run while the connector
//! waits, and end with the message on disk. `runner` lists those that run when the chat's turn comes, and
//! again each time that the turn goes on after an approval or a restart. `runner::reply` lists those that
//! end it, in one transaction. Chat commands are in `commands`.

mod approve_arguments;
pub mod asking;
mod budget;
mod commands;
mod health;
mod inbox;
mod intake;
mod pass;
mod queue;
mod resend;
mod runner;
mod timeline;
mod transcript;
mod voice;

pub use budget::{Budget, DayUsage, Share};
pub use commands::{Commands, is_own_command};
pub use health::{Health, HealthBoard, HealthSummary};
pub use inbox::Inbox;
pub use intake::{Intake, MAX_ATTACHMENTS, Origin};
pub use queue::Queue;
pub use resend::{Resend, Resender};
pub use runner::{Offers, OwnTools, Prompts, Recall, Replies, SubTurns, TurnRunner};
pub use timeline::{CallDetails, Entry, EntryKind, Timeline, Timelines};
pub use voice::Voice;

#[cfg(test)]
mod tests {
    use super::{intake, runner};

    #[test]
    fn stage_order_is_stable() {
        assert_eq!(
            format!("{:?} {:?} {:?}", intake::STAGES, runner::STAGES, runner::reply::STAGES),
            "[KillSwitch, Duplicate, OwnMessage, SenderAllowed, Mention, BotLoop, SizeAndRate, Store] \
             [ConversationContext, Offer, Command, Budget, Voice, History, Prompt, AgentLoop] [Redact, Record, Deliver]"
        );
    }
}
