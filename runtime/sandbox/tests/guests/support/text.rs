//! Tiny components from WebAssembly text, for what no compiler would produce.

use serde_json::json;

pub fn component(inside: &str) -> Vec<u8> {
    wat::parse_str(format!("(component {inside})")).unwrap()
}

/// An export of the form `func() -> string`, in a core module of its own.
#[derive(Clone, Copy, Default)]
pub struct Tiny<'a> {
    pub interface: &'a str,
    pub function: &'a str,
    pub returns: &'a str,
    /// More fields for the module, the instructions that run first, and arguments for its instantiation.
    pub fields: &'a str,
    pub code: &'a str,
    pub with: &'a str,
}

impl Tiny<'_> {
    pub fn manifest(returns: &str) -> Tiny<'_> {
        Tiny { interface: "manifest@1.0.0", function: "describe", returns, ..Tiny::default() }
    }

    pub fn health(returns: &str) -> Tiny<'_> {
        Tiny { interface: "health@1.0.0", function: "check", returns, ..Tiny::default() }
    }

    pub fn good_manifest() -> String {
        json!({ "manifestVersion": 1, "name": "tiny", "version": "1", "description": "" }).to_string()
    }

    /// A component with this export and a good manifest.
    pub fn addon(self) -> Vec<u8> {
        component(&(Tiny::manifest(&Self::good_manifest()).text() + &self.text()))
    }

    pub fn text(self) -> String {
        let Self { interface, function, returns, fields, code, with } = self;
        let data = [&8_u32.to_le_bytes(), &(returns.len() as u32).to_le_bytes(), returns.as_bytes()].concat();
        let data: String = data.iter().map(|byte| format!("\\{byte:02x}")).collect();
        format!(
            r#"(core module ${function}
                 {fields}
                 (memory $own (export "memory") 1)
                 (data (memory $own) (i32.const 0) "{data}")
                 (func (export "run") (result i32) {code} i32.const 0))
               (core instance ${function} (instantiate ${function} {with}))
               (func ${function} (result string)
                 (canon lift (core func ${function} "run") (memory (core memory ${function} "memory"))))
               (instance ${function} (export "{function}" (func ${function})))
               (export "alice:addon/{interface}" (instance ${function}))"#
        )
    }
}
