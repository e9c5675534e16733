//! Runs WebAssembly addons under pinned limits and grants.

mod denial;
mod grants;
mod host;
mod limits;
mod nested;

pub use denial::Denial;
pub use grants::Grants;
pub use host::{EventSource, Failure, Held, Host, Service, StoreReply, StoreRequest};
pub use limits::Limits;
pub use nested::Nested;
