//! The sandbox, with one method for each export that an addon may have.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alice_documents::{Delivery, Health, Receipt, ToolOutput};
use bytes::Bytes;
use http::header::{HOST, HeaderValue};
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wasmtime_wasi_http::WasiHttpView;
use wasmtime_wasi_http::p2::bindings::http::types::Scheme;

use crate::engine;
use crate::error::{CallError, Failure, LoadError, shorten};
use crate::instance::{ConnectorServices, EventSource, ToolServices};
use crate::instance::{ExportCall, Invocation, Report, Runner, Services, TapedServices, append_denials};
use crate::kill::KillSwitch;
use crate::load::{Addon, Loader};
use crate::nested::{Nested, Unfinished};
use crate::response::{GuestBody, ResponseBody};
use crate::slots::Slots;

/// How a [`Sandbox`] is set up.
#[derive(Clone, Debug)]
pub struct SandboxOptions {
    /// Holds native code that is run unchecked, so it must be outside every mount. Processes may share it.
    pub cache_dir: PathBuf,
    /// The program and arguments of a process that calls [`compile_child`](crate::compile_child). If it is empty,
    /// components are compiled in this process, with no limit on the time and memory that this takes.
    pub compiler: Vec<OsString>,
    /// How many instances may run at once.
    pub slots: Slots,
    /// No instance gets more, whatever its [`Limits::memory`](crate::Limits::memory).
    pub max_memory: u64,
}

impl SandboxOptions {
    /// Compiles in this process, and gives an instance up to 1 GiB.
    pub fn new(cache_dir: impl Into<PathBuf>) -> Self {
        Self {
            cache_dir: cache_dir.into(),
            compiler: Vec::new(),
            slots: Slots::default(),
            max_memory: 1 << 30,
        }
    }
}

/// Loads components and runs calls. A clone shares the engine, the slots and the kill switch.
///
/// Dropping the future of any call stops its guest.
#[derive(Clone)]
pub struct Sandbox {
    runner: Arc<Runner>,
    loader: Arc<Loader>,
}

impl Sandbox {
    /// Starts the engine. One sandbox serves any number of components and calls.
    pub fn new(options: SandboxOptions) -> Result<Self, LoadError> {
        let SandboxOptions { cache_dir, compiler, slots, max_memory } = options;
        let (engine, layout) = engine::start(slots.total(), max_memory)?;
        let runner = Runner::new(engine, &slots, max_memory)?;
        Ok(Self { loader: Arc::new(Loader::new(runner.clone(), &cache_dir, compiler, layout)?), runner })
    }

    /// The same sandbox, which loads through another cache. Each runs what the other has loaded.
    pub fn with_cache(&self, cache_dir: &Path) -> Result<Self, LoadError> {
        Ok(Self { runner: self.runner.clone(), loader: Arc::new(self.loader.with_cache(cache_dir)?) })
    }

    pub(crate) fn runner(&self) -> &Arc<Runner> {
        &self.runner
    }

    /// Stops running guests, and keeps new ones from starting.
    pub fn kill_switch(&self) -> &KillSwitch {
        &self.runner.kill_switch
    }

    /// False where the machine refused the pool's address space, which makes calls slower.
    pub fn is_pooled(&self) -> bool {
        self.runner.engine.get_pooling_config().is_some()
    }

    /// Refuses bytes whose SHA-256 is not `pin`, which is in hex. Dropping the future stops the compiler.
    pub async fn load(&self, bytes: Cow<'static, [u8]>, pin: Option<&str>) -> Result<Arc<Addon>, LoadError> {
        self.loader.load(bytes, pin).await
    }

    /// Loads bytes that are part of the program, and so cannot have changed since `digest` was taken. Once they
    /// are compiled they are not read again, which keeps them out of memory.
    #[doc(hidden)]
    pub async fn load_embedded(&self, bytes: &'static [u8], digest: &str) -> Result<Arc<Addon>, LoadError> {
        self.loader.load_embedded(bytes, digest).await
    }

    /// As [`Self::load_embedded`], for bytes that are compressed with zstd. `digest` is that of those bytes.
    #[doc(hidden)]
    pub async fn load_compressed(&self, bytes: &'static [u8], digest: &str) -> Result<Arc<Addon>, LoadError> {
        self.loader.load_compressed(bytes, digest).await
    }

    /// Runs one of [`Addon::tools`] in a fresh instance. What it writes is staged in the invocation's overlay, and is
    /// taken out again if the result is an error.
    pub async fn call_tool(
        &self,
        addon: &Addon,
        mut call: Invocation,
        services: Arc<dyn ToolServices>,
        name: &str,
        arguments: &Value,
    ) -> Report<ToolOutput> {
        call.read_only |= call.nested.as_ref().is_some_and(Nested::read_only)
            || addon.tools.iter().any(|tool| tool.name == name && tool.read_only);
        let undo = (!call.read_only).then(|| (call.overlay.clone(), call.overlay.checkpoint()));
        let mut unfinished = Unfinished { name, nested: call.nested.clone().filter(|_| !call.read_only) };
        let recorder = call.recorder.clone().inspect(|recorder| recorder.begin(&call));
        let services = Services::Tool(TapedServices::around(services, &call));
        let started = if let Some(ordinary) = &addon.ordinary {
            ordinary.start(&self.runner, call, services, name, arguments)
        } else {
            let arguments = (name.to_owned(), arguments.to_string());
            let export = ExportCall {
                export: &addon.functions.call,
                what: name,
                services,
                long_lived: false,
                arguments: Box::new(|_| Ok(arguments)),
                read: |call, (answer,)| call.tool_output(&answer.map_err(|failure| call.failed(failure))?),
            };
            Ok(self.runner.start(export, call))
        };
        let mut report = match started {
            Ok(started) => started.await,
            Err(refusal) => refusal.into(),
        };
        let nested = unfinished.nested.take();
        report.result = match (report.result, report.fault.take()) {
            (
                Ok(ToolOutput { text: said, .. }) | Err(CallError::Failed(Failure { message: said, .. })),
                Some(fault),
            ) => {
                let message = format!("{said}\n{fault}").trim_start().to_owned();
                Err(CallError::Failed(Failure { message, ..fault }))
            }
            (result, _) => result,
        };
        match (&mut report.result, undo) {
            (Ok(output), _) => append_denials(&mut output.text, &report.denials),
            (Err(error), Some((overlay, checkpoint)))
                if report.usage.has_written && overlay.is_past(&checkpoint) =>
            {
                overlay.rollback(checkpoint);
                nested.iter().for_each(|nested| nested.fail_programs(name, error));
            }
            (Err(_), _) => {}
        }
        if let Some(recorder) = recorder {
            recorder.end_tool(name, arguments, &report).await;
        }
        report
    }

