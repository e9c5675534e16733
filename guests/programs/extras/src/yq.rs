//! `yq`: a jq filter over YAML. It turns the documents into JSON, runs `jq`, and turns the results back.

use std::io::Write;
use std::path::Path;

use alice_program::process::Command;
use lexopt::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{Result, or_stdin, read_text};

const USAGE: &str = "Usage: yq [-rcesniN] [-p FORMAT] [-o FORMAT] [-I N] [--arg NAME VALUE] [FILTER] [FILE...]\n\
    Runs a jq filter over YAML or JSON. A FORMAT is yaml or json.";

#[derive(Default)]
struct Options {
    filter: Option<String>,
    files: Vec<String>,
    for_jq: Vec<String>,
    reads_json: bool,
    writes_json: bool,
    raw: bool,
    no_input: bool,
    no_separators: bool,
    in_place: bool,
    indent: usize,
}

fn is_json(parser: &mut lexopt::Parser) -> Result<bool> {
    match parser.value()?.string()?.as_str() {
        "json" | "j" => Ok(true),
        "yaml" | "yml" | "y" | "auto" | "a" => Ok(false),
        other => Err(format!("unsupported format '{other}' (supported: yaml, json)").into()),
    }
}

impl Options {
    /// `None` asks for help.
    fn parse(mut parser: lexopt::Parser) -> Result<Option<Self>> {
        let mut options = Self { indent: 2, ..Self::default() };
        while let Some(argument) = parser.next()? {
            match argument {
                Short('h' | 'V') | Long("help" | "version") => return Ok(None),
                Short('p') | Long("input-format") => options.reads_json = is_json(&mut parser)?,
                Short('o') | Long("output-format") => options.writes_json = is_json(&mut parser)?,
                Short(letter @ ('j' | 'y')) => options.writes_json = letter == 'j',
                Short('r') | Long("raw-output") => options.raw = true,
                Short('c') | Long("compact-output") => options.indent = 0,
                Short('I') | Long("indent") => options.indent = parser.value()?.parse::<u8>()?.into(),
                Short('e') | Long("exit-status") => options.for_jq.push("-e".into()),
                Short('s') | Long("slurp") => options.for_jq.push("-s".into()),
                Short('n') | Long("null-input") => options.no_input = true,
                Short('i') | Long("inplace") => options.in_place = true,
                Short('N') | Long("no-doc") => options.no_separators = true,
                // The output is always in block style, without colours.
                Short('M' | 'P') | Long("no-colors" | "prettyPrint") => {}
                Long("expression") => options.filter = Some(parser.value()?.string()?),
                Long(name @ ("arg" | "argjson")) => {
                    let name = format!("--{name}");
                    options.for_jq.extend([name, parser.value()?.string()?, parser.value()?.string()?]);
                }
                Value(word) if options.files.is_empty() && (word == "e" || word == "eval") => {}
                Value(word) => options.files.push(word.string()?),
                _ => return Err(argument.unexpected().into()),
            }
        }
        let is_filter = |first: &String| first != "-" && !Path::new(first).is_file();
        if options.filter.is_none() && options.files.first().is_some_and(is_filter) {
            options.filter = Some(options.files.remove(0));
        }
        if options.in_place && (options.files.len() != 1 || options.files[0] == "-" || options.no_input) {
            return Err("-i requires exactly one input file".into());
        }
        Ok(Some(options))
    }

    /// Appends a file's documents to `json`.
    fn convert(&self, file: &str, json: &mut Vec<u8>) -> Result<()> {
        let text = read_text(file)?;
        if self.reads_json || file.to_lowercase().ends_with(".json") {
            return Ok(writeln!(json, "{text}")?);
        }
        for document in serde_norway::Deserializer::from_str(&text) {
            let mut value =
                serde_norway::Value::deserialize(document).map_err(|error| format!("{file}: {error}"))?;
            value.apply_merge()?;
            check(&value, self.in_place)?;
            writeln!(json, "{}", serde_json::to_string(&value)?)?;
        }
        if self.in_place && has_comments(&text) {
            return Err(format!(
                "-i would drop the comments in {file}. Edit it as text, or redirect the output"
            )
            .into());
        }
        Ok(())
    }

    fn render(&self, results: &[u8]) -> Result<Vec<u8>> {
        let (mut text, mut follows_document) = (Vec::new(), false);
        for value in serde_json::Deserializer::from_slice(results).into_iter::<Json>() {
            let value = value?;
            let is_document = value.is_array() || value.is_object();
            if follows_document && is_document && !self.writes_json && !self.no_separators {
                writeln!(text, "---")?;
            }
            follows_document = is_document;
            match value {
                Json::String(string) if self.raw || !self.writes_json => writeln!(text, "{string}")?,
                _ if !self.writes_json => serde_norway::to_writer(&mut text, &value)?,
                _ if self.indent == 0 => writeln!(text, "{value}")?,
                _ => {
                    let indent = vec![b' '; self.indent];
                    let formatter = serde_json::ser::PrettyFormatter::with_indent(&indent);
                    value.serialize(&mut serde_json::Serializer::with_formatter(&mut text, formatter))?;
                    writeln!(text)?;
                }
            }
        }
        Ok(text)
    }
}

/// Refuses what JSON cannot hold. A key that is a number becomes a string, which only matters if it is written back.
fn check(value: &serde_norway::Value, is_written_back: bool) -> Result<()> {
    use serde_norway::Value::*;
    match value {
        Tagged(tagged) => Err(format!("the tag {} is not supported", tagged.tag).into()),
        Number(number) if !number.is_finite() => Err(format!("JSON has no number {number}").into()),
        Sequence(items) => items.iter().try_for_each(|item| check(item, is_written_back)),
        Mapping(map) if is_written_back && !map.keys().all(|key| key.is_string()) => {
            Err("keys must be strings".into())
        }
        Mapping(map) => map.values().try_for_each(|item| check(item, is_written_back)),
        _ => Ok(()),
    }
}

/// Whether the text has a `#` that is in none of its keys and values.
fn has_comments(text: &str) -> bool {
    let count = |text: &str| -> usize {
        let documents = serde_norway::Deserializer::from_str(text).map(serde_norway::Value::deserialize);
        documents
            .map_while(|value| serde_json::to_string(&value.ok()?).ok())
            .map(|json| json.matches('#').count())
            .sum()
    };
    count(text) < text.matches('#').count()
}

pub fn yq(parser: lexopt::Parser, output: &mut dyn Write) -> Result<u8> {
    let Some(options) = Options::parse(parser)? else {
        writeln!(output, "{USAGE}")?;
        return Ok(0);
    };
    let mut json = Vec::new();
    if options.no_input {
        json.extend(b"null");
    } else {
        or_stdin(options.files.clone()).iter().try_for_each(|file| options.convert(file, &mut json))?;
    }
    let filter = format!(" {}", options.filter.as_deref().unwrap_or("."));
    let jq = Command::new("jq", options.for_jq.iter().cloned().chain(["-c".into(), filter]));
    let mut results = Vec::new();
    let status = jq.run(&mut &json[..], &mut results)?;
    let text = options.render(&results)?;
    if !options.in_place {
        output.write_all(&text)?;
    } else if status == 0 {
        std::fs::write(&options.files[0], text)?;
    }
    Ok(status)
}
