//! The child process. It does the heavy work, so that a kill or a lack of memory spares the daemon.

mod constrained;
mod encoder;
mod engine;
mod granite;
mod quantise;
mod recording;
mod router;
mod whisper;

use std::{
    io::{self, Write},
    path::Path,
    process::ExitCode,
    sync::mpsc,
};

use self::{engine::Engine, granite::Granite, router::Router};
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
    let (mut engine, mut router, mut granite) = (None, None, None);
    let working = || report(Report::Working);
    // During an order the daemon sends nothing but `Cancel`.
    let go_on = |news| {
        report(news);
        orders.try_recv().is_err()
    };
    let unusable = |path: &Path, error| format!("{} is not a usable model ({error})", path.display());
    for order in &orders {
        let result = match order {
            Order::Cancel => continue,
            Order::Inspect { file, max_length } => {
                working();
                report(Report::Inspected(recording::inspect(&file, max_length)));
                Ok(Summary::default())
            }
            Order::Transcribe { model, file, max_length, language } => {
                recording::transcribe(&model, &file, max_length, language.as_deref(), &working)
                    .map(|words| report(Report::Text(words)))
                    .map(|()| Summary::default())
                    .map_err(|error| unusable(&model, error))
            }
            Order::Quantise { folder, target } => quantise::run(&folder, &target, working)
                .map(|()| Summary::default())
                .map_err(|error| format!("{} could not be quantised ({error})", folder.display())),
            Order::Generate { model, prompt, max_tokens } => {
                loaded(&mut engine, &model, || Engine::load(&model))
                    .and_then(|engine| engine.generate(&prompt, max_tokens, &go_on))
                    .map_err(|error| unusable(&model, error))
            }
            Order::Fill { model, prompt, fields, max_tokens } => {
                loaded(&mut engine, &model, || Engine::load(&model))
                    .and_then(|engine| engine.fill(&prompt, &fields, max_tokens, &go_on))
                    .map_err(|error| unusable(&model, error))
            }
            Order::Embed { model, texts } => loaded(&mut granite, &model, || Granite::load(&model))
                .and_then(|granite| granite.embed_some(&texts))
                .map(|vectors| report(Report::Embedded(vectors)))
                .map(|()| Summary::default())
                .map_err(|error| unusable(&model, error)),
            Order::Route { encoder, message, descriptions } => {
                loaded(&mut router, &encoder, || Router::load(encoder.as_deref(), &working))
                    .and_then(|router| router.route(&message, &descriptions, &working))
                    .map(|scores| report(Report::Routed(scores)))
                    .map(|()| Summary::default())
                    .map_err(|error| unusable(&encoder.unwrap_or_default(), error))
            }
        };
        report(result.map_or_else(Report::Failed, Report::Done));
    }
    ExitCode::SUCCESS
}

/// What `slot` holds if it was loaded from `source`, and otherwise what `load` gives.
fn loaded<'a, S: Clone + PartialEq, T>(
    slot: &'a mut Option<(S, T)>,
    source: &S,
    load: impl FnOnce() -> Result<T>,
) -> Result<&'a mut T> {
    let entry = match slot.take().filter(|(old, _)| old == source) {
        Some(same) => same,
        None => (source.clone(), load()?),
    };
    Ok(&mut slot.insert(entry).1)
}

fn report(report: Report) {
    writeln!(io::stdout(), "{}", serde_json::json!(report)).ok();
}
