//! What chat connectors share: splitting, streaming and delivery that resumes.

pub mod button;
pub mod download;
mod error;
pub mod expiring;
pub mod inbound;
pub mod limit;
pub mod markdown;
pub mod multipart;
mod outbound;
pub mod outline;
pub mod quote;
mod stream;
pub mod styled;

pub use error::{SendError, SendResult};
pub use outbound::{Surface, send};
pub use stream::send_stream;
