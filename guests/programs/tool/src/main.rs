//! `tool NAME JSON` calls one of the chat's other tools, with the same checks and approvals as the model's calls.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use alice_program::wit::catalog;
use serde_json::Value;

const USAGE: &str = "\
usage: tool                        list the tools
       tool NAME --help            describe one, with the schema of its arguments
       tool NAME [JSON] [--json]   call it; JSON is an object, or - to read one from standard input
With --json, the whole answer is printed as JSON in place of its text.";

fn main() -> ExitCode {
    alice_program::start();
    let (options, words): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with('-') && word != "-");
    let has = |names: &[&str]| options.iter().any(|option| names.contains(&option.as_str()));
    let (wants_help, as_json) = (has(&["--help", "-h"]), has(&["--json"]));
    let result = match words.as_slice() {
        _ if options.len() != usize::from(wants_help) + usize::from(as_json) => return misused(),
        [] if wants_help => Ok(USAGE.to_owned()),
        [] => list(as_json),
        [name] if wants_help => describe(name, as_json),
        [name] => call(name, "{}", as_json),
        [name, arguments] if !wants_help => call(name, arguments, as_json),
        _ => return misused(),
    };
    match result.and_then(|text| Ok(print(&text)?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("tool: {error}");
            ExitCode::FAILURE
        }
    }
}

fn misused() -> ExitCode {
    eprintln!("{USAGE}");
    ExitCode::from(2)
}

fn print(text: &str) -> io::Result<()> {
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    write!(io::stdout(), "{text}{end}")
}

fn text<'a>(document: &'a Value, field: &str) -> &'a str {
    document[field].as_str().unwrap_or_default()
}

fn available() -> Result<Vec<Value>, Box<dyn Error>> {
    Ok(serde_json::from_str(&catalog::available().map_err(io::Error::from)?)?)
}

fn list(as_json: bool) -> Result<String, Box<dyn Error>> {
    let tools = available()?;
    if as_json {
        return Ok(Value::from(tools).to_string());
    }
    if tools.is_empty() {
        return Err("no tool can be called from here; see `tools` in this addon's grants".into());
    }
    let line = |tool| {
        format!("{}\t{}\n", text(tool, "name"), text(tool, "description").lines().next().unwrap_or_default())
    };
    Ok(tools.iter().map(line).collect())
}

fn describe(name: &str, as_json: bool) -> Result<String, Box<dyn Error>> {
    let tool = available()?.into_iter().find(|tool| tool["name"] == name);
    let tool = tool.ok_or_else(|| {
        format!("there is no tool `{name}` that can be called from here; `tool` lists them")
    })?;
    Ok(if as_json {
        tool.to_string()
    } else {
        format!("{}\n\n{:#}", text(&tool, "description"), tool["inputSchema"])
    })
}

fn call(name: &str, arguments: &str, as_json: bool) -> Result<String, Box<dyn Error>> {
    let arguments = if arguments == "-" { io::read_to_string(io::stdin())? } else { arguments.to_owned() };
    match serde_json::from_str(&arguments) {
        Ok(Value::Object(_)) => {}
        Ok(_) => return Err("the arguments must be a JSON object".into()),
        Err(error) => return Err(format!("the arguments are not JSON: {error}").into()),
    }
    let answer =
        catalog::invoke(name, &arguments).map_err(|failure| format!("{name}: {}", failure.message))?;
    if as_json {
        return Ok(answer);
    }
    let output: Value = serde_json::from_str(&answer)?;
    if output["attachments"].as_array().is_some_and(|files| !files.is_empty()) {
        print(text(&output, "text"))?;
        return Err(format!(
            "{name} ran, but the files that it returned were not sent; only --json prints them"
        )
        .into());
    }
    Ok(text(&output, "text").to_owned())
}
