//! A workbook: its list of sheets, and what they share.

use std::collections::HashMap;

use ssfmt::DateSystem;

use super::cells::{NumberFormat, rich_text};
use super::package::Part;
use super::sheet;
use super::xml::{Element, Xml};
use crate::block::Block;
use crate::error::{Error, Result};
use crate::output::Pager;

/// The strings of all cells. They are stored in the order of their first use, so they are read as they are needed.
pub struct SharedStrings<'a, 'b> {
    source: Option<(&'a mut Xml<'b>, Element)>,
    strings: Vec<String>,
}

impl SharedStrings<'_, '_> {
    pub fn get(&mut self, index: &str) -> Result<String> {
        let missing = || Error::damaged("the text of a cell is missing");
        let index: usize = index.trim().parse().map_err(|_| missing())?;
        while self.strings.len() <= index {
            let (xml, root) = self.source.as_mut().ok_or_else(missing)?;
            let item = xml.next_child(root)?.ok_or_else(missing)?;
            self.strings.push(rich_text(&xml.complete(item)?));
        }
        Ok(self.strings[index].clone())
    }
}

pub struct Workbook<'a, 'b> {
    pub strings: SharedStrings<'a, 'b>,
    /// The number format of each cell style.
    pub formats: Vec<NumberFormat>,
    pub date_system: DateSystem,
    /// It asks to be calculated when it is opened. XlsxWriter does, and saves 0 as each formula's value.
    pub is_uncalculated: bool,
}

pub fn write(part: &Part, pager: &mut Pager) -> Result<()> {
    match part.related("sharedStrings").next() {
        Some(path) => part.package.stream(path, |xml| {
            let root = xml.root()?;
            write_sheets(part, SharedStrings { source: Some((xml, root)), strings: Vec::new() }, pager)
        }),
        None => write_sheets(part, SharedStrings { source: None, strings: Vec::new() }, pager),
    }
}

fn title(sheet: &Element) -> String {
    let is_hidden = sheet.attribute("state").is_some_and(|state| state != "visible");
    format!("\"{}\"{}", sheet.attribute("name").unwrap_or_default(), if is_hidden { " (hidden)" } else { "" })
}

fn write_sheets(part: &Part, strings: SharedStrings, pager: &mut Pager) -> Result<()> {
    let tree = part.package.tree(&part.path)?;
    let is_set = |element, attribute| tree.child(element).is_some_and(|found| found.is_true(attribute));
    let mut workbook = Workbook {
        strings,
        formats: part.related_tree("styles")?.as_ref().map(formats).unwrap_or_default(),
        date_system: if is_set("workbookPr", "date1904") {
            DateSystem::Date1904
        } else {
            DateSystem::Date1900
        },
        is_uncalculated: is_set("calcPr", "fullCalcOnLoad"),
    };
    let mut sheets: Vec<_> = tree.all("sheets").flat_map(|list| list.all("sheet")).collect();
    let titles = sheets.iter().map(|sheet| title(sheet)).collect::<Vec<_>>().join(", ");
    if let Some(wanted) = pager.sheet() {
        let plain = |name: &str| name.trim().to_lowercase();
        sheets.retain(|sheet| plain(&sheet.attribute("name").unwrap_or_default()) == plain(wanted));
        if sheets.is_empty() {
            return Err(Error::NoSuchSheet { wanted: format!("\"{wanted}\""), sheets: titles });
        }
    } else if sheets.len() > 1 {
        pager.block(&Block::Text(format!("[Sheets: {titles}. Set sheet to read only one.]")));
    }
    for sheet in sheets {
        if pager.is_done() {
            break;
        }
        let heading = format!("## Sheet {}", title(sheet));
        pager.block(&Block::Text(heading.clone()));
        sheet::write(
            &part.package.part(part.required_target(sheet, "id")?)?,
            &heading,
            &mut workbook,
            pager,
        )?;
    }
    Ok(())
}

fn formats(styles: &Element) -> Vec<NumberFormat> {
    let custom = styles.all("numFmts").flat_map(|list| &list.children);
    let codes: HashMap<_, _> =
        custom.filter_map(|format| format.number("numFmtId").zip(format.attribute("formatCode"))).collect();
    let ids = styles
        .all("cellXfs")
        .flat_map(|list| list.find(&["xf"]))
        .map(|style| style.number("numFmtId").unwrap_or(0));
    ids.map(|id| codes.get(&id).map_or_else(|| NumberFormat::built_in(id), |code| NumberFormat::parse(code)))
        .collect()
}
