//! Text with its styles kept apart, so that any stretch of it can be written with balanced markup.

use std::ops::Range;

/// Deeper styles are dropped, which bounds the markup that each part repeats.
const MAX_DEPTH: usize = 8;
const MAX_LANGUAGE_LEN: usize = 20;
const MAX_URL_LEN: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Style {
    Bold,
    Italic,
    Strike,
    Code,
    /// Holds the language, which may be empty.
    Block(String),
    Quote,
    Link(String),
}

impl Style {
    /// From what follows the opening of a fence.
    pub fn block(info: &str) -> Self {
        let is_name = |c: &char| c.is_ascii_alphanumeric() || "+#-".contains(*c);
        Self::Block(info.chars().take_while(is_name).take(MAX_LANGUAGE_LEN).collect())
    }

    /// Only for the web: other schemes can ping people or start apps.
    pub fn link(url: &str) -> Option<Self> {
        let is_web = url.starts_with("https://") || url.starts_with("http://");
        (is_web && url.len() <= MAX_URL_LEN && !url.contains(char::is_whitespace))
            .then(|| Self::Link(url.into()))
    }
}

/// A way to write styles down.
pub struct Markup {
    /// What opens and closes a style.
    pub markers: fn(&Style) -> (String, String),
    pub escape: fn(&str) -> String,
}

#[derive(Default)]
pub struct Styled {
    pub text: String,
    /// Properly nested, each before those inside it.
    spans: Vec<(Style, Range<usize>)>,
    /// Indexes into `spans`, with `None` for a style that was dropped.
    open: Vec<Option<usize>>,
}

impl Styled {
    /// Every `open` needs a `close`. A style inside the same style is dropped.
    pub fn open(&mut self, style: Option<Style>) {
        let kind = std::mem::discriminant::<Style>;
        let style =
            style.filter(|new| self.open.len() < MAX_DEPTH && !self.is_in(|old| kind(old) == kind(new)));
        self.open.push(style.is_some().then_some(self.spans.len()));
        self.spans.extend(style.map(|style| (style, self.text.len()..usize::MAX)));
    }

    /// The style ends before any line breaks at the end.
    pub fn close(&mut self) {
        if let Some(Some(index)) = self.open.pop() {
            self.spans[index].1.end = self.text.trim_end_matches('\n').len();
        }
    }

    pub fn is_in(&self, test: impl Fn(&Style) -> bool) -> bool {
        self.open.iter().take(MAX_DEPTH).flatten().any(|&index| test(&self.spans[index].0))
    }

    pub fn write(&self, stretch: Range<usize>, markup: &Markup) -> String {
        let mut edges = Vec::new();
        for (index, (style, range)) in self.spans.iter().enumerate() {
            let (start, end) = (range.start.max(stretch.start), range.end.min(stretch.end));
            if start < end {
                // At one place, inner styles close first, and then outer styles open first.
                let (opener, closer) = (markup.markers)(style);
                edges.push((start, index as isize + 1, opener));
                edges.push((end, -(index as isize), closer));
            }
        }
        edges.sort();
        let (mut written, mut at) = (String::new(), stretch.start);
        for (place, _, marker) in edges {
            written += &(markup.escape)(&self.text[at..place]);
            written += &marker;
            at = place;
        }
        written + &(markup.escape)(&self.text[at..stretch.end])
    }

    /// A stretch in pieces whose styles do not change, each with its styles from the outermost in.
    pub fn runs(&self, stretch: Range<usize>) -> Vec<(&str, Vec<&Style>)> {
        let overlaps = |range: &Range<usize>| range.start.max(stretch.start) < range.end.min(stretch.end);
        let spans: Vec<_> = self.spans.iter().filter(|(_, range)| overlaps(range)).collect();
        let inner = spans.iter().flat_map(|(_, range)| [range.start, range.end]);
        let mut edges: Vec<_> = inner.filter(|edge| stretch.contains(edge)).collect();
        edges.extend([stretch.start, stretch.end]);
        edges.sort_unstable();
        edges.dedup();
        let styles = |at| spans.iter().filter(move |span| span.1.contains(&at)).map(|span| &span.0).collect();
        edges.windows(2).map(|edge| (&self.text[edge[0]..edge[1]], styles(edge[0]))).collect()
    }

