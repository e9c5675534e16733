//! Everything that the host keeps for one instance.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::clock::Clock;
use crate::denial::Denials;
use crate::files::{Files, FilesView, MountAccess};
use crate::log::Log;
use crate::meter::{HEADER_BYTES, MemoryMeter};
use crate::net::{Gate, NetMode, Network};
use crate::slots::Seat;
use crate::{Failure, Host, Invocation, Nested};

const RANDOM_BYTES: u64 = 1 << 20;

/// Which export an instance was made for. Grants attach to that, not to the file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Tool,
    Connector,
    Describe,
}

/// The agent, as seen from a guest's thread.
#[derive(Clone)]
pub(crate) struct Agent {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) runtime: Handle,
}

impl Agent {
    /// Polls `work` inside the agent's runtime, so that the tasks it spawns never queue behind guests.
    pub(crate) async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            let _entered = self.runtime.enter();
            work.as_mut().poll(context)
        })
        .await
    }
}

/// What an instance is given besides its invocation.
pub(crate) struct Surroundings {
    pub(crate) role: Role,
    pub(crate) agent: Agent,
    pub(crate) clock: Clock,
    pub(crate) seat: Weak<Seat>,
    pub(crate) killed: CancellationToken,
    pub(crate) denials: Denials,
    pub(crate) log: Log,
}

pub(crate) struct State {
    /// Declared first, so that it fires before any of the guest's streams closes.
    pub(crate) on_drop: Option<DropGuard>,
    pub(crate) table: ResourceTable,
    pub(crate) call: Invocation,
    pub(crate) around: Surroundings,
    pub(crate) memory: MemoryMeter,
    pub(crate) network: Network,
    /// Bytes that the agent's services hold for this call until it is approved.
    pub(crate) staged: u64,
    pub(crate) subscriptions: u32,
    /// The names of the mounts that it can read, and whether it can write to each.
    mounts: Vec<(String, bool)>,
    files: Files,
    wasi: WasiCtx,
    http: WasiHttpCtx,
}

impl State {
    pub(crate) fn new(mut call: Invocation, around: Surroundings) -> Self {
        let offered = std::mem::take(&mut call.mounts).into_iter().filter(|_| around.role == Role::Tool);
        let views: Vec<_> = offered
            .filter_map(|mount| call.authority.view(&mount, call.read_only).map(|access| (mount, access)))
            .collect();
        let mounts = views
            .iter()
            .filter(|(_, access)| !matches!(access, MountAccess::Hidden { .. }))
            .map(|(mount, access)| (mount.name.clone(), matches!(access, MountAccess::Write)))
            .collect();
        let files = Files::new(call.overlay.clone(), views, around.denials.clone(), call.authority.used());

        let mut wasi = WasiCtx::builder();
        wasi.stdout(around.log.clone()).stderr(around.log.clone()).max_random_size(RANDOM_BYTES);
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        if let Some(directory) = files.initial_cwd() {
            wasi.initial_cwd(directory);
        }
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(HEADER_BYTES);

        let mode = match around.role {
            Role::Connector => NetMode::Connector,
            Role::Tool if !call.read_only => NetMode::Mutating,
            Role::Tool | Role::Describe => NetMode::ReadOnly,
        };
        let (policy, scrubber) = (call.authority.net.clone(), call.scrubber.clone());
        Self {
            on_drop: None,
            table: ResourceTable::new(),
            memory: MemoryMeter::new(call.limits.memory),
            network: Network::new(
                policy,
                mode,
                &call.limits,
                scrubber,
                around.denials.clone(),
                gate(&around),
            ),
            staged: 0,
            subscriptions: 0,
            wasi: wasi.build(),
            mounts,
            files,
            http,
            call,
            around,
        }
    }

    pub(crate) fn files(&mut self) -> FilesView<'_> {
        FilesView { files: &mut self.files, table: &mut self.table }
    }

    pub(crate) fn context(&self) -> Value {
        let mut context = (self.call.context)();
        let mounts = self.mounts.iter().map(|(name, writable)| json!({ "name": name, "writable": writable }));
        context["mounts"] = mounts.collect();
        context
    }

    pub(crate) fn nested(&self, fuel: Arc<AtomicU64>) -> Nested {
        Nested {
            read_only: self.call.read_only,
            depth: self.call.nested.as_ref().map_or(0, |nested| nested.depth) + 1,
            fuel,
            clock: self.around.clock.clone(),
            caller: self.around.seat.clone(),
        }
    }
}

/// Asks the agent about a held request, with the clock stopped and the running slot given up.
fn gate(around: &Surroundings) -> Gate {
    let Surroundings { agent, clock, seat, killed, .. } = around;
    let shared = (agent.clone(), clock.clone(), seat.clone(), killed.clone());
    Arc::new(move |held| {
        let (agent, clock, seat, killed) = shared.clone();
        Box::pin(async move {
            let _waiting = seat.upgrade().and_then(Seat::wait).ok_or_else(|| {
                Failure::new("quota", "too many calls are waiting for approval; answer those first")
            })?;
            let _pause = clock.pause();
            // Requests have tasks of their own, which outlive a killed guest for a moment.
            tokio::select! {
                biased;
                () = killed.cancelled() => Err(Failure::new("unavailable", "stopped by the kill switch")),
                answer = agent.run(agent.host.hold(held)) => answer,
            }
        })
    })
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
