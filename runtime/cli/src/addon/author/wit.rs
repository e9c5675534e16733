//! The WIT that a project starts with.

use anyhow::Result;
use wit_component::WitPrinter;

use super::language::{Folder, folder};

pub const WASI_VERSION: &str = "0.2.12";

const OURS: Folder =
    folder!("wit/" => "wit/": "exports.wit", "imports.wit", "programs.wit", "repository.wit", "worlds.wit");

macro_rules! packages {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!("../../../../../guests/bundled/wasi/", $name, ".wasm")))),*]
    };
}

/// Binary WIT packages, which `make guests` encodes from those that the host implements.
const WASI: [(&str, &[u8]); 7] = packages!("io", "clocks", "random", "filesystem", "sockets", "cli", "http");

/// Paths in a project, and their text.
pub fn files(wasi_version: &str) -> Result<Vec<(String, String)>> {
    let mut files: Vec<_> =
        OURS.files.iter().map(|(name, text)| (format!("{}{name}", OURS.to), (*text).to_owned())).collect();
    for (name, bytes) in WASI {
        let package = wit_component::decode(bytes)?;
        let mut printer = WitPrinter::default();
        printer.print(package.resolve(), package.package(), &[])?;
        let text = printer.output.to_string().replace(WASI_VERSION, wasi_version);
        files.push((format!("wit/deps/wasi-{name}.wit"), text));
    }
    Ok(files)
}
