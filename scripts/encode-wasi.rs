//! Encodes the WASI WIT that a crate ships into one binary package each, for `scripts/guest-bundle`.
//!
//!     cargo metadata --format-version 1 | encode-wasi CRATE OUT-FOLDER

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use wit_component::WitPrinter;
use wit_parser::Resolve;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [name, out] = &arguments[..] else { bail!("name a crate, and the folder to write to") };
    let metadata: Value = serde_json::from_reader(std::io::stdin().lock())?;
    let mut crates = metadata["packages"].as_array().into_iter().flatten();
    let manifest = crates
        .find(|found| found["name"] == **name)
        .and_then(|found| found["manifest_path"].as_str())
        .with_context(|| format!("{name} is not a dependency"))?;

    let (mut shipped, mut bare) = (Resolve::default(), Resolve::default());
    shipped.push_dir(Path::new(manifest).with_file_name("wit"))?;
    std::fs::create_dir_all(out)?;
    for id in shipped.topological_packages() {
        let name = &shipped.packages[id].name;
        if name.namespace == "wasi" {
            // Only the interfaces are kept: the prose is the standard's, and most of the size.
            let mut printer = WitPrinter::default();
            printer.emit_docs(false).print(&shipped, id, &[])?;
            // Without `@since`, a project can give the packages the version that its toolchain needs.
            let text = printer.output.to_string();
            let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with('@')).collect();
            let package = bare.push_str(&name.name, &lines.join("\n"))?;
            let path = Path::new(out).join(format!("{}.wasm", name.name));
            std::fs::write(path, wit_component::encode(&bare, package)?)?;
        }
    }
    Ok(())
}
