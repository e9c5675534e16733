//! Finds the tables that have no rules, by the way their cells line up.

use super::span::{Space, Span};

/// A larger step down from one line to the next ends a table.
const MAX_ROW_STEP: f64 = 3.5;
/// The lines of one cell are nearer than this.
const MAX_WRAP_STEP: f64 = 1.9;
/// How many lines in a row may stray from a table's columns, as a subheading or an overlong cell does.
const MAX_STRAY_LINES: usize = 2;
/// Each line is compared with each column.
const MAX_COLUMNS: usize = 100;
/// Edges that are this many points apart still line up.
const TOLERANCE: f64 = 1.0;

/// Its edges, in points.
#[derive(Clone, Copy)]
struct Column {
    left: f64,
    right: f64,
}

impl Column {
    fn overlaps(&self, span: &Span) -> bool {
        span.left < self.right && span.right > self.left
    }
}

/// A line's cells. Two that nearly touch, as a date and its description may, are parted at a column's edge.
fn cells(columns: &[Column], line: &[Span]) -> Vec<Span> {
    let cells_of = |span: &Span| {
        let covered: Vec<_> = columns.iter().filter(|column| column.overlaps(span)).collect();
        let is_at_edge = |space: &Space| {
            let meet = |a: f64, b: f64| (a - b).abs() < TOLERANCE;
            // The groups of digits in 1 234 567 line up too.
            let is_in_number = |column: &Column| space.is_before_digit && meet(span.right, column.right);
            covered.iter().any(|column| meet(space.right, column.left) && !is_in_number(column))
                || covered.iter().rev().skip(1).any(|column| meet(space.left, column.right))
        };
        span.split(|space| line.len() > 1 && is_at_edge(space))
    };
    line.iter().flat_map(cells_of).collect()
}

/// The columns with a line added. `None` if a cell would cover two of them, or share one with another cell.
fn with_line(columns: &[Column], line: &[Span]) -> Option<Vec<Column>> {
    let mut widened = columns.to_vec();
    let mut last_used = None;
    for span in line {
        let mut covered = (0..columns.len()).filter(|index| columns[*index].overlaps(span));
        match (covered.next(), covered.next()) {
            (None, _) => widened.push(Column { left: span.left, right: span.right }),
            (Some(index), None) if last_used.replace(index) != Some(index) => {
                let column = &mut widened[index];
                (column.left, column.right) = (column.left.min(span.left), column.right.max(span.right));
            }
            _ => return None,
        }
    }
    widened.sort_by(|a, b| a.left.total_cmp(&b.left));
    Some(widened).filter(|columns| columns.len() <= MAX_COLUMNS)
}

/// The table that starts at the first line, if there is one. It has a row for each line that it takes.
pub fn at_start(lines: &[Vec<Span>]) -> Option<Vec<Vec<String>>> {
    let mut columns = with_line(&[], lines.first().filter(|line| line.len() > 1)?)?;
    let (mut length, mut full_rows, mut strays, mut is_interrupted) = (1, 1, 0, false);
    for (index, line) in lines.iter().enumerate().skip(1) {
        let step = (line[0].y - lines[index - 1][0].y) / line[0].size;
        if step > MAX_ROW_STEP || strays > MAX_STRAY_LINES {
            break;
        }
        is_interrupted |= strays > 0 || line.len() == 1 && step > MAX_WRAP_STEP;
        match with_line(&columns, &cells(&columns, line)) {
            // After an interruption, new columns mean another table.
            Some(widened) if line.len() > 1 && is_interrupted && widened.len() > columns.len() => break,
            Some(widened) if line.len() > 1 => {
                (columns, length, full_rows) = (widened, index + 1, full_rows + 1);
                (strays, is_interrupted) = (0, false);
            }
            // A lone cell past the first column is wrapped text, or a total.
            Some(_) if !is_interrupted && line[0].left > columns[0].right => length = index + 1,
            Some(_) => {}
            None if full_rows == 1 => break,
            None => strays += 1,
        }
    }
    if full_rows < 2 {
        return None;
    }
    let mut rows: Vec<_> = lines[..length].iter().map(|line| row(&columns, line)).collect();
    join_headings(&mut rows);
    Some(rows)
}

fn row(columns: &[Column], line: &[Span]) -> Vec<String> {
    let mut row = vec![String::new(); columns.len()];
    for span in cells(columns, line) {
        let index = columns.partition_point(|column| column.right <= span.left).min(columns.len() - 1);
        row[index] = format!("{} {}", row[index], span.plain_text()).trim().to_owned();
    }
    row
}

/// A heading need not overlap the cells under it, and they then seem to be two columns. The heading is looked for on
/// their left first, since figures are set to the right and may come close to the next heading.
fn join_headings(rows: &mut [Vec<String>]) {
    let mut index = 0;
    while index < rows[0].len() {
        let is_lone_heading = |other: &usize| {
            let mut filled = rows.iter().map(|row| row.get(*other).is_some_and(|cell| !cell.is_empty()));
            filled.next() == Some(true) && !filled.any(|is_filled| is_filled)
        };
        match index.checked_sub(1).into_iter().chain([index + 1]).find(is_lone_heading) {
            Some(heading) if rows[0][index].is_empty() => {
                rows[0].swap(index, heading);
                rows.iter_mut().for_each(|row| drop(row.remove(heading)));
            }
            _ => index += 1,
        }
    }
}
