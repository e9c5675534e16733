//! Finds where hunks fit in a file, and applies them.

use crate::parser::{Hunk, Kind};

#[derive(Clone, Copy)]
pub struct Fit {
    /// How many lines stand before the hunk.
    pub start: usize,
    /// How many lines of context at each end were not compared.
    pub fuzz: usize,
}

/// A file to which hunks are applied in order.
pub struct Document<'a> {
    lines: Vec<&'a [u8]>,
    loose_space: bool,
    result: Vec<u8>,
    /// How many of the lines are already dealt with.
    done: usize,
    /// How far the last hunk lay from where the patch said.
    pub offset: isize,
    /// How many lines the applied hunks have added.
    pub growth: isize,
}

impl<'a> Document<'a> {
    pub fn new(text: &'a [u8], loose_space: bool) -> Self {
        let lines = text.split_inclusive(|byte| *byte == b'\n').collect();
        Self { lines, loose_space, result: Vec::new(), done: 0, offset: 0, growth: 0 }
    }

    /// The nearest place where the hunk fits with this much fuzz.
    pub fn find(&self, hunk: &Hunk, fuzz: usize) -> Option<Fit> {
        let old: Vec<&[u8]> = hunk.side(0).collect();
        let expected = hunk.starts[0].saturating_add_signed(self.offset);
        if old.is_empty() {
            return Some(Fit { start: expected.clamp(self.done, self.lines.len()), fuzz });
        }
        let is_context = |line: &&(Kind, Vec<u8>)| line.0 == Kind::Context;
        let before = hunk.lines.iter().take_while(is_context).count();
        let after = hunk.lines.iter().rev().take_while(is_context).count();
        // An end with less context than the other must lie at that end of the file, unless the fuzz covers it.
        let compared = before.max(after).checked_sub(fuzz)?;
        let (skip_first, skip_last) = (before.checked_sub(compared), after.checked_sub(compared));
        let wanted = skip_first.unwrap_or(0)..old.len() - skip_last.unwrap_or(0);
        let fits = |start: &usize| {
            let lines = self.lines.get(start + wanted.start..start + wanted.end);
            start + before >= self.done
                && lines.is_some_and(|lines| {
                    lines.iter().zip(&old[wanted.clone()]).all(|(a, b)| self.is_same(a, b))
                })
        };
        let start = if skip_first.is_none() && hunk.starts[0] == 0 {
            Some(0).filter(fits)
        } else if skip_last.is_none() {
            self.lines.len().checked_sub(old.len()).filter(fits)
        } else {
            let expected = expected.min(self.lines.len());
            let around = |distance| [Some(expected + distance), expected.checked_sub(distance)];
            (0..=self.lines.len()).flat_map(around).flatten().find(fits)
        };
        start.map(|start| Fit { start, fuzz })
    }

    fn is_same(&self, a: &[u8], b: &[u8]) -> bool {
        fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
            let words = line.split(|byte| b" \t\n".contains(byte)).enumerate();
            words.filter(|(index, word)| *index == 0 || !word.is_empty()).map(|(_, word)| word)
        }
        a == b || (self.loose_space && words(a).eq(words(b)))
    }

    pub fn apply(&mut self, hunk: &Hunk, fit: Fit) {
        let mut at = fit.start;
        for (kind, text) in &hunk.lines {
            if *kind != Kind::Context {
                self.copy_until(at);
            }
            match kind {
                Kind::Context => at += 1,
                Kind::Removed => (at, self.done, self.growth) = (at + 1, at + 1, self.growth - 1),
                Kind::Added => {
                    self.push(text);
                    self.growth += 1;
                }
            }
        }
        self.offset = fit.start as isize - hunk.starts[0] as isize;
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.copy_until(self.lines.len());
        self.result
    }

    fn copy_until(&mut self, end: usize) {
        while self.done < end.min(self.lines.len()) {
            self.push(self.lines[self.done]);
            self.done += 1;
        }
    }

    fn push(&mut self, line: &[u8]) {
        if self.result.last().is_some_and(|last| *last != b'\n') {
            self.result.push(b'\n');
        }
        self.result.extend_from_slice(line);
    }
}
