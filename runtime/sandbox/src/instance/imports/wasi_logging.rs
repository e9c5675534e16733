//! `wasi:logging`: each message is a line of standard error, which for a tool is its log. It needs no grant.

use bytes::Bytes;
use wasmtime::component::{ComponentType, Lift, Linker};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::cli::StdoutStream;

use super::State;

/// Components from before the package had a version are still in use.
const INTERFACES: [&str; 2] = ["wasi:logging/logging@0.1.0-draft", "wasi:logging/logging"];
const MAX_WRITE_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, Debug, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "only guests make these")]
enum Level {
    #[component(name = "trace")]
    Trace,
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warn")]
    Warn,
    #[component(name = "error")]
    Error,
    #[component(name = "critical")]
    Critical,
}

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    for name in INTERFACES {
        linker.instance(name)?.func_wrap_async(
            "log",
            |store: StoreContextMut<State>, (level, context, message): (Level, String, String)| {
                let State { call, environment, .. } = store.data();
                let mut stderr = match call.launch() {
                    Some(launch) => launch.stderr(&environment.log).p2_stream(),
                    None => environment.log.p2_stream(),
                };
                let level = format!("{level:?}").to_uppercase();
                let gap = if context.is_empty() { "" } else { " " };
                let line = format!("{level}{gap}{context}: {message}\n");
                Box::new(async move {
                    for piece in line.as_bytes().chunks(MAX_WRITE_BYTES) {
                        stderr.blocking_write_and_flush(Bytes::copy_from_slice(piece)).await?;
                        // Writing costs no fuel, so a long message must let the timeout fire.
                        tokio::task::yield_now().await;
                    }
                    Ok(())
                })
            },
        )?;
    }
    Ok(())
}
