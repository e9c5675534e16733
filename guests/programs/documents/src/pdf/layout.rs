//! Puts a page's words into reading order. A PDF only says where each is drawn.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hayro_interpret::kurbo::{Point, Rect};

use super::collector::turned;
use super::span::{self, Span};
use super::{grid, table};
use crate::block::Block;

/// A line this wide is prose, and not a figure or a name in a table.
const MIN_PROSE_WIDTH: f64 = 10.0;
/// How many spans on each side of a possible column break are looked at.
const MAX_COLUMN_SAMPLE: usize = 60;
/// A larger step down from one line to the next starts a paragraph.
const MIN_PARAGRAPH_STEP: f64 = 1.65;
/// So does a larger step to the side.
const MAX_INDENT_STEP: f64 = 15.0;
const MAX_INDENT: usize = 24;

/// A table with rules, whose words have been taken out of the text.
struct RuledTable {
    /// How many of the other words were drawn before it.
    position: usize,
    bounds: Rect,
    rows: Vec<Vec<String>>,
}

/// Text that is turned, such as a watermark or a note in the margin, follows the page's main text.
pub fn blocks(words: Vec<Span>, rules: &[Rect]) -> Vec<Block> {
    let mut by_angle = BTreeMap::<i32, Vec<Span>>::new();
    words.into_iter().for_each(|word| by_angle.entry(word.angle).or_default().push(word));
    let mut groups: Vec<_> = by_angle.into_iter().collect();
    groups.sort_by_key(|(_, words)| Reverse(words.len()));
    let mut blocks = Vec::new();
    for (index, (angle, mut words)) in groups.into_iter().enumerate() {
        let corner = |x, y| turned(Point::new(x, y), angle);
        let turn = |rule: &Rect| Rect::from_points(corner(rule.x0, rule.y0), corner(rule.x1, rule.y1));
        let mut tables =
            if index == 0 { take_tables(&mut words, rules.iter().map(turn).collect()) } else { Vec::new() };
        let mut start = 0;
        for end in column_ends(&words) {
            let own = tables.extract_if(.., |table| table.position <= end).collect();
            blocks.extend(column(words[start..end].to_vec(), own));
            start = end;
        }
    }
    blocks
}

fn take_tables(words: &mut Vec<Span>, rules: Vec<Rect>) -> Vec<RuledTable> {
    let mut grids = grid::grids(rules);
    // A table inside another takes its words first.
    grids.sort_by(|a, b| a.bounds().area().total_cmp(&b.bounds().area()));
    let mut tables: Vec<RuledTable> = Vec::new();
    for grid in grids {
        let Some(rows) = grid.table(words) else { continue };
        let is_outside = |word: &Span| grid.cell_of(word).is_none();
        for table in &mut tables {
            table.position = words[..table.position].iter().filter(|word| is_outside(word)).count();
        }
        let position = words.iter().take_while(|word| is_outside(word)).count();
        words.retain(is_outside);
        tables.push(RuledTable { position, bounds: grid.bounds(), rows });
    }
    tables
}

/// The index of the word after each column of text. Programs draw one column whole before the next, whereas they
/// draw a table row by row, so a column ends where the text jumps back up.
fn column_ends(words: &[Span]) -> Vec<usize> {
    let (mut spans, mut starts) = (Vec::<Span>::new(), Vec::new());
    for (index, word) in words.iter().enumerate() {
        match spans.last_mut() {
            Some(last) if last.is_near(word) => last.right = last.right.max(word.right),
            _ => {
                spans.push(Span { text: String::new(), spaces: Vec::new(), ..*word });
                starts.push(index);
            }
        }
    }
    let breaks = (1..spans.len()).filter(|index| is_column_break(&spans[..*index], &spans[*index..]));
    breaks.map(|index| starts[index]).chain([words.len()]).collect()
}

