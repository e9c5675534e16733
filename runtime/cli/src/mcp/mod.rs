//! Alice's two MCP servers: her tools, over HTTP and stdio, and MCP Ask.

mod accept;
mod ask;
mod desk;
mod http;
mod stdio;
mod tools;

use rmcp::model::{CallToolResult, ContentBlock, Implementation};

pub use accept::accept;
pub use http::{control_routes, operator_routes, public_routes};
pub use stdio::serve_stdio;

fn implementation(name: &str) -> Implementation {
    Implementation::new(name, env!("CARGO_PKG_VERSION"))
}

/// A failure that the client's model can read, and so mend.
fn failure(error: impl ToString) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(error.to_string())])
}
