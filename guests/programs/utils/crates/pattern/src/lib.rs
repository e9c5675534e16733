//! POSIX regular expressions and wildcards, on Rust's regex engines.

mod escapes;
mod translate;
mod wildcard;

use std::cell::OnceCell;
use std::ops::Range;

use anyhow::{Result, anyhow};
use fancy_regex::BytesMode;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind, meta};

pub use escapes::{awk_escape, sed_escape};
use translate::{ASCII_BOUNDARY, Translator};
pub use wildcard::Wildcard;

const MAX_AUTOMATON_BYTES: usize = 128 << 20;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Syntax {
    #[default]
    Basic,
    Extended,
    Fixed,
    Perl,
}

/// The commands differ in their escapes, and in which stray operators they take as text.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Dialect {
    #[default]
    Grep,
    Sed,
    Awk,
}

/// How much of the text a match must cover.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Extent {
    #[default]
    Any,
    Word,
    Whole,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub syntax: Syntax,
    pub dialect: Dialect,
    pub extent: Extent,
    pub ignore_case: bool,
    pub multi_line: bool,
    /// Takes each byte as a character, whatever the locale.
    pub bytes: bool,
}

pub type Groups = Vec<Option<Range<usize>>>;

pub struct Regex {
    engine: Engine,
    group_count: usize,
}

enum Engine {
    Automaton(Automaton),
    /// For back-references and Perl's syntax.
    Backtracking(Backtracker),
}

struct Backtracker {
    regex: fancy_regex::Regex,
    /// The same with the engine's own `\b`, which takes a fraction of the fuel but is right only for ASCII text.
    for_ascii: Option<fancy_regex::Regex>,
}

impl Backtracker {
    fn regex_for(&self, text: &[u8]) -> &fancy_regex::Regex {
        self.for_ascii.as_ref().filter(|_| text.is_ascii()).unwrap_or(&self.regex)
    }
}

/// Rust's engine prefers the first alternative, and POSIX the longest. So where the pattern leaves a choice, a
/// second search from the start of the match finds its end.
struct Automaton {
    first: meta::Regex,
    longest: OnceCell<meta::Regex>,
    has_choice: bool,
    source: String,
    config: syntax::Config,
}

impl Automaton {
    fn build(source: &str, config: syntax::Config, kind: MatchKind) -> Result<meta::Regex> {
        let limits = meta::Config::new()
            .match_kind(kind)
            .utf8_empty(false)
            .nfa_size_limit(Some(MAX_AUTOMATON_BYTES))
            .hybrid_cache_capacity(MAX_AUTOMATON_BYTES / 4);
        meta::Builder::new().configure(limits).syntax(config).build(source).map_err(|error| {
            let reason = error.syntax_error().map_or_else(|| error.to_string(), ToString::to_string);
            anyhow!("invalid regular expression: {}", reason.lines().last().unwrap_or_default())
        })
    }

    fn longest(&self) -> Result<&meta::Regex> {
        if let Some(built) = self.longest.get() {
            return Ok(built);
        }
        let built = Self::build(&self.source, self.config, MatchKind::All)?;
        Ok(self.longest.get_or_init(|| built))
    }

    fn find_at(&self, text: &[u8], start: usize) -> Result<Option<Range<usize>>> {
        let Some(found) = self.first.search(&Input::new(text).range(start..)) else { return Ok(None) };
        let mut found = found.range();
        if self.has_choice && found.end < text.len() {
            let input = Input::new(text).range(found.start..).anchored(Anchored::Yes);
            found.end = self.longest()?.search_half(&input).map_or(found.end, |end| end.offset());
        }
        Ok(Some(found))
    }

    fn groups(&self, text: &[u8], found: Range<usize>) -> Result<Groups> {
        let input = Input::new(text).range(found.clone()).anchored(Anchored::Yes);
        let search = |regex: &meta::Regex| -> Groups {
            let mut captures = regex.create_captures();
            regex.search_captures(&input, &mut captures);
            captures.iter().map(|span| span.map(|span| span.range())).collect()
        };
        let groups = search(&self.first);
        Ok(if groups.first() == Some(&Some(found)) { groups } else { search(self.longest()?) })
    }
}

impl Regex {
    pub fn new(pattern: &[u8], options: Options) -> Result<Self> {
        Self::any_of(&[pattern], options)
    }

