//! The functions that `lib/` is built on. `lib/native.d.cts` describes them.

use std::collections::HashMap;
use std::time::Duration;
use std::{env, thread};

use rquickjs::context::EvalOptions;
use rquickjs::convert::List;
use rquickjs::function::Func;
use rquickjs::promise::PromiseState;
use rquickjs::{Ctx, Exception, Object, Promise, Result, TypedArray, Value};
use url::{Url, quirks};

use crate::{files, loader, output};

macro_rules! library {
    ($($name:literal)*) => { &[$((concat!($name, ".cjs"), include_str!(concat!("../lib/", $name, ".cjs")))),*] };
}

const LIBRARY: &[(&str, &str)] = library! {
    "absent" "assert" "buffer" "clone" "console" "equal" "events" "fs" "inspect" "layout" "locale" "loop" "main"
    "modules" "os" "path" "process" "readline" "start" "streams" "table" "text" "url" "util"
};

pub fn functions<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let native = Object::new(ctx.clone())?;
    native.set("argv", env::args().collect::<Vec<_>>())?;
    native.set("env", env::vars().collect::<HashMap<_, _>>())?;
    native.set("library", Func::from(library))?;
    native.set("evaluate", Func::from(evaluate))?;
    native.set("setHooks", Func::from(loader::set_hooks))?;
    native.set("runJobs", Func::from(run_jobs))?;
    native.set("promiseState", Func::from(promise_state))?;
    native.set("sleep", Func::from(sleep))?;
    native.set("exit", Func::from(|status: u8| -> () { output::exit(status) }))?;
    native.set("encode", Func::from(encode))?;
    native.set("decode", Func::from(decode))?;
    native.set("random", Func::from(random))?;
    native.set("parseUrl", Func::from(parse_url))?;
    native.set("invoke", Func::from(invoke))?;
    files::add_to(&native)?;
    Ok(native)
}

/// One file of `lib/` as a function, so that only the files that a script uses are parsed.
pub fn library(ctx: Ctx<'_>, name: String) -> Result<Value<'_>> {
    let (_, source) = LIBRARY.iter().find(|(known, _)| *known == name).ok_or(rquickjs::Error::Unknown)?;
    evaluate(
        ctx,
        format!("(function (module, require) {{'use strict';{source}\n}})"),
        format!("js:{name}"),
        false,
    )
}

fn evaluate(ctx: Ctx<'_>, source: String, name: String, may_await: bool) -> Result<Value<'_>> {
    let mut options = EvalOptions::default();
    (options.strict, options.promise, options.filename) = (false, may_await, Some(name));
    ctx.eval_with_options(source, options)
}

fn run_jobs(ctx: Ctx) -> Result<()> {
    ctx.drain_jobs().map_err(|error| Exception::throw_message(&ctx, &error.to_string()))
}

fn promise_state<'js>(ctx: Ctx<'js>, promise: Promise<'js>) -> List<(&'static str, Value<'js>)> {
    let state = match promise.state() {
        PromiseState::Pending => return List(("pending", Value::new_undefined(ctx))),
        PromiseState::Resolved => "fulfilled",
        PromiseState::Rejected => "rejected",
    };
    // `Promise::result` would count a rejection as handled.
    // SAFETY: the promise is alive and of this context, and the call returns a value that we then own.
    let value = unsafe {
        let raw = rquickjs::qjs::JS_PromiseResult(ctx.as_raw().as_ptr(), promise.as_raw());
        Value::from_raw(ctx, raw)
    };
    List((state, value))
}

fn sleep(milliseconds: f64) {
    output::flush();
    thread::sleep(Duration::try_from_secs_f64(milliseconds / 1000.0).unwrap_or_default());
}

/// Runs `read` on an array's bytes. It must not run JavaScript.
pub fn with_bytes<T>(array: &TypedArray<u8>, read: impl FnOnce(&[u8]) -> T) -> T {
    // SAFETY: only JavaScript could change or detach the array meanwhile.
    read(unsafe { array.as_bytes() }.unwrap_or_default())
}

fn encode(ctx: Ctx<'_>, text: String) -> Result<TypedArray<'_, u8>> {
    TypedArray::new_copy(ctx, text)
}

fn decode<'js>(
    ctx: Ctx<'js>,
    bytes: TypedArray<'js, u8>,
    is_strict: bool,
) -> Result<Option<rquickjs::String<'js>>> {
    with_bytes(&bytes, |bytes| match str::from_utf8(bytes) {
        Ok(text) => rquickjs::String::from_str(ctx, text).map(Some),
        Err(_) if is_strict => Ok(None),
        Err(_) => rquickjs::String::from_str(ctx, &String::from_utf8_lossy(bytes)).map(Some),
    })
}

fn random(ctx: Ctx<'_>, length: u32) -> Result<TypedArray<'_, u8>> {
    let mut bytes = vec![0; length as usize];
    getrandom::fill(&mut bytes).map_err(|error| Exception::throw_message(&ctx, &error.to_string()))?;
    TypedArray::new_copy(ctx, bytes)
}

/// The parts of an address after one of them is set, or `None` if it is no URL. The empty name sets nothing.
fn parse_url(
    address: String,
    base: Option<String>,
    part: String,
    value: String,
) -> Option<HashMap<&'static str, String>> {
    let base = base.map(|base| Url::parse(&base)).transpose().ok()?;
    let mut url = Url::options().base_url(base.as_ref()).parse(&address).ok()?;
    // The standard says to ignore a value that does not fit.
    match part.as_str() {
        "protocol" => _ = quirks::set_protocol(&mut url, &value),
        "username" => _ = quirks::set_username(&mut url, &value),
        "password" => _ = quirks::set_password(&mut url, &value),
        "host" => _ = quirks::set_host(&mut url, &value),
        "hostname" => _ = quirks::set_hostname(&mut url, &value),
        "port" => _ = quirks::set_port(&mut url, &value),
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => {}
    }
    let parts = [
        ("href", quirks::href(&url)),
        ("origin", &quirks::origin(&url)),
        ("protocol", quirks::protocol(&url)),
        ("username", quirks::username(&url)),
        ("password", quirks::password(&url)),
        ("host", quirks::host(&url)),
        ("hostname", quirks::hostname(&url)),
        ("port", quirks::port(&url)),
        ("pathname", quirks::pathname(&url)),
        ("search", quirks::search(&url)),
        ("hash", quirks::hash(&url)),
    ];
    Some(parts.into_iter().map(|(name, text)| (name, text.to_owned())).collect())
}

/// An error that has a `code`, as Node's have.
pub fn coded_error(ctx: &Ctx, code: &str, message: &str) -> rquickjs::Error {
    let error = Exception::from_message(ctx.clone(), message)
        .and_then(|error| error.set("code", code).map(|()| error));
    error.map_or_else(|failure| failure, Exception::throw)
}

fn invoke(ctx: Ctx, tool: String, arguments: String) -> Result<String> {
    output::flush();
    alice_program::wit::catalog::invoke(&tool, &arguments)
        .map_err(|failure| coded_error(&ctx, &failure.code, &failure.message))
}
