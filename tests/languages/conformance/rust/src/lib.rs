use alice_sdk::{Capability, Result, export, fs, http, manifest, tool};

/// Reads a file.
#[tool(read_only)]
fn probe_read(path: &str) -> Result<String> {
    Ok(fs::read_to_string(path)?)
}

/// Writes a file.
#[tool]
fn probe_write(path: &str, content: &str) -> Result<&'static str> {
    fs::write(path, content)?;
    Ok("Written.")
}

/// Fetches a URL.
#[tool(read_only)]
fn probe_fetch(url: &str) -> Result<String> {
    http::Request::get(url).send()?.body.text()
}

/// Never returns.
#[tool(read_only)]
fn probe_spin() -> String {
    loop {
        std::hint::spin_loop();
    }
}

/// Panics.
#[tool(read_only)]
fn probe_trap() -> String {
    boil()
}

#[inline(never)]
fn boil() -> String {
    panic!("the kettle is empty")
}

export! {
    manifest: manifest!().request([
        Capability::Read("workspace"),
        Capability::Write("workspace"),
        Capability::Http("*"),
    ]),
    tools: [probe_read, probe_write, probe_fetch, probe_spin, probe_trap],
}
