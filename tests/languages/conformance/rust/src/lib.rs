use alice_sdk::programs::{self, Command};
use alice_sdk::repository::{self, HistoryObject};
use alice_sdk::{Capability, Result, ToolOutput, Value, export, fs, http, json, manifest, metadata, tool};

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

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Runs a program in `pot`, and fails as it does.
#[tool]
fn probe_run(name: &str, words: Vec<String>, input: &str) -> Result<ToolOutput> {
    let environment = vec![("TEA".into(), "green".into())];
    let command = Command { environment, directory: Some(fs::absolute("pot")?), ..Command::new(name, words) };
    let ran = command.output(input.as_bytes())?;
    let said = format!("{}|{}|{}", text(&ran.stdout), text(&ran.stderr), ran.status);
    Ok(ToolOutput { text: said, is_error: ran.status != 0, ..ToolOutput::default() })
}

/// Breaks the pipe of `yes`.
#[tool(read_only)]
fn probe_pipe() -> Result<Value> {
    let process = Command::new("yes", ["tea"]).spawn()?;
    programs::wait(&[&process], None);
    process.close_output();
    loop {
        if let Some(programs::Event::Exited(status)) = process.next(None) {
            return Ok(json!([programs::names().contains(&"yes".into()), status]));
        }
    }
}

/// Changes a file's mode.
#[tool]
fn probe_mode(path: &str, mode: u32) -> Result<Value> {
    let before = metadata::mode(path)?;
    metadata::set_mode(path, mode)?;
    Ok(json!([before, metadata::mode(path)?, metadata::hidden_names("pot")?]))
}

/// Reads a file of the repository in `pot`.
#[tool(read_only)]
fn probe_git(path: &str) -> Result<Value> {
    let git = repository::open("pot")?;
    let head = git.references()?.into_iter().find(|found| found.name == "refs/heads/main").unwrap().target;
    let HistoryObject::Commit(commit) = git.read_object(&head)? else { panic!("it is a commit") };
    let tree = git.list_tree(&head, "")?.into_iter().map(|entry| (entry.name, entry.is_hidden));
    let index = git.list_index()?.into_iter().map(|entry| (entry.path, entry.hidden.is_some()));
    Ok(json!({
        "root": git.summary()?.root,
        "ids": git.find_ids(&head[..8])?,
        "commit": text(&commit),
        "checkout": git.last_checkout()?.map(|checkout| checkout.name),
        "tree": tree.collect::<Vec<_>>(),
        "index": index.collect::<Vec<_>>(),
        "committed": text(&git.read_file(&head, path)?),
        "indexed": text(&git.read_indexed(path, 0)?),
        "isFolder": git.is_folder(".env")?,
    }))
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
    tools: [probe_read, probe_write, probe_fetch, probe_spin, probe_trap, probe_run, probe_pipe, probe_mode, probe_git],
}
