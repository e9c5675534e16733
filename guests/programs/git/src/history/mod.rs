//! Commits: naming them, walking them and printing them.

mod commit;
pub mod dates;
mod filter;
mod pretty;
pub mod revision;
pub mod walk;

pub use commit::{Commit, Mailmap, Person, Tag};
pub use filter::{Filter, compile};
pub use pretty::Pretty;
