//! Rewrites a pattern in the syntax of Rust's engines.

use anyhow::{Context, Result, bail, ensure};

use crate::escapes::Unit;
use crate::{Dialect, Options, Syntax};

const MAX_REPEATS: u32 = 32767;
/// `\b` for `grep -P`, where only ASCII letters make a word.
pub const ASCII_BOUNDARY: &str = "(?:(?<![[:word:]])(?=[[:word:]])|(?<=[[:word:]])(?![[:word:]]))";

/// The characters of a pattern that are still to be read.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [Unit]);

impl Cursor<'_> {
    fn next(&mut self) -> Option<Unit> {
        self.0.split_off_first().copied()
    }

    fn starts_with(&self, operator: &str) -> bool {
        let same = |(unit, expected): (&Unit, char)| unit.character == expected && !unit.quoted;
        self.0.len() >= operator.len() && self.0.iter().zip(operator.chars()).all(same)
    }

    fn eat(&mut self, operator: &str) -> bool {
        let found = self.starts_with(operator);
        if found {
            self.0 = &self.0[operator.len()..];
        }
        found
    }

    /// Reads through `end`, and returns what stood before it.
    fn until(&mut self, end: &str) -> Option<String> {
        let mut text = String::new();
        while !self.eat(end) {
            text.push(self.next()?.character);
        }
        Some(text)
    }
}

pub struct Translator {
    pub output: String,
    pub group_count: usize,
    /// Whether the first match that a search finds at some place might not be the longest there.
    pub has_choice: bool,
    pub has_back_reference: bool,
    options: Options,
    unicode: bool,
    is_first: bool,
    /// Where the last thing that can be repeated starts in the output.
    atom: Option<usize>,
    is_repeated: bool,
}

impl Translator {
    pub fn new(options: Options, unicode: bool) -> Self {
        Self {
            output: String::new(),
            group_count: 0,
            has_choice: false,
            has_back_reference: false,
            options,
            unicode,
            is_first: true,
            atom: None,
            is_repeated: false,
        }
    }

    /// Adds a pattern as one more alternative.
    pub fn add(&mut self, pattern: &[Unit]) -> Result<()> {
        if !std::mem::take(&mut self.is_first) {
            self.alternative();
        }
        match self.options.syntax {
            Syntax::Fixed => pattern.iter().for_each(|unit| self.literal(unit.character)),
            Syntax::Perl => self.perl(Cursor(pattern))?,
            Syntax::Basic | Syntax::Extended => self.posix(Cursor(pattern))?,
        }
        Ok(())
    }

    fn posix(&mut self, mut rest: Cursor) -> Result<()> {
        let extended = self.options.syntax == Syntax::Extended;
        let earlier_groups = self.group_count;
        let mut open_groups = Vec::new();
        while let Some(Unit { mut character, quoted }) = rest.next() {
            let escaped = character == '\\' && !quoted;
            if escaped {
                character = match rest.next() {
                    Some(unit) => unit.character,
                    None if self.options.dialect == Dialect::Awk => '\\',
                    None => bail!("Trailing backslash"),
                };
            }
            // The two syntaxes differ in which operators need a backslash.
            let is_operator = !quoted && escaped != extended;
            let is_plain = !quoted && !escaped;
            match character {
                '(' if is_operator => {
                    open_groups.push(self.output.len());
                    self.group_count += 1;
                    self.anchor("(");
                }
                ')' if is_operator => match open_groups.pop() {
                    Some(start) => {
                        self.output.push(')');
                        (self.atom, self.is_repeated) = (Some(start), false);
                    }
                    None if extended && self.options.dialect != Dialect::Sed => self.literal(')'),
                    None => bail!("Unmatched ) or \\)"),
                },
                '|' if is_operator => self.alternative(),
                '*' if is_plain => self.repeat("*")?,
                '+' if is_operator => self.repeat("+")?,
                '?' if is_operator => self.repeat("?")?,
                '{' if is_operator => self.interval(&mut rest, extended)?,
                '^' if is_plain && (extended || self.atom.is_none()) => self.anchor("^"),
                '$' if is_plain && extended => self.push_atom("$"),
                '$' if is_plain
                    && (rest.0.is_empty() || rest.starts_with(r"\)") || rest.starts_with(r"\|")) =>
                {
                    self.anchor("$")
                }
                '.' if is_plain => self.push_atom("."),
                '[' if is_plain => self.bracket(&mut rest)?,
                '1'..='9' if escaped => {
                    let group = earlier_groups + usize::from(character as u8 - b'0');
                    ensure!(group <= self.group_count, "Invalid back reference");
                    self.has_back_reference = true;
                    self.push_atom(&format!(r"(?:\{group})"));
                }
                'w' | 'W' | 'b' | 'B' | '<' | '>' if escaped => self.push_atom(&format!(r"(?:\{character})")),
                'y' if escaped && self.options.dialect == Dialect::Awk => self.push_atom(r"(?:\b)"),
                's' if escaped => self.push_atom(&format!("[{}]", self.class("space")?)),
                'S' if escaped => self.push_atom(&format!("[^{}]", self.class("space")?)),
                '`' if escaped => self.anchor(r"\A"),
                '\'' if escaped => self.anchor(r"\z"),
                _ => self.literal(character),
            }
        }
        ensure!(open_groups.is_empty(), "Unmatched ( or \\(");
        Ok(())
    }

