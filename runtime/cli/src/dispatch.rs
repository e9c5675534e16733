//! Finds the home that a command needs, and runs the command.

use std::process::ExitCode;
use std::sync::Arc;

use alice_agent::Home;
use anyhow::{Result, bail};

use crate::args::{Args, Command, McpCommand};
use crate::commands::{
    access, approvals, call, changes, cron, data, doctor, environment, events, init, kill, lists, login,
    mcp_accept, memory, notify, prompt, status, talk,
};
use crate::operator::Client;
use crate::{addon, home, instance, mcp};

pub async fn run(args: Args) -> Result<ExitCode> {
    if let Command::Addon(command) = args.command {
        return addon::run(args.home, command, instance::hold).await;
    }
    let is_given = args.home.is_some();
    let home = home::locate(args.home)?;
    prepare_home(&home, is_given, &args.command)?;
    let mut client = Client::new(&home, Some(instance::hold))?;
    client.starts_killed = matches!(args.command, Command::Kill { addon: None });
    let client = Arc::new(client);
    let ran = dispatch(&client, args.command).await;
    client.close().await;
    ran
}

/// Makes a missing home, or refuses it, as suits the command.
fn prepare_home(home: &Home, is_given: bool, command: &Command) -> Result<()> {
    let (path, exists) = (home.path().display(), home.config_file().exists());
    match command {
        // Whoever pulls the switch on the wrong folder must hear of it, not get a new instance.
        Command::Kill { .. } | Command::Resume { .. } if !exists && !home.data().exists() => {
            bail!(
                "there is no instance in {path}, so nothing was stopped or released; name its folder with --home"
            )
        }
        Command::Init { .. } | Command::Kill { .. } | Command::Resume { .. } => Ok(()),
        Command::Backup { .. } | Command::Forget { .. } if !exists => {
            bail!("there is no instance in {path}; name its folder with --home")
        }
        Command::Run(_) => home::ensure(home),
        // The doctor reports a missing config as it does a broken one.
        Command::Doctor { accept_loss: false, .. } if is_given => Ok(()),
        Command::Approve { .. } | Command::Deny { .. } | Command::Undo { .. } => home::require(home),
        _ if is_given => home::require(home),
        _ => home::ensure(home),
    }
}

async fn dispatch(client: &Arc<Client>, command: Command) -> Result<ExitCode> {
    if let Command::Ask { .. } | Command::Chat(_) | Command::Call(_) = command {
        environment::check(client, !matches!(command, Command::Call(_))).await?;
    }
    match command {
        Command::Ask { text, files, session } => {
            return talk::ask(client, &text.join(" "), &files, &session).await;
        }
        Command::Call(call) => return call::call(client, call).await,
        Command::Approve { id, folder, except } => {
            return approvals::approve(client, id, folder, except).await;
        }
        Command::Deny { id, reason } => return approvals::answer(client, id, prompt::deny(reason)).await,
        Command::Cron(command) => return cron::cron(client, command).await,
        Command::Doctor { format, accept_loss } => {
            return doctor::doctor(client, format.json, accept_loss).await;
        }
        Command::Init { alpha } => init::init(&client.home, alpha).await?,
        Command::Backup { file } => data::backup(&client.home, &file)?,
        Command::Forget { conversation } => data::forget(client, &conversation).await?,
        Command::Run(run) => instance::daemon::run(client, run.port, run.workspace.path()?).await?,
        Command::Chat(session) => talk::chat(client, &session).await?,
        Command::Memory(command) => memory::memory(client, command).await?,
        Command::Tools(format) => lists::tools(client, format.json).await?,
        Command::Skills(format) => lists::skills(client, format.json).await?,
        Command::Status(format) => status::status(client, format.json).await?,
        Command::Events(events) => events::events(client, events).await?,
        Command::Approvals(format) => approvals::list(client, format.json).await?,
        Command::Changes(args) => changes::changes(client, args).await?,
        Command::Undo { id } => changes::undo(client, id).await?,
        Command::Kill { addon } => kill::kill(client, addon).await?,
        Command::Resume { addon } => kill::resume(client, addon).await?,
        Command::Notify { text, all } => notify::notify(client, &text, all).await?,
        Command::Pair { connector, revoke } => access::pair(client, connector, revoke).await?,
        Command::Login(args) => login::login(client, args).await?,
        Command::Logout { addon } => login::logout(client, &addon).await?,
        Command::Secret(secret) => access::secret(client, secret).await?,
        Command::Token(token) => access::token(client, token).await?,
        Command::Mcp(mcp) => match mcp.command {
            Some(McpCommand::Accept { addon, yes }) => mcp_accept::accept(client, addon, yes).await?,
            None => mcp::serve_stdio(client.clone(), mcp.workspace.path()?).await?,
        },
        Command::Addon(_)
        | Command::Completions { .. }
        | Command::Licences
        | Command::Compile
        | Command::ModelWorker => {
            bail!("this command needs no instance")
        }
    }
    Ok(ExitCode::SUCCESS)
}
