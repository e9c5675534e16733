//! Paragraphs and tables, and their Markdown.

/// What stands in a cell that a merged neighbour covers. Repeating the value would count an amount twice.
pub const MERGED_LEFT: &str = "[merged left]";
pub const MERGED_UP: &str = "[merged up]";

pub enum Block {
    Text(String),
    Table(Vec<Vec<String>>),
}

impl Block {
    pub fn markdown(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Table(rows) => {
                let width = rows.iter().map(Vec::len).max().unwrap_or(0);
                let mut lines: Vec<_> = rows.iter().map(|cells| table_row(cells, width)).collect();
                if !lines.is_empty() {
                    lines.insert(1, table_rule(width));
                }
                lines.join("\n")
            }
        }
    }
}

pub fn join(blocks: &[Block], separator: &str) -> String {
    let texts = blocks.iter().map(Block::markdown).filter(|text| !text.trim().is_empty());
    texts.collect::<Vec<_>>().join(separator)
}

pub fn table_row(cells: &[impl AsRef<str>], width: usize) -> String {
    let mut row = String::from("|");
    for column in 0..width {
        row.push(' ');
        for character in cells.get(column).map_or("", |cell| cell.as_ref().trim()).chars() {
            match character {
                '|' => row.push_str("\\|"),
                '\n' => row.push_str("<br>"),
                '\r' => {}
                _ => row.push(character),
            }
        }
        row.push_str(" |");
    }
    row
}

/// The line under a table's first row.
pub fn table_rule(width: usize) -> String {
    format!("|{}", " --- |".repeat(width))
}

/// Text with the address that it links to, unless it is that address.
pub fn link(text: &str, address: &str) -> String {
    if text.trim().is_empty() || address.trim_start_matches("mailto:") == text.trim() {
        text.to_owned()
    } else {
        format!("[{text}]({address})")
    }
}
