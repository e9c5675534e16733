//! Finds the lines that two files do not share.
//!
//! Many alignments are equally short. The libraries choose other ones than GNU diff does, so this is Myers's
//! algorithm ("An O(ND) Difference Algorithm and Its Variations", 1986) with GNU's choices.

use std::ops::Range;

/// After this many edits a search settles for the furthest point that it reached, as its time is quadratic.
const MAX_SEARCH_EDITS: isize = 4096;

/// Takes each file as numbers that are equal for equal lines, and says for each line whether it is changed.
pub fn changed_lines(files: [&[u32]; 2], minimal: bool) -> [Vec<bool>; 2] {
    let mut changed = [0, 1].map(|side| match minimal {
        true => vec![false; files[side].len()],
        false => set_aside(files[side], files[1 - side]),
    });
    let kept =
        [0, 1].map(|side| (0..files[side].len()).filter(|&line| !changed[side][line]).collect::<Vec<_>>());
    let [old, new] = [0, 1].map(|side| kept[side].iter().map(|&line| files[side][line]).collect::<Vec<_>>());
    let mut search = Search::new(old.len() + new.len(), minimal);
    let mut pending = vec![(0..old.len(), 0..new.len())];
    while let Some((mut xs, mut ys)) = pending.pop() {
        while !xs.is_empty() && !ys.is_empty() && old[xs.start] == new[ys.start] {
            (xs.start, ys.start) = (xs.start + 1, ys.start + 1);
        }
        while !xs.is_empty() && !ys.is_empty() && old[xs.end - 1] == new[ys.end - 1] {
            (xs.end, ys.end) = (xs.end - 1, ys.end - 1);
        }
        if xs.is_empty() || ys.is_empty() {
            xs.for_each(|x| changed[0][kept[0][x]] = true);
            ys.for_each(|y| changed[1][kept[1][y]] = true);
        } else {
            let (x, y) = search.middle(&old[xs.clone()], &new[ys.clone()]);
            let (x, y) = (xs.start + x as usize, ys.start + y as usize);
            pending.extend([(xs.start..x, ys.start..y), (x..xs.end, y..ys.end)]);
        }
    }
    let [old_changed, new_changed] = &mut changed;
    slide(files[0], old_changed, new_changed);
    slide(files[1], new_changed, old_changed);
    changed
}

/// The lines that count as changed without a search: those that the other file lacks, and here and there among
/// them a very common one, such as a blank line, which would only cut a rewritten passage into pieces.
fn set_aside(lines: &[u32], other: &[u32]) -> Vec<bool> {
    let mut counts = vec![0usize; lines.iter().chain(other).max().map_or(0, |most| *most as usize + 1)];
    other.iter().for_each(|&line| counts[line as usize] += 1);
    let rough_root = |number: usize| 1usize << (number.max(1).ilog2() / 2);
    let is_lacking = |line: &u32| counts[*line as usize] == 0;
    let is_candidate =
        |line: &u32| is_lacking(line) || counts[*line as usize] > 5 * rough_root(lines.len() / 64);
    let mut aside = Vec::with_capacity(lines.len());
    for run in lines.chunk_by(|a, b| is_candidate(a) && is_candidate(b)) {
        let start = aside.len();
        aside.extend(run.iter().map(is_lacking));
        let (Some(first), Some(last)) = (run.iter().position(is_lacking), run.iter().rposition(is_lacking))
        else {
            continue;
        };
        let lacking = aside[start + first..=start + last].to_vec();
        if lacking.iter().filter(|lacks| !**lacks).count() * 4 > lacking.len() {
            continue;
        }
        let inner = margin(lacking.iter())..lacking.len() - margin(lacking.iter().rev());
        let mut at = 0;
        for alike in lacking.chunk_by(|a, b| a == b) {
            if alike.len() <= rough_root(lacking.len() / 4) {
                (at..at + alike.len())
                    .filter(|line| inner.contains(line))
                    .for_each(|line| aside[start + first + line] = true);
            }
            at += alike.len();
        }
    }
    aside
}

/// How far from an end of a passage its common lines are kept: up to three lacking lines in a row, or the first
/// lacking one after eight.
fn margin<'a>(lacking: impl Iterator<Item = &'a bool>) -> usize {
    let (mut distance, mut in_a_row) = (0, 0);
    for &lacks in lacking {
        in_a_row = if lacks { in_a_row + 1 } else { 0 };
        if in_a_row == 3 || (lacks && distance >= 8) {
            break;
        }
        distance += 1;
    }
    distance
}

/// For each diagonal `x - y`, the furthest `x` that was reached from the start and from the end.
struct Search {
    forward: Vec<isize>,
    backward: Vec<isize>,
    minimal: bool,
}

