//! `catalog`: other addons' tools.

use wasmtime::Result;

use super::{State, wit};

impl wit::catalog::Host for State {
    /// Without the grant, this returns an empty list rather than a denial.
    async fn available(&mut self) -> Result<String> {
        let services = self.agent.as_tool("tools", "list the tools")?;
        let mut tools = self.agent.ask(services.tools()).await?;
        tools.retain(|tool| self.call.authority.allows_tool(&tool.name));
        self.agent.ask_document(async { Ok(tools) }).await
    }

    async fn invoke(&mut self, name: String, arguments: String) -> Result<String> {
        let (services, nested) = (self.agent.may_call(&name)?, self.nested());
        let _alone = self.environment.group.calling_tool.lock().await;
        self.agent.ask_document(services.call_tool(name, self.agent.parse(&arguments)?, nested)).await
    }
}
