//! Sessions, the event log and the state database of one instance.
//!
//! SQLite is the commit point. Each transaction also stores the lines to append to the JSONL files, so that
//! they can be replayed after a crash.
//!
//! `db` has the tables and their queries. `integrity` checks the files against them, `writer` commits changes on
//! its own thread, `forget` deletes a chat, and `store` joins them. Each uses only those before it.

mod backup;
mod clock;
mod data_dir;
mod db;
mod error;
mod forget;
#[cfg(test)]
mod fuzz;
#[cfg(test)]
#[path = "../../../tests/fuzz/fuzzer.rs"]
mod fuzzer;
mod integrity;
mod jsonl;
mod kill_state;
mod names;
mod nesting;
mod phrases;
mod query;
mod ranking;
mod search;
mod store;
mod telling_words;
mod vector;
mod writer;

pub use alice_documents::{
    ApprovalKind, ApprovalPrompt, ApprovalState, Attachment, Delivery, DeliveryKind, Inbound,
    LineKind as RecordKind, Note, Sender, TurnState,
};
pub use backup::back_up;
pub use clock::{Clock, SystemClock};
pub use data_dir::{DataDir, RECORDINGS, create_private_dir, write_private};
pub use db::approvals::{Approval, ChangedFile, FileAction};
pub use db::calls::{Call, ModelUse, Outcome};
pub use db::changes::{AppliedChange, ChangeState, Retention, StrayCopies, copies_path, write_copies};
pub use db::chats::{ChatId, ChatSummary, Conversation};
pub use db::conversations::{ConversationQuery, ListedConversation};
pub use db::drafts::Draft;
pub use db::events::{Event, EventFilter};
pub use db::inbox::{Heard, Offer, Reply, Transcription, Turn, TurnKind};
pub use db::jobs::{Job, JobScope, Schedule};
pub use db::notes::{NotePage, NoteScope};
pub use db::outbox::Parcel;
pub use db::sessions::{Page, Record, Rewind};
pub use db::signal::{Listener, Signal};
pub use db::tokens::Token;
pub use db::uploads::Upload;
pub use db::usage::{Spender, Spent, Tally};
pub use db::vectors::{PendingText, Source, VectorModel};
pub use db::{Db, Tx};
pub use error::{Result, StoreError};
pub use forget::{Forgetting, Forgotten};
pub use integrity::{Depth, StorageProblem};
pub use kill_state::{KillFile, KillState};
pub use names::{file_name, new_id, numbered_name, plain_name};
pub use nesting::{MAX_DOCUMENT_DEPTH, is_too_deep};
pub use query::{Meaning, Query};
pub use ranking::{rank, rank_with};
pub use search::passages;
pub use store::Store;
pub use telling_words::has_telling_words;
pub use vector::Vector;
