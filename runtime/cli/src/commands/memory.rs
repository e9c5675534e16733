//! `alice memory`.

use alice_agent::text::{visible, visible_line};
use alice_store::Note;
use anyhow::Result;

use super::Json;
use crate::operator::Client;
use crate::operator::memory::{
    ADD, Correction, EDIT, FORGET, LIST, MAX_PAGE, NewNote, NewProfile, PROFILE, Paging, SEARCH, SET_PROFILE,
    Sought, Which,
};
use crate::terminal::{FAINT, NOTICE, STRONG, or_stdin, paint, say_json, write_foreign};

const DEFAULT_LIMIT: u32 = 50;

#[derive(clap::Args)]
pub struct Scope {
    /// Use the notes of this stranger's chat, and not yours
    #[arg(long, value_name = "CONNECTOR/CHAT")]
    chat: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Memory {
    /// List the notes, the latest first
    #[command(after_help = "Example: alice memory list --json")]
    List {
        /// How many to list [default: 50, or all with --json]
        #[arg(long, short = 'n', value_parser = clap::value_parser!(u32).range(1..))]
        limit: Option<u32>,
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        format: Json,
    },
    /// Search the notes, the best match first
    #[command(after_help = "Example: alice memory search green tea")]
    Search {
        #[arg(required = true)]
        query: Vec<String>,
        /// How many to show [default: 20]
        #[arg(long, short = 'n', value_parser = clap::value_parser!(u32).range(1..=50))]
        limit: Option<u32>,
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        format: Json,
    },
    /// Save a note, and print its id
    #[command(after_help = "Example: alice memory add \"The spare key is under the flowerpot.\"")]
    Add {
        /// The note; `-` reads it from standard input
        text: String,
        #[command(flatten)]
        scope: Scope,
    },
    /// Correct a note, and print its new id
    #[command(after_help = "Example: alice memory edit k3v9xq2m \"The spare key is in the shed.\"")]
    Edit {
        id: String,
        /// Its new text; `-` reads it from standard input
        text: String,
        #[command(flatten)]
        scope: Scope,
    },
    /// Delete a note for good
    #[command(after_help = "Example: alice memory forget k3v9xq2m")]
    Forget {
        id: String,
        #[command(flatten)]
        scope: Scope,
    },
    /// Print your profile, or replace it
    #[command(
        after_help = "Example: alice memory profile --set \"I work nights, and prefer short answers.\""
    )]
    Profile {
        /// The whole new profile; `-` reads it from standard input
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        set: Option<String>,
        #[command(flatten)]
        format: Json,
    },
}

pub async fn memory(client: &Client, command: Memory) -> Result<()> {
    match command {
        Memory::List { limit, scope, format } => list(client, scope, limit, format.json).await?,
        Memory::Search { query, limit, scope, format } => {
            let found =
                client.send(SEARCH, &Sought { scope: scope.chat, query: query.join(" "), limit }).await?;
            show(&found, format.json, "No note matches.")?;
        }
        Memory::Add { text, scope } => {
            say!("{}", client.send(ADD, &NewNote { scope: scope.chat, text: or_stdin(&text)? }).await?.id);
        }
        Memory::Edit { id, text, scope } => {
            say!(
                "{}",
                client.send(EDIT, &Correction { scope: scope.chat, id, text: or_stdin(&text)? }).await?.id
            );
        }
        Memory::Forget { id, scope } => {
            client.send(FORGET, &Which { scope: scope.chat, id: id.clone() }).await?;
            say!("Forgot note {id}.");
        }
        Memory::Profile { set, format } => profile(client, set, format.json).await?,
    }
    Ok(())
}

async fn list(client: &Client, scope: Scope, limit: Option<u32>, as_json: bool) -> Result<()> {
    let wanted = limit.unwrap_or(if as_json { u32::MAX } else { DEFAULT_LIMIT });
    let (mut paging, mut notes) = (Paging { scope: scope.chat, before: None, limit: None }, Vec::new());
    let total = loop {
        paging.limit = Some(MAX_PAGE.min(wanted - notes.len() as u32));
        let mut page = client.send(LIST, &paging).await?;
        notes.append(&mut page.notes);
        paging.before = page.next;
        if page.next.is_none() || notes.len() as u32 >= wanted {
            break page.total;
        }
    };
    show(&notes, as_json, "There are no notes.")?;
    if paging.before.is_some() {
        tell!("These are the latest {} of {total}; --limit lists more.", notes.len());
    }
    Ok(())
}

fn show(notes: &[Note], as_json: bool, if_none: &str) -> Result<()> {
    if as_json {
        return say_json(&notes);
    }
    for Note { id, text, saved_at } in notes {
        let day = saved_at.split('T').next().unwrap_or_default();
        say!("{}  {}  {}", paint(STRONG, id), paint(FAINT, day), visible(text).replace('\n', "\n    "));
    }
    if notes.is_empty() {
        tell!("{if_none}");
    }
    Ok(())
}

async fn profile(client: &Client, set: Option<String>, as_json: bool) -> Result<()> {
    let text = set.as_deref().map(or_stdin).transpose()?;
    let mut profile = client.send(PROFILE, &()).await?;
    if let Some(text) = text {
        profile = client.send(SET_PROFILE, &NewProfile { text, version: profile.version }).await?;
    }
    if as_json {
        return say_json(&profile);
    }
    if set.is_none() && !profile.text.is_empty() {
        write_foreign(&format!("{}\n", profile.text));
    }
    let (file, bytes) = (client.home.profile_file(), profile.text.len());
    match profile.problem {
        Some(problem) => tell!("{}", paint(NOTICE, visible_line(&problem))),
        None => tell!("The profile is {}, and has {bytes} of {} bytes.", file.display(), profile.max_bytes),
    }
    Ok(())
}
