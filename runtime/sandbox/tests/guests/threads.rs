//! Slots, the pool and the ticker.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use alice_sandbox::{CallError, Invocation};
use futures_util::FutureExt;
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;

use crate::support::{MIB, Rig, Tiny, alone, sandbox, soon};

/// A tick that falls into no call.
const NEVER: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn a_call_waits_for_a_slot_and_the_owner_has_a_reserve() {
    let rig = Rig::with_slots(1, 0, 1).await;
    let hog = rig.occupy("sleep").await;
    let hasty = rig.limited(|limits| limits.timeout = Duration::from_millis(100));
    assert_eq!(
        hasty.call("echo", json!({ "text": "" })).await.result,
        Err(CallError::Busy { slots: "running calls" })
    );

    let queued = rig.start("echo", json!({ "text": "at last" }));
    Rig { owner: true, ..rig.clone() }.still_works().await;
    assert!(
        rig.sandbox.health(&rig.addon, rig.invocation()).await.result.is_ok(),
        "connectors have their own"
    );
    assert!(!queued.is_finished());
    hog.abort();
    assert_eq!(soon(queued).await.unwrap().result.unwrap().text, "at last");
}

#[tokio::test]
async fn many_more_calls_than_slots_all_finish() {
    let rig = Rig::with_slots(2, 0, 0).await;
    let calls: Vec<_> =
        (0..200).map(|number| rig.start("echo", json!({ "text": number.to_string() }))).collect();
    for (number, call) in calls.into_iter().enumerate() {
        assert_eq!(soon(call).await.unwrap().result.unwrap().text, number.to_string());
    }
}

#[tokio::test]
async fn a_thread_finishes_a_short_call_itself_only_if_it_is_lent() {
    let rig = Rig::with_tick(NEVER).await;
    let (ran_on, arguments) = (Arc::new(parking_lot::Mutex::new(Vec::new())), json!({}));
    let call = || {
        let (ran_on, usual) = (ran_on.clone(), rig.invocation().context);
        let context = Arc::new(move || {
            ran_on.lock().push(std::thread::current().id());
            usual()
        });
        let invocation = Invocation { context, ..rig.invocation() };
        rig.sandbox.call_tool(&rig.addon, invocation, "rogue_context", &arguments)
    };
    soon(call()).await.result.unwrap();
    alice_sandbox::lend_this_thread();
    call().now_or_never().expect("it moved away").result.unwrap();
    let here = std::thread::current().id();
    assert_eq!(ran_on.lock().iter().map(|thread| *thread == here).collect::<Vec<_>>(), [false, true]);
}

#[tokio::test]
async fn a_lent_thread_is_not_held_by_a_spinning_call() {
    let rig = Rig::rogue().await;
    alice_sandbox::lend_this_thread();
    let spinning = rig.occupy("spin").await;
    let hasty = rig.limited(|limits| (limits.fuel, limits.timeout) = (u64::MAX, Duration::from_millis(50)));
    assert_eq!(hasty.error("spin", json!({})).await.code(), "timeout");
    rig.sandbox.kill_switch().engage(None);
    assert_eq!(soon(spinning).await.unwrap().result, Err(CallError::Killed));
}

#[tokio::test]
async fn a_lent_thread_resets_an_instance_after_its_caller_has_gone_on_unless_it_left_something_open() {
    let rig = Rig::with_tick(NEVER).await;
    let agents = tokio::runtime::Builder::new_multi_thread().build().unwrap();
    let (switch, mut lingered) = (rig.sandbox.kill_switch(), Vec::new());
    for left_open in [0, 1] {
        alice_sandbox::lend_this_thread();
        let arguments = json!({ "count": left_open });
        let ended = {
            // As the agent does, for a call that comes from `alice mcp`.
            let _entered = agents.enter();
            rig.sandbox.call_tool(&rig.addon, rig.invocation(), "rogue_hoard", &arguments).now_or_never()
        };
        assert_eq!(ended.expect("it moved away").result.unwrap().text, "hoarded");
        lingered.push(switch.running());
        soon(switch.stopped(None)).await;
    }
    agents.shutdown_background();
    assert_eq!(lingered, [1, 0]);
}

