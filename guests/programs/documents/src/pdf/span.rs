//! A piece of text on one line. Distances in this folder are in ems, unless they are said to be in points.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A wider gap separates words.
const MIN_WORD_GAP: f64 = 0.11;
/// A wider gap separates cells or columns.
const MIN_CELL_GAP: f64 = 0.95;
/// Baselines that are nearer than this belong to one line, which lets in superscripts.
const MAX_BASELINE_SHIFT: f64 = 0.5;
/// TeX draws these over a letter, in place of the accented letter. Each has its combining form beside it.
const ACCENTS: [(char, char); 13] = [
    ('`', '\u{300}'),
    ('´', '\u{301}'),
    ('ˆ', '\u{302}'),
    ('˜', '\u{303}'),
    ('¯', '\u{304}'),
    ('˘', '\u{306}'),
    ('˙', '\u{307}'),
    ('¨', '\u{308}'),
    ('˚', '\u{30a}'),
    ('˝', '\u{30b}'),
    ('ˇ', '\u{30c}'),
    ('¸', '\u{327}'),
    ('˛', '\u{328}'),
];

/// Its place is in points, on a page that is turned so that the text runs to the right and `y` grows downwards.
#[derive(Clone)]
pub struct Span {
    /// In the order on the page, even for Hebrew and Arabic.
    pub text: String,
    pub left: f64,
    pub right: f64,
    /// The baseline.
    pub y: f64,
    /// The font's size, which is one em.
    pub size: f64,
    /// How far the text is turned, in degrees.
    pub angle: i32,
    pub spaces: Vec<Space>,
}

/// A gap between two words of a span.
#[derive(Clone, Copy)]
pub struct Space {
    /// Where it is in the text.
    index: usize,
    pub left: f64,
    pub right: f64,
    pub is_before_digit: bool,
}

impl Span {
    pub fn is_on_line_of(&self, other: &Self) -> bool {
        self.angle == other.angle && (self.y - other.y).abs() < MAX_BASELINE_SHIFT * self.size.max(other.size)
    }

    /// Whether `next` is the next letter of the same word.
    pub fn touches(&self, next: &Self) -> bool {
        let is_same_style = (self.y - next.y).abs() < 0.1 * self.size && (self.size - next.size).abs() < 0.1;
        let gap = (next.left - self.right) / self.size;
        self.angle == next.angle && is_same_style && gap > -1.0 && gap < MIN_WORD_GAP
    }

    /// Whether `next` goes on in the same cell or column.
    pub fn is_near(&self, next: &Self) -> bool {
        let gap = (next.left - self.right) / self.size.max(next.size);
        self.is_on_line_of(next) && gap > -1.0 && gap < MIN_CELL_GAP
    }

    /// Whether it is the same text in the same place, which is how some programs make it bold.
    pub fn repeats(&self, other: &Self) -> bool {
        let tolerance = 0.1 * self.size;
        (self.left - other.left).abs() < tolerance
            && (self.y - other.y).abs() < tolerance
            && self.text == other.text
    }

    pub fn append(&mut self, next: &Self) {
        let gap = (next.left - self.right) / self.size.max(next.size);
        let is_smaller = next.size < 0.9 * self.size;
        if gap >= MIN_WORD_GAP && !self.text.ends_with(' ') && !next.text.starts_with(' ') {
            let is_before_digit = next.text.starts_with(char::is_numeric);
            self.spaces.push(Space {
                index: self.text.len(),
                left: self.right,
                right: next.left,
                is_before_digit,
            });
            self.text.push(' ');
        } else if is_smaller && self.y - next.y > 0.2 * self.size && !self.text.ends_with(' ') {
            // Otherwise 10² would read as 102.
            self.text.push('^');
        }
        let accent = |end: Option<char>| ACCENTS.iter().find(|(plain, _)| gap < -0.2 && end == Some(*plain));
        if let Some((_, mark)) = accent(self.text.chars().next_back()) {
            self.text.pop();
            let mut letters = next.text.chars().map(|letter| if letter == 'ı' { 'i' } else { letter });
            self.text.extend(letters.next().into_iter().chain([*mark]).chain(next.text.chars().skip(1)));
        } else if let Some((_, mark)) = accent(next.text.chars().next()) {
            self.text.extend([*mark].into_iter().chain(next.text.chars().skip(1)));
        } else {
            self.text += &next.text;
        }
        self.right = self.right.max(next.right);
        if !is_smaller {
            (self.y, self.size) = (next.y, next.size);
        }
    }

