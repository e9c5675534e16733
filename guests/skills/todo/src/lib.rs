//! A pack that keeps a to-do list in its own store.

use alice_sdk::{Capability, Failure, Result, ToolOutput, export, manifest, random, store, time, tool};

const PREFIX: &str = "task/";

#[derive(Debug)]
struct Task {
    key: String,
    text: String,
}

/// Adds a task to the to-do list.
#[tool]
fn todo_add(task: &str) -> Result<String> {
    let text = task.split_whitespace().collect::<Vec<_>>().join(" ");
    if text.is_empty() {
        return Err(Failure::invalid("The task is empty. Say what is to be done."));
    }
    if tasks()?.iter().any(|task| task.text.to_lowercase() == text.to_lowercase()) {
        return Ok(format!("Already on the list: {text}"));
    }
    // A key for each task, so that two chats that add at once cannot overwrite each other.
    store::set(&format!("{PREFIX}{:015}-{:x}", time::now_ms(), random::u64()), &text)?;
    Ok(format!("Added: {text}"))
}

/// Shows the to-do list.
#[tool(read_only)]
fn todo_list() -> Result<ToolOutput> {
    Ok(ToolOutput::lines(tasks()?.iter().map(|task| format!("- {}", task.text)), "The to-do list is empty."))
}

/// Takes a task off the to-do list.
#[tool]
fn todo_done(
    /// The task, or some words of it.
    task: &str,
) -> Result<String> {
    let tasks = tasks()?;
    let task = find(&tasks, task)?;
    store::delete(&task.key)?;
    Ok(format!("Done: {}", task.text))
}

/// The oldest first.
fn tasks() -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for key in store::keys(PREFIX)? {
        tasks.extend(store::get(&key)?.map(|text| Task { key, text: String::from_utf8_lossy(&text).into() }));
    }
    Ok(tasks)
}

fn find<'a>(tasks: &'a [Task], words: &str) -> Result<&'a Task> {
    let words = words.trim().to_lowercase();
    if let Some(exact) = tasks.iter().find(|task| task.text.to_lowercase() == words) {
        return Ok(exact);
    }
    let fits = |task: &&Task| !words.is_empty() && task.text.to_lowercase().contains(&words);
    match tasks.iter().filter(fits).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => Err(Failure::not_found("No task has those words. Call todo_list to see the tasks.")),
        ref several => {
            let texts: Vec<_> = several.iter().map(|task| task.text.as_str()).collect();
            Err(Failure::invalid(format!("Several tasks fit. Give one in full: {}", texts.join("; "))))
        }
    }
}

export! {
    manifest: manifest!().request([Capability::Store]),
    instructions: include_str!("instructions.md"),
    tools: [todo_add, todo_list, todo_done],
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(words: &str) -> Result<String> {
        let tasks = ["Buy milk powder", "Buy milk", "Pay rent"]
            .map(|text| Task { key: text.into(), text: text.into() });
        find(&tasks, words).map(|task| task.key.clone())
    }

    #[test]
    fn a_task_is_found_by_its_text_or_a_unique_part() {
        assert_eq!(found("buy milk").unwrap(), "Buy milk");
        assert_eq!(found(" RENT").unwrap(), "Pay rent");
    }

    #[test]
    fn it_never_guesses() {
        assert!(found("milk").unwrap_err().message.ends_with("Buy milk powder; Buy milk"));
        assert!(found("tea").unwrap_err().is(Failure::NOT_FOUND));
        assert!(found("").unwrap_err().is(Failure::NOT_FOUND));
    }
}
