//! What she is asked to do. Each item has a mark that shows in all its effects, so they can be counted.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::Reply;
use crate::support::model::Seen;

/// Every [`Task::Ledger`] appends to both.
pub const LEDGERS: [&str; 2] = ["ledger-a", "ledger-b"];
const FILES: usize = 6;
/// The result of a call that joined the draft has this.
pub const STAGED: &str = "[Staged in your draft";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    /// Only a reply.
    Say,
    /// One change that makes a folder and appends to several files in it.
    Files,
    /// Three calls in one draft. They make files, delete one, make more if they see the first, and save a note.
    Draft,
    /// One change to two files that other items change too, so that it may be refused as stale.
    Ledger,
    Note,
    Notify,
    /// A write to a tool's own store, which needs no approval.
    Store,
    /// An HTTP write, which is held while the guest waits.
    Post,
}

impl Task {
    pub const ALL: [Self; 8] = [
        Self::Say,
        Self::Files,
        Self::Draft,
        Self::Ledger,
        Self::Note,
        Self::Notify,
        Self::Store,
        Self::Post,
    ];

    /// Whether its effects go into a draft.
    pub fn is_staged(self) -> bool {
        ![Self::Say, Self::Store, Self::Post].contains(&self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Web,
    Telegram,
    /// As the prompt of a job that runs once.
    Job,
}

#[derive(Clone, Debug)]
pub struct WorkItem {
    pub mark: String,
    pub task: Task,
    pub way: Way,
    pub chat: String,
    /// The owner will say no, unless it is offered together with an earlier item.
    pub denied: bool,
    pub acknowledged: bool,
}

fn files_of(mark: &str) -> Vec<String> {
    (0..FILES).map(|file| format!("workspace/{mark}/{file}")).collect()
}

/// The file that a [`Task::Draft`] deletes. It holds its own name.
pub fn old_file_of(mark: &str) -> String {
    format!("workspace/old-{mark}")
}

/// The marks of the items whose effects a diff adds.
pub fn marks_in(diff: &str) -> BTreeSet<String> {
    diff.lines().filter_map(|line| line.strip_prefix("+effect ")).map(str::to_owned).collect()
}

impl WorkItem {
    pub fn text(&self) -> String {
        format!("item {:?} {}", self.task, self.mark)
    }

    pub fn answer(&self) -> String {
        format!("done {}", self.mark)
    }

    /// What its effect writes.
    pub fn line(&self) -> String {
        format!("effect {}\n", self.mark)
    }

    /// Relative to the home.
    pub fn files(&self) -> Vec<String> {
        match self.task {
            Task::Files | Task::Draft => files_of(&self.mark),
            Task::Ledger => LEDGERS.map(|ledger| format!("workspace/{ledger}")).into(),
            _ => Vec::new(),
        }
    }
}

/// What she was last asked. A note of the host's, such as that of an undo, may come after it.
fn latest_request(seen: &Seen, messages: &[Value]) -> String {
    let text_of = |message: &Value| -> String {
        let parts = message["content"].as_array().into_iter().flatten().map(|part| &part["text"]);
        parts.chain([&message["content"]]).filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
    };
    let earlier = messages.iter().rev().filter(|message| message["role"] == "user").map(text_of);
    let mut texts = std::iter::once(seen.last_user_text.clone()).chain(earlier);
    texts.find(|text| text.contains("item ") || text.contains("tick")).unwrap_or_default()
}

/// The model: it makes those of the latest item's calls that the history does not show, and then says that it is done.
pub fn obey(seen: &Seen, post_to: &str) -> Reply {
    let messages = seen.body["messages"].as_array().unwrap();
    let request = latest_request(seen, messages);
    let words: Vec<_> = request.split_whitespace().collect();
    // A request for a summary quotes items, but offers no tools.
    let latest = words.windows(3).rfind(|words| words[0] == "item").filter(|_| !seen.tools.is_empty());
    let Some(&[_, task, mark]) = latest else {
        return Reply::text("noted");
    };
    let effect = format!("effect {mark}");
    let calls = messages.iter().zip(&messages[1..]).filter(|(message, _)| {
        message["tool_calls"][0]["function"]["arguments"].as_str().is_some_and(|call| call.contains(&effect))
    });
    let task = Task::ALL.into_iter().find(|known| format!("{known:?}") == task).unwrap();
    // A call fails if a file or its draft changes under it, and is then made again.
    let made = calls.filter(|(_, result)| !task.is_staged() || result.to_string().contains(STAGED)).count();
    // The call of a job that has waited may have gone into a summary.
    let is_told = ["[You are back in this task", "[Your earlier call"]
        .iter()
        .all(|note| seen.last_user_text.contains(note));
    let append = |files: Vec<String>| {
        let appends: Vec<_> = files.iter().map(|file| format!("echo {effect} >> /{file}")).collect();
        appends.join("; ")
    };
    let (bash, files) = (|command: String| Reply::call("bash", json!({"command": command})), files_of(mark));
    match task {
        _ if is_told || made >= if task == Task::Draft { 3 } else { 1 } => {
            Reply::text(&format!("done {mark}"))
        }
        Task::Say => Reply::text(&format!("done {mark}")),
        Task::Files => bash(format!("mkdir -p {mark}; {}", append(files))),
        Task::Draft if made == 0 => {
            bash(format!("mkdir -p {mark}; rm /{}; {}", old_file_of(mark), append(files[..3].to_vec())))
        }
        Task::Draft if made == 1 => {
            bash(format!("set -e; test -s /{}; {}", files[0], append(files[3..].to_vec())))
        }
        Task::Ledger => bash(append(LEDGERS.map(|name| format!("workspace/{name}")).into())),
        Task::Note | Task::Draft => Reply::call("memory_save", json!({"text": effect})),
        Task::Notify => Reply::call("notify", json!({"text": effect})),
        Task::Store => Reply::call("todo_add", json!({"task": effect})),
        Task::Post => Reply::call("http_request", json!({"method": "POST", "url": post_to, "body": effect})),
    }
}
