//! Finds an addon's exports one by one, since they are optional and `bindgen!` requires all of a world's.

use std::marker::PhantomData;

use serde::Serialize;
use wasmtime::Store;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    ComponentExportIndex, ComponentNamedList, Instance, InstancePre, Lift, Lower, Resource,
};
use wasmtime_wasi_http::p2::bindings::http::types::{IncomingRequest, ResponseOutparam};

use super::imports::Subscription;
use super::{Start, State};
use crate::error::{CallError, Failure, LoadError};

/// What a component exports, of the things that the sandbox can call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Exports {
    /// Tools.
    pub tools: bool,
    /// A skill's instructions.
    pub instructions: bool,
    /// Sending a message, as a connector does.
    pub sender: bool,
    /// Sending a message while it is written.
    pub streamer: bool,
    /// A connector's receive loop.
    pub receiver: bool,
    /// A connector's check of its health.
    pub health: bool,
    /// A handler of HTTP requests.
    pub http: bool,
    /// A command's `main`.
    pub program: bool,
}

impl Exports {
    /// Those of `tool`, `skill`, `connector` and `program` that it is.
    pub fn kinds(self) -> Vec<&'static str> {
        let kinds = [
            ("tool", self.tools),
            ("skill", self.instructions),
            ("connector", self.sender),
            ("program", self.program),
        ];
        kinds.into_iter().filter(|(_, exported)| *exported).map(|(kind, _)| kind).collect()
    }
}

/// What an export that returns `R` is called with.
pub(crate) trait Parameters<R>: Send + 'static {
    fn pass(
        self,
        store: &mut Store<State>,
        instance: Instance,
        export: ComponentExportIndex,
    ) -> impl Future<Output = wasmtime::Result<R>> + Send;
}

impl<P, R> Parameters<R> for P
where
    P: ComponentNamedList + Lower + Send + Sync + 'static,
    R: ComponentNamedList + Lift + Send + Sync + 'static,
{
    async fn pass(
        self,
        store: &mut Store<State>,
        instance: Instance,
        export: ComponentExportIndex,
    ) -> wasmtime::Result<R> {
        instance.get_typed_func::<P, R>(&mut *store, export)?.call_async(store, self).await
    }
}

/// Makes an export's arguments, once there is an instance to hold their resources.
pub(crate) type Arguments<P> = Box<dyn FnOnce(&mut State) -> wasmtime::Result<P> + Send>;

/// What a call enters an addon by.
pub(crate) trait Entry: Clone + Send + 'static {
    type Parameters: 'static;
    type Returned: Send + 'static;

    /// Fails if the addon does not export it.
    fn check(&self) -> Result<(), CallError>;

    /// Makes an instance, and calls it.
    fn call(
        self,
        store: &mut Store<State>,
        arguments: Arguments<Self::Parameters>,
    ) -> impl Future<Output = wasmtime::Result<Self::Returned>> + Send;
}

/// A function that an addon may export, checked to take `P` and return `R`.
pub(crate) struct ExportedFunc<P, R> {
    interface: &'static str,
    pub(crate) function: &'static str,
    found: Option<(InstancePre<State>, ComponentExportIndex)>,
    signature: PhantomData<fn(P) -> R>,
}

impl<P, R> Clone for ExportedFunc<P, R> {
    fn clone(&self) -> Self {
        Self { found: self.found.clone(), ..*self }
    }
}

impl<P: ComponentNamedList + Lower, R: ComponentNamedList + Lift> ExportedFunc<P, R> {
    /// Looks the function up and checks its type. Any version that is compatible with `interface` matches.
    fn bind(
        instance_pre: Option<&InstancePre<State>>,
        interface: &'static str,
        function: &'static str,
    ) -> Result<Self, LoadError> {
        let mut export = Self { interface, function, found: None, signature: PhantomData };
        let Some(instance_pre) = instance_pre else { return Ok(export) };
        let component = instance_pre.component();
        let Some(instance) = component.get_export_index(None, interface) else { return Ok(export) };
        let bad = |cause: String| LoadError::BadExport { name: format!("{interface}#{function}"), cause };
        let Some((ComponentItem::ComponentFunc(found), index)) =
            component.get_export(Some(&instance), function)
        else {
            return Err(bad("the function is missing".to_owned()));
        };
        found.typecheck::<P, R>(&instance_pre.instance_type()).map_err(|cause| bad(format!("{cause:#}")))?;
        export.found = Some((instance_pre.clone(), index));
        Ok(export)
    }
}

