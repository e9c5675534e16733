//! Small components whose exports pass their arguments to an import, and return its answer.
//!
//! The interfaces have the types of WASI's own packages. An answer is written at address 16.

use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use crate::support::repository;

/// `world` is the inside of the world, and `module` the imports and functions of its core module.
fn component(mut resolve: Resolve, packages: &str, world: &str, module: &str) -> Vec<u8> {
    let wit = format!("package test:theirs; world theirs {{ {world} }} {packages}");
    let package = resolve.push_str("theirs.wit", &wit).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    let mut module = wat::parse_str(format!(
        r#"(module {module}
          (memory (export "memory") 1)
          (global $next (mut i32) (i32.const 1024))
          (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
            (global.get $next)
            (global.set $next (i32.and (i32.add (global.get $next) (i32.add (local.get 3) (i32.const 7))) (i32.const -8)))))"#
    ))
    .unwrap();
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    ComponentEncoder::default().module(&module).unwrap().validate(true).encode().unwrap()
}

fn wasi(package: &str) -> Resolve {
    let encoded = std::fs::read(repository().join(format!("guests/bundled/wasi/{package}.wasm"))).unwrap();
    wit_component::decode(&encoded).unwrap().resolve().clone()
}

pub fn config(interface: &str, version: &str) -> Vec<u8> {
    let name = format!("wasi:config/{interface}@{version}");
    let (get, get_all) = (
        "get: func(key: string) -> result<option<string>, error>;",
        "get-all: func() -> result<list<tuple<string, string>>, error>;",
    );
    component(
        Resolve::default(),
        &format!(
            "package wasi:config@{version} {{ interface {interface} {{
                variant error {{ upstream(string), io(string) }} {get} {get_all} }} }}"
        ),
        &format!("import {name}; use {name}.{{error}}; export {get} export {get_all}"),
        &format!(
            r#"(import "{name}" "get" (func $get (param i32 i32 i32)))
            (import "{name}" "get-all" (func $all (param i32)))
            (func (export "get") (param i32 i32) (result i32)
              (call $get (local.get 0) (local.get 1) (i32.const 16)) (i32.const 16))
            (func (export "get-all") (result i32) (call $all (i32.const 16)) (i32.const 16))"#
        ),
    )
}

/// It imports an early 0.2, and the files too, so that it can be granted them.
pub fn environment() -> Vec<u8> {
    component(
        wasi("filesystem"),
        "package wasi:cli@0.2.0 { interface environment { get-environment: func() -> list<tuple<string, string>>; } }",
        "import wasi:cli/environment@0.2.0; import wasi:filesystem/preopens@0.2.12;
         export variables: func() -> list<tuple<string, string>>; export first-length: func() -> u32;",
        r#"(import "wasi:cli/environment@0.2.0" "get-environment" (func $get (param i32)))
        (import "wasi:filesystem/preopens@0.2.12" "get-directories" (func (param i32)))
        (func (export "variables") (result i32) (call $get (i32.const 16)) (i32.const 16))
        (func (export "first-length") (result i32)
          (call $get (i32.const 16)) (i32.load offset=12 (i32.load (i32.const 16))))"#,
    )
}

/// A preview 1 command that prints its variables, each followed by a NUL.
pub fn program() -> Vec<u8> {
    wat::parse_str(
        r#"(module
        (import "wasi_snapshot_preview1" "environ_sizes_get" (func $sizes (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "environ_get" (func $get (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 1)
        (func (export "_start")
          (i32.store (i32.const 16) (i32.const 4096))
          (drop (call $sizes (i32.const 8) (i32.const 20)))
          (drop (call $get (i32.const 32) (i32.const 4096)))
          (drop (call $write (i32.const 1) (i32.const 16) (i32.const 1) (i32.const 8)))))"#,
    )
    .unwrap()
}

/// It is a program too, which logs `tea`.
pub fn logging(version: &str) -> Vec<u8> {
    let name = format!("wasi:logging/logging{version}");
    let signature = "func(level: level, context: string, message: string);";
    component(
        Resolve::default(),
        &format!(
            "package wasi:logging{version} {{ interface logging {{
                enum level {{ trace, debug, info, warn, error, critical }} log: {signature} }} }}
             package wasi:cli@0.2.3 {{ interface run {{ run: func() -> result; }} }}"
        ),
        &format!("import {name}; use {name}.{{level}}; export say: {signature} export wasi:cli/run@0.2.3;"),
        &format!(
            r#"(import "{name}" "log" (func $log (param i32 i32 i32 i32 i32)))
            (data (i32.const 16) "tea")
            (func (export "say") (param i32 i32 i32 i32 i32)
              (call $log (local.get 0) (local.get 1) (local.get 2) (local.get 3) (local.get 4)))
            (func (export "wasi:cli/run@0.2.3#run") (result i32)
              (call $log (i32.const 2) (i32.const 0) (i32.const 0) (i32.const 16) (i32.const 3)) (i32.const 0))"#
        ),
    )
}