#[tokio::test]
async fn spinning_calls_get_little_of_a_lent_thread() {
    let rig = Rig::rogue().await.limited(|limits| limits.fuel = u64::MAX);
    let (arguments, began) = (json!({}), Instant::now());
    // In processor time, since other tests take the cores too.
    let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    alice_sandbox::lend_this_thread();
    let is_long = |_: &u32| {
        let (invocation, before) = (rig.invocation(), used());
        assert!(
            rig.sandbox.call_tool(&rig.addon, invocation, "rogue_spin", &arguments).now_or_never().is_none()
        );
        used() - before > Duration::from_micros(800)
    };
    let long = (0..300).filter(is_long).count() as u32;
    assert!(long <= 3 + began.elapsed().as_millis() as u32 / 4, "{long} in {:?}", began.elapsed());
}

#[test]
fn a_runtime_goes_on_while_calls_are_stuck_in_the_host() {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime
        .enable_all()
        .worker_threads(2)
        .thread_name("lent")
        .on_thread_start(alice_sandbox::lend_this_thread);
    let runtime = runtime.build().unwrap();
    let rig = runtime.block_on(Rig::with_tick(Duration::from_millis(100)));
    let (stuck, gate) = (Arc::new(AtomicU32::new(0)), Arc::new(parking_lot::RwLock::new(())));
    let closed = gate.write();
    let start_caller = || {
        let (rig, stuck, gate) = (rig.clone(), stuck.clone(), gate.clone());
        let context = Arc::new(move || {
            if std::thread::current().name() == Some("lent") {
                stuck.fetch_add(1, Ordering::SeqCst);
                drop(gate.try_read_for(Duration::from_secs(5)));
            }
            json!({})
        });
        runtime.spawn(async move {
            loop {
                // The thread that the timer wakes is the one that watches the timers.
                tokio::time::sleep(Duration::from_millis(10)).await;
                let invocation = Invocation { context: context.clone(), ..rig.invocation() };
                rig.sandbox.call_tool(&rig.addon, invocation, "rogue_context", &json!({})).await;
            }
        })
    };
    start_caller();
    let began = Instant::now();
    while stuck.load(Ordering::SeqCst) == 0 {
        assert!(began.elapsed() < Duration::from_secs(60), "no call ran on a lent thread");
        std::thread::sleep(Duration::from_millis(50));
    }
    for _ in 0..2 {
        let began = Instant::now();
        runtime.block_on(async { tokio::time::sleep(Duration::from_millis(400)).await });
        assert!(began.elapsed() < Duration::from_secs(2), "its timers stood still");
        start_caller();
    }
    assert_eq!(stuck.load(Ordering::SeqCst), 1);
    drop(closed);
}

#[tokio::test]
async fn every_call_gets_a_fresh_instance() {
    // The answer counts the calls that its memory has seen.
    let code = "(i32.store8 (i32.const 8) (i32.add (i32.load8_u (i32.const 8)) (i32.const 1)))";
    let rig = Rig::of(sandbox(), Tiny { code, ..Tiny::health("0") }.addon()).await;
    assert!(rig.sandbox.is_pooled());
    for _ in 0..3 {
        assert_eq!(rig.sandbox.health(&rig.addon, rig.invocation()).await.result, Ok(json!(1)));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn without_address_space_for_the_pool_calls_still_run_under_their_limits() {
    if alone("ulimit -v 3000000") {
        let rig = Rig::rogue().await.limited(|limits| limits.memory = 16 * MIB);
        assert!(!rig.sandbox.is_pooled());
        assert_eq!(rig.text("grow", json!({ "mib": 8 })).await, "grew");
        assert_eq!(rig.error("grow", json!({ "mib": 32 })).await.code(), "out-of-memory");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_ticker_sleeps_while_no_guest_runs() {
    async fn wakes_in_a_while() -> u64 {
        let read = |task: &std::path::Path| std::fs::read_to_string(task.join("status")).ok();
        let wakes = || {
            let mut tasks =
                std::fs::read_dir("/proc/self/task").unwrap().filter_map(|task| read(&task.ok()?.path()));
            let status = tasks.find(|status| status.contains("alice-epoch")).unwrap();
            let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
            count.unwrap().trim().parse::<u64>().unwrap()
        };
        let before = wakes();
        tokio::time::sleep(Duration::from_millis(500)).await;
        wakes() - before
    }

    if alone("true") {
        let rig = Rig::rogue().await;
        let _waiting = rig.occupy("sleep").await;
        assert!(wakes_in_a_while().await < 10);
        let _spinning = rig.occupy("spin").await;
        assert!(wakes_in_a_while().await > 20);
    }
}
