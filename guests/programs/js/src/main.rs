//! `js` runs JavaScript on QuickJS. What resembles Node is written in `lib/`, on the functions of `native`.

mod files;
mod loader;
mod native;
mod output;
mod time_zone;

use rquickjs::{CatchResultExt, Context, Ctx, Function, Object, Result, Runtime};

/// QuickJS measures only the stack in linear memory. Wasmtime's own stack grows many times as fast, and traps when
/// it is full, so this must stay well under the host's `max_wasm_stack`.
const MAX_STACK_BYTES: usize = 1536 << 10;

fn run(ctx: &Ctx) -> Result<()> {
    let start: Function = native::library(ctx.clone(), "start.cjs".into())?.get()?;
    let module = Object::new(ctx.clone())?;
    start.call::<_, ()>((module.clone(),))?;
    module.get::<_, Function>("exports")?.call((native::functions(ctx)?,))
}

fn main() -> Result<()> {
    alice_program::start();
    let runtime = Runtime::new()?;
    runtime.set_max_stack_size(MAX_STACK_BYTES);
    loader::install(&runtime);
    Context::full(&runtime)?.with(|ctx| {
        // The script's end, and its errors, exit from within.
        if let Err(error) = run(&ctx).catch(&ctx) {
            output::flush();
            eprintln!("js: {error}");
        }
        output::exit(1)
    })
}