const CAS_WIT: &str = "
    variant cas-error { store-error(error), cas-failed(cas) }
    resource cas {
        new: static func(bucket: borrow<bucket>, key: string) -> result<cas, error>;
        current: func() -> result<option<list<u8>>, error>;
    }
    swap: func(cas: cas, value: list<u8>) -> result<_, cas-error>;";

const CAS_IMPORTS: &str = r#"
    (import "wasi:keyvalue/atomics@0.2.0-draft2" "[static]cas.new" (func $cas (param i32 i32 i32 i32)))
    (import "wasi:keyvalue/atomics@0.2.0-draft2" "[method]cas.current" (func $current (param i32 i32)))
    (import "wasi:keyvalue/atomics@0.2.0-draft2" "swap" (func $swap (param i32 i32 i32 i32)))"#;

/// With `interfere`, it empties the value between the start of the swap and its end.
const SWAP_FAILS: &str = r#"
    (func (export "swap-fails") (param i32 i32 i32 i32 i32 i32) (param $interfere i32) (result i32)
      (call $open (local.get 0) (local.get 1) (i32.const 16))
      (call $cas (i32.load (i32.const 20)) (local.get 2) (local.get 3) (i32.const 48))
      (call $current (i32.load (i32.const 52)) (i32.const 80))
      (if (local.get $interfere) (then
        (call $set (i32.load (i32.const 20)) (local.get 2) (local.get 3) (i32.const 0) (i32.const 0) (i32.const 80))))
      (call $swap (i32.load (i32.const 52)) (local.get 4) (local.get 5) (i32.const 80))
      (i32.load8_u (i32.const 80)))"#;

/// Each export first opens the bucket that its first argument names.
pub fn keyvalue(version: &str) -> Vec<u8> {
    let is_second = version.ends_with('2');
    let (cursor, cursor_types, count, many) = match is_second {
        true => ("string", "i32 i32 i32", "s64", "tuple<string, option<list<u8>>>"),
        false => ("u64", "i32 i64", "u64", "option<tuple<string, list<u8>>>"),
    };
    let (cursor, delta) = (format!("cursor: option<{cursor}>"), format!("key: string, delta: {count}"));
    let (many, entries) = (format!("list<{many}>"), "entries: list<tuple<string, list<u8>>>");
    // The export, the interface and name of the import, their parameters, those in core types, and the answer.
    let functions = [
        ("get", "store", "get", "key: string", "i32 i32", "option<list<u8>>"),
        ("set", "store", "set", "key: string, value: list<u8>", "i32 i32 i32 i32", "_"),
        ("delete", "store", "delete", "key: string", "i32 i32", "_"),
        ("exists", "store", "exists", "key: string", "i32 i32", "bool"),
        ("keys", "store", "list-keys", &cursor, cursor_types, "key-response"),
        ("increment", "atomics", "increment", &delta, "i32 i32 i64", count),
        ("get-many", "batch", "get-many", "keys: list<string>", "i32 i32", &many),
        ("set-many", "batch", "set-many", entries, "i32 i32", "_"),
        ("delete-many", "batch", "delete-many", "keys: list<string>", "i32 i32", "_"),
    ];
    let declared = |wanted: &str, first: &str| -> String {
        let own = functions.iter().filter(|function| function.1 == wanted);
        own.map(|(_, _, name, params, _, ok)| {
            format!("{name}: func({first}{params}) -> result<{ok}, error>;")
        })
        .collect()
    };
    let if_second = |text: &'static str| if is_second { text } else { "" };
    let (methods, cas) = (declared("store", ""), if_second(CAS_WIT));
    let [atomics, batch] = ["atomics", "batch"].map(|name| declared(name, "bucket: borrow<bucket>, "));
    let package = format!(
        "package wasi:keyvalue@{version} {{
            interface store {{
                variant error {{ no-such-store, access-denied, other(string) }}
                record key-response {{ keys: list<string>, {cursor} }}
                open: func(identifier: string) -> result<bucket, error>;
                resource bucket {{ {methods} }}
            }}
            interface atomics {{ use store.{{bucket, error}}; {atomics} {cas} }}
            interface batch {{ use store.{{bucket, error}}; {batch} }}
        }}"
    );

    let store = format!("wasi:keyvalue/store@{version}");
    let mut world = format!(
        "import {store}; import wasi:keyvalue/atomics@{version}; import wasi:keyvalue/batch@{version};
         use {store}.{{error, key-response}};"
    );
    world += if_second(
        "export swap-fails: func(bucket: string, key: string, value: list<u8>, interfere: bool) -> bool;",
    );
    let mut imports =
        format!(r#"(import "{store}" "open" (func $open (param i32 i32 i32)))"#) + if_second(CAS_IMPORTS);
    let mut bodies = if_second(SWAP_FAILS).to_owned();
    for (export, interface, name, params, types, ok) in functions {
        let method = if interface == "store" { "[method]bucket." } else { "" };
        let passed: String =
            (0..types.split(' ').count()).map(|at| format!("(local.get {})", at + 2)).collect();
        world += &format!("export {export}: func(bucket: string, {params}) -> result<{ok}, error>;");
        imports += &format!(
            r#"(import "wasi:keyvalue/{interface}@{version}" "{method}{name}" (func ${export} (param i32 {types} i32)))"#
        );
        bodies += &format!(
            r#"(func (export "{export}") (param i32 i32 {types}) (result i32)
              (call $open (local.get 0) (local.get 1) (i32.const 16))
              (if (i32.eqz (i32.load8_u (i32.const 16)))
                (then (call ${export} (i32.load (i32.const 20)) {passed} (i32.const 16))))
              (i32.const 16))"#
        );
    }
    component(Resolve::default(), &package, &world, &(imports + &bodies))
}

