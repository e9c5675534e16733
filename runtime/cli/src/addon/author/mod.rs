//! Starting a project and building it.

mod build;
mod c;
mod cargo_component;
mod language;
mod new;
mod programs;
mod python;
mod rust;
mod script;
mod sources;
mod toolchain;
mod watch;
mod wit;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;

pub use build::build;
use language::{Kind, Language};

/// `build` takes the first that detects a project.
#[rustfmt::skip]
static LANGUAGES: &[&dyn Language] = &[
    &cargo_component::CargoComponent,
    &programs::RUST,
    &rust::Rust,
    &python::Python,
    &script::Script::Js,
    &script::Script::Ts,
    &c::C,
    &programs::C,
    &programs::GO,
    &programs::ZIG,
];

fn language_names() -> Vec<&'static str> {
    let has_template = |language: &&&dyn Language| {
        language.template(Kind::Tool).or(language.template(Kind::Program)).is_some()
    };
    let mut names: Vec<_> = LANGUAGES.iter().filter(has_template).map(|language| language.name()).collect();
    names.dedup();
    names
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a project for an addon, in a new folder
    #[command(after_help = "Example: alice addon new weather --lang python")]
    New {
        /// The addon's name, which is also the folder's, such as weather
        name: PathBuf,
        /// The language to write it in
        #[arg(long, value_parser = PossibleValuesParser::new(language_names()))]
        lang: String,
        /// What it adds to Alice
        #[arg(long, default_value = "tool")]
        kind: Kind,
    },
    /// Build a project into a component, and print the component's path
    #[command(after_help = "Example: alice addon build weather --watch")]
    Build {
        /// The project's folder
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Build again whenever a file changes, and reload the installed addon with the grants that it has
        #[arg(long)]
        watch: bool,
    },
    /// Put Alice's WIT and WASI's in wit/deps of a project that another tool started, such as cargo-component
    #[command(after_help = "Example: cargo component new --lib weather && alice addon wit weather")]
    Wit {
        /// The project's folder
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
}

pub async fn run(home: Option<PathBuf>, command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::New { name, lang, kind } => new::new(&name, &lang, kind, crate::home::locate(home).ok())?,
        Command::Build { dir, watch: true } => watch::watch(home, &dir).await?,
        Command::Build { dir, watch: false } => say!("{}", build::build(&dir).await?.display()),
        Command::Wit { dir } => wit::add_to(&dir)?,
    }
    Ok(ExitCode::SUCCESS)
}
