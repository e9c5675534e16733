//! Searching inside files.

use std::collections::BTreeMap;
use std::io;

use alice_sdk::fs::{self, FileType};
use alice_sdk::{Failure, Result, tool};
use charset::Encoding;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};

use crate::output::{Listing, count};
use crate::text::{self, IF_UTF16, Opened};
use crate::walk::{NamePattern, Walk};

/// The bytes shown of one line.
const WIDTH: usize = 400;
const MAX_CONTEXT: usize = 50;
const FOR_DOCUMENTS: &str = "Use read_file, or in the shell: document-text FILE | grep PATTERN";

/// Searches inside files, and returns the matching lines as path:line:text.
#[tool(read_only)]
pub fn grep(
    /// Text or a regular expression.
    pattern: &str,
    /// A file or folder to search.
    path: Option<String>,
    /// Only files named like this, such as *.md.
    glob: Option<String>,
    ignore_case: Option<bool>,
    /// Lines to show around each match.
    context: Option<usize>,
    /// Only to correct a wrong guess.
    encoding: Option<String>,
) -> Result<String> {
    let (matcher, mut notes) = compile(pattern, ignore_case == Some(true))?;
    let context = context.unwrap_or(0).min(MAX_CONTEXT);
    let mut searcher =
        SearcherBuilder::new().before_context(context).after_context(context).bom_sniffing(false).build();
    let mut hits = Hits {
        matcher: &matcher,
        encoding: text::given(encoding)?,
        path: String::new(),
        listing: Listing::default(),
        room: None,
        caveats: BTreeMap::new(),
    };
    let path = path.as_deref().unwrap_or(".");
    if fs::metadata(path)?.is_dir() {
        let wanted = NamePattern::new(glob.as_deref().unwrap_or_default());
        let mut walk = Walk::new(path)?;
        let (mut binary, mut documents, mut is_any_named) = (Vec::new(), Vec::new(), false);
        while hits.room != Some(false)
            && let Some(entry) = walk.find(|entry| entry.file_type == FileType::File && wanted.matches(entry))
        {
            is_any_named = true;
            match hits.search(&mut searcher, &entry.path) {
                Ok(Kind::Text) => {}
                Ok(Kind::Document) => documents.push(entry.path),
                Ok(Kind::Binary) => binary.push(entry.path),
                Err(_) => walk.could_not_read(&entry.path),
            }
        }
        if !is_any_named {
            wanted.check_glob()?;
        }
        if let Some(first) = binary.first().filter(|_| hits.room.is_none()) {
            notes += &format!("\n[Skipped {}, such as {first}.]", count(binary.len(), "binary file"));
        }
        if let Some(first) = documents.first() {
            let skipped = count(documents.len(), "PDF or Office document");
            notes += &format!("\n[Did not search {skipped}, such as {first}. {FOR_DOCUMENTS}]");
        }
        notes += &walk.notes(hits.room.is_some());
    } else {
        let refusal = |kind, advice| {
            Failure::invalid(format!("{path} is {kind}, and grep searches only text. {advice}"))
        };
        match hits.search(&mut searcher, path)? {
            Kind::Text => {}
            Kind::Document => return Err(refusal("a PDF or Office document", FOR_DOCUMENTS)),
            Kind::Binary => return Err(refusal("a binary file", IF_UTF16)),
        }
    }
    for (caveat, (first, files)) in hits.caveats {
        let others = if files > 1 { format!(" and {} more", files - 1) } else { String::new() };
        notes += &text::note(Some(format!("{first}{others}: {caveat}")));
    }
    let rest = "Narrow the pattern, the path or the glob to see the rest.";
    Ok(hits.listing.finish(&format!("No line matches {pattern}."), rest) + &notes)
}

/// Models often search for code such as `main(`, so what is no regular expression is taken as it is.
fn compile(pattern: &str, ignore_case: bool) -> Result<(RegexMatcher, String)> {
    if pattern.is_empty() || pattern.contains(['\n', '\r']) {
        return Err(Failure::invalid("Give a pattern of one line, with the text to look for."));
    }
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(ignore_case).multi_line(true).crlf(true).line_terminator(Some(b'\n'));
    if let Ok(matcher) = builder.build(pattern) {
        return Ok((matcher, String::new()));
    }
    let note =
        "\n[The pattern is not a regular expression that grep supports, so it was taken as plain text.]";
    Ok((builder.fixed_strings(true).build(pattern)?, note.into()))
}

enum Kind {
    Text,
    Document,
    Binary,
}

struct Hits<'a> {
    matcher: &'a RegexMatcher,
    encoding: Option<&'static Encoding>,
    path: String,
    listing: Listing,
    /// Whether the last line fitted. `None` until there is one.
    room: Option<bool>,
    /// For each caveat about an encoding, the first file that had it and how many did.
    caveats: BTreeMap<String, (String, usize)>,
}

impl Hits<'_> {
    /// Searches the file if it is text, and says what it is.
    fn search(&mut self, searcher: &mut Searcher, path: &str) -> io::Result<Kind> {
        let file = match Opened::of(path, self.encoding)? {
            Opened::Text(file) => file,
            Opened::NotText(start) if viewer::is_document(&start) => return Ok(Kind::Document),
            Opened::NotText(_) => return Ok(Kind::Binary),
        };
        self.path = path.into();
        let mut reader = file.into_reader()?;
        searcher.search_reader(self.matcher, &mut reader, &mut *self)?;
        if let Some(caveat) = reader.caveat() {
            self.caveats.entry(caveat).or_insert_with(|| (path.into(), 0)).1 += 1;
        }
        Ok(Kind::Text)
    }

    /// Of a long line, only the part around its first match is shown.
    fn add(&mut self, number: Option<u64>, mark: char, line: &[u8]) -> io::Result<bool> {
        let line = line.trim_ascii_end();
        let found = self.matcher.find(line).ok().flatten().filter(|_| line.len() > WIDTH);
        let start = found.map_or(0, |found| found.start().saturating_sub(WIDTH / 4));
        let end = line.len().min(start + WIDTH);
        let text = String::from_utf8_lossy(&line[start..end]);
        let text = if end - start < line.len() { text.trim_matches('\u{fffd}') } else { &text };
        let [before, after] = [start > 0, end < line.len()].map(|cut| if cut { "…" } else { "" });
        let shown = format!("{}{mark}{}{mark}{before}{text}{after}", self.path, number.unwrap_or_default());
        Ok(*self.room.insert(self.listing.push(&shown)))
    }
}

impl Sink for Hits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        self.add(line.line_number(), ':', line.bytes())
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        self.add(line.line_number(), '-', line.bytes())
    }
}
