//! Keeps results short enough for a model to read.

/// The most bytes of one result, not counting its notes.
pub const LIMIT: usize = 16_000;

/// Lines, up to [`LIMIT`].
#[derive(Default)]
pub struct Listing {
    text: String,
    lines: usize,
    full: bool,
}

impl Listing {
    /// Adds a line, and says whether there was room for it.
    pub fn push(&mut self, line: &str) -> bool {
        self.full |= self.text.len() + line.len() > LIMIT;
        if !self.full {
            self.text.extend([line, "\n"]);
            self.lines += 1;
        }
        !self.full
    }

    /// `rest` says how to get what did not fit.
    pub fn finish(mut self, if_empty: &str, rest: &str) -> String {
        if self.full {
            return format!("{}[Cut after {} lines. {rest}]", self.text, self.lines);
        }
        if self.text.pop().is_some() { self.text } else { if_empty.into() }
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    match bytes {
        0..1_000 => count(bytes as usize, "byte"),
        1_000..1_000_000 => format!("{:.1} KB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}
