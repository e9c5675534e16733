//! Finds an addon's exports one by one, since WIT has no optional ones.

use std::marker::PhantomData;

use serde::Serialize;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Lower, Resource};
use wasmtime_wasi_http::p2::bindings::http::types::{IncomingRequest, ResponseOutparam};

use crate::imports::Subscription;
use crate::state::State;
use crate::{CallError, Failure, LoadError};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Exports {
    pub tools: bool,
    pub instructions: bool,
    pub sender: bool,
    pub streamer: bool,
    pub receiver: bool,
    pub health: bool,
    pub http: bool,
}

impl Exports {
    pub fn kinds(self) -> Vec<&'static str> {
        let kinds = [("tool", self.tools), ("skill", self.instructions), ("connector", self.sender)];
        kinds.into_iter().filter(|(_, exported)| *exported).map(|(kind, _)| kind).collect()
    }
}

/// A function that an addon may export, checked to take `P` and return `R`.
pub(crate) struct Entry<P, R> {
    interface: &'static str,
    pub(super) function: &'static str,
    found: Option<(InstancePre<State>, ComponentExportIndex)>,
    signature: PhantomData<fn(P) -> R>,
}

impl<P, R> Clone for Entry<P, R> {
    fn clone(&self) -> Self {
        Self { found: self.found.clone(), ..*self }
    }
}

impl<P: ComponentNamedList + Lower, R: ComponentNamedList + Lift> Entry<P, R> {
    /// Any version on the same track as `interface` matches.
    fn bind(
        program: &InstancePre<State>,
        interface: &'static str,
        function: &'static str,
    ) -> Result<Self, LoadError> {
        let mut entry = Self { interface, function, found: None, signature: PhantomData };
        let component = program.component();
        let Some(instance) = component.get_export_index(None, interface) else { return Ok(entry) };
        let bad = |cause: String| LoadError::BadExport { name: format!("{interface}#{function}"), cause };
        let Some((ComponentItem::ComponentFunc(found), index)) =
            component.get_export(Some(&instance), function)
        else {
            return Err(bad("the function is missing".to_owned()));
        };
        found.typecheck::<P, R>(&program.instance_type()).map_err(|cause| bad(format!("{cause:#}")))?;
        entry.found = Some((program.clone(), index));
        Ok(entry)
    }
}

impl<P, R> Entry<P, R> {
    /// A function whose types are checked when it is called.
    pub(crate) fn dynamic(program: &InstancePre<State>, index: ComponentExportIndex) -> Self {
        Self { interface: "", function: "", found: Some((program.clone(), index)), signature: PhantomData }
    }

    pub(super) fn exists(&self) -> bool {
        self.found.is_some()
    }

    pub(crate) fn resolve(self) -> Result<(InstancePre<State>, ComponentExportIndex), CallError> {
        self.found.ok_or(CallError::NotExported { interface: self.interface })
    }
}

pub(super) type Text = Entry<(), (String,)>;
type Answer = (Result<String, Failure>,);

pub(crate) struct Entries {
    pub(super) describe: Text,
    pub(super) list_tools: Text,
    pub(super) body: Text,
    pub(crate) call: Entry<(String, String), Answer>,
    pub(crate) send: Entry<(String,), Answer>,
    pub(crate) send_stream: Entry<(String, Resource<Subscription>), Answer>,
    pub(crate) run: Entry<(), (Result<(), Failure>,)>,
    pub(crate) check: Text,
    pub(crate) handle: Entry<(Resource<IncomingRequest>, Resource<ResponseOutparam>), ()>,
}

impl Entries {
    pub(super) fn bind(program: &InstancePre<State>) -> Result<Self, LoadError> {
        Ok(Self {
            describe: Entry::bind(program, "alice:addon/manifest@1.0.0", "describe")?,
            list_tools: Entry::bind(program, "alice:addon/tools@1.0.0", "list-tools")?,
            call: Entry::bind(program, "alice:addon/tools@1.0.0", "call")?,
            body: Entry::bind(program, "alice:addon/instructions@1.0.0", "body")?,
            send: Entry::bind(program, "alice:addon/sender@1.0.0", "send")?,
            send_stream: Entry::bind(program, "alice:addon/streamer@1.0.0", "send-stream")?,
            run: Entry::bind(program, "alice:addon/receiver@1.0.0", "run")?,
            check: Entry::bind(program, "alice:addon/health@1.0.0", "check")?,
            handle: Entry::bind(program, "wasi:http/incoming-handler@0.2.0", "handle")?,
        })
    }

    pub(super) fn exports(&self) -> Exports {
        Exports {
            tools: self.call.exists(),
            instructions: self.body.exists(),
            sender: self.send.exists(),
            streamer: self.send_stream.exists(),
            receiver: self.run.exists(),
            health: self.check.exists(),
            http: self.handle.exists(),
        }
    }
}
