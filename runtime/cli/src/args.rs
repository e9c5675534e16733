//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::commands::access::{Secret, Token};
use crate::commands::attachments::Files;
use crate::commands::call::Call;
use crate::commands::changes::Changes;
use crate::commands::cron::Cron;
use crate::commands::events::Events;
use crate::commands::memory::Memory;
use crate::commands::talk::Session;
use crate::commands::{Json, Workspace};

/// A chat agent whose connectors, tools and skills run in a WebAssembly sandbox.
#[derive(Parser)]
#[command(name = "alice", version, after_help = "Start with `alice run`, and open the link that it prints.")]
pub struct Args {
    /// The instance's folder [default: this one if it has an alice.toml, else your data directory]
    #[arg(long, global = true, env = "ALICE_HOME", value_name = "DIR")]
    pub home: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a home: the config, the soul and a workspace
    #[command(after_help = "Example: alice init --home ~/alice")]
    Init {
        /// Write alpha-Alice as she is, with her identity
        #[arg(long)]
        alpha: bool,
    },
    /// Serve the home: the console, the connectors and the jobs
    #[command(after_help = "Example: alice run --workspace ~/project")]
    Run(Run),
    /// Ask one thing and print the answer
    #[command(
        after_help = "Example: alice ask \"What does notes.txt say?\"\n\nThe exit status is 3 when the answer waits for an approval."
    )]
    Ask {
        /// The message; `-` reads it from standard input
        #[arg(required_unless_present = "paths")]
        text: Vec<String>,
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        session: Session,
    },
    /// Talk in the terminal
    #[command(after_help = "Example: alice chat --workspace .")]
    Chat(Session),
    /// Run a tool under its grants, with no model
    #[command(after_help = "Example: alice call read_file '{\"path\": \"notes.txt\"}'")]
    Call(Call),
    /// List the tools
    #[command(after_help = "Example: alice tools --json")]
    Tools(Json),
    /// List the skills
    #[command(after_help = "Example: alice skills --json")]
    Skills(Json),
    /// Show the instance's health, model and addons
    #[command(after_help = "Example: alice status --json")]
    Status(Json),
    /// Check the config, data, addons, secrets, model and connectors, and say how to mend them
    #[command(after_help = "Example: alice doctor --json")]
    Doctor {
        #[command(flatten)]
        format: Json,
        /// Go on without the data that has been reported lost, and stop reporting it
        #[arg(long)]
        accept_loss: bool,
    },
    /// Copy the home into a .tar.gz file, also while she runs
    #[command(
        after_help = "Example: alice backup ~/alice.tar.gz\n\nTo restore: mkdir DIR && tar -xzf FILE -C DIR"
    )]
    Backup {
        /// The file to write, outside the home
        file: PathBuf,
    },
    /// Delete a conversation everywhere, for good
    #[command(after_help = "Example: alice forget telegram/77")]
    Forget {
        #[arg(value_name = "CONNECTOR/CHAT")]
        conversation: String,
    },
    /// Write, install and publish addons
    #[command(subcommand, after_help = "Example: alice addon new weather --lang python")]
    Addon(crate::addon::Command),
    /// Schedule jobs
    #[command(subcommand, after_help = "Example: alice cron add --every 2h \"Check the garden log\"")]
    Cron(Cron),
    /// Read and edit her notes and your profile
    #[command(subcommand, after_help = "Example: alice memory search tea")]
    Memory(Memory),
    /// Show the event log
    #[command(after_help = "Example: alice events --type tool.call,capability --addon files --follow")]
    Events(Events),
    /// Show the requests that wait for an answer
    #[command(after_help = "Example: alice approvals")]
    Approvals(Json),
    /// Approve a request
    #[command(
        after_help = "Example: alice approve k3v9xq2m --except src/main.py\n\nThe exit status is 1 if the changes could not be applied."
    )]
    Approve {
        id: String,
        /// Also approve later writes in the same folder, for the rest of that conversation
        #[arg(long)]
        folder: bool,
        /// Leave this file out, named as in the request or from the current folder; can be repeated
        #[arg(long, value_name = "PATH")]
        except: Vec<String>,
    },
    /// Deny a request
    #[command(after_help = "Example: alice deny k3v9xq2m --reason \"keep the old title\"")]
    Deny {
        id: String,
        /// The model is told this
        #[arg(long)]
        reason: Option<String>,
    },
    /// List the changes that were applied, or show one
    #[command(after_help = "Example: alice changes k3v9xq2m")]
    Changes(Changes),
    /// Undo a change that was applied
    #[command(after_help = "Example: alice undo k3v9xq2m")]
    Undo {
        /// The change's id, which is also its approval's [default: the last that has not been undone]
        id: Option<String>,
    },
    /// Engage the kill switch, for everything or for one addon
    #[command(after_help = "Example: alice kill")]
    Kill { addon: Option<String> },
    /// Release the kill switch
    #[command(after_help = "Example: alice resume shell")]
    Resume { addon: Option<String> },
    /// Send a message to where the owner last spoke
    #[command(after_help = "Example: alice notify \"The backup is done\"")]
    Notify {
        text: String,
        /// Send it on every connector that can push
        #[arg(long)]
        all: bool,
    },
    /// Print a one-time code that pairs your private chat with her
    #[command(after_help = "Example: alice pair telegram")]
    Pair {
        connector: String,
        /// Forget the chats that have been paired
        #[arg(long)]
        revoke: bool,
    },
    /// Sign in to a remote MCP server, in a browser
    #[command(after_help = "Example: alice login tracker")]
    Login(crate::commands::login::Args),
    /// Delete an addon's sign-in, and revoke it where the server allows
    #[command(after_help = "Example: alice logout tracker")]
    Logout { addon: String },
    /// Store secrets
    #[command(subcommand, after_help = "Example: alice secret set telegram.botToken")]
    Secret(Secret),
    /// Print the token that opens one surface
    #[command(after_help = "Example: alice token a2a --name atlas")]
    Token(Token),
    /// Print the completion script for a shell
    #[command(after_help = "Example: source <(alice completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Print the licences of the programs in her shell and of the console's libraries
    #[command(alias = "licenses", after_help = "Example: alice licences | less")]
    Licences,
    /// Serve the tools to an MCP client over stdio
    #[command(after_help = "Example: claude mcp add alice -- alice mcp --workspace .")]
    Mcp(Mcp),
    #[command(hide = true)]
    Compile,
    #[command(hide = true)]
    ModelWorker,
}

#[derive(clap::Args)]
pub struct Run {
    /// Listen on this port, not the one in connectors.json; 0 picks a free one
    #[arg(long)]
    pub port: Option<u16>,
    #[command(flatten)]
    pub workspace: Workspace,
}

#[derive(clap::Args)]
pub struct Mcp {
    #[command(flatten)]
    pub workspace: Workspace,
    #[command(subcommand)]
    pub command: Option<McpCommand>,
}

#[derive(Subcommand)]
pub enum McpCommand {
    /// Show the new and changed tools of an MCP server in alice.toml, and pin them
    #[command(after_help = "Example: alice mcp accept github")]
    Accept {
        addon: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}
