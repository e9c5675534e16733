//! Plans for the saved notes, the to-do list and the scheduled jobs.

use serde_json::json;

use super::task::{Answer, Plan, Stop, Task, unfit};
use crate::embedded::{
    prompt::FormName,
    words::{self, best_matches},
};

const MAX_NOTES: usize = 3;
const MAX_SEARCHED: usize = 20;
/// Words for a job in general, which tell no job from another.
const JOB_WORDS: &str = "reminder reminders remind reminding alarm timer job alert cancel stop delete remove";

/// A line of a tool's list, such as `Note k3 (2030-01-31): I like tea.`
pub struct Entry<'a> {
    id: &'a str,
    pub text: &'a str,
}

impl AsRef<str> for Entry<'_> {
    fn as_ref(&self) -> &str {
        self.text
    }
}

fn entries<'a>(list: &'a str, kind: &str) -> Vec<Entry<'a>> {
    let entry = |line: &'a str| {
        let (head, text) = line.strip_prefix(kind)?.split_once(": ")?;
        Some(Entry { id: head.split_whitespace().next()?, text })
    };
    list.lines().filter_map(entry).collect()
}

/// The notes that best match the words, or the latest ones if there are no words.
pub fn matching_notes<'a>(task: &mut Task<'a, '_>, subject: &str) -> Result<Vec<Entry<'a>>, Stop> {
    let mut search = |query: &str| -> Result<_, Stop> {
        let found = task.look("memory_search", json!({"query": query, "limit": MAX_SEARCHED}))?;
        Ok(entries(found.unwrap_or_default(), "Note "))
    };
    let mut notes = search(subject)?;
    if !subject.is_empty() {
        // The search takes words more strictly than `best_matches`, so the latest notes get a second look.
        notes = best_matches(subject, notes);
        if notes.is_empty() {
            notes = best_matches(subject, search("")?);
        }
    }
    notes.truncate(MAX_NOTES);
    Ok(notes)
}

pub fn quoted(entries: &[Entry]) -> String {
    entries.iter().map(|entry| format!("\"{}\"", entry.text)).collect::<Vec<_>>().join(" ")
}

pub async fn remember(task: &mut Task<'_, '_>) -> Plan {
    let drawn = task.draw(FormName::Fact, "fact").await?;
    // A fact with a word that the person did not say may be wrong, so their own message is saved instead.
    let is_faithful = !drawn.is_empty() && words::stems(&drawn).is_subset(&words::stems(&task.message));
    let fact = if is_faithful { drawn } else { task.message.clone() };
    task.call("memory_save", json!({"text": fact})).map(|_| Answer::Done)
}

pub fn forget(task: &mut Task) -> Plan {
    match matching_notes(task, &words::keywords(&task.message).join(" "))?.as_slice() {
        [] => unfit("I have no saved note about it."),
        [note] => {
            task.call("memory_forget", json!({"id": note.id}))?;
            Ok(Answer::Text(format!("It said: \"{}\"", note.text)))
        }
        several => Ok(Answer::Text(format!("Which of these should I forget? {}", quoted(several)))),
    }
}

pub async fn add_todo(task: &mut Task<'_, '_>) -> Plan {
    let todo = task.draw(FormName::Task, "task").await?;
    if words::overlap(&todo, &task.message) == 0 {
        return unfit("What should I put on the list?");
    }
    task.call("todo_add", json!({"task": todo})).map(|_| Answer::Done)
}

pub fn finish_todo(task: &mut Task) -> Plan {
    let list = task.call("todo_list", json!({}))?;
    match best_matches(&task.message, list.lines().filter_map(|line| line.strip_prefix("- ")))[..] {
        [] => unfit("I found no such task on the to-do list."),
        [todo] => task.call("todo_done", json!({"task": todo})).map(|_| Answer::Done),
        ref several => Ok(Answer::Text(format!("Which task do you mean: {}?", several.join(", or ")))),
    }
}

pub fn cancel_job(task: &mut Task) -> Plan {
    let list = task.call("cron_list", json!({}))?;
    let mut subject = words::keywords(&task.message);
    subject.retain(|word| !words::is_in(word, JOB_WORDS));
    let mut jobs = best_matches(&subject.join(" "), entries(list, "Job "));
    let said = words::words(&task.message);
    let points_at_it =
        |pair: &[String]| words::is_in(&pair[0], "that the my") && words::is_in(&pair[1], JOB_WORDS);
    let names_subject = said.iter().any(|word| words::is_in(word, "about for to"));
    if jobs.is_empty() && !names_subject && (said.windows(2).any(points_at_it) || subject.is_empty()) {
        jobs = entries(list, "Job ");
    }
    match jobs.as_slice() {
        [] => unfit("I found no such reminder."),
        [job] => {
            task.call("cron_remove", json!({"id": job.id}))?;
            Ok(Answer::Text(format!("It was {}", job.text.split(" Next: ").next().unwrap_or_default())))
        }
        _ => Ok(Answer::Text(format!("Which one should I cancel?\n\n{list}"))),
    }
}
