//! Every addon that the config names: loading it, its health, its tools and its skills.

mod catalog;
mod coerce;
mod component;
mod entry;
mod error;
mod host_tool;
mod loader;
pub mod mcp;
pub mod oauth;
mod problem;
mod programs;
mod registry;
mod schema;
pub mod skills;
pub mod vet;

pub use catalog::{Catalog, Tool, ToolView, check_arguments};
pub use component::{Component, with_settings};
pub use entry::{AddonState, AddonStatus, Entry, Provider};
pub use host_tool::HostTool;
pub use loader::{Bundled, Loader};
pub use mcp::McpReview;
pub use programs::{BundledProgram, BundledSet, Programs};
pub use registry::Registry;
pub use skills::{Skill, Skills};
