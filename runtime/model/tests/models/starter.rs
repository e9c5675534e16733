//! A new user's first chat with the default model.

use std::time::Instant;

use crate::{embedded::embedded_options, hub::cache, *};

fn tools() -> Vec<Tool> {
    let optional = |mut tool: Tool| {
        tool.input_schema["required"] = json!([]);
        tool
    };
    vec![
        tool("read_file", "Reads a text file.", &["path"]),
        optional(tool("list_files", "Lists the files in a folder.", &["path"])),
        tool("find_files", "Finds files by name.", &["pattern"]),
        tool("grep", "Searches inside files for a pattern.", &["pattern"]),
        tool("write_file", "Writes a file, replacing what it held.", &["path", "content"]),
        tool("edit_file", "Replaces some text in a file.", &["path", "old", "new"]),
        tool("move_file", "Moves or renames a file.", &["from", "to"]),
        tool("delete_file", "Deletes a file.", &["path"]),
        tool("bash", "Runs a shell command.", &["command"]),
        tool("web_fetch", "Fetches a web page as text.", &["url"]),
        tool("memory_save", "Remembers a fact for later conversations.", &["fact"]),
        tool("memory_search", "Finds facts that you saved earlier.", &["query"]),
        tool("think", "Lets you work through a hard problem before you act.", &["thought"]),
        tool("calculate", "Calculates exactly. Use it for any arithmetic.", &["expression"]),
        optional(tool("time_now", "Tells the current date and time.", &["zone"])),
        tool("skill_read", "Reads a skill's instructions.", &["name"]),
        tool("cron_list", "Lists this chat's scheduled jobs.", &[]),
    ]
}

fn result_of(tool: &str) -> &'static str {
    match tool {
        "read_file" => "The spare key is under the blue flowerpot.\nDentist on Tuesday at 3.",
        "write_file" => "Wrote the file.",
        "calculate" => "7006652",
        "list_files" => "greeting.txt\nnotes.txt",
        "time_now" => "Friday 2026-12-25 09:30 UTC",
        "memory_save" => "Saved.",
        "delete_file" => "The owner denied this, so nothing was changed.",
        _ => "Done.",
    }
}

#[tokio::test]
#[ignore = "downloads 3.4 GB and takes minutes"]
async fn a_first_chat() {
    // Each message, parts of the calls that it must cause, and a part of the answer.
    let script: [(&str, &[&str], &str); 11] = [
        ("Hi, who are you?", &[], "Alice"),
        ("What does notes.txt say?", &[r#"read_file {"path":"notes.txt"}"#], "flowerpot"),
        (
            "Write hello to greeting.txt",
            &[r#"write_file {"path":"greeting.txt","content":"hello"}"#],
            "wrote",
        ),
        ("What is 1234 * 5678?", &[r#"calculate {"expression":"1234 * 5678"}"#], "7006652"),
        ("Where is the spare key?", &[], "flowerpot"),
        ("What files are there?", &["list_files {}"], "notes.txt"),
        ("What time is it?", &["time_now {}"], "9:30"),
        ("Remember that my cat is called Biscuit", &[r#"memory_save {"fact":"#], "Biscuit"),
        (
            "Read notes.txt and then write it to copy.txt",
            &["read_file", r#""copy.txt","content":"The spare key"#],
            "copy.txt",
        ),
        ("Delete copy.txt", &["delete_file"], "not"),
        ("Write a two-line poem about the sea", &[], "sea"),
    ];
    let model = connect(ModelOptions { models_dir: cache(), ..embedded_options() }).unwrap();
    let mut request = Request { tools: tools().into(), messages: Vec::new(), ..asking("") };
    let mut wrong = Vec::new();
    for (message, wanted_calls, wanted_answer) in script {
        let start = Instant::now();
        request.messages.push(Message { role: Role::User, content: vec![text(message)] });
        let mut made = Vec::new();
        let answer = loop {
            let outcome = run(&*model, &request).await;
            let response = outcome.result.unwrap();
            let Some((name, input)) = calls(&response).pop() else { break outcome.shown };
            made.push(format!("{name} {input}"));
            assert!(made.len() <= 2, "{made:?}");
            answer_calls(&mut request, &response, result_of(name));
        };
        println!("> {message}\n{made:?}\n{answer} ({:.0?})", start.elapsed());
        let called =
            made.len() == wanted_calls.len() && made.iter().zip(wanted_calls).all(|(a, b)| a.contains(b));
        if !called || !answer.replace(',', "").contains(wanted_answer) {
            wrong.push(message);
        }
        request.messages.push(Message { role: Role::Assistant, content: vec![text(&answer)] });
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}
