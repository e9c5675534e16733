//! `alice cron`.

use std::process::ExitCode;
use std::time::Duration;

use alice_agent::text::{visible, visible_line};
use alice_documents::{Job, JobRun, NewJob, RunState};
use alice_store::TurnState;
use anyhow::{Result, bail};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Json, WAITS_FOR_APPROVAL, current_status, is_id};
use crate::operator::{Client, chats, jobs};
use crate::terminal::{BAD, FAINT, STRONG, or_stdin, paint, say_json, write_foreign};

#[derive(clap::Subcommand)]
pub enum Cron {
    /// List the jobs, each with its scope, its next runs and its last
    #[command(after_help = "Example: alice cron list --json")]
    List(Json),
    /// Add a job
    #[command(
        after_help = "Example: alice cron add --cron \"0 9 * * 1-5\" --tz Europe/Paris \"Read me my todo list\""
    )]
    Add(Add),
    /// Remove a job
    #[command(after_help = "Example: alice cron remove k3v9xq")]
    Remove { id: String },
    /// Keep a job from running by itself
    #[command(after_help = "Example: alice cron pause k3v9xq")]
    Pause { id: String },
    /// Let a paused job run again
    #[command(after_help = "Example: alice cron resume k3v9xq")]
    Resume { id: String },
    /// Run a job now, and print its report as well as sending it
    #[command(after_help = "Example: alice cron run k3v9xq")]
    Run { id: String },
    /// Show how the runs of a job, or of all jobs, went; the latest first
    #[command(after_help = "Example: alice cron runs k3v9xq")]
    Runs {
        id: Option<String>,
        #[command(flatten)]
        format: Json,
    },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("when").required(true))]
pub struct Add {
    /// Once: at 2030-01-31T09:00, at 18:30, or after 20m
    #[arg(long, group = "when", value_name = "TIME")]
    at: Option<String>,
    /// At an interval, such as 30m, 2h or 1d
    #[arg(long, group = "when", value_name = "INTERVAL")]
    every: Option<String>,
    /// By five fields: minute, hour, day, month and weekday
    #[arg(long, group = "when", value_name = "FIELDS")]
    cron: Option<String>,
    /// An IANA time zone [default: the machine's]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// Report on this connector [default: where you last spoke]
    #[arg(long, value_name = "CONNECTOR")]
    to: Option<String>,
    /// Let it change this file or folder without asking; relative to the workspace, and can be repeated
    #[arg(long, value_name = "PATH")]
    write: Vec<String>,
    /// Let it fetch exactly this URL without asking; can be repeated
    #[arg(long, value_name = "URL")]
    fetch: Vec<String>,
    /// What she is to do; `-` reads it from standard input
    #[arg(required = true)]
    prompt: Vec<String>,
    #[command(flatten)]
    format: Json,
}

