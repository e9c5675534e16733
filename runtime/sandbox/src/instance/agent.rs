//! The agent as one instance may use it. Each `may_*` method checks a grant and only then returns the services.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Handle;

use super::Invocation;
use super::meter::check_document;
use crate::authority::{Authority, Flag, read_only_denial};
use crate::denial::{Denial, Denials};
use crate::error::Failure;
use crate::instance::{ConnectorServices, KeyValueStore, ToolServices};
use crate::limits::Limits;
use crate::secrets::Scrubber;
use crate::slots::Role;
use crate::used::Used;

/// What the agent is assumed to keep for a staged change, besides its text.
const STAGED_OVERHEAD: u64 = 4 << 10;
const MAX_TOOL_NAME_BYTES: usize = 256;

/// The services of an instance. They follow the export that it was made for, not the addon's file, so the
/// tools of a pack cannot use its connector's services, nor the other way round.
#[derive(Clone)]
pub(crate) enum Services {
    Tool(Arc<dyn ToolServices>),
    Connector(Arc<dyn ConnectorServices>),
    /// For an instance that only describes its addon.
    None,
}

impl Services {
    pub(super) fn role(&self) -> Role {
        match self {
            Self::Tool(_) => Role::Tool,
            Self::Connector(_) => Role::Connector,
            Self::None => Role::Describe,
        }
    }
}

pub(super) struct Agent {
    services: Services,
    runtime: Handle,
    authority: Arc<Authority>,
    limits: Limits,
    read_only: bool,
    scrubber: Scrubber,
    denials: Denials,
    /// What the whole call has used.
    used: Used,
    /// Bytes that the agent holds for this call until its changes are approved.
    staged_bytes: u64,
}

impl Agent {
    pub(super) fn new(
        services: Services,
        runtime: Handle,
        call: &Invocation,
        denials: Denials,
        used: Used,
    ) -> Self {
        Self {
            read_only: call.read_only && services.role() != Role::Connector,
            services,
            runtime,
            authority: call.authority.clone(),
            limits: call.limits.clone(),
            scrubber: call.scrubber.clone(),
            denials,
            used,
            staged_bytes: 0,
        }
    }

    /// Checks only that the instance is a tool's.
    pub(super) fn as_tool(&self, capability: &str, action: &str) -> Result<Arc<dyn ToolServices>, Failure> {
        match &self.services {
            Services::Tool(services) => Ok(services.clone()),
            _ => Err(self.deny(Denial::new(
                capability,
                action,
                "only a tool may do that, whatever the grants",
            ))),
        }
    }

    /// Checks only that the instance is a connector's.
    pub(super) fn as_connector(&self, action: &str) -> Result<Arc<dyn ConnectorServices>, Failure> {
        let remedy = "only a connector may do that, whatever the grants";
        match &self.services {
            Services::Connector(services) => Ok(services.clone()),
            _ => Err(self.deny(Denial::new("runtime", action, remedy))),
        }
    }

    /// Checks a tool's use of a service that changes nothing. What such a service returns is private.
    pub(super) fn may_read(&self, flag: Flag, action: &str) -> Result<Arc<dyn ToolServices>, Failure> {
        self.may_use(flag, action).inspect(|_| self.used.note_private())
    }

    fn may_use(&self, flag: Flag, action: &str) -> Result<Arc<dyn ToolServices>, Failure> {
        let services = self.as_tool(flag.key(), action)?;
        self.check_grant(flag, action)?;
        Ok(services)
    }

    /// Checks a tool's change, and counts `text` towards `limits.staged_bytes`.
    pub(super) fn may_stage(
        &mut self,
        flag: Flag,
        action: &str,
        text: &str,
    ) -> Result<Arc<dyn ToolServices>, Failure> {
        self.check_not_read_only(flag, action)?;
        let services = self.may_use(flag, action)?;
        let (staged, limit) =
            (self.staged_bytes + text.len() as u64 + STAGED_OVERHEAD, self.limits.staged_bytes);
        if staged > limit {
            let message = format!("one call may stage {limit} bytes of changes; raise `limits.staged_bytes`");
            return Err(Failure::new("quota", message));
        }
        self.staged_bytes = staged;
        Ok(services)
    }

