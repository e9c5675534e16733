//! Chooses a plan for each part of a message, and runs it.

mod arithmetic;
mod described;
mod editing;
mod files;
mod lists;
mod reading;
mod task;
mod time;

use serde_json::json;

pub use self::task::{Answer, Stop, Task};
use self::task::{Plan, unfit};
use super::{
    intent::Intent,
    prompt::{self, FormName},
    spoken::NO_TRANSCRIPT,
    words::{self, has_any},
};

/// The most parts of one message, and the most plans that are tried on one part.
const MAX_PARTS: usize = 4;
const MAX_TRIES: usize = 3;
/// A runner-up is tried only if its score is this share of the best.
const CLOSE: f32 = 0.6;
/// The same, when the best is an action that she has no tool for.
const VERY_CLOSE: f32 = 0.85;
/// From this score, the message may have been meant as a request for action.
const MAYBE_ACTION: f32 = 0.2;

/// The answer to each part of the message that was served, and why the rest was not.
pub async fn serve(task: &mut Task<'_, '_>) -> (Vec<Answer>, Option<Stop>) {
    let turn = &task.conversation.current;
    if let Some(told) = turn.late_result().or_else(|| time::due_reminder(turn.due()?)) {
        return (vec![Answer::Text(told)], None);
    }
    if turn.question.starts_with(NO_TRANSCRIPT) {
        return (vec![Answer::Text("I could not listen to that.".into())], None);
    }
    let message = turn.due().map(str::to_owned).unwrap_or_else(|| time::with_awaited_time(task));
    let mut answers = Vec::new();
    let mut parts = parts(&message).into_iter().peekable();
    let mut carried = String::new();
    while let Some(part) = parts.next() {
        task.message = std::mem::take(&mut carried) + part;
        match serve_part(task).await {
            // The next part may need the poem, as in "and then save it", so the two are served as one.
            Ok(Answer::Talk { is_fiction: true, .. }) if parts.peek().is_some() => {
                carried = format!("{} and ", task.message)
            }
            Ok(answer) => {
                if let Answer::Text(text) | Answer::File { text, .. } | Answer::From { source: text, .. } =
                    &answer
                {
                    task.earlier.clone_from(text);
                }
                answers.push(answer);
            }
            Err(stop) => return (answers, Some(stop)),
        }
    }
    (answers, None)
}

/// Splits at "and then", ", then" and ". Then", unless they are inside quotes.
fn parts(message: &str) -> Vec<&str> {
    let (mut parts, mut rest) = (Vec::new(), message);
    while parts.len() + 1 < MAX_PARTS {
        let marks = [" and then ", ", then ", ". Then ", " then "]
            .into_iter()
            .flat_map(|mark| rest.match_indices(mark));
        let is_break = |(at, mark): &(usize, &str)| {
            let is_quoted = rest[..*at].matches('"').count() % 2 == 1;
            !is_quoted && !rest.to_lowercase().starts_with("if ") && rest[at + mark.len()..].contains(' ')
        };
        let Some((at, mark)) = marks.filter(is_break).min() else { break };
        parts.push(&rest[..at]);
        rest = &rest[at + mark.len()..];
    }
    parts.push(rest);
    parts
}

async fn serve_part(task: &mut Task<'_, '_>) -> Plan {
    let others = described::candidates(task.tools);
    let message = prompt::clip(&task.message, prompt::MAX_SOURCE);
    let scores =
        task.models.route(&message, others.iter().map(|tool| described::description(tool)).collect()).await?;
    tracing::debug!(best = ?&scores.intents[..MAX_TRIES], "the starter model's routing");

    let mut ranked = scores.intents;
    if !words::file_names(&task.message).is_empty() {
        ranked.iter_mut().for_each(|(intent, score)| *score *= intent.weight_with_a_file());
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    }
    // A job that is due must not schedule itself again.
    ranked.retain(|(intent, _)| *intent != Intent::Remind || task.conversation.current.due().is_none());
    let Some(&(best, score)) = ranked.first() else { return unfit("I did not understand that.") };
    if let Some(tool) = described::choose(task, &others, &scores.descriptions, best, score).await? {
        return described::call(task, tool).await;
    }

    let disclaim =
        ranked.iter().any(|(intent, other)| intent.is_action() && *other >= MAYBE_ACTION.min(score * CLOSE));
    let close = if best == Intent::Impossible { VERY_CLOSE } else { CLOSE };
    let is_close = |(intent, other): &(Intent, f32)| *intent == best || *other >= score * close;
    let mut tries: Vec<_> =
        ranked.iter().copied().take(MAX_TRIES).filter(is_close).map(|(intent, _)| intent).collect();
    // What the person's own files and notes say comes before a guess.
    if let Some(at) = tries.iter().position(|intent| *intent == Intent::Ask)
        && matches!(best, Intent::Talk | Intent::Date | Intent::News)
    {
        tries[..=at].rotate_right(1);
    }
    let is_personal = has_any(&task.message, "my our we");
    let may_be_talk = ranked.iter().any(|(intent, score)| *intent == Intent::Talk && *score >= MAYBE_ACTION);
    if best == Intent::Ask && may_be_talk && !is_personal {
        tries.push(Intent::Talk);
    }

    let mut first_reason = None;
    for intent in tries {
        // A request for action never ends in free talk, nor does a question about the person that went unanswered.
        let would_invent = best.is_action() || (first_reason.is_some() && is_personal);
        if matches!(intent, Intent::Talk | Intent::Compose) && would_invent {
            continue;
        }
        // A question never ends in a change, and a change that does not fit never becomes a deletion.
        let is_deletion = matches!(intent, Intent::Delete | Intent::Overwrite);
        if intent != best && (is_deletion || (intent.is_action() && !best.is_action())) {
            continue;
        }
        match run(task, intent, disclaim).await {
            Err(Stop::Unfit(reason)) => drop(first_reason.get_or_insert(reason)),
            ended => return ended,
        }
    }
    let reason = first_reason.unwrap_or_default();
    unfit(if best.is_action() { format!("I have not done that. {reason}") } else { reason })
}

