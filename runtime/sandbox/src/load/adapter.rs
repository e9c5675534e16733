//! Makes a component of a preview 1 command that also imports interfaces, with wasmtime's adapter.

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW1, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as ADAPTER,
};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ImportSection, Module, RawSection};
use wasmparser::{Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

const EXIT: &str = "wasi:cli/exit@0.2.12";
/// The module name under which `arguments.wat` is imported.
const ARGUMENTS: &str = "arguments";
const CLI_WIT: &str = "
    package wasi:cli@0.2.12;
    interface exit { exit-with-code: func(status-code: u8); }
    interface environment {
        get-environment: func() -> list<tuple<string, string>>;
        get-arguments: func() -> list<string>;
    }
    world mended { import exit; import environment; }";

/// Whether the module carries the types of interfaces, as `wit-bindgen` leaves them.
pub(super) fn is_needed(module: &[u8]) -> bool {
    let mut payloads = Parser::new(0).parse_all(module).map_while(Result::ok);
    payloads.any(|payload| matches!(payload, Payload::CustomSection(found) if found.name().starts_with("component-type")))
}

pub(super) fn adapt(module: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let mut module = redirect_imports(module)?;
    let mut arguments = wat::parse_str(include_str!("arguments.wat"))?;
    let mut encode = || {
        let mut resolve = Resolve::default();
        let package = resolve.push_str("cli.wit", CLI_WIT)?;
        let world = resolve.select_world(&[package], None)?;
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
        embed_component_metadata(&mut arguments, &resolve, world, StringEncoding::UTF8)?;
        let encoder = ComponentEncoder::default().module(&module)?;
        encoder.adapter(PREVIEW1, ADAPTER)?.adapter(ARGUMENTS, &arguments)?.encode()
    };
    encode().map_err(|cause| wasmtime::Error::msg(format!("{cause:#}")))
}

/// Takes from the adapter what it does badly: it turns every exit status but 0 into 1, and has little room
/// for arguments.
fn redirect_imports(module: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let mut changed = Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        if let Payload::ImportSection(section) = payload {
            let mut imports = ImportSection::new();
            for import in section.into_imports() {
                let import = import?;
                let (from, name) = match (import.module, import.name) {
                    (PREVIEW1, "proc_exit") => (EXIT, "exit-with-code"),
                    (PREVIEW1, name) if name.starts_with("args_") || name.starts_with("environ_") => {
                        (ARGUMENTS, name)
                    }
                    other => other,
                };
                imports.import(from, name, RoundtripReencoder.entity_type(import.ty)?);
            }
            changed.section(&imports);
        } else if let Some((id, range)) = payload.as_section() {
            changed.section(&RawSection { id, data: &module[range] });
        }
    }
    Ok(changed.finish())
}