    /// Copies a pattern of Perl's, except for what fancy-regex reads otherwise than `grep -P` does.
    fn perl(&mut self, mut rest: Cursor) -> Result<()> {
        // How many characters of a bracket expression have been read.
        let mut bracket: Option<usize> = None;
        while let Some(Unit { character, .. }) = rest.next() {
            let position = bracket;
            bracket = bracket.map(|count| count + 1);
            match (character, position) {
                ('\\', _) => match rest.next().context("\\ at end of pattern")?.character {
                    'd' => self.output.push_str("[0-9]"),
                    'D' => self.output.push_str("[^0-9]"),
                    'w' => self.output.push_str("[[:word:]]"),
                    'W' => self.output.push_str("[^[:word:]]"),
                    's' => self.output.push_str("[[:space:]]"),
                    'S' => self.output.push_str("[^[:space:]]"),
                    'b' if position.is_none() => self.output.push_str(ASCII_BOUNDARY),
                    'B' if position.is_none() => self.output += &format!("(?!{ASCII_BOUNDARY})"),
                    '0' => {
                        let digits = rest.0.iter().take(2).map_while(|unit| unit.character.to_digit(8));
                        let (code, count) =
                            digits.fold((0, 0), |(code, count), digit| (code * 8 + digit, count + 1));
                        rest.0 = &rest.0[count..];
                        self.literal(char::from(code as u8));
                    }
                    'h' => self.output.push_str(r"[\t ]"),
                    'H' => self.output.push_str(r"[^\t ]"),
                    'Q' => {
                        while let Some(unit) = (!rest.eat(r"\E")).then(|| rest.next()).flatten() {
                            self.literal(unit.character);
                        }
                    }
                    other if other.is_ascii_alphanumeric() => self.output.extend(['\\', other]),
                    other => self.literal(other),
                },
                ('[', None) => {
                    self.output.push_str(if rest.eat("^") { "[^" } else { "[" });
                    bracket = Some(0);
                }
                ('[', Some(_)) if rest.eat(":") => {
                    self.output += &format!("[:{}:]", rest.until(":]").context("Unmatched [:")?);
                }
                ('[' | '&' | '~', Some(_)) | (']', Some(0)) | ('\u{80}'.., _) => self.literal(character),
                ('-', Some(_)) if self.output.ends_with('-') => self.literal('-'),
                (']', Some(_)) => {
                    self.output.push(']');
                    bracket = None;
                }
                _ => self.output.push(character),
            }
        }
        Ok(())
    }

    fn alternative(&mut self) {
        self.has_choice = true;
        self.anchor("|");
    }

    /// Adds something that cannot be repeated.
    fn anchor(&mut self, text: &str) {
        self.output.push_str(text);
        self.atom = None;
    }

    fn push_atom(&mut self, text: &str) {
        (self.atom, self.is_repeated) = (Some(self.output.len()), false);
        self.output.push_str(text);
    }

    fn literal(&mut self, character: char) {
        self.push_atom(&self.quote(character));
    }

    fn quote(&self, character: char) -> String {
        if character.is_ascii_alphanumeric() || (self.unicode && !character.is_ascii()) {
            character.into()
        } else {
            format!(r"\x{:02x}", u32::from(character))
        }
    }