impl<P, R> ExportedFunc<P, R> {
    /// A function whose types are checked when it is called.
    pub(crate) fn dynamic(instance_pre: &InstancePre<State>, index: ComponentExportIndex) -> Self {
        Self {
            interface: "",
            function: "",
            found: Some((instance_pre.clone(), index)),
            signature: PhantomData,
        }
    }

    pub(crate) fn exists(&self) -> bool {
        self.found.is_some()
    }
}

impl<P: Parameters<R>, R: Send + 'static> Entry for ExportedFunc<P, R> {
    type Parameters = P;
    type Returned = R;

    fn check(&self) -> Result<(), CallError> {
        if self.exists() { Ok(()) } else { Err(CallError::NotExported { interface: self.interface }) }
    }

    async fn call(self, store: &mut Store<State>, arguments: Arguments<P>) -> wasmtime::Result<R> {
        let (component, export) = self.found.ok_or(CallError::NotExported { interface: self.interface })?;
        let instance = component.instantiate_async(&mut *store).await?;
        let arguments = arguments(store.data_mut())?;
        arguments.pass(store, instance, export).await
    }
}

pub(crate) type TextFunc = ExportedFunc<(), (String,)>;
type Answer = (Result<String, Failure>,);

pub(crate) struct ExportedFuncs {
    pub(crate) describe: TextFunc,
    pub(crate) list_tools: TextFunc,
    pub(crate) body: TextFunc,
    pub(crate) call: ExportedFunc<(String, String), Answer>,
    pub(crate) send: ExportedFunc<(String,), Answer>,
    pub(crate) send_stream: ExportedFunc<(String, Resource<Subscription>), Answer>,
    pub(crate) run: ExportedFunc<(), (Result<(), Failure>,)>,
    pub(crate) check: TextFunc,
    pub(crate) handle: ExportedFunc<(Resource<IncomingRequest>, Resource<ResponseOutparam>), ()>,
    pub(crate) start: Start,
}

impl ExportedFuncs {
    /// Without a component, it has none.
    pub(crate) fn bind(instance_pre: Option<&InstancePre<State>>) -> Result<Self, LoadError> {
        Ok(Self {
            start: Start::Component(ExportedFunc::bind(instance_pre, "wasi:cli/run@0.2.0", "run")?),
            describe: ExportedFunc::bind(instance_pre, "alice:addon/manifest@1.0.0", "describe")?,
            list_tools: ExportedFunc::bind(instance_pre, "alice:addon/tools@1.0.0", "list-tools")?,
            call: ExportedFunc::bind(instance_pre, "alice:addon/tools@1.0.0", "call")?,
            body: ExportedFunc::bind(instance_pre, "alice:addon/instructions@1.0.0", "body")?,
            send: ExportedFunc::bind(instance_pre, "alice:addon/sender@1.0.0", "send")?,
            send_stream: ExportedFunc::bind(instance_pre, "alice:addon/streamer@1.0.0", "send-stream")?,
            run: ExportedFunc::bind(instance_pre, "alice:addon/receiver@1.0.0", "run")?,
            check: ExportedFunc::bind(instance_pre, "alice:addon/health@1.0.0", "check")?,
            handle: ExportedFunc::bind(instance_pre, "wasi:http/incoming-handler@0.2.0", "handle")?,
        })
    }

    pub(crate) fn exports(&self) -> Exports {
        Exports {
            tools: self.call.exists(),
            instructions: self.body.exists(),
            sender: self.send.exists(),
            streamer: self.send_stream.exists(),
            receiver: self.run.exists(),
            health: self.check.exists(),
            http: self.handle.exists(),
            program: self.start.check().is_ok(),
        }
    }
}
