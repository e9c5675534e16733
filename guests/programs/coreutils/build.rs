//! Embeds the English messages of each uutils crate that the program depends on.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=Cargo.lock");
    let metadata = Command::new(env::var("CARGO")?)
        .args(["metadata", "--format-version=1", "--offline", "--filter-platform", &env::var("TARGET")?])
        .output()?;
    if !metadata.status.success() {
        return Err(String::from_utf8_lossy(&metadata.stderr).into());
    }
    let metadata: serde_json::Value = serde_json::from_slice(&metadata.stdout)?;
    let mut arms = String::new();
    for package in metadata["packages"].as_array().ok_or("cargo listed no packages")? {
        if let Some(command) = package["name"].as_str().and_then(|name| name.strip_prefix("uu_"))
            && let Some(manifest) = package["manifest_path"].as_str()
        {
            let messages = Path::new(manifest).with_file_name("locales/en-US.ftl");
            writeln!(arms, "\"{command}/en-US.ftl\" => Some(include_str!({messages:?})),")?;
        }
    }
    let code = format!("|key| match key {{\n{arms}_ => None }}");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("messages.rs"), code)?)
}
