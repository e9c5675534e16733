//! Tools that have no plan of their own, such as an addon's or an MCP server's. They are chosen by their
//! descriptions, and called by their schemas.

use serde_json::{Map, Value};

use super::task::{Answer, Plan, Stop, Task, text};
use crate::{
    Tool,
    embedded::{
        intent::Intent,
        prompt::{self, FormName},
        schema::{self, Field, Kind},
        words::{self, first_sentence},
    },
};

/// The tools that plans call, and those that a small model has no use for.
const PLANNED: &str = "read_file list_files grep write_file edit_file move_file delete_file send_file \
    memory_save memory_search memory_forget todo_add todo_list todo_done cron_add cron_list cron_remove \
    calculate time_now bash web_fetch web_search think notify profile_edit skill_save research";
/// The similarity from which a description fits, unless the model takes the message for small talk.
const SIMILAR: f32 = 0.25;
/// The similarity from which it fits if the model picks it.
const RELATED: f32 = 0.14;
/// The score from which an intent matches well.
const GOOD_MATCH: f32 = 0.35;
const MAX_BACKGROUND: usize = 600;

pub fn candidates(tools: &[Tool]) -> Vec<&Tool> {
    tools.iter().filter(|tool| !words::is_in(&tool.name, PLANNED)).collect()
}

fn spoken_name(tool: &Tool) -> String {
    words::words(&tool.name).join(" ")
}

pub fn description(tool: &Tool) -> String {
    format!("{}: {}", spoken_name(tool), first_sentence(&tool.description))
}

/// The tool that is closest in meaning, if it is close enough and the model agrees that it fits.
pub async fn choose<'t>(
    task: &mut Task<'_, '_>,
    tools: &[&'t Tool],
    similarities: &[f32],
    intent: Intent,
    score: f32,
) -> Result<Option<&'t Tool>, Stop> {
    let Some((tool, similarity)) = tools.iter().zip(similarities).max_by(|a, b| a.1.total_cmp(b.1)) else {
        return Ok(None);
    };
    // A tool that the message names is meant.
    let is_named = |tool: &&&Tool| tool.name.contains('_') && task.message.contains(&tool.name);
    if let Some(named) = tools.iter().find(is_named) {
        return Ok(Some(named));
    }
    let needed = match intent {
        Intent::Impossible | Intent::News => RELATED,
        _ if score < GOOD_MATCH => RELATED,
        _ => SIMILAR.max(score * 0.7),
    };
    tracing::debug!(tool = tool.name, similarity, needed, "the starter model's closest description");
    if *similarity < needed {
        return Ok(None);
    }
    let question = format!(
        "Message: {}\n\nChoices:\n- chat: Small talk or general knowledge.\n- {}\n- other: Any other action.",
        task.message,
        description(tool)
    );
    let name = spoken_name(tool);
    let choices = Kind::OneOf(["chat", &name, "other"].map(Value::from).into());
    let filled = task
        .fill(prompt::form(FormName::Choice, &question), vec![Field::required("choice", choices)])
        .await?;
    let choice = text(&filled, "choice");
    Ok((choice == name || (choice == "other" && *similarity >= SIMILAR.max(score))).then_some(tool))
}

pub async fn call(task: &mut Task<'_, '_>, tool: &Tool) -> Plan {
    let mut message = task.message.clone();
    if words::has_any(&message, "it that this them result answer") && !task.earlier.is_empty() {
        message = format!("{}\n\n{message}", prompt::clip(&task.earlier, MAX_BACKGROUND));
    }
    let fields = schema::fields(&tool.input_schema);
    let mut input = Map::new();
    if !fields.is_empty() {
        input = task.fill(prompt::call(tool, &fields, &message), fields.clone()).await?;
        drop_guesses(&mut input, &fields, &message);
    }
    let result = task.call(&tool.name, input.into())?;
    Ok(if tool.read_only {
        super::reading::from_text(result, &task.message, &tool.name)
    } else {
        Answer::Done
    })
}

/// The model fills in optional arguments with guesses, so only those that echo the message are kept.
fn drop_guesses(input: &mut Map<String, Value>, fields: &[Field], message: &str) {
    input.retain(|name, value| {
        // Given "copy.txt", it may also write "/home/user/copy.txt".
        if let Some(path) = value.as_str().filter(|path| !message.contains(path) && !path.contains(' '))
            && let Some(said) =
                words::file_names(message).iter().find(|said| path.ends_with(&format!("/{said}")))
        {
            *value = (*said).into();
        }
        let echo = if value.is_boolean() { name.clone() } else { value.to_string() };
        let is_said = words::overlap(&echo, message) * 2 >= words::stems(&echo).len().max(1);
        is_said || fields.iter().any(|field| field.name == *name && field.required)
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_is_held_to_what_the_message_says() {
        let fields = schema::fields(&json!({"properties": {"path": {}, "zone": {}}, "required": ["path"]}));
        let kept = |input: Value| {
            let mut input = input.as_object().unwrap().clone();
            drop_guesses(&mut input, &fields, "Open a.txt or /srv/a.txt in Tokyo.");
            Value::from(input)
        };
        assert_eq!(kept(json!({"path": "/home/user/a.txt", "zone": "UTC"})), json!({"path": "a.txt"}));
        let said = json!({"path": "/srv/a.txt", "zone": "Asia/Tokyo"});
        assert_eq!(kept(said.clone()), said);
    }
}
