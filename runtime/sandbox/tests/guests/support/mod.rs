//! A sandbox with a component in it, and ways to call that.

mod host;
mod servers;
mod text;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::{Duration, Instant};

use alice_documents::{Health, ToolOutput};
use alice_sandbox::{
    Addon, Authority, CallError, Excludes, Grants, Invocation, Limits, Mount, Overlay, Report, Sandbox,
    SandboxOptions, Scrubber, Secret, Slots, compile_child,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinHandle;

pub use self::host::{Feed, TestHost};
pub use self::servers::Server;
pub use self::text::{Tiny, component};

pub const SECRET: &str = "hunter2-correct-horse";
pub const MIB: u64 = 1 << 20;

/// Started with the compiler's environment, this test is the compiler.
#[test]
fn the_compiler_refuses_to_run_by_hand() {
    let code = compile_child();
    if std::env::var_os("ALICE_COMPILE_TO").is_some() {
        std::process::exit((0..=255).find(|&number| ExitCode::from(number) == code).unwrap().into());
    }
    assert_eq!(code, ExitCode::FAILURE);
}

fn this_test(name: &str) -> Vec<OsString> {
    vec![std::env::current_exe().unwrap().into(), "--exact".into(), name.into(), "--nocapture".into()]
}

/// Runs the calling test again in a process of its own, after the shell command `setup`.
/// It is true in that process.
pub fn alone(setup: &str) -> bool {
    if std::env::var_os("ALICE_TEST_ALONE").is_some() {
        return true;
    }
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("{setup} && exec \"$0\" \"$@\"")).env("ALICE_TEST_ALONE", "1");
    let output = shell.args(this_test(std::thread::current().name().unwrap())).output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    false
}

/// The cache is shared by all tests and runs, so that each component is compiled once.
pub fn options() -> SandboxOptions {
    SandboxOptions {
        cache_dir: Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled"),
        compiler: this_test("support::the_compiler_refuses_to_run_by_hand"),
        slots: Slots::default(),
        max_memory: Limits::default().memory,
    }
}

pub fn sandbox() -> Sandbox {
    Sandbox::new(options()).unwrap()
}

pub fn built(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../target/test-guests/{name}.wasm", env!("CARGO_MANIFEST_DIR")))
        .unwrap_or_else(|cause| panic!("cannot read {name}.wasm ({cause}); run scripts/test-guests"))
}

/// Change the fields, then call. Nothing is granted at first.
#[derive(Clone)]
pub struct Rig {
    pub sandbox: Sandbox,
    pub addon: Arc<Addon>,
    pub host: Arc<TestHost>,
    pub name: &'static str,
    pub requested: Grants,
    pub granted: Grants,
    pub secrets: Vec<Secret>,
    pub limits: Limits,
    pub settings: Value,
    pub read_only: bool,
    pub owner: bool,
    /// Holds the mount, `workspace`.
    pub home: Arc<TempDir>,
}

impl Rig {
    pub async fn rogue() -> Self {
        Self::of(sandbox(), built("rogue")).await
    }

    pub async fn pack() -> Self {
        let rig = Self::of(sandbox(), built("rogue-pack")).await;
        Self { requested: rig.addon.manifest.connector.clone().unwrap().capabilities.unwrap(), ..rig }
    }

    pub async fn with_slots(running: u32, waiting: u32, owner_reserve: u32) -> Self {
        let slots = Slots { connectors: 1, running, waiting, owner_reserve };
        Self::of(Sandbox::new(SandboxOptions { slots, ..options() }).unwrap(), built("rogue-pack")).await
    }

    pub async fn of(sandbox: Sandbox, bytes: Vec<u8>) -> Self {
        let addon = sandbox.load(bytes.into(), None).await.unwrap();
        let home = TempDir::new().unwrap();
        std::fs::create_dir(home.path().join("workspace")).unwrap();
        Self {
            host: TestHost::new(sandbox.clone(), addon.clone()),
            name: "rogue",
            requested: addon.manifest.capabilities.clone(),
            granted: Grants::default(),
            secrets: Vec::new(),
            limits: Limits::default(),
            settings: json!({}),
            read_only: false,
            owner: false,
            home: Arc::new(home),
            sandbox,
            addon,
        }
    }

    pub fn granting(&self, grants: Value) -> Self {
        Self { granted: serde_json::from_value(grants).unwrap(), ..self.clone() }
    }