    pub(super) fn may_call(&self, tool: &str) -> Result<Arc<dyn ToolServices>, Failure> {
        let services = self.as_tool("tools", "call a tool")?;
        if tool.len() > MAX_TOOL_NAME_BYTES {
            return Err(Failure::new("invalid", "no tool has so long a name"));
        }
        self.authority.check_tool(tool).map_err(|denial| self.deny(denial))?;
        Ok(services)
    }

    pub(super) fn may_read_store(&self) -> Result<Arc<dyn KeyValueStore>, Failure> {
        self.store("read its store").inspect(|_| self.used.note_private())
    }

    pub(super) fn may_write_store(&self) -> Result<Arc<dyn KeyValueStore>, Failure> {
        self.check_not_read_only(Flag::Store, "write to its store")?;
        self.store("write to its store")
    }

    fn store(&self, action: &str) -> Result<Arc<dyn KeyValueStore>, Failure> {
        self.check_grant(Flag::Store, action)?;
        match &self.services {
            Services::Tool(services) => Ok(services.clone()),
            Services::Connector(services) => Ok(services.clone()),
            Services::None => Err(Failure::new("denied", "an addon has no store while it describes itself")),
        }
    }

    pub(super) fn check_grant(&self, flag: Flag, action: &str) -> Result<(), Failure> {
        self.authority.check(flag, action).map_err(|denial| self.deny(denial))
    }

    fn check_not_read_only(&self, flag: Flag, action: &str) -> Result<(), Failure> {
        if self.read_only { Err(self.deny(read_only_denial(flag, action))) } else { Ok(()) }
    }

    /// Records a denial for the report, and returns it as the guest's failure.
    pub(super) fn deny(&self, denial: Denial) -> Failure {
        let failure = Failure::new("denied", &denial);
        self.denials.record(denial);
        failure
    }

    /// Reads a document that the guest passed. Its size is capped, since parsed JSON is many times its text.
    pub(super) fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T, Failure> {
        let invalid = |message: String| Failure::new("invalid", message);
        let limit = self.limits.output;
        if text.len() as u64 > limit {
            return Err(invalid(format!("a document may have {limit} bytes; raise `limits.output`")));
        }
        check_document(text, &self.limits).map_err(|cause| invalid(cause.to_string()))?;
        let json: Value =
            serde_json::from_str(text).map_err(|cause| invalid(format!("not JSON: {cause}")))?;
        serde_json::from_value(json).map_err(|cause| invalid(format!("the document is not valid: {cause}")))
    }

    /// Awaits a service's answer, and returns it as it is.
    pub(super) async fn ask<T>(
        &self,
        request: impl Future<Output = Result<T, Failure>>,
    ) -> wasmtime::Result<T> {
        Ok(poll_in(&self.runtime, request).await?)
    }

    /// Awaits a service's text, and scrubs it.
    pub(super) async fn ask_text(
        &self,
        request: impl Future<Output = Result<String, Failure>>,
    ) -> wasmtime::Result<String> {
        Ok(self.scrubber.scrub(&self.ask(request).await?).into_owned())
    }

    /// Awaits a service's document, and returns it as scrubbed JSON.
    pub(super) async fn ask_document<T: Serialize>(
        &self,
        request: impl Future<Output = Result<T, Failure>>,
    ) -> wasmtime::Result<String> {
        let mut document = serde_json::to_value(self.ask(request).await?)?;
        self.scrubber.scrub_json(&mut document);
        Ok(document.to_string())
    }
}

/// Polls `work` inside the agent's runtime, so that the tasks it spawns never queue behind guests.
pub(super) async fn poll_in<T>(runtime: &Handle, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| {
        let _entered = runtime.enter();
        work.as_mut().poll(context)
    })
    .await
}
