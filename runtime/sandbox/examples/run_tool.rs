//! Runs one tool of a component on a folder, prints the changes that it staged, and applies them.

use std::error::Error;
use std::sync::Arc;

use alice_sandbox::{Grants, Mount, NoServices, Sandbox, SandboxOptions};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [component, folder, tool, input] = arguments.as_slice() else {
        return Err("usage: run_tool COMPONENT.wasm FOLDER TOOL JSON".into());
    };

    // A real agent keeps this folder: the cache saves compiling again, and the journal carries a change
    // across a crash. It must be outside every mount.
    let state = tempfile::tempdir()?;
    let sandbox = Sandbox::new(SandboxOptions::new(state.path().join("cache")))?;
    let addon = sandbox.load(std::fs::read(component)?.into(), None).await?;

    // The component gets this folder, as /workspace, and nothing else.
    let grants = Grants { write: vec!["workspace".into()], ..Grants::default() };
    let mut invocation = addon.invocation(&grants)?;
    invocation.mounts.push(Mount::new("workspace", folder)?);
    let overlay = invocation.overlay.clone();

    let input = serde_json::from_str(input)?;
    let report = sandbox.call_tool(&addon, invocation, Arc::new(NoServices), tool, &input).await;
    let output = report.result.map_err(|error| error.to_string())?;
    if output.is_error {
        return Err(output.text.into());
    }
    println!("{}", output.text);

    // Nothing has touched the disk yet. This is where an agent would ask its user.
    let changes = overlay.changes()?;
    print!("{}", changes.diff());
    changes.apply(&state.path().join("journal"))?;
    println!("Applied changes to {} path(s).", changes.paths().len());
    Ok(())
}