    /// Has a connector send a message.
    #[doc(hidden)]
    pub async fn send(
        &self,
        addon: &Addon,
        call: Invocation,
        services: Arc<dyn ConnectorServices>,
        delivery: &Delivery,
    ) -> Report<Receipt> {
        let delivery = json!(delivery).to_string();
        let export = ExportCall {
            export: &addon.functions.send,
            what: "send",
            services: Services::Connector(services),
            long_lived: false,
            arguments: Box::new(|_| Ok((delivery,))),
            read: receipt,
        };
        self.runner.start(export, call).await
    }

    /// It is long-lived, like [`run`](Self::run).
    #[doc(hidden)]
    pub async fn send_stream(
        &self,
        addon: &Addon,
        call: Invocation,
        services: Arc<dyn ConnectorServices>,
        target: &Delivery,
        events: Box<dyn EventSource>,
    ) -> Report<Receipt> {
        let target = json!(target).to_string();
        let export = ExportCall {
            export: &addon.functions.send_stream,
            what: "send-stream",
            services: Services::Connector(services),
            long_lived: true,
            arguments: Box::new(|state| {
                if let Some(finished) = events.finished() {
                    state.network.preview_until(finished);
                }
                Ok((target, state.add_subscription(events)?))
            }),
            read: receipt,
        };
        self.runner.start(export, call).await
    }

    /// It is long-lived: it has no timeout, its fuel is per second, and its log and denials go to `tracing`.
    #[doc(hidden)]
    pub async fn run(
        &self,
        addon: &Addon,
        call: Invocation,
        services: Arc<dyn ConnectorServices>,
    ) -> Report<()> {
        let export = ExportCall {
            export: &addon.functions.run,
            what: "run",
            services: Services::Connector(services),
            long_lived: true,
            arguments: Box::new(|_| Ok(())),
            read: |call, (ended,)| ended.map_err(|failure| call.failed(failure)),
        };
        self.runner.start(export, call).await
    }

    /// Asks a connector how it is.
    #[doc(hidden)]
    pub async fn health(
        &self,
        addon: &Addon,
        call: Invocation,
        services: Arc<dyn ConnectorServices>,
    ) -> Report<Health> {
        let export = ExportCall {
            export: &addon.functions.check,
            what: "health",
            services: Services::Connector(services),
            long_lived: false,
            arguments: Box::new(|_| Ok(())),
            read: |call, (text,)| call.document(&text),
        };
        self.runner.start(export, call).await
    }

    /// Hands an HTTP request to a connector, and streams its response. It is long-lived, like
    /// [`run`](Self::run), so even the head has no timeout. The instance lives until the guest returns,
    /// or this future or the response's body is dropped.
    #[doc(hidden)]
    pub async fn handle_http(
        &self,
        addon: &Addon,
        call: Invocation,
        services: Arc<dyn ConnectorServices>,
        mut request: http::Request<Bytes>,
    ) -> Result<http::Response<ResponseBody>, CallError> {
        // WASI wants an authority, and an HTTP/1.0 client may send none.
        request.headers_mut().entry(HOST).or_insert(HeaderValue::from_static("localhost"));
        let request = request
            .map(|body| Full::new(body).map_err(|never| -> wasmtime_wasi_http::Error { match never {} }));
        let (respond, response) = oneshot::channel();
        let gone = CancellationToken::new();
        let (on_drop, scrubber) = (gone.clone().drop_guard(), call.scrubber.clone());
        let export = ExportCall {
            export: &addon.functions.handle,
            what: "http",
            services: Services::Connector(services),
            long_lived: true,
            arguments: Box::new(|state| {
                state.on_drop = Some(on_drop);
                let mut http = state.http();
                Ok((http.new_incoming_request(Scheme::Http, request)?, http.new_response_outparam(respond)?))
            }),
            read: |_, ()| Ok(()),
        };
        let guest = self.runner.start(export, call);
        let cause = match response.await {
            Ok(Ok(response)) => {
                return Ok(response.map(|body| GuestBody { body, guest: Some(guest), gone }.boxed_unsync()));
            }
            Ok(Err(code)) => shorten(&scrubber.scrub(&format!("it answered with {code}")), 500),
            Err(_) => guest.await.result.map(|()| "it returned without a response".to_owned())?,
        };
        Err(CallError::BadOutput { cause })
    }
}

/// JSON that is no receipt counts as an empty one. The message was sent, and a retry would send it twice.
fn receipt(call: &Invocation, (answer,): (Result<String, Failure>,)) -> Result<Receipt, CallError> {
    let document = call.document(&answer.map_err(|failure| call.failed(failure))?)?;
    Ok(serde_json::from_value(document).unwrap_or_default())
}
