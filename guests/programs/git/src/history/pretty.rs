//! Prints a commit in one of Git's formats.

use std::cell::OnceCell;
use std::collections::HashMap;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Commit, Mailmap, Person, Tag, dates};
use crate::args::{Args, number, unsupported};
use crate::error::{Error, Result};
use crate::repo::{ObjectId, Repo};

#[derive(Clone, PartialEq)]
enum Format {
    Oneline,
    Short,
    Medium,
    Full,
    Fuller,
    /// With `format:`, newlines go between the commits. With `tformat:`, one ends each.
    Custom {
        text: String,
        is_terminated: bool,
    },
}

pub struct Pretty<'a> {
    repo: &'a Repo,
    mailmap: Mailmap,
    /// `None` is the medium format with notes.
    format: Option<Format>,
    date: Option<String>,
    abbreviates: bool,
    length: Option<usize>,
    decorates: bool,
    decorations: OnceCell<HashMap<ObjectId, Vec<String>>>,
}

impl<'a> Pretty<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        let (mailmap, decorations) = (Mailmap::read(repo), OnceCell::new());
        Self {
            repo,
            mailmap,
            format: None,
            date: None,
            abbreviates: false,
            length: None,
            decorates: false,
            decorations,
        }
    }

    /// Returns whether the option is one of these.
    pub fn take(&mut self, option: &str, args: &mut Args) -> Result<bool> {
        match option {
            "--oneline" => (self.format, self.abbreviates) = (Some(Format::Oneline), true),
            "--pretty" | "--format" => {
                let name = args.attached().or((option == "--pretty").then(|| "medium".into()));
                self.format =
                    Some(self.parse_format(&name.ok_or(Error::Usage("give it as --format=...".into()))?)?);
            }
            "--date" => self.date = Some(args.value()?),
            "--relative-date" => self.date = Some("relative".into()),
            "--abbrev-commit" | "--no-abbrev-commit" => self.abbreviates = option == "--abbrev-commit",
            "--abbrev" => self.length = args.attached().as_deref().map(number).transpose()?,
            "--no-decorate" => self.decorates = false,
            "--decorate" => {
                self.decorates = match args.attached().as_deref() {
                    None | Some("short") => true,
                    Some("no" | "auto") => false,
                    Some(style) => return Err(unsupported(&format!("--decorate={style}"))),
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn parse_format(&mut self, name: &str) -> Result<Format> {
        let custom = |text: &str, is_terminated| Format::Custom { text: text.to_owned(), is_terminated };
        Ok(match (name, name.split_once(':')) {
            ("oneline", _) => Format::Oneline,
            ("short", _) => Format::Short,
            ("medium", _) => Format::Medium,
            ("full", _) => Format::Full,
            ("fuller", _) => Format::Fuller,
            ("reference", _) => {
                self.date.get_or_insert("short".into());
                custom("%h (%s, %ad)", true)
            }
            (_, Some(("format", text))) => custom(text, false),
            (_, Some(("tformat", text))) => custom(text, true),
            _ if name.is_empty() || name.contains('%') => custom(name, true),
            _ => return Err(Error::Fatal(format!("invalid or unsupported --pretty format: {name}"))),
        })
    }

    pub fn length(&self) -> Option<usize> {
        self.length
    }

    pub fn is_oneline(&self) -> bool {
        self.format == Some(Format::Oneline)
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.format, Some(Format::Custom { text, .. }) if text.is_empty())
    }

    /// Whether a newline goes between two commits.
    pub fn is_separated(&self) -> bool {
        !matches!(self.format, Some(Format::Oneline | Format::Custom { is_terminated: true, .. }))
    }

    pub fn commit(&self, commit: &Commit) -> Result<String> {
        let format = self.format.as_ref().unwrap_or(&Format::Medium);
        if let Format::Custom { text, is_terminated } = format {
            return Ok(
                self.expand(text, commit)? + if *is_terminated && !text.is_empty() { "\n" } else { "" }
            );
        }
        let mut title = if self.abbreviates { self.short(commit.id)? } else { commit.id.to_string() };
        if self.decorates {
            title += &self.placeholder('d', commit)?;
        }
        if *format == Format::Oneline {
            return Ok(format!("{title} {}\n", commit.subject()));
        }
        let mut text = format!("commit {title}\n");
        if commit.parents.len() > 1 {
            text += &format!("Merge: {}\n", self.placeholder('p', commit)?);
        }
        text += &self.person("Author", &self.mailmap.resolve(&commit.author))?;
        if matches!(format, Format::Full | Format::Fuller) {
            text += &self.person("Commit", &self.mailmap.resolve(&commit.committer))?;
        }
        text += "\n";
        for line in commit.lines().take_while(|line| *format != Format::Short || !line.is_empty()) {
            text += &format!(
                "    {}\n",
                if *format == Format::Short { line.to_owned() } else { expand_tabs(line) }
            );
        }
        Ok(format!("{}\n{}", text.trim_ascii_end(), self.notes(commit.id)?))
    }

    pub fn tag(&self, tag: &Tag) -> Result<String> {
        let tagger = tag.tagger.as_ref().filter(|_| !self.is_oneline());
        let tagger = tagger.map(|tagger| self.person("Tagger", tagger)).transpose()?;
        Ok(format!("tag {}\n{}\n{}", tag.name, tagger.unwrap_or_default(), tag.message))
    }

    fn person(&self, role: &str, Person { name, email, time }: &Person) -> Result<String> {
        let date = dates::format(*time, self.date.as_deref().unwrap_or("default"))?;
        Ok(match self.format {
            None | Some(Format::Medium) => format!("{role}: {name} <{email}>\nDate:   {date}\n"),
            Some(Format::Fuller) => format!("{role}:     {name} <{email}>\n{role}Date: {date}\n"),
            _ => format!("{role}: {name} <{email}>\n"),
        })
    }

    /// A note is a file that is named after the commit, in up to two levels of folders.
    fn notes(&self, id: ObjectId) -> Result<String> {
        let Some(notes) = self.repo.target("refs/notes/commits").filter(|_| self.format.is_none()) else {
            return Ok(String::new());
        };
        let mut path = id.to_string();
        for level in 0..3 {
            if self.repo.entry(&*self.repo.commit(notes)?, &path)?.is_some() {
                let note = self.repo.reader.read_file(&notes.to_string(), &path)?;
                let lines: String =
                    String::from_utf8_lossy(&note).lines().map(|line| format!("    {line}\n")).collect();
                return Ok(format!("\nNotes:\n{lines}"));
            }
            path.insert(2 + 3 * level, '/');
        }
        Ok(String::new())
    }

    fn short(&self, id: ObjectId) -> Result<String> {
        self.repo.abbreviate(id, self.length)
    }

    fn expand(&self, format: &str, commit: &Commit) -> Result<String> {
        let (mut text, mut rest, mut padding) = (String::new(), format, None);
        while let Some((before, after)) = rest.split_once('%') {
            text += before;
            let unknown = || unsupported(&format!("%{}", after.chars().take(12).collect::<String>()));
            let mut letters = after.chars();
            let first = letters.next().ok_or_else(unknown)?;
            rest = letters.as_str();
            let mut take_brackets = || {
                let (inside, after) = rest.strip_prefix('(')?.split_once(')')?;
                rest = after;
                Some(inside)
            };
            let value = match first {
                // Colours are for terminals, unless they say `always`.
                'C' => {
                    match take_brackets() {
                        Some(colour) if colour.starts_with("always") => return Err(unknown()),
                        Some(_) => {}
                        None => {
                            let mut names = ["red", "green", "blue", "reset"].iter();
                            rest = names.find_map(|name| rest.strip_prefix(name)).ok_or_else(unknown)?;
                        }
                    }
                    continue;
                }
                '<' | '>' => {
                    let inside = take_brackets().ok_or_else(unknown)?;
                    let width = inside.trim_end_matches(",trunc");
                    padding = Some((first, number::<u16>(width)?.into(), width != inside));
                    continue;
                }
                '%' => {
                    text.push('%');
                    continue;
                }
                'x' => {
                    let byte = rest.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
                    let character = char::from(byte.filter(u8::is_ascii).ok_or_else(unknown)?);
                    rest = &rest[2..];
                    character.to_string()
                }
                'a' | 'c' => {
                    let person = if first == 'a' { &commit.author } else { &commit.committer };
                    let value = letters.next().map(|field| self.person_field(field, person));
                    rest = letters.as_str();
                    value.flatten().ok_or_else(unknown)??
                }
                _ => self.placeholder(first, commit)?,
            };
            text += &match padding.take() {
                Some((side, width, truncates)) => pad(value, side, width, truncates),
                None => value,
            };
        }
        Ok(text + rest)
    }

    fn placeholder(&self, letter: char, commit: &Commit) -> Result<String> {
        Ok(match letter {
            'H' => commit.id.to_string(),
            'h' => self.short(commit.id)?,
            'T' => commit.tree.to_string(),
            't' => self.short(commit.tree)?,
            'P' => commit.parents.iter().map(ObjectId::to_string).collect::<Vec<_>>().join(" "),
            'p' => commit.parents.iter().map(|id| self.short(*id)).collect::<Result<Vec<_>>>()?.join(" "),
            's' => commit.subject(),
            'b' => commit.body(),
            'B' => commit.message.clone(),
            'n' => "\n".into(),
            'D' | 'd' => match self.decorations()?.get(&commit.id) {
                Some(names) if letter == 'd' => format!(" ({})", names.join(", ")),
                Some(names) => names.join(", "),
                None => String::new(),
            },
            _ => return Err(unsupported(&format!("%{letter}"))),
        })
    }

    fn person_field(&self, field: char, person: &Person) -> Option<Result<String>> {
        let style = match field {
            'n' => return Some(Ok(person.name.clone())),
            'e' => return Some(Ok(person.email.clone())),
            'l' => return Some(Ok(person.email.split('@').next()?.to_owned())),
            'N' | 'E' | 'L' => {
                return self.person_field(field.to_ascii_lowercase(), &self.mailmap.resolve(person));
            }
            'd' => self.date.as_deref().unwrap_or("default"),
            'D' => "rfc",
            'r' => "relative",
            't' => "unix",
            'i' => "iso",
            'I' => "iso-strict",
            's' => "short",
            _ => return None,
        };
        Some(dates::format(person.time, style))
    }

    fn decorations(&self) -> Result<&HashMap<ObjectId, Vec<String>>> {
        if let Some(decorations) = self.decorations.get() {
            return Ok(decorations);
        }
        let (repo, mut decorations) = (self.repo, HashMap::<_, Vec<_>>::new());
        for id in &repo.summary.shallow {
            decorations.entry(crate::repo::parse_id(id)?).or_default().push("grafted".to_owned());
        }
        if let Some(head) = repo.head() {
            let branch = repo.branch().map(|name| format!(" -> {}", name.trim_start_matches("refs/heads/")));
            decorations.entry(head).or_default().push(format!("HEAD{}", branch.unwrap_or_default()));
        }
        for (name, id) in
            repo.references_in("refs/").into_iter().rev().filter(|(name, _)| repo.branch() != Some(name))
        {
            let shown = match name["refs/".len()..].split_once('/') {
                Some(("heads" | "remotes", short)) => short.to_owned(),
                Some(("tags", short)) => format!("tag: {short}"),
                _ if name == "refs/stash" => name.to_owned(),
                _ => continue,
            };
            if let Some(commit) = repo.peel(id)? {
                decorations.entry(commit.id).or_default().push(shown);
            }
        }
        Ok(self.decorations.get_or_init(|| decorations))
    }
}

fn expand_tabs(line: &str) -> String {
    let mut pieces = line.split('\t');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |line, piece| format!("{line}{}{piece}", " ".repeat(8 - line.width() % 8)))
}

fn pad(mut value: String, side: char, width: usize, truncates: bool) -> String {
    if truncates && value.width() > width {
        let mut used = 2;
        let fits = |character: &char| {
            used += character.width().unwrap_or(0);
            used <= width
        };
        return value.chars().take_while(fits).chain("..".chars()).collect();
    }
    let spaces = " ".repeat(width.saturating_sub(value.width()));
    value.insert_str(if side == '<' { value.len() } else { 0 }, &spaces);
    value
}
