//! OAuth for remote MCP servers, as the protocol's chapter on authorisation has it.
//!
//! A command runs [`Login`] and [`logout`]. The process that holds the home sends and renews the token with `Bearer`.

mod bearer;
mod discovery;
mod error;
mod http;
mod login;
mod token;

pub(super) use bearer::Bearer;
pub use discovery::{Probe, probe};
pub use error::OAuthError;
pub(super) use error::Unauthorized;
pub use login::{LoggedOut, Login, logout};
