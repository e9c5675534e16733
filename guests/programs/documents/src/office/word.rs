//! A Word file as Markdown. Notes and comments follow the paragraph or table that refers to them.

use std::collections::HashMap;
use std::mem;

use super::numbering::Numbering;
use super::package::Part;
use super::xml::Element;
use super::{drawing, math};
use crate::block::{self, Block, MERGED_LEFT, MERGED_UP};
use crate::error::{Error, Result};
use crate::output::Pager;

/// Word's own limit is 63.
const MAX_COLUMNS: usize = 256;
/// How far a style's `basedOn` is followed, since it may form a circle.
const MAX_STYLE_DEPTH: usize = 16;
/// The tags that mark text. Word splits text into many runs, so neighbours with one tag are joined again.
const TAGS: [&str; 6] = ["ins", "del", "hidden", "s", "sup", "sub"];

pub fn write(document: &Part, pager: &mut Pager) -> Result<()> {
    let package = document.package;
    let mut collections = Vec::new();
    for kind in ["footnotes", "endnotes", "comments"] {
        for path in document.related(kind) {
            collections.push((package.part(path)?, package.tree(path)?));
        }
    }
    let mut notes = HashMap::new();
    for (part, tree) in &collections {
        notes.extend(tree.children.iter().map(|note| (note_key(note.name(), note), (part, note))));
    }
    let style_tree = document.related_tree("styles")?;
    let styles = style_tree.iter().flat_map(|tree| tree.all("style"));
    let mut reader = Reader {
        styles: styles.filter_map(|style| Some((style.attribute("styleId")?.into(), style))).collect(),
        numbering: document.related_tree("numbering")?.as_ref().map(Numbering::of).unwrap_or_default(),
        notes,
        note_counts: HashMap::new(),
        pending_notes: Vec::new(),
        floating: Vec::new(),
    };

    let mut margins = Vec::new();
    for (kind, label) in [("header", "Header"), ("footer", "Footer")] {
        for path in document.related(kind) {
            let text = block::join(&reader.children(&package.tree(path)?, &package.part(path)?)?, "\n");
            let margin = format!("[{label}: {}]", text.trim());
            if !text.is_empty() && !margins.contains(&margin) {
                pager.block(&Block::Text(margin.clone()));
                margins.push(margin);
            }
        }
    }
    package.stream(&document.path, |xml| {
        let root = xml.root()?;
        while let Some(body) = xml.next_child(&root)? {
            while let Some(element) = xml.next_child(&body)? {
                let blocks = reader.blocks(&xml.complete(element)?, document)?;
                blocks
                    .iter()
                    .chain(&mem::take(&mut reader.pending_notes))
                    .for_each(|block| pager.block(block));
                if pager.is_done() {
                    return Ok(());
                }
            }
        }
        Ok(())
    })
}

fn note_key(kind: &str, element: &Element) -> (String, String) {
    (kind.into(), element.attribute("id").unwrap_or_default().into())
}

fn tagged(tag: &str, text: String) -> String {
    if text.is_empty() { text } else { format!("<{tag}>{text}</{tag}>") }
}

struct Reader<'a> {
    styles: HashMap<String, &'a Element>,
    numbering: Numbering,
    /// The footnotes, endnotes and comments that have not been shown yet, by their kind and id.
    notes: HashMap<(String, String), (&'a Part<'a>, &'a Element)>,
    note_counts: HashMap<String, usize>,
    pending_notes: Vec<Block>,
    /// The text boxes and charts of the current paragraph, which follow it.
    floating: Vec<Block>,
}

