//! Tools that need no grant: a scratchpad, arithmetic and the time.

mod arithmetic;
mod clock;
mod percentages;

use alice_sdk::{Result, ToolOutput, config, export, manifest, time, tool};

/// Lets you work through a hard problem before you act. It changes nothing.
#[tool(read_only)]
fn think(thought: &str) -> &'static str {
    // Writing it down is the point: it stays in the conversation as this call's argument.
    if thought.trim().is_empty() { "The thought was empty." } else { "Noted." }
}

/// Calculates exactly. Use it for any arithmetic.
#[tool(read_only)]
fn calculate(
    /// Such as (12.5 + 3) * 2^10, sqrt(2) or 5 miles to km.
    expression: &str,
) -> Result<String> {
    arithmetic::evaluate(expression)
}

/// Tells the current date and time.
#[tool(read_only)]
fn time_now(
    /// Such as Asia/Tokyo. Leave it out for local time.
    time_zone: Option<String>,
) -> Result<ToolOutput> {
    let zone = match time_zone.filter(|zone| !zone.trim().is_empty()) {
        Some(zone) => zone,
        None => config::context()?.time_zone,
    };
    clock::tell(time::now(), zone.trim())
}

export! {
    manifest: manifest!(),
    tools: [think, calculate, time_now],
}
