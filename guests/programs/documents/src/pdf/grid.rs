//! Finds the tables that have ruled lines between their rows and columns.

use std::collections::{BTreeMap, BTreeSet};

use hayro_interpret::kurbo::Rect;

use super::span::{self, Span};

/// Lines that are this many points apart still meet, or count as one.
const TOLERANCE: f64 = 2.5;
/// A page with more lines is a drawing, and comparing them all would take too long.
const MAX_RULES: usize = 1000;
/// A cell with more lines is taken for several rows that have no rule between them.
const MAX_CELL_LINES: usize = 12;

/// The places of a table's rules, in points and in order.
pub struct Grid {
    xs: Vec<f64>,
    ys: Vec<f64>,
}

pub fn grids(rules: Vec<Rect>) -> Vec<Grid> {
    let (across, down): (Vec<_>, Vec<_>) = rules.into_iter().partition(|rule| rule.width() > rule.height());
    let flip = |rule: Rect| Rect::new(rule.y0, rule.x0, rule.y1, rule.x1);
    let mut across = whole_lines(across);
    let mut down: Vec<_> = whole_lines(down.into_iter().map(flip).collect()).into_iter().map(flip).collect();
    let mut grids = Vec::new();
    if across.len() + down.len() > MAX_RULES {
        return grids;
    }
    while let Some(first) = down.pop() {
        let (mut open, mut xs, mut ys) = (vec![first], Vec::new(), Vec::new());
        while let Some(rule) = open.pop() {
            let others = if rule.width() > rule.height() {
                ys.push(rule.center().y);
                &mut down
            } else {
                xs.push(rule.center().x);
                &mut across
            };
            open.extend(others.extract_if(.., |other| rule.inflate(TOLERANCE, TOLERANCE).overlaps(*other)));
        }
        for places in [&mut xs, &mut ys] {
            places.sort_by(f64::total_cmp);
            places.dedup_by(|next, kept| *next - *kept < TOLERANCE);
        }
        if xs.len() > 2 && ys.len() > 2 {
            grids.push(Grid { xs, ys });
        }
    }
    grids
}

/// Joins horizontal rules that continue each other, as those of neighbouring cells do.
fn whole_lines(mut rules: Vec<Rect>) -> Vec<Rect> {
    let level = |rule: &Rect| rule.center().y.round();
    rules.sort_by(|a, b| level(a).total_cmp(&level(b)).then(a.x0.total_cmp(&b.x0)));
    rules.dedup_by(|next, kept| {
        let continues = level(next) == level(kept) && next.x0 < kept.x1 + TOLERANCE;
        if continues {
            kept.x1 = kept.x1.max(next.x1);
        }
        continues
    });
    rules
}

impl Grid {
    pub fn bounds(&self) -> Rect {
        Rect::new(self.xs[0], self.ys[0], self.xs[self.xs.len() - 1], self.ys[self.ys.len() - 1])
    }

    /// The row and column in which a word starts.
    pub fn cell_of(&self, word: &Span) -> Option<(usize, usize)> {
        let index = |places: &[f64], place: f64| {
            places
                .partition_point(|rule| *rule <= place)
                .checked_sub(1)
                .filter(|index| index + 1 < places.len())
        };
        index(&self.ys, word.y - 0.3 * word.size).zip(index(&self.xs, word.left + 0.2 * word.size))
    }

    /// The table that these words make. `None` if its rules do not divide them, as those of a frame or a chart do not.
    pub fn table(&self, words: &[Span]) -> Option<Vec<Vec<String>>> {
        let mut bands = BTreeMap::<usize, Vec<Span>>::new();
        let mut columns = BTreeSet::new();
        for word in words {
            if let Some((band, column)) = self.cell_of(word) {
                bands.entry(band).or_default().push(word.clone());
                columns.insert(column);
            }
        }
        let (mut rows, mut line_count, mut split_cells) = (Vec::new(), 0, 0);
        for band in bands.into_values() {
            let mut lines = Vec::new();
            for line in span::lines(band) {
                let cell = |column: &usize| {
                    let words =
                        line.iter().filter(|word| self.cell_of(word).is_some_and(|(_, own)| own == *column));
                    let spans = span::joined(words.cloned().collect());
                    split_cells += usize::from(spans.len() > 1);
                    spans.iter().map(Span::plain_text).collect::<Vec<_>>().join(" ")
                };
                lines.push(columns.iter().map(cell).collect::<Vec<_>>());
            }
            line_count += lines.len();
            if !rows.is_empty() && are_rows(&lines) || lines.len() > 2 * MAX_CELL_LINES {
                rows.extend(lines);
            } else {
                rows.push(
                    (0..columns.len())
                        .map(|column| filled(&lines, column).collect::<Vec<_>>().join(" "))
                        .collect(),
                );
            }
        }
        (rows.len() > 1 && columns.len() > 1 && split_cells * 2 < line_count).then_some(rows)
    }
}

fn filled(lines: &[Vec<String>], column: usize) -> impl Iterator<Item = &str> {
    lines.iter().map(move |line| line[column].as_str()).filter(|text| !text.is_empty())
}

/// Whether the lines between two rules are rows of their own, as in a bank statement, and not wrapped text.
fn are_rows(lines: &[Vec<String>]) -> bool {
    let is_figure =
        |text: &str| text.chars().filter(char::is_ascii_digit).count() * 2 >= text.chars().count();
    (0..lines[0].len()).any(|column| {
        let count = filled(lines, column).count();
        count > MAX_CELL_LINES || count > 1 && filled(lines, column).all(is_figure)
    })
}