impl<'a> Reader<'a> {
    fn children(&mut self, element: &Element, part: &Part) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        for child in element.content() {
            blocks.extend(self.blocks(child, part)?);
        }
        Ok(blocks)
    }

    fn blocks(&mut self, element: &Element, part: &Part) -> Result<Vec<Block>> {
        Ok(match element.name() {
            "p" => {
                let outer = mem::take(&mut self.floating);
                let paragraph = Block::Text(self.paragraph(element, part)?);
                [paragraph].into_iter().chain(mem::replace(&mut self.floating, outer)).collect()
            }
            "tbl" => vec![self.table(element, part)?],
            "oMath" | "oMathPara" => vec![Block::Text(math::linear(element))],
            "altChunk" => vec![Block::Text("[Embedded content in another format, which is not read]".into())],
            _ => self.children(element, part)?,
        })
    }

    /// A style and those that it is based on.
    fn style_chain(&self, id: Option<&str>) -> Vec<&'a Element> {
        let base = |style: &&'a Element| self.styles.get(&*style.value("basedOn")?).copied();
        let first = id.and_then(|id| self.styles.get(id)).copied();
        std::iter::successors(first, base).take(MAX_STYLE_DEPTH).collect()
    }

    fn paragraph(&mut self, paragraph: &Element, part: &Part) -> Result<String> {
        let own = paragraph.child("pPr");
        let style = own.and_then(|own| own.value("pStyle"));
        let styles = self.style_chain(style.as_deref());
        let properties: Vec<_> =
            own.into_iter().chain(styles.iter().filter_map(|style| style.child("pPr"))).collect();
        let first = |path: &[&str]| properties.iter().find_map(|found| found.at(path)?.attribute("val"));

        let name = styles.first().and_then(|style| style.value("name")).unwrap_or_default().to_lowercase();
        let heading = match name.strip_prefix("heading ").and_then(|level| level.parse().ok()) {
            _ if name == "title" => Some(1),
            None => first(&["outlineLvl"])
                .and_then(|level| level.parse::<u8>().ok())
                .map(|level| usize::from(level) + 1),
            level => level,
        };
        let mut prefix = heading.filter(|level| (1..=9).contains(level)).map(|level| "#".repeat(level) + " ");
        // A paragraph that is deleted as a tracked change leaves its number to the next.
        let is_deleted =
            own.is_some_and(|own| own.at(&["rPr", "del"]).or(own.at(&["rPr", "moveFrom"])).is_some());
        if let Some(list) = first(&["numPr", "numId"]).filter(|_| !is_deleted) {
            let stated = first(&["numPr", "ilvl"]).and_then(|level| level.parse().ok());
            let level = stated.or_else(|| self.numbering.level_of_style(&list, style.as_ref()?)).unwrap_or(0);
            if let Some(label) = self.numbering.next(&list, level) {
                prefix = Some(format!("{}{label} ", prefix.unwrap_or_else(|| "  ".repeat(level))));
            }
        }
        let mut text = self.inline_children(paragraph, part)?;
        if text.contains("><") {
            TAGS.iter().for_each(|tag| text = text.replace(&format!("</{tag}><{tag}>"), ""));
        }
        Ok(if text.trim().is_empty() { String::new() } else { prefix.unwrap_or_default() + text.trim_end() })
    }

    fn inline_children(&mut self, element: &Element, part: &Part) -> Result<String> {
        element.content().iter().map(|child| self.inline(child, part)).collect()
    }

    fn inline(&mut self, element: &Element, part: &Part) -> Result<String> {
        Ok(match element.name() {
            "pPr" | "rPr" | "sdtPr" => String::new(),
            "r" => self.run(element, part)?,
            "t" | "delText" => element.text.clone(),
            "tab" | "ptab" => "\t".into(),
            "br" | "cr" => "\n".into(),
            "noBreakHyphen" => "-".into(),
            "sym" => symbol(element),
            "checkBox" => {
                let state = if element.child("checked").is_some() { "checked" } else { "default" };
                if element.is_on(state) { "☒" } else { "☐" }.into()
            }
            "ddList" => {
                let chosen = element.child("result").and_then(|result| result.number("val")).unwrap_or(0);
                element
                    .all("listEntry")
                    .nth(chosen)
                    .and_then(|entry| entry.attribute("val"))
                    .unwrap_or_default()
                    .into()
            }
            "instrText" => {
                match element.text.trim().strip_prefix("HYPERLINK \"").and_then(|rest| rest.split_once('"')) {
                    Some((address, _)) => format!("<{address}> "),
                    None => String::new(),
                }
            }
            "ins" | "moveTo" => tagged("ins", self.inline_children(element, part)?),
            "del" | "moveFrom" => tagged("del", self.inline_children(element, part)?),
            "ruby" => {
                let mut text_of =
                    |name| element.child(name).map_or(Ok(String::new()), |found| self.inline(found, part));
                format!("{}({})", text_of("rubyBase")?, text_of("rt")?)
            }
            "oMath" | "oMathPara" => math::linear(element),
            "hyperlink" => {
                let text = self.inline_children(element, part)?;
                part.target(element, "id").map_or_else(|| text.clone(), |address| block::link(&text, address))
            }
            "footnoteReference" => self.note("footnote", element)?,
            "endnoteReference" => self.note("endnote", element)?,
            "commentReference" => self.note("comment", element)?,
            "drawing" | "pict" | "object" => self.drawing(element, part)?,
            _ => self.inline_children(element, part)?,
        })
    }

    /// Formatting is kept only where it changes the meaning.
    fn run(&mut self, run: &Element, part: &Part) -> Result<String> {
        let mut text = self.inline_children(run, part)?;
        let Some(properties) = run.child("rPr").filter(|_| run.child("t").is_some()) else { return Ok(text) };
        match properties.value("vertAlign").as_deref() {
            Some("superscript") => text = tagged("sup", text),
            Some("subscript") => text = tagged("sub", text),
            _ => {}
        }
        if properties.is_on("strike") || properties.is_on("dstrike") {
            text = tagged("s", text);
        }
        Ok(if properties.is_on("vanish") { tagged("hidden", text) } else { text })
    }

    /// Queues a note's text, and returns its mark.
    fn note(&mut self, kind: &str, reference: &Element) -> Result<String> {
        let Some((part, note)) = self.notes.remove(&note_key(kind, reference)) else {
            return Ok(String::new());
        };
        let number = self.note_counts.entry(kind.into()).and_modify(|count| *count += 1).or_insert(1);
        let mark = if kind == "footnote" { format!("[^{number}]") } else { format!("[^{kind} {number}]") };
        let author = note.attribute("author").filter(|name| !name.is_empty()).map(|name| format!("{name}: "));
        let text = block::join(&self.children(note, part)?, "\n");
        self.pending_notes.push(Block::Text(format!(
            "{mark}: {}{}",
            author.unwrap_or_default(),
            text.trim()
        )));
        Ok(mark)
    }

    fn drawing(&mut self, drawing: &Element, part: &Part) -> Result<String> {
        let mut inline = String::new();
        for found in
            drawing.find(&["txbxContent", "pic", "imagedata", "textpath", "chart", "relIds", "OLEObject"])
        {
            match found.name() {
                "pic" | "imagedata" => inline += &drawing::picture(drawing),
                "textpath" => inline += &found.attribute("string").unwrap_or_default(),
                "txbxContent" => {
                    let blocks = self.children(found, part)?;
                    if !block::join(&blocks, "").is_empty() {
                        self.floating
                            .push(Block::Text(format!("[Text box]\n{}", block::join(&blocks, "\n"))));
                    }
                }
                _ => self.floating.extend(drawing::blocks(found, part)?),
            }
        }
        Ok(inline)
    }

    fn table(&mut self, table: &Element, part: &Part) -> Result<Block> {
        let mut rows = Vec::new();
        for row in table.find(&["tr"]) {
            let skipped =
                row.at(&["trPr", "gridBefore"]).and_then(|before| before.number("val")).unwrap_or(0);
            let mut cells = vec![String::new(); skipped.min(MAX_COLUMNS)];
            for cell in row.find(&["tc"]) {
                let property = |name| cell.at(&["tcPr", name]);
                let continues = |name| {
                    property(name).is_some_and(|merge| merge.attribute("val").as_deref() != Some("restart"))
                };
                cells.push(match block::join(&self.children(cell, part)?, "\n") {
                    text if text.is_empty() && continues("vMerge") => MERGED_UP.into(),
                    text if text.is_empty() && continues("hMerge") => MERGED_LEFT.into(),
                    text => text,
                });
                let span = property("gridSpan").and_then(|span| span.number("val")).unwrap_or(1);
                if cells.len().saturating_add(span) > MAX_COLUMNS {
                    return Err(Error::damaged("a table has too many columns"));
                }
                cells.extend((1..span).map(|_| MERGED_LEFT.into()));
            }
            rows.push(cells);
        }
        Ok(Block::Table(rows))
    }
}

/// A character of a symbol font. Those fonts have codes of their own, of which the ones in forms are known.
fn symbol(element: &Element) -> String {
    let code = element.attribute("char").and_then(|code| u32::from_str_radix(&code, 16).ok()).unwrap_or(0);
    let font = element.attribute("font").unwrap_or_default();
    match (&*font, code & !0xF000) {
        ("Wingdings", 0xFC) | ("Wingdings 2", 0x50) => "✓".into(),
        ("Wingdings", 0xFB) | ("Wingdings 2", 0x4F) => "✗".into(),
        ("Wingdings", 0xFE) | ("Wingdings 2", 0x52) => "☑".into(),
        ("Wingdings", 0xFD | 0x78) | ("Wingdings 2", 0x53 | 0x54) => "☒".into(),
        ("Wingdings", 0xA8 | 0x6F) | ("Wingdings 2", 0xA3) => "☐".into(),
        _ => match char::from_u32(code) {
            Some(character) if code > 0xFF && code < 0xE000 => character.into(),
            _ => format!("[{font} symbol {:02X}]", code & 0xFF),
        },
    }
}
