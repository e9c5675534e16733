//! The numbers of list items and headings, which a Word file does not store with their text.

use std::collections::HashMap;

use super::xml::Element;

pub const LEVELS: usize = 9;

/// Writes a number in a format such as `lowerLetter`. Any format that is not known gives digits.
pub fn format_number(number: usize, format: &str) -> String {
    const ROMAN: [(usize, &str); 13] = [
        (1000, "M"),
        (900, "CM"),
        (500, "D"),
        (400, "CD"),
        (100, "C"),
        (90, "XC"),
        (50, "L"),
        (40, "XL"),
        (10, "X"),
        (9, "IX"),
        (5, "V"),
        (4, "IV"),
        (1, "I"),
    ];
    match format {
        _ if !(1..4000).contains(&number) => number.to_string(),
        "decimalZero" => format!("{number:02}"),
        "upperLetter" => char::from(b'A' + ((number - 1) % 26) as u8).to_string().repeat(number.div_ceil(26)),
        "lowerLetter" => format_number(number, "upperLetter").to_lowercase(),
        "lowerRoman" => format_number(number, "upperRoman").to_lowercase(),
        "upperRoman" => {
            let (mut rest, mut text) = (number, String::new());
            for (value, letters) in ROMAN {
                text += &letters.repeat(rest / value);
                rest %= value;
            }
            text
        }
        _ => number.to_string(),
    }
}

#[derive(Clone, Default)]
struct Level {
    start: usize,
    format: String,
    /// Such as `%1.%2)`.
    pattern: String,
    /// Shows the levels above it in digits.
    is_legal: bool,
    /// The paragraph style that stands for this level.
    style: Option<String>,
}

impl Level {
    fn of(element: &Element) -> Self {
        Self {
            start: element.child("start").and_then(|start| start.number("val")).unwrap_or(0),
            format: element.value("numFmt").unwrap_or_default().into(),
            pattern: element.value("lvlText").unwrap_or_default().into(),
            is_legal: element.is_on("isLgl"),
            style: element.value("pStyle").map(Into::into),
        }
    }
}

#[derive(Default)]
struct List {
    /// Lists of one definition count on from each other.
    definition: String,
    levels: [Level; LEVELS],
    /// The number that each level starts again from, when this list first uses it.
    restarts: [Option<usize>; LEVELS],
}

#[derive(Default)]
pub struct Numbering {
    lists: HashMap<String, List>,
    counters: HashMap<String, [Option<usize>; LEVELS]>,
}

impl Numbering {
    pub fn of(root: &Element) -> Self {
        let definitions = || root.all("abstractNum");
        let by_id: HashMap<_, _> =
            definitions().map(|found| (found.attribute("abstractNumId"), found)).collect();
        let level_of = |element: &Element| element.number("ilvl").filter(|level| *level < LEVELS);
        let mut lists = HashMap::new();
        for instance in root.all("num") {
            let Some(&definition) = by_id.get(&instance.value("abstractNumId")) else { continue };
            let linked = definition.value("numStyleLink").and_then(|style| {
                definitions().find(|other| other.value("styleLink").as_ref() == Some(&style))
            });
            let definition = linked.unwrap_or(definition);
            let id = definition.attribute("abstractNumId").unwrap_or_default();
            let mut list = List { definition: id.into(), ..List::default() };
            for change in instance.all("lvlOverride") {
                if let Some(level) = level_of(change) {
                    list.restarts[level] =
                        change.child("startOverride").and_then(|start| start.number("val"));
                }
            }
            for element in definition.all("lvl").chain(instance.find(&["lvl"])) {
                if let Some(level) = level_of(element) {
                    list.levels[level] = Level::of(element);
                }
            }
            lists.insert(instance.attribute("numId").unwrap_or_default().into(), list);
        }
        Self { lists, counters: HashMap::new() }
    }

    pub fn level_of_style(&self, list: &str, style: &str) -> Option<usize> {
        self.lists.get(list)?.levels.iter().position(|level| level.style.as_deref() == Some(style))
    }

    /// Counts an item, and returns its number or bullet.
    pub fn next(&mut self, list: &str, level: usize) -> Option<String> {
        let list = self.lists.get_mut(list)?;
        let own = list.levels.get(level)?;
        let counters = self.counters.entry(list.definition.clone()).or_default();
        let next = counters[level].map_or(own.start, |last| last.saturating_add(1));
        counters[level] = Some(list.restarts[level].take().unwrap_or(next));
        counters[level + 1..].fill(None);
        if own.format == "bullet" {
            return Some("-".into());
        }
        let mut label = own.pattern.clone();
        for (index, above) in list.levels.iter().enumerate().take(level + 1) {
            let number = *counters[index].get_or_insert(above.start);
            let text = match above.format.as_str() {
                "none" => String::new(),
                _ if own.is_legal => number.to_string(),
                format => format_number(number, format),
            };
            label = label.replace(&format!("%{}", index + 1), &text);
        }
        Some(label).filter(|label| !label.is_empty())
    }
}
