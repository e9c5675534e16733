//! What the end-to-end tests share: the binary in a home, and fake services.
#![allow(dead_code, reason = "the fakes also serve the crates' own tests, which use other parts")]

mod alice;
pub mod http;
pub mod mcp;
pub mod model;
pub mod rooms;

pub use alice::*;
pub use model::{Reply, Wire};
