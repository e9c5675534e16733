//! What the end-to-end tests share: the binary in a home, and fake services.
#![allow(dead_code, reason = "the fakes also serve the crates' own tests, which use other parts")]

pub mod a2a;
mod alice;
pub mod chats;
pub mod discord;
mod discord_gateway;
pub mod discord_markdown;
#[path = "../../runtime/cli/src/embedded.rs"]
mod embedded;
pub mod embeddings;
pub mod http;
pub mod mcp;
pub mod mcp_http;
pub mod model;
pub mod notes;
pub mod pictures;
pub mod proxy;
pub mod rooms;
pub mod service;
pub mod simulation;
pub mod slack;
mod slack_api;
mod slack_blocks;
mod slack_socket;
pub mod synapse;
pub mod telegram;
pub mod transcriptions;

pub use alice::*;
pub use model::{Reply, Wire};