pub async fn cron(client: &Client, command: Cron) -> Result<ExitCode> {
    let home = &client.home;
    match command {
        Cron::Remove { id }
        | Cron::Pause { id }
        | Cron::Resume { id }
        | Cron::Run { id }
        | Cron::Runs { id: Some(id), .. }
            if !is_id(&id) =>
        {
            bail!("there is no job `{id}`; {} shows their ids", home.command("cron list"))
        }
        Cron::List(format) => match client.send(jobs::LIST, &()).await? {
            jobs if format.json => say_json(&jobs)?,
            jobs if jobs.is_empty() => {
                tell!("Nothing is scheduled. {} adds a job.", home.command("cron add"))
            }
            jobs => jobs.iter().for_each(show),
        },
        Cron::Add(Add { at, every, cron, tz, to, write, fetch, prompt, format }) => {
            let prompt = or_stdin(&prompt.join(" "))?;
            let job = NewJob { prompt, at, every, cron, time_zone: tz, to, write, fetch };
            let job = client.send(jobs::ADD, &job).await?;
            if format.json {
                say_json(&job)?
            } else {
                show(&Job { warning: None, ..job.clone() })
            }
            job.warning.iter().for_each(|warning| tell!("{}", visible_line(warning)));
            if !current_status(client).await?.daemon {
                tell!("Jobs run while {} does, and it is not running now.", home.command("run"));
            }
        }
        Cron::Remove { id } => {
            client.send(jobs::REMOVE, &id).await?;
            say!("Removed job {id}.");
        }
        Cron::Pause { id } => {
            client.send(jobs::PAUSE, &id).await?;
            say!("Paused job {id}.");
        }
        Cron::Resume { id } => {
            client.send(jobs::RESUME, &id).await?;
            say!("Resumed job {id}.");
        }
        Cron::Run { id } => return run(client, id).await,
        Cron::Runs { id, format } => {
            let runs = match id {
                Some(id) => client.send(jobs::RUNS_OF, &id).await?,
                None => client.send(jobs::RUNS, &()).await?,
            };
            match runs {
                runs if format.json => say_json(&runs)?,
                runs if runs.is_empty() => tell!("There has been no run yet."),
                runs => runs.iter().for_each(show_run),
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn show(job: &Job) {
    let to = job.stranger.as_ref().or(job.to.as_ref()).map(|to| format!(", to {to}")).unwrap_or_default();
    say!(
        "{}  {}",
        paint(STRONG, &job.id),
        visible_line(&format!("{} ({}){to}", job.schedule, job.time_zone))
    );
    say!("  {}", visible_line(&job.prompt));
    let show_line = |label: &str, text: &str| say!("  {} {}", paint(FAINT, label), visible_line(text));
    job.write.iter().for_each(|path| show_line("write", path));
    job.fetch.iter().for_each(|url| show_line("fetch", url));
    job.warning.iter().for_each(|warning| show_line("note", warning));
    job.next.iter().for_each(|next| show_line("next", next));
    if let Some(run) = &job.last_run {
        let text = run.text.split_whitespace().collect::<Vec<_>>().join(" ");
        show_line("last", &format!("{} {}: {text}", local_time(run), run.state));
    }
    let is_told = job.last_run.as_ref().is_some_and(|run| run.state == RunState::Failed);
    if let Some(error) = job.last_error.as_ref().filter(|_| !is_told) {
        say!("  {} {}", paint(BAD, "failed"), visible_line(error));
    }
}

fn local_time(run: &JobRun) -> String {
    let local = |at: Timestamp| at.to_zoned(TimeZone::system()).strftime("%a %F %T %Z").to_string();
    run.at.parse().map_or_else(|_| run.at.clone(), local)
}

fn show_run(run: &JobRun) {
    let style = if run.state == RunState::Failed { BAD } else { STRONG };
    let approval = run.approval_id.as_ref().map(|id| format!(" for approval {id}")).unwrap_or_default();
    say!("{}  {}  {}{approval}", run.job, local_time(run), paint(style, run.state));
    run.text.lines().for_each(|line| say!("  {}", visible_line(line)));
    for change in &run.changed {
        // A path is one of the files of the change above it.
        let label = if change.starts_with('/') { "   " } else { "did" };
        say!("  {} {}", paint(FAINT, label), visible_line(change));
    }
}

async fn run(client: &Client, id: String) -> Result<ExitCode> {
    let started = client.send(jobs::RUN, &id).await?;
    loop {
        let turn = client.send(chats::TURN, &started.turn).await?;
        let text = turn.text;
        match turn.state {
            TurnState::Queued | TurnState::Running => tokio::time::sleep(Duration::from_millis(50)).await,
            TurnState::Done => {
                write_foreign(&format!("{text}\n"));
                return Ok(ExitCode::SUCCESS);
            }
            TurnState::Waiting => {
                tell!("{} {} shows it.", visible(&text), client.home.command("approvals"));
                return Ok(ExitCode::from(WAITS_FOR_APPROVAL));
            }
            _ => bail!("{}", visible_line(&text)),
        }
    }
}
