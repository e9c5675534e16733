//! What all three formats can draw: shapes with text, tables, charts, diagrams and pictures.

use std::collections::BTreeMap;

use super::cells::NumberFormat;
use super::math;
use super::numbering::{LEVELS, format_number};
use super::package::Part;
use super::xml::Element;
use crate::block::{self, Block, MERGED_LEFT, MERGED_UP};
use crate::error::Result;

/// The blocks of a shape, or of all the shapes inside an element.
pub fn blocks(element: &Element, part: &Part) -> Result<Vec<Block>> {
    Ok(match element.name() {
        "sp" => vec![Block::Text(shape(element, part))],
        "tbl" => vec![table(element, part)],
        "pic" => vec![Block::Text(picture(element))],
        "chart" => chart(&part.package.part(part.required_target(element, "id")?)?)?,
        "relIds" => {
            let data = part.package.part(part.required_target(element, "dm")?)?;
            let tree = part.package.tree(&data.path)?;
            let texts = tree.find(&["t"]).into_iter().map(|body| paragraphs(body, &data, false));
            let texts: Vec<_> = texts.filter(|text| !text.trim().is_empty()).collect();
            vec![Block::Text(format!("[Diagram: {}]", texts.join("; ")))]
        }
        "oleObj" | "OLEObject" | "contentPart" => {
            vec![Block::Text("[An embedded object, which is not read]".into())]
        }
        _ => {
            let mut all = Vec::new();
            for child in element.content() {
                all.extend(blocks(child, part)?);
            }
            all
        }
    })
}

/// A picture, with the description that its author gave it.
pub fn picture(element: &Element) -> String {
    let described = element.find(&["docPr", "cNvPr"]);
    match described.iter().filter_map(|found| found.attribute("descr")).find(|text| !text.trim().is_empty()) {
        Some(description) => {
            format!("[Image: {}]", description.split_whitespace().collect::<Vec<_>>().join(" "))
        }
        None => "[Image]".into(),
    }
}

/// The role that a shape has on its slide, such as `title`.
pub fn placeholder(shape: &Element) -> Option<String> {
    Some(shape.at(&["nvSpPr", "nvPr", "ph"])?.attribute("type").map_or("obj".into(), Into::into))
}

pub fn is_title(shape: &Element) -> bool {
    matches!(placeholder(shape).as_deref(), Some("title" | "ctrTitle"))
}

fn shape(shape: &Element, part: &Part) -> String {
    let role = placeholder(shape);
    let Some(body) = shape.child("txBody").filter(|_| role.as_deref() != Some("sldNum")) else {
        return String::new();
    };
    let text = paragraphs(body, part, matches!(role.as_deref(), Some("obj" | "body")));
    if is_title(shape) && !text.is_empty() { format!("# {}", text.replace('\n', " ")) } else { text }
}

/// `has_bullets` is whether a paragraph has one unless it says otherwise.
pub fn paragraphs(body: &Element, part: &Part, has_bullets: bool) -> String {
    let (mut lines, mut counts) = (Vec::new(), [0; LEVELS]);
    for paragraph in body.all("p") {
        let text = runs(paragraph, part);
        if text.trim().is_empty() {
            continue;
        }
        let properties = paragraph.child("pPr");
        let property = |name| properties.and_then(|properties| properties.child(name));
        let level = properties.and_then(|properties| properties.number("lvl")).unwrap_or(0).min(LEVELS - 1);
        counts[level + 1..].fill(0);
        counts[level] = if property("buAutoNum").is_some() { counts[level] + 1 } else { 0 };
        let marker = match property("buAutoNum") {
            Some(scheme) => item_number(scheme, counts[level]),
            None if property("buNone").is_some() => String::new(),
            None if has_bullets || property("buChar").or(property("buBlip")).is_some() => "- ".into(),
            None => String::new(),
        };
        lines.push(format!("{}{marker}{text}", "  ".repeat(level)));
    }
    lines.join("\n")
}