    pub fn limited(&self, change: impl FnOnce(&mut Limits)) -> Self {
        let mut rig = self.clone();
        change(&mut rig.limits);
        rig
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        self.home.path().join("workspace").join(inside)
    }

    pub fn invocation(&self) -> Invocation {
        let authority = Authority::new(self.name, &self.requested, &self.granted, self.secrets.clone());
        let exclude = Excludes::new(&[".env".to_owned()], &[]).unwrap();
        let invocation = Invocation {
            name: self.name.into(),
            authority: Arc::new(authority.unwrap()),
            limits: self.limits.clone(),
            settings: Arc::new(self.settings.clone()),
            variables: Arc::default(),
            context: Default::default(),
            mounts: vec![Mount {
                name: "workspace".to_owned(),
                root: self.path(""),
                writable: true,
                exclude,
                ..Mount::default()
            }],
            read_only: self.read_only,
            owner: self.owner,
            overlay: Overlay::new(self.limits.staged_bytes, self.limits.staged_files),
            nested: None,
            recorder: None,
            scrubber: Scrubber::new([SECRET.to_owned()]),
            cancel: Default::default(),
        };
        *self.host.caller.lock() = Some(invocation.clone());
        invocation
    }

    pub async fn health(&self) -> Result<Health, CallError> {
        self.sandbox.health(&self.addon, self.invocation(), self.host.clone()).await.result
    }

    /// Starts `rogue_TOOL`.
    pub fn start_with(
        &self,
        invocation: Invocation,
        tool: &str,
        arguments: Value,
    ) -> JoinHandle<Report<ToolOutput>> {
        let (rig, tool) = (self.clone(), format!("rogue_{tool}"));
        tokio::spawn(async move {
            rig.sandbox.call_tool(&rig.addon, invocation, rig.host.clone(), &tool, &arguments).await
        })
    }

    pub fn start(&self, tool: &str, arguments: Value) -> JoinHandle<Report<ToolOutput>> {
        self.start_with(self.invocation(), tool, arguments)
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Report<ToolOutput> {
        soon(self.start(tool, arguments)).await.unwrap()
    }

    /// Also returns what the call staged.
    pub async fn stage(
        &self,
        tool: &str,
        arguments: Value,
    ) -> (Report<ToolOutput>, alice_sandbox::ChangeSet) {
        let invocation = self.invocation();
        let overlay = invocation.overlay.clone();
        let report = soon(self.start_with(invocation, tool, arguments)).await.unwrap();
        (report, overlay.changes().unwrap())
    }

    pub async fn text(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments).await.result.unwrap().text
    }

    /// The error of a call that must fail, after checking that the next call works.
    pub async fn error(&self, tool: &str, arguments: Value) -> CallError {
        let error = self.call(tool, arguments).await.result.unwrap_err();
        self.still_works().await;
        error
    }

    /// Checks that a call fails with a denial that says `remedy`, in the report and in the error.
    pub async fn denied(&self, tool: &str, arguments: Value, remedy: &str) {
        let report = self.call(tool, arguments.clone()).await;
        let Err(CallError::Failed(failure)) = &report.result else { panic!("{arguments}: {report:?}") };
        assert!(
            report.denials.iter().any(|denial| denial.remedy.contains(remedy)),
            "{arguments}: {report:?}"
        );
        assert_eq!(failure.message.matches(remedy).count(), 1, "{arguments}: {failure}");
        self.still_works().await;
    }

    pub async fn still_works(&self) {
        let rig = self.limited(|limits| *limits = Limits::default());
        assert_eq!(rig.text("echo", json!({ "text": "alive" })).await, "alive");
    }

    /// Starts a call that says when it is running, and then does `then` for ever.
    pub async fn occupy(&self, then: &str) -> JoinHandle<Report<ToolOutput>> {
        let rig = self.granting(json!({ "store": true })).limited(|limits| {
            (limits.fuel, limits.timeout) = (u64::MAX, Duration::from_secs(120));
        });
        let before = self.host.asked().len();
        let call = rig.start("use", json!({ "import": "store.get", "then": then }));
        until(|| self.host.asked().len() > before).await;
        call
    }
}

pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("it hung")
}

pub async fn until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

#[track_caller]
pub fn says(said: impl ToString, part: &str) {
    let said = said.to_string();
    assert!(said.contains(part), "{part:?} is not in {said:?}");
}