fn is_column_break(before: &[Span], after: &[Span]) -> bool {
    let (last, first) = (&before[before.len() - 1], &after[0]);
    if last.y - first.y < 1.5 * first.size {
        return false;
    }
    let is_beside = |a: &Span, b: &Span| a.right < b.left || b.right < a.left;
    let old = before.iter().rev().take(MAX_COLUMN_SAMPLE);
    let old: Vec<_> =
        old.take_while(|span| span.y > first.y - first.size && is_beside(span, first)).collect();
    let new = after.iter().take(MAX_COLUMN_SAMPLE);
    let new: Vec<_> = new
        .take_while(|span| span.y < last.y + last.size && old.iter().all(|other| is_beside(span, other)))
        .collect();
    let prose = |spans: &[&Span]| {
        spans.iter().filter(|span| span.right - span.left > MIN_PROSE_WIDTH * span.size).count()
    };
    let level =
        new.iter().filter(|span| old.iter().any(|other| (span.y - other.y).abs() < 0.1 * span.size)).count();
    let are_prose = prose(&old) >= 3 && prose(&new) >= 2 && prose(&new) * 3 > new.len();
    // Such as the two sides of a CV, or the addresses on an invoice.
    let are_unrelated =
        old.len() >= 4 && new.len() >= 4 && level * 2 < new.len() && prose(&old) + prose(&new) > 0;
    are_prose || are_unrelated
}

/// One column's text and tables, from the top down.
fn column(words: Vec<Span>, mut tables: Vec<RuledTable>) -> Vec<Block> {
    let lines = span::lines(words).into_iter().map(span::joined).map(with_marker_joined);
    let lines: Vec<_> = lines.collect();
    tables.sort_by(|a, b| a.bounds.y0.total_cmp(&b.bounds.y0));
    let (mut blocks, mut rest) = (Vec::new(), &lines[..]);
    for table in tables {
        let (above, below) = rest.split_at(rest.partition_point(|line| line[0].y < table.bounds.y1));
        blocks.extend(flow(above));
        blocks.push(Block::Table(table.rows));
        rest = below;
    }
    blocks.extend(flow(rest));
    blocks
}

/// A list's bullet or number is far from its item, and would look like a cell.
fn with_marker_joined(mut line: Vec<Span>) -> Vec<Span> {
    if let [marker, item] = &mut line[..] {
        let text = marker.text.trim();
        let is_number =
            text.len() <= 6 && text.ends_with(['.', ')']) && !text.starts_with(char::is_uppercase);
        let is_bullet =
            text.chars().count() == 1 && (text == "o" || !text.starts_with(char::is_alphanumeric));
        if (is_number || is_bullet) && item.left - marker.right < 4.0 * item.size {
            marker.append(item);
            line.pop();
        }
    }
    line
}

fn flow(lines: &[Vec<Span>]) -> Vec<Block> {
    let (mut blocks, mut start, mut index) = (Vec::new(), 0, 0);
    while index < lines.len() {
        let first = &lines[index][0];
        if let Some(rows) = table::at_start(&lines[index..]) {
            blocks.push(paragraph(&lines[start..index]));
            index += rows.len();
            start = index;
            blocks.push(Block::Table(rows));
            continue;
        }
        let is_apart = |last: &Span| {
            first.y - last.y > MIN_PARAGRAPH_STEP * first.size
                || (first.left - last.left).abs() > MAX_INDENT_STEP * first.size
        };
        if index > start && is_apart(&lines[index - 1][0]) {
            blocks.push(paragraph(&lines[start..index]));
            start = index;
        }
        index += 1;
    }
    blocks.push(paragraph(&lines[start..]));
    blocks
}

/// Lines keep their indents, which matter in code and in lists.
fn paragraph(lines: &[Vec<Span>]) -> Block {
    let margin = lines.iter().map(|line| line[0].left).fold(f64::INFINITY, f64::min);
    let text_of = |line: &Vec<Span>| {
        let indent = ((line[0].left - margin) / (0.6 * line[0].size)).round() as usize;
        " ".repeat(indent.min(MAX_INDENT)) + &line.iter().map(Span::plain_text).collect::<Vec<_>>().join("  ")
    };
    Block::Text(lines.iter().map(text_of).collect::<Vec<_>>().join("\n"))
}