    /// Stretches that each take at most `limit` UTF-16 units in `markup`. None is blank.
    pub fn split(&self, limit: usize, markup: &Markup) -> Vec<Range<usize>> {
        let (mut stretches, mut start) = (Vec::new(), 0);
        while let Some(blank) = self.text[start..].find(|c: char| !c.is_whitespace()) {
            // The indentation of a line is kept.
            let gap = &self.text[start..start + blank];
            start += gap.rfind('\n').map_or(if start == 0 { 0 } else { blank }, |newline| newline + 1);
            let mut budget = limit;
            let (stretch, end) = loop {
                let piece = cut(&self.text[start..], budget);
                let stretch = start..start + piece.trim_end().len();
                let size = units(&self.write(stretch.clone(), markup));
                if size <= limit || budget == 0 {
                    break (stretch, start + piece.len());
                }
                budget = (units(piece) * limit / size).min(budget - 1);
            };
            start = if stretch.is_empty() { end } else { stretch.end };
            stretches.extend(Some(stretch).filter(|stretch| !stretch.is_empty()));
        }
        stretches
    }
}

pub fn units(text: &str) -> usize {
    text.chars().map(char::len_utf16).sum()
}

/// The start of `text`, within `limit` UTF-16 units, but never less than one character.
pub fn head(text: &str, limit: usize) -> &str {
    let mut used = 0;
    let beyond = text.char_indices().find(|&(index, c)| {
        used += c.len_utf16();
        used > limit && index > 0
    });
    beyond.map_or(text, |(index, _)| &text[..index])
}

/// Like [`head`], with an ellipsis if something was left out.
pub fn shorten(text: &str, limit: usize) -> String {
    let start = head(text, limit);
    format!("{start}{}", if start.len() < text.len() { "…" } else { "" })
}

/// Like [`head`], but it ends at a paragraph, a line or a word if one ends in its second half.
fn cut(text: &str, limit: usize) -> &str {
    let most = head(text, limit);
    if most.len() == text.len() {
        return text;
    }
    // A backslash stays with the character that it escapes.
    let backslashes = most.len() - most.trim_end_matches('\\').len();
    let most = if backslashes % 2 == 1 && most.len() > 1 { &most[..most.len() - 1] } else { most };
    let late_break = |gap| most.rfind(gap).filter(|&index| index > most.len() / 2);
    ["\n\n", "\n", " "].into_iter().find_map(late_break).map_or(most, |index| &most[..index])
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRACKETS: Markup = Markup {
        markers: |style| {
            if *style == Style::Bold { ("[".into(), "]".into()) } else { ("(".into(), ")".into()) }
        },
        escape: str::to_owned,
    };

    /// Reads `BRACKETS`.
    fn parts(marked: &str, limit: usize) -> Vec<String> {
        let mut styled = Styled::default();
        for c in marked.chars() {
            match c {
                '[' => styled.open(Some(Style::Bold)),
                '(' => styled.open(Some(Style::Italic)),
                ']' | ')' => styled.close(),
                _ => styled.text.push(c),
            }
        }
        styled.split(limit, &BRACKETS).into_iter().map(|stretch| styled.write(stretch, &BRACKETS)).collect()
    }

    #[test]
    fn styles_are_closed_and_opened_again_at_a_cut() {
        assert_eq!(parts("[(aaaa bbbb) cc]", 10), ["[(aaaa)]", "[(bbbb)]", "[cc]"]);
        assert_eq!(parts("[a](b)[(c)]", 99), ["[a](b)[(c)]"]);
        assert_eq!(parts("[a[b]c][]", 99), ["[abc]"]);
    }

    #[test]
    fn a_paragraph_is_a_better_cut_than_a_line_or_a_word() {
        assert_eq!(parts("aaaaaaa\n\nb\nc d eeee", 13), ["aaaaaaa", "b\nc d eeee"]);
        assert_eq!(parts("aaaaaaa\n  b c dddd", 13), ["aaaaaaa", "  b c dddd"]);
    }

    #[test]
    fn length_is_in_utf16_units_and_no_character_is_cut() {
        assert_eq!(parts("😀😀😀", 5), ["😀😀", "😀"]);
        assert_eq!(parts("ééééé", 5), ["ééééé"]);
    }

    #[test]
    fn no_part_is_blank() {
        assert!(parts(" \n[ ]\n", 9).is_empty());
        assert_eq!(parts(&format!("a\n{0}b{0}\n\n", " ".repeat(50)), 9), ["a", "b"]);
    }

    #[test]
    fn every_limit_is_kept_and_nothing_is_lost() {
        let marked = "one [two (thr😀ee\n\nfour) five]\n (six) seventeenletterslong ".repeat(5);
        let letters = |text: &str| text.replace(|c: char| c.is_whitespace() || "[]()".contains(c), "");
        for limit in 6..90 {
            let parts = parts(&marked, limit);
            assert!(parts.iter().all(|part| units(part) <= limit), "{limit}: {parts:?}");
            assert_eq!(letters(&parts.concat()), letters(&marked));
        }
    }
}