    fn repeat(&mut self, operator: &str) -> Result<()> {
        let Some(start) = self.atom else {
            match (self.options.syntax, self.options.dialect) {
                (Syntax::Extended, Dialect::Grep) => {}
                (Syntax::Extended, Dialect::Sed) => bail!("Invalid preceding regular expression"),
                _ => operator.chars().for_each(|character| self.literal(character)),
            }
            return Ok(());
        };
        self.has_choice |= self.output.ends_with(')');
        // POSIX has no lazy repeats: `a+?` is `(a+)?`.
        if std::mem::replace(&mut self.is_repeated, true) {
            self.output.insert_str(start, "(?:");
            self.output.push(')');
        }
        self.output.push_str(operator);
        Ok(())
    }

    fn interval(&mut self, rest: &mut Cursor, extended: bool) -> Result<()> {
        let mut after = *rest;
        let bounds = after.until(if extended { "}" } else { r"\}" }).and_then(|inside| {
            let bound =
                |text: &str| if text.is_empty() { Some(None) } else { text.parse::<u32>().ok().map(Some) };
            match inside.split_once(',') {
                Some((least, most)) => Some((bound(least)?.unwrap_or(0), bound(most)?)),
                None => bound(&inside)?.map(|count| (count, Some(count))),
            }
        });
        let Some((least, most)) = bounds else {
            let is_text = self.options.dialect != Dialect::Sed && (extended || self.atom.is_none());
            ensure!(is_text, "Invalid content of \\{{\\}}");
            self.literal('{');
            return Ok(());
        };
        ensure!(most.is_none_or(|most| least <= most), "Invalid content of \\{{\\}}");
        ensure!(most.unwrap_or(least) <= MAX_REPEATS, "Regular expression too big");
        *rest = after;
        self.repeat(&format!("{{{least},{}}}", most.map(|most| most.to_string()).unwrap_or_default()))
    }

    /// Reads a bracket expression, after its `[`.
    fn bracket(&mut self, rest: &mut Cursor) -> Result<()> {
        let mut set = String::from(if rest.eat("^") { "[^" } else { "[" });
        if self.options.dialect != Dialect::Awk && rest.starts_with(":") {
            let is_class =
                rest.clone().until("]").is_some_and(|inside| inside.len() > 2 && inside.ends_with(':'));
            ensure!(!is_class, "character class syntax is [[:space:]], not [:space:]");
        }
        loop {
            // A `-` that gets here follows a range or a class, unless it is the first or the last member.
            let is_stray = rest.starts_with("-") && !rest.starts_with("-]") && !matches!(&*set, "[" | "[^");
            ensure!(!is_stray || self.options.dialect == Dialect::Awk, "Invalid range end");
            if rest.eat("[:") {
                set += &self.class(&rest.until(":]").context("Unmatched [")?)?;
            } else {
                let low = self.bracket_character(rest)?;
                set += &self.quote(low);
                if !rest.starts_with("-]") && rest.eat("-") {
                    let high = self.bracket_character(rest)?;
                    ensure!(low <= high, "Invalid range end");
                    set += &format!("-{}", self.quote(high));
                }
            }
            if rest.eat("]") {
                self.push_atom(&(set + "]"));
                return Ok(());
            }
        }
    }

    fn bracket_character(&self, rest: &mut Cursor) -> Result<char> {
        for (start, end) in [("[.", ".]"), ("[=", "=]")] {
            if rest.eat(start) {
                return rest
                    .until(end)
                    .and_then(|name| name.parse().ok())
                    .context("Invalid collation character");
            }
        }
        if self.options.dialect == Dialect::Awk {
            rest.eat(r"\");
        }
        Ok(rest.next().context("Unmatched [, [^, [:, [., or [=")?.character)
    }

    /// The members of a named class, for use in brackets.
    fn class(&self, name: &str) -> Result<String> {
        let members = match name {
            "alpha" => r"\p{Alphabetic}",
            "alnum" => r"\p{Alphabetic}\p{Nd}",
            "upper" => r"\p{Uppercase}",
            "lower" => r"\p{Lowercase}",
            "digit" => "0-9",
            "xdigit" => "0-9A-Fa-f",
            "space" => r"\t-\r \x{1680}\x{2000}-\x{2006}\x{2008}-\x{200a}\x{2028}\x{2029}\x{205f}\x{3000}",
            "blank" => r"\t \x{1680}\x{2000}-\x{2006}\x{2008}-\x{200a}\x{205f}\x{3000}",
            "punct" => r"\p{P}\p{S}",
            "cntrl" => r"\p{Cc}",
            "print" => r"\P{Cc}",
            "graph" => r"[^\p{Cc}\s]",
            _ => bail!("Invalid character class name"),
        };
        Ok(if self.unicode { members.to_owned() } else { format!("[:{name}:]") })
    }
}