/// It has a world of its own, and imports one of Alice's interfaces.
pub fn with_alices_store() -> Vec<u8> {
    let mut resolve = Resolve::default();
    resolve.push_dir(repository().join("wit")).unwrap();
    component(
        resolve,
        "",
        "import alice:addon/store@1.1.0; use alice:addon/types@1.1.0.{failure};
         export keys: func() -> result<list<string>, failure>;",
        r#"(import "alice:addon/store@1.1.0" "keys" (func $keys (param i32 i32 i32)))
        (func (export "keys") (result i32) (call $keys (i32.const 0) (i32.const 0) (i32.const 16)) (i32.const 16))"#,
    )
}

/// It answers with the request's path, and with the status 405 unless the method is GET.
pub fn server() -> Vec<u8> {
    let types = "wasi:http/types@0.2.12";
    component(
        wasi("http"),
        "",
        "export wasi:http/incoming-handler@0.2.12;",
        &format!(
            r#"(import "{types}" "[constructor]fields" (func $fields (result i32)))
            (import "{types}" "[constructor]outgoing-response" (func $response (param i32) (result i32)))
            (import "{types}" "[method]incoming-request.method" (func $method (param i32 i32)))
            (import "{types}" "[method]incoming-request.path-with-query" (func $path (param i32 i32)))
            (import "{types}" "[method]outgoing-response.set-status-code" (func $status (param i32 i32) (result i32)))
            (import "{types}" "[method]outgoing-response.body" (func $body (param i32 i32)))
            (import "{types}" "[static]response-outparam.set" (func $respond (param i32 i32 i32 i32 i64 i32 i32 i32 i32)))
            (import "{types}" "[method]outgoing-body.write" (func $stream (param i32 i32)))
            (import "{types}" "[static]outgoing-body.finish" (func $finish (param i32 i32 i32 i32)))
            (import "wasi:io/streams@0.2.12" "[method]output-stream.blocking-write-and-flush" (func $write (param i32 i32 i32 i32)))
            (import "wasi:io/streams@0.2.12" "[resource-drop]output-stream" (func $close (param i32)))
            (func (export "wasi:http/incoming-handler@0.2.12#handle") (param $request i32) (param $out i32) (local $response i32)
              (local.set $response (call $response (call $fields)))
              (call $method (local.get $request) (i32.const 16))
              (if (i32.load8_u (i32.const 16)) (then (drop (call $status (local.get $response) (i32.const 405)))))
              (call $path (local.get $request) (i32.const 16))
              (call $body (local.get $response) (i32.const 32))
              (call $respond (local.get $out) (i32.const 0) (local.get $response)
                (i32.const 0) (i64.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))
              (call $stream (i32.load (i32.const 36)) (i32.const 48))
              (call $write (i32.load (i32.const 52)) (i32.load (i32.const 20)) (i32.load (i32.const 24)) (i32.const 64))
              (call $close (i32.load (i32.const 52)))
              (call $finish (i32.load (i32.const 36)) (i32.const 0) (i32.const 0) (i32.const 64)))"#
        ),
    )
}