    /// Its parts between the chosen spaces.
    pub fn split(&self, is_chosen: impl Fn(&Space) -> bool) -> Vec<Self> {
        let end =
            Space { index: self.text.len(), left: self.right, right: self.right, is_before_digit: false };
        let (mut parts, mut start) =
            (Vec::new(), Space { index: 0, left: self.left, right: self.left, ..end });
        for space in self.spaces.iter().copied().filter(is_chosen).chain([end]) {
            let text = self.text[start.index..space.index].into();
            parts.push(Self { text, left: start.right, right: space.left, spaces: Vec::new(), ..*self });
            start = space;
        }
        parts
    }

    /// Its text in reading order, with ligatures and other shapes of letters as the plain letters.
    pub fn plain_text(&self) -> String {
        let text = self.text.trim();
        if text.is_ascii() {
            return text.into();
        }
        let ordered = if text.contains(is_right_to_left) { reading_order(text) } else { text.into() };
        let mut plain = String::new();
        for character in ordered.chars() {
            match character {
                '\u{2F00}'..='\u{2FDF}' | '\u{FB00}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFE}' => {
                    plain.extend(character.nfkc())
                }
                '\u{ad}' => plain.push('-'),
                '\u{fffd}' if plain.ends_with("\u{fffd}\u{fffd}\u{fffd}") => {}
                _ => plain.push(character),
            }
        }
        plain.nfc().collect()
    }
}

pub fn is_right_to_left(character: char) -> bool {
    matches!(character, '\u{590}'..='\u{8FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFE}')
        && !character.is_numeric()
}

/// Reverses Hebrew and Arabic. Numbers and Latin words among them keep their own order.
fn reading_order(text: &str) -> String {
    let is_left_to_right = |c: char| c.is_alphanumeric() && !is_right_to_left(c) && !is_combining_mark(c);
    let mut characters: Vec<char> = text.chars().collect();
    let count = |is_wanted: &dyn Fn(char) -> bool| {
        text.chars().filter(|c| c.is_alphabetic() && is_wanted(*c)).count()
    };
    let turn = |run: &mut [char]| {
        run.reverse();
        runs(run, is_left_to_right, is_right_to_left).for_each(<[char]>::reverse);
    };
    if count(&is_right_to_left) >= count(&is_left_to_right) {
        turn(&mut characters);
    } else {
        runs(&mut characters, is_right_to_left, |c| is_left_to_right(c) && !c.is_numeric()).for_each(turn);
    }
    characters.into_iter().collect()
}

/// Each stretch that starts and ends with a member, and has no character that `ends_run`.
fn runs(
    characters: &mut [char],
    is_member: impl Fn(char) -> bool,
    ends_run: impl Fn(char) -> bool,
) -> impl Iterator<Item = &mut [char]> {
    characters.split_mut(move |character| ends_run(*character)).filter_map(move |stretch| {
        let first = stretch.iter().position(|character| is_member(*character))?;
        let last = stretch.iter().rposition(|character| is_member(*character))?;
        Some(&mut stretch[first..=last])
    })
}

/// Sorts spans into lines from the top down, each from left to right.
pub fn lines(mut spans: Vec<Span>) -> Vec<Vec<Span>> {
    spans.sort_by(|a, b| a.y.total_cmp(&b.y));
    let mut lines: Vec<Vec<Span>> = Vec::new();
    for span in spans {
        // The smaller size counts too, so that a large initial does not gather the lines beside it.
        let is_level =
            |other: &Span| span.is_on_line_of(other) && span.y - other.y < 0.75 * span.size.min(other.size);
        match lines.last_mut() {
            Some(line)
                if is_level(&line[0])
                    || is_level(&line[line.len() - 1]) && span.y - line[0].y < 0.75 * span.size =>
            {
                line.push(span)
            }
            _ => lines.push(vec![span]),
        }
    }
    for line in &mut lines {
        line.sort_by(|a, b| a.left.total_cmp(&b.left));
        line.dedup_by(|next, kept| next.repeats(kept));
    }
    lines
}

/// Joins the spans that follow each other closely.
pub fn joined(mut spans: Vec<Span>) -> Vec<Span> {
    spans.dedup_by(|next, kept| {
        let is_near = kept.is_near(next);
        if is_near {
            kept.append(next);
        }
        is_near
    });
    spans
}