fn item_number(scheme: &Element, count: usize) -> String {
    let kind = scheme.attribute("type").unwrap_or_default();
    let formats = [
        ("alphaLc", "lowerLetter"),
        ("alphaUc", "upperLetter"),
        ("romanLc", "lowerRoman"),
        ("romanUc", "upperRoman"),
    ];
    let format = formats.iter().find(|(start, _)| kind.starts_with(start)).map_or("", |(_, format)| format);
    let number = format_number(scheme.number("startAt").unwrap_or(1).saturating_add(count - 1), format);
    format!("{number}{} ", if kind.contains("Paren") { ')' } else { '.' })
}

fn runs(paragraph: &Element, part: &Part) -> String {
    let text_of = |run: &Element| match run.name() {
        "br" => "\n".into(),
        "oMath" => math::linear(run),
        _ => {
            let mut text = run.child("t").map_or("", |text| &text.text).to_owned();
            let Some(properties) = run.child("rPr") else { return text };
            match properties.attribute("baseline").as_deref() {
                None | Some("0" | "0%") => {}
                Some(lowered) if lowered.starts_with('-') => text = format!("<sub>{text}</sub>"),
                Some(_) => text = format!("<sup>{text}</sup>"),
            }
            if properties.attribute("strike").is_some_and(|strike| strike != "noStrike") {
                text = format!("<s>{text}</s>");
            }
            let address = properties.child("hlinkClick").and_then(|link| part.target(link, "id"));
            address.map_or_else(|| text.clone(), |address| block::link(&text, address))
        }
    };
    paragraph.find(&["r", "fld", "br", "oMath"]).into_iter().map(text_of).collect()
}

fn table(table: &Element, part: &Part) -> Block {
    let cell = |cell: &Element| match cell.child("txBody") {
        _ if cell.is_true("hMerge") => MERGED_LEFT.into(),
        _ if cell.is_true("vMerge") => MERGED_UP.into(),
        body => body.map(|body| paragraphs(body, part, false)).unwrap_or_default(),
    };
    Block::Table(table.all("tr").map(|row| row.all("tc").map(cell).collect()).collect())
}

/// A chart's titles, and the values that were saved with it: a row for each point.
fn chart(part: &Part) -> Result<Vec<Block>> {
    let tree = part.package.tree(&part.path)?;
    let words =
        |element: &Element| element.find(&["t", "v"]).iter().map(|text| &*text.text).collect::<String>();
    let titles: Vec<_> =
        tree.find(&["title"]).into_iter().map(words).filter(|title| !title.is_empty()).collect();
    let title = if titles.is_empty() { "[Chart]".into() } else { format!("[Chart: {}]", titles.join("; ")) };
    let (mut columns, mut last_labels) = (Vec::new(), BTreeMap::new());
    for series in tree.find(&["ser"]) {
        let labels = points(series.child("cat").or(series.child("xVal")));
        if !labels.is_empty() && labels != last_labels {
            columns.push((String::new(), labels.clone()));
            last_labels = labels;
        }
        let name = series.child("tx").map(words).unwrap_or_default();
        columns.push((name, points(series.child("val").or(series.child("yVal")))));
    }
    let mut rows = BTreeMap::new();
    for (column, (_, values)) in columns.iter().enumerate() {
        for (index, value) in values {
            rows.entry(index).or_insert_with(|| vec![String::new(); columns.len()])[column] = value.clone();
        }
    }
    if rows.is_empty() {
        return Ok(vec![Block::Text(format!("{title} [Its values are not read.]"))]);
    }
    let names = columns.iter().map(|(name, _)| name.clone()).collect();
    Ok(vec![Block::Text(title), Block::Table([names].into_iter().chain(rows.into_values()).collect())])
}

fn points(data: Option<&Element>) -> BTreeMap<usize, String> {
    let mut points = BTreeMap::<usize, String>::new();
    let Some(data) = data else { return points };
    let format = data.find(&["formatCode"]).first().map(|code| NumberFormat::parse(&code.text));
    for point in data.find(&["pt"]) {
        let value = point.child("v").map_or("", |value| &value.text);
        let text = format.as_ref().map_or(value.into(), |format| format.show(value, Default::default()));
        // Labels on several levels have several points with one index.
        let all = points.entry(point.number("idx").unwrap_or(0)).or_default();
        *all = if all.is_empty() { text } else { format!("{text} / {all}") };
    }
    points
}
