//! Everything that the host keeps for one instance.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::agent::{Agent, Services, poll_in};
use super::imports::Subscription;
use super::meter::{MAX_HEADER_BYTES, MemoryMeter};
use super::{Invocation, Recorder, Runner, preview1};
use crate::clock::Clock;
use crate::denial::Denials;
use crate::error::Failure;
use crate::files::{Files, FilesView, Layout};
use crate::fuel::Fuel;
use crate::instance::EventSource;
use crate::log::Log;
use crate::nested::Nested;
use crate::net::{Gate, NetMode, Network, Request};
use crate::programs::Group;
use crate::slots::{Role, Slot};

const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// What the runner gives an instance besides its invocation.
#[derive(Clone)]
pub(super) struct Environment {
    pub(super) services: Services,
    /// The runtime that the call came from.
    pub(super) runtime: Handle,
    pub(super) runner: Arc<Runner>,
    pub(super) clock: Clock,
    pub(super) fuel: Arc<Fuel>,
    /// The programs of its call, which it is one of or the tool of.
    pub(super) group: Arc<Group>,
    pub(super) slot: Weak<Slot>,
    pub(super) killed: CancellationToken,
    pub(super) denials: Denials,
    pub(super) log: Log,
}

pub(crate) struct State {
    /// Declared first, so that it fires before any of the guest's streams closes.
    pub(crate) on_drop: Option<DropGuard>,
    pub(super) table: ResourceTable,
    pub(super) call: Invocation,
    pub(super) environment: Environment,
    pub(super) agent: Agent,
    pub(super) memory: MemoryMeter,
    pub(crate) network: Network,
    /// The working folder that it started in.
    pub(super) directory: String,
    /// Notified when one of its processes has an event.
    pub(super) process_changed: Arc<Notify>,
    pub(super) subscriptions: u32,
    pub(super) files: Files,
    /// Only a plain preview 1 module has any.
    pub(super) descriptors: preview1::Descriptors,
    wasi: WasiCtx,
    http: WasiHttpCtx,
}

impl State {
    pub(super) fn new(mut call: Invocation, environment: Environment) -> Self {
        let Environment { services, runtime, denials, log, .. } = environment.clone();
        let (role, launch) = (services.role(), call.launch().cloned());
        let is_nested_in_program = call.nested.as_ref().is_some_and(|nested| nested.from_program);
        let has_files = matches!(role, Role::Tool | Role::Program);
        let layout = match &launch {
            Some(launch) => Layout::Program { directory: launch.command.directory.clone() },
            // What any other tool wrote to `/tmp` would be gone before anyone could read it.
            None => Layout::Tool { has_tmp: is_nested_in_program },
        };
        let offered = std::mem::take(&mut call.mounts).into_iter().filter(|_| has_files);
        let shown = offered.filter(|mount| launch.is_some() || call.authority.mentions(mount));
        let mounts = shown.map(|mount| (call.authority.view(&mount, call.read_only), mount));
        let mounts = mounts.map(|(access, mount)| (mount, access)).collect();
        let used = call.authority.used().and(&environment.group.used);
        let files = Files::new(&call.overlay, mounts, layout, denials.clone(), &used);
        call.context.mounts = files.readable_mounts();

        let mut wasi = WasiCtx::builder();
        wasi.max_random_size(MAX_RANDOM_BYTES);
        if let Some(recorder) = &call.recorder {
            let sources = recorder.sources(&call);
            sources.install(&mut wasi);
            files.watch(recorder.watch(), &sources, true);
        }
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        if let Some(launch) = &launch {
            wasi.args(&launch.command.arguments).envs(&launch.command.environment);
            wasi.stdin(launch.stdin()).stdout(launch.stdout()).stderr(launch.stderr(&log));
        } else {
            wasi.envs(&call.environment()).stdout(log.clone()).stderr(log);
        }
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(MAX_HEADER_BYTES);

        let mode = match role {
            Role::Connector => NetMode::Connector,
            Role::Tool if !call.read_only => NetMode::Mutating,
            Role::Tool | Role::Program | Role::Describe => NetMode::ReadOnly,
        };
        let (policy, scrubber, gate) =
            (call.authority.net.clone(), call.scrubber.clone(), Box::new(environment.clone()));
        let of_call = environment.group.used.clone();
        Self {
            on_drop: None,
            table: ResourceTable::new(),
            memory: MemoryMeter::new(call.limits.memory, launch.map(|_| environment.group.memory())),
            network: Network::new(
                policy,
                mode,
                &call.limits,
                scrubber,
                denials.clone(),
                of_call.clone(),
                gate,
            )
            .taped(call.recorder.as_ref().map(Recorder::tape)),
            agent: Agent::new(services, runtime, &call, denials, of_call),
            directory: files.initial_cwd().unwrap_or_else(|| "/tmp".into()),
            process_changed: Arc::default(),
            subscriptions: 0,
            descriptors: Default::default(),
            wasi: wasi.build(),
            files,
            http,
            call,
            environment,
        }
    }

    pub(super) fn files(&mut self) -> FilesView<'_> {
        FilesView { files: &mut self.files, cli: self.wasi.cli(), table: &mut self.table }
    }

    pub(crate) fn add_subscription(
        &mut self,
        events: Box<dyn EventSource>,
    ) -> wasmtime::Result<Resource<Subscription>> {
        let handle = self.table.push(Subscription(events))?;
        self.subscriptions += 1;
        Ok(handle)
    }

    /// What a call that this guest asks for inherits.
    pub(super) fn nested(&self) -> Nested {
        let (own, is_program) = (self.call.nested.as_ref(), self.call.launch().is_some());
        Nested {
            read_only: self.call.read_only,
            depth: own.map_or(0, |nested| nested.depth) + u32::from(!is_program),
            fuel: self.environment.fuel.clone(),
            group: self.environment.group.clone(),
            from_program: is_program || own.is_some_and(|nested| nested.from_program),
            launch: None,
            handover: None,
            clock: self.environment.clock.clone(),
            caller: self.environment.slot.clone(),
        }
    }
}

#[async_trait]
impl Gate for Environment {
    /// While a request is held, the clock is paused and the call gives up its running slot.
    async fn pass(&self, request: &Request) -> Result<(), Failure> {
        let Services::Tool(services) = &self.services else {
            return Err(Failure::new("denied", "only a tool can ask for an approval"));
        };
        if services.is_free(request) {
            return Ok(());
        }
        let _waiting = self.slot.upgrade().and_then(Slot::wait).ok_or_else(|| {
            Failure::new("quota", "too many calls are waiting for approval; answer those first")
        })?;
        let _pause = self.clock.pause();
        // Requests have tasks of their own, which outlive a killed guest for a moment.
        tokio::select! {
            biased;
            () = self.killed.cancelled() => Err(Failure::new("unavailable", "stopped by the kill switch")),
            answer = poll_in(&self.runtime, services.hold(request)) => answer,
        }
    }

    fn redirected(&self, request: &Request, location: Url) {
        if let Services::Tool(services) = &self.services {
            services.redirected(request, location);
        }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.network }
    }
}