impl Search {
    fn new(lines: usize, minimal: bool) -> Self {
        Self { forward: vec![0; lines + 3], backward: vec![0; lines + 3], minimal }
    }

    /// A point halfway along a shortest path of edits.
    fn middle(&mut self, old: &[u32], new: &[u32]) -> (isize, isize) {
        let (width, height) = (old.len() as isize, new.len() as isize);
        let (slot, end) = (|diagonal: isize| (diagonal + height + 1) as usize, width - height);
        // The lowest and highest diagonal that this many edits reach from `origin`.
        let reach = |origin: isize, edits: isize| {
            let (low, high) = (origin - edits, origin + edits);
            (low.max(-height + ((low + height) & 1)), high.min(width - ((high - width) & 1)))
        };
        let within = |(low, high): (isize, isize), diagonal: isize| low <= diagonal && diagonal <= high;
        let each = |(low, high): (isize, isize)| (0..=(high - low) / 2).map(move |step| high - 2 * step);
        (self.forward[slot(0)], self.backward[slot(end)]) = (0, width);
        let mut edits = 0;
        loop {
            let (was_forward, was_backward) = (reach(0, edits), reach(end, edits));
            edits += 1;
            let (is_forward, is_backward) = (reach(0, edits), reach(end, edits));
            for diagonal in each(is_forward) {
                let from = |other| if within(was_forward, other) { self.forward[slot(other)] } else { -1 };
                let mut x = (from(diagonal - 1) + 1).max(from(diagonal + 1));
                while x < width && x - diagonal < height && old[x as usize] == new[(x - diagonal) as usize] {
                    x += 1;
                }
                self.forward[slot(diagonal)] = x;
                if end & 1 == 1 && within(was_backward, diagonal) && self.backward[slot(diagonal)] <= x {
                    return (x, x - diagonal);
                }
            }
            for diagonal in each(is_backward) {
                let from =
                    |other| if within(was_backward, other) { self.backward[slot(other)] } else { isize::MAX };
                let mut x = from(diagonal - 1).min(from(diagonal + 1) - 1);
                while x > 0 && x > diagonal && old[x as usize - 1] == new[(x - diagonal) as usize - 1] {
                    x -= 1;
                }
                self.backward[slot(diagonal)] = x;
                if end & 1 == 0 && within(is_forward, diagonal) && x <= self.forward[slot(diagonal)] {
                    return (x, x - diagonal);
                }
            }
            if edits >= MAX_SEARCH_EDITS && !self.minimal {
                let points = each(is_forward).map(|diagonal| {
                    let x = self.forward[slot(diagonal)].min(width).min(height + diagonal);
                    (x, x - diagonal)
                });
                if let Some(point) =
                    points.filter(|point| *point != (width, height)).max_by_key(|(x, y)| x + y)
                {
                    return point;
                }
            }
        }
    }
}

/// Moves each run of changed lines over equal neighbours, so that it joins other runs, and then stands opposite a
/// change in the other file or else as late as it can.
fn slide(lines: &[u32], changed: &mut [bool], other_changed: &[bool]) {
    // A gap is the place after so many unchanged lines, and so is the same in both files.
    let other_has_change: Vec<bool> =
        other_changed.split(|changed| !changed).map(|run| !run.is_empty()).collect();
    let widen = |run: &mut Range<usize>, changed: &[bool]| {
        run.start -= changed[..run.start].iter().rev().take_while(|changed| **changed).count();
        run.end += changed[run.end..].iter().take_while(|changed| **changed).count();
    };
    let (mut next, mut gap) = (0, 0);
    while let Some(unchanged) = changed[next..].iter().position(|changed| *changed) {
        gap += unchanged;
        let mut run = next + unchanged..next + unchanged;
        widen(&mut run, changed);
        let opposite = loop {
            let length = run.len();
            while run.start > 0 && lines[run.start - 1] == lines[run.end - 1] {
                (run, gap) = (run.start - 1..run.end - 1, gap - 1);
                changed.swap(run.start, run.end);
                widen(&mut run, changed);
            }
            let mut opposite = other_has_change[gap].then_some(gap);
            while run.end < lines.len() && lines[run.start] == lines[run.end] {
                changed.swap(run.start, run.end);
                (run, gap) = (run.start + 1..run.end + 1, gap + 1);
                widen(&mut run, changed);
                opposite = other_has_change[gap].then_some(gap).or(opposite);
            }
            if run.len() == length {
                break opposite;
            }
        };
        while opposite.is_some_and(|opposite| opposite < gap) {
            (run, gap) = (run.start - 1..run.end - 1, gap - 1);
            changed.swap(run.start, run.end);
        }
        next = run.end;
    }
}