async fn run(task: &mut Task<'_, '_>, intent: Intent, disclaim: bool) -> Plan {
    match intent {
        Intent::Show => reading::show(task),
        Intent::Ask => reading::ask(task),
        Intent::ListFiles => reading::list(task),
        Intent::Search => reading::search(task).await,
        Intent::SendFile => reading::send(task),
        Intent::Fetch => reading::fetch(task),
        Intent::Write => editing::write(task, false).await,
        Intent::Overwrite => editing::write(task, has_any(&task.message, editing::REPLACING)).await,
        Intent::Edit => editing::edit(task).await,
        Intent::RemoveLine => editing::remove_line(task),
        Intent::Move => editing::rename(task).await,
        Intent::Copy => editing::copy(task).await,
        Intent::Delete => editing::delete(task),
        Intent::Remember => lists::remember(task).await,
        Intent::Forget => lists::forget(task),
        Intent::TodoAdd => lists::add_todo(task).await,
        Intent::TodoList => Ok(Answer::Text(task.call("todo_list", json!({}))?.into())),
        Intent::TodoDone => lists::finish_todo(task),
        Intent::Reminders => Ok(Answer::Text(task.call("cron_list", json!({}))?.into())),
        Intent::Unremind => lists::cancel_job(task),
        Intent::Remind => time::remind(task).await,
        Intent::Date => time::tell(task).await,
        Intent::Calculate => arithmetic::calculate(task).await,
        Intent::Shell => {
            let command = task.draw(FormName::Command, "command").await?;
            if command.is_empty() || !task.message.contains(&command) {
                return unfit("Please give me the exact command.");
            }
            task.call("bash", json!({"command": command})).map(|_| Answer::Done)
        }
        Intent::News if task.has("web_search") => {
            let found = task.call("web_search", json!({"query": task.message}))?;
            Ok(reading::from_text(found, &task.message, "The search"))
        }
        Intent::News => unfit("I cannot look that up, since no web search is set up for me."),
        Intent::Impossible => unfit("I have no tool for it."),
        Intent::Abilities => Ok(Answer::Text(abilities(task))),
        Intent::Talk | Intent::Compose => {
            Ok(Answer::Talk { is_fiction: intent == Intent::Compose, disclaim })
        }
    }
}

/// What she can do, from the tools that this chat has.
pub fn abilities(task: &Task) -> String {
    let known = [
        ("read_file", "read and search the files in my workspace"),
        ("write_file", "write and edit them"),
        ("calculate", "do sums"),
        ("memory_save", "remember facts"),
        ("todo_add", "keep a to-do list"),
        ("cron_add", "set reminders"),
        ("web_fetch", "read a web page"),
    ];
    let able: String =
        known.iter().filter(|(tool, _)| task.has(tool)).map(|(_, what)| format!("{what}, ")).collect();
    format!("I can {able}tell the date and time, and chat. Just say what you would like.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_split_at_then_outside_quotes() {
        assert_eq!(parts("Read a.txt and then write it to b.txt"), ["Read a.txt", "write it to b.txt"]);
        for whole in
            ["Write \"eat, then go home\" to a.txt", "What is it then?", "If x is 2 then what is 3x?"]
        {
            assert_eq!(parts(whole), [whole]);
        }
    }
}
