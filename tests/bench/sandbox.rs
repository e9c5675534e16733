//! Benchmarks of the sandbox alone: one call against bare wasmtime, and the kill switch.

mod figures;
#[path = "../../runtime/sandbox/tests/guests/support/host.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod host;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use alice_sandbox::*;
use figures::{Target, Times, in_turns, is_chosen, report};
use host::TestHost;
use serde_json::json;
use tokio::runtime::Runtime;
use wasmtime::component::{Component, ComponentType, InstancePre, Lift, Linker, ResourceTable};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

const SECRET: &str = "a-secret-to-look-for";
const GUEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/test-guests/rogue.wasm");

fn main() -> ExitCode {
    if std::env::var_os("ALICE_COMPILE_TO").is_some() {
        return compile_child();
    }
    let runtime = Runtime::new().unwrap();
    let guest = std::fs::read(GUEST).expect("run scripts/test-guests first");
    let rig = runtime.block_on(Rig::new(guest.clone()));
    if is_chosen("kill") {
        runtime.block_on(kill_switch(&rig));
    }
    if is_chosen("call") {
        one_call(&runtime, &rig, &guest);
    }
    ExitCode::SUCCESS
}

fn one_call(runtime: &Runtime, rig: &Rig, guest: &[u8]) {
    let (bare, arguments) = (Bare::new(guest), json!({"text": "hello"}));
    let mut through_bare = || assert!(runtime.block_on(bare.echo(r#"{"text":"hello"}"#)).contains("hello"));
    let mut through_ours = || {
        let call = rig.sandbox.call_tool(&rig.addon, rig.terms(), rig.host.clone(), "rogue_echo", &arguments);
        assert_eq!(runtime.block_on(call).result.unwrap().text, "hello");
    };
    let [bare, ours] =
        in_turns(40, 500, [&mut through_bare, &mut through_ours]).map(|all| all.median() * 1e3);
    let detail = format!("{ours:.1} µs against {bare:.1} µs");
    report("A call, over bare wasmtime", ours / bare, "times", Target::None, &detail);
}

async fn kill_switch(rig: &Rig) {
    let (switch, mut times) = (rig.sandbox.kill_switch(), Times::default());
    for _ in 0..300 {
        // A guest shows that it has begun by reading its store.
        let host = TestHost::new(rig.sandbox.clone(), rig.addon.clone());
        let start = |then| {
            let (sandbox, addon, terms, host) =
                (rig.sandbox.clone(), rig.addon.clone(), rig.terms(), host.clone());
            let arguments = json!({"import": "store.get", "then": then});
            tokio::spawn(async move { sandbox.call_tool(&addon, terms, host, "rogue_use", &arguments).await })
        };
        let calls: Vec<_> = ["sleep", "spin"].into_iter().flat_map(|then| [then; 32]).map(start).collect();
        while host.asked().len() < calls.len() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;

        let began = Instant::now();
        assert_eq!(switch.engage(None).len(), 64);
        switch.stopped(None).await;
        times.push(began.elapsed());
        for call in calls {
            assert_eq!(call.await.unwrap().result, Err(CallError::Killed));
        }
        switch.release(None);
    }
    let (measure, median) = ("Kill switch, 32 spinning and 32 blocked (p99)", times.median());
    report(measure, times.percentile(99), "ms", Target::AtMost(10.0), &format!("median {median:.2} ms"));
}

struct Rig {
    sandbox: Sandbox,
    addon: Arc<Addon>,
    host: Arc<TestHost>,
    invocation: Invocation,
}

impl Rig {
    async fn new(guest: Vec<u8>) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let sandbox = Sandbox::new(SandboxOptions {
            cache_dir: folder.join("compiled"),
            compiler: vec![std::env::current_exe().unwrap().into()],
            slots: Slots::default(),
            max_memory: Limits::default().memory,
        })
        .unwrap();
        let addon = sandbox.load(guest.into(), None).await.unwrap();
        let host = TestHost::new(sandbox.clone(), addon.clone());
        let granted = Grants { store: true, read: vec!["workspace".into()], ..Grants::default() };
        let authority = Authority::new("rogue", &addon.manifest.capabilities, &granted, Vec::new()).unwrap();
        let exclude = Excludes::new(&[".env".to_owned()], &[]).unwrap();
        let invocation = Invocation {
            name: "rogue".into(),
            authority: Arc::new(authority),
            limits: Limits { fuel: u64::MAX, ..Limits::default() },
            settings: Arc::new(json!({})),
            variables: Arc::default(),
            context: Default::default(),
            mounts: vec![Mount {
                name: "workspace".into(),
                root: folder.into(),
                writable: true,
                exclude,
                ..Mount::default()
            }],
            read_only: false,
            owner: true,
            overlay: Overlay::new(0, 0),
            nested: None,
            recorder: None,
            scrubber: Scrubber::new([SECRET.to_owned()]),
            cancel: Default::default(),
        };
        Self { sandbox, addon, host, invocation }
    }

    fn terms(&self) -> Invocation {
        Invocation {
            overlay: Overlay::new(1 << 20, 10),
            cancel: Default::default(),
            ..self.invocation.clone()
        }
    }
}

/// Pooled wasmtime with fuel, epochs and WASI, and nothing of Alice's.
struct Bare(InstancePre<BareState>, wasmtime::component::ComponentExportIndex);

struct BareState(WasiCtx, ResourceTable);

impl WasiView for BareState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

#[derive(ComponentType, Lift, Debug)]
#[component(record)]
#[allow(dead_code, reason = "only a failed call shows them")]
struct BareFailure {
    code: String,
    message: String,
}

impl Bare {
    fn new(guest: &[u8]) -> Self {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_memories(64).total_stacks(64).linear_memory_keep_resident(2 << 20);
        pool.table_keep_resident(64 << 10).pagemap_scan(Enabled::Auto);
        let mut config = Config::new();
        config
            .consume_fuel(true)
            .epoch_interruption(true)
            .concurrency_support(false)
            .allocation_strategy(pool);
        let engine = Engine::new(&config).unwrap();
        let component = Component::new(&engine, guest).unwrap();
        // An echo uses none of its imports.
        let mut linker = Linker::new(&engine);
        linker.define_unknown_imports_as_traps(&component).unwrap();
        let tools = component.get_export_index(None, "alice:addon/tools@1.0.0");
        Self(
            linker.instantiate_pre(&component).unwrap(),
            component.get_export_index(tools.as_ref(), "call").unwrap(),
        )
    }

    async fn echo(&self, arguments: &str) -> String {
        let mut store =
            Store::new(self.0.engine(), BareState(WasiCtx::builder().build(), ResourceTable::new()));
        store.set_fuel(1 << 40).unwrap();
        store.set_epoch_deadline(1);
        let instance = self.0.instantiate_async(&mut store).await.unwrap();
        let call = instance.get_typed_func::<_, (Result<String, BareFailure>,)>(&mut store, self.1).unwrap();
        call.call_async(&mut store, ("rogue_echo", arguments)).await.unwrap().0.unwrap()
    }
}
