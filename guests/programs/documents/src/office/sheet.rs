//! One sheet, as a table that has Excel's own row numbers and column letters.

use std::collections::{BTreeSet, HashMap};
use std::mem;
use std::ops::RangeInclusive;

use super::cells::{NumberFormat, rich_text, unescape};
use super::drawing;
use super::excel::Workbook;
use super::formula::{Address, column_name, column_of, shifted};
use super::package::Part;
use super::xml::Element;
use crate::block::{Block, table_row, table_rule};
use crate::error::{Error, Result};
use crate::output::Pager;

/// Rows are printed in batches, so that the table's columns are known before its header is.
const ROWS_PER_BATCH: usize = 200;
/// A longer run of empty columns is left out.
const MAX_EMPTY_COLUMNS: usize = 10;
/// The row with the column names is looked for among this many.
const MAX_TITLE_ROWS: usize = 10;

pub fn write(part: &Part, heading: &str, workbook: &mut Workbook, pager: &mut Pager) -> Result<()> {
    let mut cells = Cells { workbook, shared_formulas: HashMap::new(), has_bare_formula: false };
    let mut table = Table { heading, ..Table::default() };
    let mut notes = Vec::new();
    part.package.stream(&part.path, |xml| {
        let root = xml.root()?;
        while let Some(section) = xml.next_child(&root)? {
            if section.name() != "sheetData" {
                let section = xml.complete(section)?;
                table.hide_columns(&section);
                notes.extend(notes_of(&section, part));
                continue;
            }
            let mut number = 0usize;
            while let Some(row) = xml.next_child(&section)? {
                let row = xml.complete(row)?;
                number = row.number("r").unwrap_or(number.saturating_add(1));
                table.push(cells.row(&row, number)?, pager);
                if pager.is_done() {
                    return Ok(());
                }
            }
        }
        Ok(())
    })?;
    table.flush(pager);
    if table.columns.is_empty() {
        pager.line("[No cell has a value.]");
    }
    pager.end_block();
    if cells.has_bare_formula {
        notes.push(
            "[A cell that shows its formula has no saved value: the file has not been calculated.]".into(),
        );
    }
    // A threaded comment also has a copy among the plain ones.
    if let Some(comments) = part.related_tree("comments")? {
        for comment in comments.find(&["comment"]) {
            let cell = comment.attribute("ref").unwrap_or_default();
            notes.push(format!("[Comment on {cell}: {}]", rich_text(comment).trim()));
        }
    }
    pager.block(&Block::Text(notes.join("\n")));
    for path in part.related("drawing") {
        let blocks = drawing::blocks(&part.package.tree(path)?, &part.package.part(path)?)?;
        blocks.iter().for_each(|block| pager.block(block));
    }
    Ok(())
}

/// What a section beside the cells adds to them.
fn notes_of(section: &Element, part: &Part) -> Vec<String> {
    let children = section.children.iter();
    match section.name() {
        "mergeCells" if !section.children.is_empty() => {
            let ranges: Vec<_> = children.filter_map(|merged| merged.attribute("ref")).collect();
            vec![format!("[Merged cells: {}]", ranges.join(", "))]
        }
        "headerFooter" => children
            .map(|margin| without_codes(&margin.text))
            .filter(|text| !text.is_empty() && text != "Page")
            .map(|text| format!("[Printed in the margin: {text}]"))
            .collect(),
        "hyperlinks" => children
            .filter_map(|link| {
                Some(format!("[{} links to {}]", link.attribute("ref")?, part.target(link, "id")?))
            })
            .collect(),
        _ => Vec::new(),
    }
}

/// The words of a header or footer, in which `&` starts a code for a font, a size, a colour or a field.
fn without_codes(margin: &str) -> String {
    let (mut text, mut rest) = (String::new(), margin);
    while let Some((before, code)) = rest.split_once('&') {
        text += before;
        text.push(if code.starts_with('&') { '&' } else { ' ' });
        rest = match code.chars().next() {
            Some('"') => code[1..].split_once('"').map_or("", |(_, after)| after),
            Some('K') => code.get(7..).unwrap_or_default(),
            Some('0'..='9') => code.trim_start_matches(|digit: char| digit.is_ascii_digit()),
            _ => code.get(1..).unwrap_or(code),
        };
    }
    (text + rest).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[derive(Clone)]
struct Row {
    label: String,
    /// Each value with its column. Empty cells are left out.
    cells: Vec<(usize, String)>,
}

struct Cells<'a, 'b, 'c> {
    workbook: &'a mut Workbook<'b, 'c>,
    /// The formulas that other cells were filled from, by their number.
    shared_formulas: HashMap<usize, (Address, String)>,
    has_bare_formula: bool,
}

