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
const EXIT_WIT: &str = "
    package wasi:cli@0.2.12;
    interface exit { exit-with-code: func(status-code: u8); }
    world exits { import exit; }";

/// Whether the module carries the types of interfaces, as `wit-bindgen` leaves them.
pub(super) fn is_needed(module: &[u8]) -> bool {
    let mut payloads = Parser::new(0).parse_all(module).map_while(Result::ok);
    payloads.any(|payload| matches!(payload, Payload::CustomSection(found) if found.name().starts_with("component-type")))
}

pub(super) fn adapt(module: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let mut module = keep_exit_status(module)?;
    let mut encode = || {
        let mut resolve = Resolve::default();
        let package = resolve.push_str("exit.wit", EXIT_WIT)?;
        let world = resolve.select_world(&[package], None)?;
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
        ComponentEncoder::default().module(&module)?.adapter(PREVIEW1, ADAPTER)?.encode()
    };
    encode().map_err(|cause| wasmtime::Error::msg(format!("{cause:#}")))
}

/// The adapter turns every status but 0 into 1. So this has the module import, in place of its `proc_exit`,
/// the function of preview 2 that takes a status.
fn keep_exit_status(module: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let mut changed = Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        if let Payload::ImportSection(section) = payload {
            let mut imports = ImportSection::new();
            for import in section.into_imports() {
                let import = import?;
                let (from, name) = match (import.module, import.name) {
                    (PREVIEW1, "proc_exit") => (EXIT, "exit-with-code"),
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
