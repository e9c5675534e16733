//! The tools that do not fit in the prompt. She is told their names, and `tool_search` loads them.
//!
//! What is loaded follows from the history, so it lasts across turns and restarts, and ends with `/new` or a summary.

use alice_model::Block;
use alice_store::{Record, RecordKind};
use serde::Deserialize;

use super::prompt::offer;
use crate::addons::Tool;
use crate::turns::transcript::history::blocks;

/// The key of a result's record that lists the tools which `tool_search` found.
pub(super) const LOADED_TOOLS: &str = "loadedTools";
/// The most that the tools in the prompt may take, and again those that are loaded.
const MAX_TOOL_BYTES: usize = 32 * 1024;
const MAX_NAME_BYTES: usize = 12 * 1024;

#[derive(Default)]
pub(super) struct Deferred {
    tools: Vec<Tool>,
    max_bytes: usize,
    /// The names of those that are at the end of the request's tools now.
    loaded: Vec<String>,
}

impl Deferred {
    /// Returns the tools that fit a window of this many tokens, and the rest. An addon's tools stay together, and
    /// Alice's own and the bundled ones always fit.
    pub fn split(tools: &[Tool], context_window: u64) -> (Vec<&Tool>, Self) {
        if tools.iter().all(Tool::is_built_in) {
            return (tools.iter().collect(), Self::default());
        }
        let bytes_of = |tools: &[Tool]| tools.iter().map(|tool| offer(tool).bytes()).sum::<usize>();
        let addons = || tools.chunk_by(|one, other| one.entry.name() == other.entry.name());
        let max_bytes = max_bytes(context_window);
        let mut room =
            max_bytes.saturating_sub(addons().filter(|own| own[0].is_built_in()).map(bytes_of).sum());
        let (mut shown, mut deferred) = (Vec::new(), Self { max_bytes, ..Self::default() });
        for own in addons() {
            match room.checked_sub(if own[0].is_built_in() { 0 } else { bytes_of(own) }) {
                Some(left) => {
                    room = left;
                    shown.extend(own);
                }
                None => deferred.tools.extend_from_slice(own),
            }
        }
        (shown, deferred)
    }

    pub fn is_empty(&self) -> bool {
        self.tools.is_empty()
    }

    /// The prompt's part on them. Each addon gets an equal share of the room, and what it leaves goes to the rest.
    pub fn prompt(&self, search_tool: &str) -> String {
        let mut addons: Vec<_> =
            self.tools.chunk_by(|one, other| one.entry.name() == other.entry.name()).collect();
        addons.sort_by_key(|tools| tools.len());
        let mut text =
            format!("You also have these tools. Load them with {search_tool} before you call them.");
        let end = text.len() + MAX_NAME_BYTES.min(self.max_bytes / 2);
        for (done, tools) in addons.iter().enumerate() {
            text += &names_of(tools, end.saturating_sub(text.len()) / (addons.len() - done));
        }
        text
    }

    /// Puts the tools that were found or called most recently at the end of `offered`. Returns whether that changed it.
    pub fn load(&mut self, records: &[Record], offered: &mut Vec<alice_model::Tool>) -> bool {
        if self.is_empty() {
            return false;
        }
        let (mut wanted, mut bytes) = (Vec::<alice_model::Tool>::new(), 0);
        for name in records.iter().rev().flat_map(names_in) {
            let is_new = |tool: &&Tool| wanted.iter().all(|known| known.name != tool.name);
            let Some(tool) = self.tools.iter().find(|tool| tool.name == name).filter(is_new).map(offer)
            else {
                continue;
            };
            bytes += tool.bytes();
            if bytes > self.max_bytes && !wanted.is_empty() {
                break;
            }
            wanted.push(tool);
        }
        // The order of use must not show, or each call would cost the provider's cache.
        wanted.sort_by(|one, other| one.name.cmp(&other.name));
        if wanted.iter().map(|tool| &tool.name).eq(&self.loaded) {
            return false;
        }
        offered.truncate(offered.len() - self.loaded.len());
        self.loaded = wanted.iter().map(|tool| tool.name.clone()).collect();
        offered.extend(wanted);
        true
    }
}

/// A token has about three bytes, so the tools get a third of a small window.
fn max_bytes(context_window: u64) -> usize {
    MAX_TOOL_BYTES.min(context_window as usize)
}

/// How many of these tools, from the first on, can be loaded together. One always can.
pub(super) fn count_loadable(tools: &[Tool], context_window: u64) -> usize {
    let mut bytes = 0;
    let fits = |tool: &&Tool| {
        let is_first = bytes == 0;
        bytes += if tool.is_built_in() { 0 } else { offer(tool).bytes() };
        is_first || bytes <= max_bytes(context_window)
    };
    tools.iter().take_while(fits).count()
}

/// One addon's line, of about `max_bytes` at most. A prefix that all its names have is said once.
fn names_of(tools: &[Tool], max_bytes: usize) -> String {
    let addon = tools[0].entry.name();
    let prefix =
        Some(format!("{addon}__")).filter(|prefix| tools.iter().all(|tool| tool.name.starts_with(prefix)));
    let mut line = match &prefix {
        Some(prefix) => format!("\nOf {addon}, each starting with {prefix}:"),
        None => format!("\nOf {addon}:"),
    };
    for (listed, tool) in tools.iter().enumerate() {
        if line.len() > max_bytes {
            return format!("{line} and {} more", tools.len() - listed);
        }
        line.extend([" ", &tool.name[prefix.as_ref().map_or(0, String::len)..]]);
    }
    line
}

/// The tools that a record calls or has found.
fn names_in(record: &Record) -> Vec<String> {
    if record.kind != RecordKind::Assistant {
        return record
            .rest
            .get(LOADED_TOOLS)
            .and_then(|names| Vec::deserialize(names).ok())
            .unwrap_or_default();
    }
    let called = |block| if let Block::ToolUse { name, .. } = block { Some(name) } else { None };
    blocks(record).into_iter().filter_map(called).collect()
}
