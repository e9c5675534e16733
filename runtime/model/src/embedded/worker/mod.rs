//! The child process. It does the heavy work, so that a kill or a lack of memory spares the daemon.

mod engine;
mod quantise;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    sync::mpsc,
};

use self::engine::Engine;
use super::protocol::{Order, Report, Summary};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The body of the child process that runs the embedded model. It ends when its standard input does.
pub fn worker_main() -> ExitCode {
    let (sender, orders) = mpsc::channel();
    std::thread::spawn(move || {
        for order in io::stdin().lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
            sender.send(order).ok();
        }
        // The daemon is gone, so even work in progress must stop.
        std::process::exit(0);
    });
    let mut loaded: Option<(PathBuf, Engine)> = None;
    for order in &orders {
        let result = match order {
            Order::Cancel => continue,
            Order::Quantise { folder, target } => quantise::run(&folder, &target, || report(Report::Working))
                .map(|()| Summary::default())
                .map_err(|error| format!("{} could not be quantised ({error})", folder.display())),
            Order::Generate { model, prompt, max_tokens } => {
                // During an order the daemon sends nothing but `Cancel`.
                let go_on = |news| {
                    report(news);
                    orders.try_recv().is_err()
                };
                engine_for(&mut loaded, &model)
                    .and_then(|engine| engine.generate(&prompt, max_tokens, go_on))
                    .map_err(|error| format!("{} is not a usable model ({error})", model.display()))
            }
        };
        report(result.map_or_else(Report::Failed, Report::Done));
    }
    ExitCode::SUCCESS
}

fn engine_for<'a>(loaded: &'a mut Option<(PathBuf, Engine)>, model: &PathBuf) -> Result<&'a mut Engine> {
    let engine = match loaded.take().filter(|(path, _)| path == model) {
        Some(same) => same,
        None => (model.clone(), Engine::load(model)?),
    };
    Ok(&mut loaded.insert(engine).1)
}

fn report(report: Report) {
    writeln!(io::stdout(), "{}", serde_json::json!(report)).ok();
}
