//! `catalog`: other addons' tools.

use serde_json::Value;

use super::{Interface, document};
use crate::state::{Role, State};
use crate::{Failure, Service};

const NAME_BYTES: usize = 256;

pub(super) fn link(interface: &mut Interface<'_>) -> wasmtime::Result<()> {
    interface.0.func_wrap_async("available", |mut store, ()| {
        Box::new(async move { Ok((available(store.data_mut()).await,)) })
    })?;
    interface.nesting_service("invoke", document, |state, (name, arguments): (String, String), nested| {
        state.only(Role::Tool, "tools", "call a tool")?;
        if name.len() > NAME_BYTES {
            return Err(Failure::new("invalid", "no tool has so long a name"));
        }
        state.call.authority.check_tool(&name).map_err(|denial| state.deny(denial))?;
        Ok(Service::ToolCall { name, arguments: state.parse(&arguments)?, nested })
    })
}

/// Without the grant this is an empty list, which is the truth and no refusal.
async fn available(state: &mut State) -> Result<String, Failure> {
    state.only(Role::Tool, "tools", "list the tools")?;
    let mut tools = state.serve(Ok(Service::Tools)).await?;
    if let Value::Array(tools) = &mut tools {
        tools.retain(|tool| tool["name"].as_str().is_some_and(|name| state.call.authority.allows_tool(name)));
    }
    document(tools)
}
