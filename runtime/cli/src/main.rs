//! `alice`: the daemon, its gateway, and the commands that talk to it.

#[macro_use]
mod terminal;

mod addon;
mod args;
mod commands;
mod dispatch;
mod embedded;
#[cfg(test)]
#[path = "../../../tests/fuzz/fuzzer.rs"]
mod fuzzer;
mod gateway;
mod home;
mod http;
mod instance;
mod mcp;
mod operator;
mod process;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tracing_subscriber::EnvFilter;

use args::{Args, Command};

fn main() -> ExitCode {
    let args = Args::parse();
    match args.command {
        Command::Compile => return alice_sandbox::compile_child(),
        Command::ModelWorker => {
            start_logging(false);
            return alice_model::worker_main();
        }
        Command::Completions { shell } => return print_completions(shell),
        Command::Licences => return print_licences(),
        _ => start_logging(matches!(args.command, Command::Run(_))),
    }
    #[allow(deprecated, reason = "ring is our one TLS provider")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    runtime.enable_all().worker_threads(cores.max(2));
    let ran = runtime.build().map_err(anyhow::Error::from).and_then(|runtime| {
        let ran = runtime.block_on(dispatch::run(args));
        // A thread may still be waiting for the keyboard.
        runtime.shutdown_background();
        ran
    });
    ran.unwrap_or_else(|error| {
        terminal::write_error(&alice_agent::text::visible(&error.to_string()));
        ExitCode::FAILURE
    })
}

fn print_completions(shell: clap_complete::Shell) -> ExitCode {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "alice", &mut script);
    terminal::write_result(format_args!("{}", String::from_utf8_lossy(&script)));
    ExitCode::SUCCESS
}

/// `ALICE_LOG` sets the level. Libraries stay silent, since some log whole frames and addresses.
fn start_logging(daemon: bool) {
    let level = std::env::var("ALICE_LOG").ok().and_then(|level| level.parse::<tracing::Level>().ok());
    let level = level.unwrap_or(if daemon { tracing::Level::INFO } else { tracing::Level::ERROR });
    let colour = anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never;
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!("off,alice={level}")))
        .with_writer(std::io::stderr)
        .with_ansi(colour)
        .with_target(false)
        .log_internal_errors(false)
        .init();
}

fn print_licences() -> ExitCode {
    for (program, licences) in embedded::LICENCES {
        say!("==== The program {program}\n\n{licences}");
    }
    say!("{}", embedded::CONSOLE_LICENCES);
    ExitCode::SUCCESS
}