    pub fn any_of(patterns: &[impl AsRef<[u8]>], options: Options) -> Result<Self> {
        let patterns: Vec<_> =
            patterns.iter().map(|text| escapes::decode(text.as_ref(), options.dialect)).collect();
        let unicode =
            !options.bytes && cli::text::is_utf8_locale() && patterns.iter().all(escapes::Decoded::is_utf8);
        let mut translator = Translator::new(options, unicode);
        for pattern in &patterns {
            translator.add(&pattern.units(unicode))?;
        }
        let Translator { output, group_count, has_choice, has_back_reference, .. } = translator;
        let source = match options.extent {
            _ if patterns.is_empty() => r"[^\s\S]".to_owned(),
            Extent::Any => output,
            Extent::Word => format!(r"\b{{start-half}}(?:{output})\b{{end-half}}"),
            Extent::Whole => format!(r"\A(?:{output})\z"),
        };
        let perl = options.syntax == Syntax::Perl;
        let engine = if perl || has_back_reference {
            let build = |source: &str| {
                fancy_regex::RegexBuilder::new(source)
                    .bytes_mode(if unicode { BytesMode::UnicodeBytes } else { BytesMode::Ascii })
                    .case_insensitive(options.ignore_case)
                    .multi_line(options.multi_line)
                    .dot_matches_new_line(!perl && !options.multi_line)
                    .leftmost_longest(!perl)
                    .build()
                    .map_err(|error| anyhow!("invalid regular expression: {error}"))
            };
            let for_ascii =
                source.contains(ASCII_BOUNDARY).then(|| build(&source.replace(ASCII_BOUNDARY, r"\b")));
            Engine::Backtracking(Backtracker { regex: build(&source)?, for_ascii: for_ascii.transpose()? })
        } else {
            let config = syntax::Config::new()
                .utf8(false)
                .unicode(unicode)
                .case_insensitive(options.ignore_case)
                .multi_line(options.multi_line)
                .dot_matches_new_line(!options.multi_line);
            let first = Automaton::build(&source, config, MatchKind::LeftmostFirst)?;
            Engine::Automaton(Automaton { first, longest: OnceCell::new(), has_choice, source, config })
        };
        Ok(Self { engine, group_count })
    }

    pub fn group_count(&self) -> usize {
        self.group_count
    }

    pub fn is_match(&self, text: &[u8]) -> Result<bool> {
        match &self.engine {
            Engine::Automaton(automaton) => Ok(automaton.first.is_match(text)),
            Engine::Backtracking(backtracker) => Ok(backtracker.regex_for(text).is_match(text)?),
        }
    }

    pub fn find_at(&self, text: &[u8], start: usize) -> Result<Option<Range<usize>>> {
        match &self.engine {
            Engine::Automaton(automaton) => automaton.find_at(text, start),
            Engine::Backtracking(backtracker) => {
                Ok(backtracker.regex_for(text).find_from_pos(text, start)?.map(|found| found.range()))
            }
        }
    }

    /// The matches in order. As POSIX says, an empty one does not count where the one before it ended.
    pub fn matches(&self, text: &[u8]) -> impl Iterator<Item = Result<Range<usize>>> {
        let (mut start, mut previous_end) = (0, None);
        std::iter::from_fn(move || {
            while start <= text.len() {
                let found = match self.find_at(text, start) {
                    Ok(found) => found?,
                    Err(error) => return Some(Err(error)),
                };
                start =
                    found.end + if found.is_empty() { cli::text::char_length(&text[found.end..]) } else { 0 };
                if previous_end.replace(found.end) != Some(found.end) {
                    return Some(Ok(found));
                }
            }
            None
        })
    }

    /// What each group took in a match that was found. The first is the whole match.
    pub fn groups(&self, text: &[u8], found: Range<usize>) -> Result<Groups> {
        match &self.engine {
            Engine::Automaton(automaton) => automaton.groups(text, found),
            Engine::Backtracking(backtracker) => {
                let Some(captures) = backtracker.regex_for(text).captures_from_pos(text, found.start)? else {
                    return Ok(Vec::new());
                };
                Ok(captures.iter().map(|group| group.map(|group| group.range())).collect())
            }
        }
    }
}
