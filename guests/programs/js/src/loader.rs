//! Passes the engine's questions about modules, and its rejected promises, to the hooks that `lib/` sets.

use std::cell::RefCell;

use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Error, Function, Module, Object, Persistent, Result, Runtime};

thread_local! {
    static HOOKS: RefCell<Option<Persistent<Object<'static>>>> = const { RefCell::new(None) };
}

pub fn set_hooks<'js>(ctx: Ctx<'js>, hooks: Object<'js>) {
    HOOKS.set(Some(Persistent::save(&ctx, hooks)));
}

fn hook<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Function<'js>> {
    HOOKS.with_borrow(Clone::clone).ok_or(Error::Unknown)?.restore(ctx)?.get(name)
}

pub fn install(runtime: &Runtime) {
    runtime.set_loader(Hooks, Hooks);
    runtime.set_host_promise_rejection_tracker(Some(Box::new(|ctx, promise, reason, is_handled| {
        if hook(&ctx, "rejected").and_then(|hook| hook.call::<_, ()>((promise, reason, is_handled))).is_err()
        {
            // Only a full stack makes the hook fail, and that error reaches the script by itself.
            ctx.catch();
        }
    })));
}

struct Hooks;

impl Resolver for Hooks {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        hook(ctx, "resolve")?.call((base, name))
    }
}

impl Loader for Hooks {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        let source: String = hook(ctx, "source")?.call((name,))?;
        let module = Module::declare(ctx.clone(), name, source)?;
        hook(ctx, "describe")?.call::<_, ()>((name, module.meta()?))?;
        Ok(module)
    }
}
