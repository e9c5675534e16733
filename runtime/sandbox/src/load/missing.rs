//! Names the import that keeps a component from loading, and says why Alice lacks it.

use wasmparser::{Parser, Payload};

use crate::error::{LoadError, shorten};

/// Reads the linker's error, which names in backticks the import and then its missing or mismatched item.
pub(super) fn from_linker(cause: &wasmtime::Error) -> LoadError {
    let cause = format!("{cause:#}");
    let names: Vec<_> = cause.split('`').skip(1).step_by(2).map(|name| shorten(name, 200)).collect();
    let what = match &names[..] {
        [import] => format!("`{import}`"),
        [import, item, ..] if cause.contains("is missing") => format!("`{item}` from `{import}`"),
        [import, item, ..] => format!("a kind of `{item}` from `{import}`"),
        [] => format!("something ({})", shorten(&cause, 500)),
    };
    missing(&what, names.first().map_or("", String::as_str))
}

/// The types of WASI 0.3 do not compile here, so a component that uses it never reaches the linker.
pub(super) fn from_compiler(error: LoadError, component: &[u8]) -> LoadError {
    let LoadError::Invalid(_) = error else { return error };
    let imports =
        Parser::new(0).parse_all(component).map_while(Result::ok).flat_map(|payload| match payload {
            Payload::ComponentImportSection(section) => section.into_iter().map_while(Result::ok).collect(),
            _ => Vec::new(),
        });
    let newer = imports.map(|import| import.name.name).find(|name| is_wasi_0_3(name));
    newer.map_or(error, |name| missing(&format!("`{}`", shorten(name, 200)), name))
}

fn missing(what: &str, import: &str) -> LoadError {
    LoadError::MissingImport(format!("{what}, which Alice does not provide. {}", reason(import)))
}

fn is_wasi_0_3(import: &str) -> bool {
    import.starts_with("wasi:") && import.contains("@0.3.")
}

fn reason(import: &str) -> &'static str {
    let package = import.split(['/', '@']).next().unwrap_or(import);
    match package.split_once(':').unwrap_or(("", package)) {
        ("alice", "addon") => "She has alice:addon 1.1, so rebuild it against that, or update Alice",
        _ if is_wasi_0_3(import) => {
            "That is WASI 0.3, whose async functions she cannot run; build it for WASI 0.2"
        }
        ("wasi", "config") => "She has wasi:config 0.2.0-draft and 0.2.0-rc.1, so rebuild it against either",
        ("wasi", "logging") => "She has wasi:logging 0.1.0-draft, so rebuild it against that",
        ("wasi", "keyvalue") => {
            "She has `store`, `atomics` and `batch` of wasi:keyvalue 0.2.0-draft and 0.2.0-draft2"
        }
        ("wasi", "tls") => "An addon has no sockets, so it must send its requests with wasi:http",
        ("wasi", "cli" | "clocks" | "filesystem" | "http" | "io" | "random" | "sockets") => {
            "She has the stable parts of WASI 0.2's releases, so rebuild it against one of those"
        }
        ("wasi", _) => "That is a proposal for WASI, and she has no service to put behind it",
        ("fermyon" | "spin", _) => "That belongs to Spin, so the component runs only there",
        ("wasmcloud", _) => "That belongs to wasmCloud, so the component runs only there",
        ("", "wasi_snapshot_preview1" | "wasi_unstable") => {
            "She has the standard functions of wasi_snapshot_preview1, so build it for wasm32-wasip1"
        }
        _ => {
            "That is no standard interface, so it must come from the host that it was written for, or from \
             another component. If a component exports it, join the two with `wac plug`, and add the result"
        }
    }
}