impl Cells<'_, '_, '_> {
    fn row(&mut self, row: &Element, number: usize) -> Result<Row> {
        let (mut cells, mut next_column) = (Vec::new(), 0);
        for cell in row.all("c") {
            let column = cell.attribute("r").map_or(Some(next_column), |address| column_of(&address));
            let column = column.ok_or_else(|| Error::damaged("a cell has an impossible address"))?;
            next_column = column + 1;
            if !cell.children.is_empty() {
                cells.push((column, self.value(cell, Address { column, row: number })?));
            }
        }
        cells.retain(|(_, value)| !value.is_empty());
        let label = if row.is_true("hidden") { format!("{number} (hidden)") } else { number.to_string() };
        Ok(Row { label, cells })
    }

    fn value(&mut self, cell: &Element, address: Address) -> Result<String> {
        let (stored, kind) = (cell.child("v").map(|value| value.text.as_str()), cell.attribute("t"));
        if let Some(formula) = cell.child("f") {
            let group = formula.number("si");
            if let Some(group) = group.filter(|_| !formula.text.is_empty()) {
                self.shared_formulas.insert(group, (address, formula.text.clone()));
            }
            let has_value = match stored {
                None => cell.child("is").is_some(),
                Some("") => kind.as_deref() == Some("str"),
                Some("0") => !self.workbook.is_uncalculated,
                Some(_) => true,
            };
            if !has_value {
                self.has_bare_formula = true;
                return Ok(match group.and_then(|group| self.shared_formulas.get(&group)) {
                    Some((origin, text)) => format!("={}", shifted(text, *origin, address)),
                    None => format!("={}", formula.text),
                });
            }
        }
        let stored = stored.unwrap_or_default();
        Ok(match kind.as_deref() {
            Some("inlineStr") => cell.child("is").map_or(stored.into(), rich_text),
            _ if stored.is_empty() => String::new(),
            Some("s") => self.workbook.strings.get(stored)?,
            Some("b") => if matches!(stored, "0" | "false") { "FALSE" } else { "TRUE" }.into(),
            Some("str" | "e" | "d") => unescape(stored.into()),
            _ => {
                let format = self.workbook.formats.get(cell.number("s").unwrap_or(0));
                format.unwrap_or(&NumberFormat::Plain).show(stored, self.workbook.date_system)
            }
        })
    }
}

#[derive(Default)]
struct Table<'a> {
    heading: &'a str,
    hidden_columns: Vec<RangeInclusive<usize>>,
    /// The columns of the header that was printed last.
    columns: Vec<usize>,
    /// The row that seems to name the columns, once it is printed. Each later page repeats it.
    names: Option<Row>,
    batch: Vec<Row>,
}

impl Table<'_> {
    fn hide_columns(&mut self, section: &Element) {
        let hidden = section.all("col").filter(|columns| columns.is_true("hidden"));
        self.hidden_columns
            .extend(hidden.filter_map(|columns| Some(columns.number("min")?..=columns.number("max")?)));
    }

    fn push(&mut self, row: Row, pager: &mut Pager) {
        if !row.cells.is_empty() {
            self.batch.push(row);
        }
        if self.batch.len() == ROWS_PER_BATCH {
            self.flush(pager);
        }
    }

    fn flush(&mut self, pager: &mut Pager) {
        let batch = mem::take(&mut self.batch);
        let used = batch.iter().flat_map(|row| &row.cells).map(|(column, _)| *column);
        let added: BTreeSet<_> = used.filter(|column| self.columns.binary_search(column).is_err()).collect();
        if !added.is_empty() {
            if !self.columns.is_empty() {
                pager.end_block();
            }
            self.add_columns(added);
            pager.line(&self.header());
            pager.set_header(self.page_header());
        }
        let fullest =
            batch.iter().take(MAX_TITLE_ROWS).enumerate().rev().max_by_key(|(_, row)| row.cells.len());
        for (index, row) in batch.iter().enumerate() {
            pager.line(&self.line(row));
            if self.names.is_none() && fullest.is_some_and(|(fullest, _)| fullest == index) {
                self.names = Some(Row { label: format!("{} (again)", row.label), ..row.clone() });
                pager.set_header(self.page_header());
            }
        }
    }

    fn add_columns(&mut self, mut used: BTreeSet<usize>) {
        used.extend(mem::take(&mut self.columns));
        for column in used {
            let next = self.columns.last().map_or(0, |last| last + 1);
            self.columns.extend(if column - next <= MAX_EMPTY_COLUMNS { next } else { column }..=column);
        }
    }

    fn header(&self) -> String {
        let name = |column: &usize| {
            let is_hidden = self.hidden_columns.iter().any(|hidden| hidden.contains(&(column + 1)));
            column_name(*column) + if is_hidden { " (hidden)" } else { "" }
        };
        let names: Vec<_> = ["Row".to_owned()].into_iter().chain(self.columns.iter().map(name)).collect();
        format!("{}\n{}", table_row(&names, names.len()), table_rule(names.len()))
    }

    fn page_header(&self) -> String {
        let names = self.names.as_ref().map(|names| format!("\n{}", self.line(names)));
        format!("{}, continued\n\n{}{}", self.heading, self.header(), names.unwrap_or_default())
    }

    fn line(&self, row: &Row) -> String {
        let mut cells = vec![""; self.columns.len() + 1];
        cells[0] = &row.label;
        for (column, value) in &row.cells {
            if let Ok(index) = self.columns.binary_search(column) {
                cells[index + 1] = value;
            }
        }
        table_row(&cells, cells.len())
    }
}
