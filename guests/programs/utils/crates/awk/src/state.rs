//! The variables, the current record and the main input.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail, ensure};
use cli::text::Case;

use crate::ast::{Program, Special, UNSUPPORTED_NAMES};
use crate::lexer::unescape;
use crate::record::Record;
use crate::regexes::{Cache, Splitter};
use crate::streams::{Reader, Streams};
use crate::value::{Array, Text, Value};

/// Something that can be assigned to, with its subscripts already evaluated.
pub enum Target {
    Variable(usize),
    Element(Array, Text),
    Field(usize),
    FieldCount,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub csv: bool,
    pub in_place: bool,
}

pub struct State {
    pub options: Options,
    /// The globals, and then the parameters of each call in progress.
    pub variables: Vec<Value>,
    pub regexes: Cache,
    pub streams: Streams,
    pub seed: f64,
    pub random: u64,
    names: Vec<String>,
    record: Record,
    /// Whether `FPAT` was assigned after `FS` was.
    uses_field_pattern: bool,
    input: Option<Reader>,
    next_argument: usize,
    has_opened_input: bool,
}

impl State {
    pub fn new(program: &Program, arguments: &[String], options: Options) -> Self {
        let (argv, environ) = (Array::default(), Array::default());
        let entry = |(key, value): (String, String)| (Text::from(key.as_bytes()), Value::input(value));
        argv.borrow_mut()
            .extend((0..).map(|index: u32| index.to_string()).zip(arguments.to_vec()).map(entry));
        environ.borrow_mut().extend(std::env::vars().map(entry));
        let mut variables = vec![Value::Unset; program.globals.len()];
        for (special, value) in [
            (Special::Nr, Value::count(0)),
            (Special::Fnr, Value::count(0)),
            (Special::Ignorecase, Value::count(0)),
            (Special::Fs, Value::text(" ")),
            (Special::Ofs, Value::text(" ")),
            (Special::Ors, Value::text("\n")),
            (Special::Rs, Value::text("\n")),
            (Special::Subsep, Value::text("\x1c")),
            (Special::Convfmt, Value::text("%.6g")),
            (Special::Ofmt, Value::text("%.6g")),
            (Special::Argc, Value::count(arguments.len())),
            (Special::Argv, Value::Array(argv)),
            (Special::Environ, Value::Array(environ)),
        ] {
            variables[special as usize] = value;
        }
        Self {
            options,
            variables,
            regexes: Cache::default(),
            streams: Streams::new(options.csv),
            seed: 0.0,
            random: 0,
            names: program.globals.clone(),
            record: Record::default(),
            uses_field_pattern: false,
            input: None,
            next_argument: 1,
            has_opened_input: false,
        }
    }

    pub fn special(&self, special: Special) -> &Value {
        &self.variables[special as usize]
    }

    pub fn set_special(&mut self, special: Special, value: Value) {
        self.variables[special as usize] = value;
    }

    pub fn special_text(&self, special: Special) -> Result<Text> {
        self.text(self.special(special))
    }

    pub fn increment(&mut self, special: Special) {
        self.set_special(special, Value::Number(self.special(special).to_number() + 1.0));
    }

    pub fn text(&self, value: &Value) -> Result<Text> {
        value.to_text(self.special(Special::Convfmt))
    }

    /// The text by which a value is compared, which is in lower case while `IGNORECASE` is set.
    pub fn comparable(&self, value: &Value) -> Result<Text> {
        let text = self.text(value)?;
        Ok(if self.regexes.ignores_case { Case::Lower.convert(&text).into() } else { text })
    }

    pub fn compare(&self, left: &Value, right: &Value) -> Result<Ordering> {
        if self.regexes.ignores_case && left.as_number().and(right.as_number()).is_none() {
            return Ok(self.comparable(left)?.cmp(&self.comparable(right)?));
        }
        left.compare(right, self.special(Special::Convfmt))
    }

    /// The variable that an alias stands for, or the variable itself.
    pub fn resolve(&self, index: usize) -> usize {
        if let Value::Alias(original) = self.variables[index] { original } else { index }
    }

    pub fn get(&mut self, target: &Target) -> Result<Value> {
        Ok(match target {
            Target::Variable(index) => match &self.variables[*index] {
                Value::Alias(original) if matches!(self.variables[*original], Value::Array(_)) => {
                    self.variables[*original].clone()
                }
                Value::Alias(_) => Value::Unset,
                value => value.clone(),
            },
            Target::Element(array, key) => array.borrow_mut().entry(key.clone()).or_default().clone(),
            Target::Field(0) => Value::Input(self.record_text()?),
            Target::Field(number) => self.record.field(*number)?,
            Target::FieldCount => Value::count(self.record.count()?),
        })
    }

    pub fn set(&mut self, target: Target, value: Value) -> Result<()> {
        let old = match target {
            Target::Variable(index) => {
                if index == Special::Fs as usize || index == Special::Fpat as usize {
                    self.uses_field_pattern = index == Special::Fpat as usize;
                } else if index == Special::Ignorecase as usize {
                    self.regexes.ignores_case = value.is_true();
                }
                Some(std::mem::replace(&mut self.variables[index], value))
            }
            Target::Element(array, key) => array.borrow_mut().insert(key, value),
            Target::Field(0) => return self.set_record(self.text(&value)?),
            Target::Field(number) => {
                return self.record.set_field(number, value, self.special_text(Special::Ofs)?);
            }
            Target::FieldCount => {
                ensure!(value.to_number() >= 0.0, "NF set to a negative value");
                return self.record.set_count(value.to_number() as usize, self.special_text(Special::Ofs)?);
            }
        };
        ensure!(!matches!(old, Some(Value::Array(_))), "attempt to assign to an array");
        Ok(())
    }

    pub fn array(&mut self, target: Target) -> Result<Array> {
        match target {
            Target::Variable(index) => {
                let index = self.resolve(index);
                self.variables[index].make_array()
            }
            Target::Element(array, key) => array.borrow_mut().entry(key).or_default().make_array(),
            _ => bail!("attempt to use a field as an array"),
        }
    }

    pub fn record_text(&mut self) -> Result<Text> {
        self.record.text(&self.variables[Special::Convfmt as usize])
    }

    pub fn set_record(&mut self, text: Text) -> Result<()> {
        let splitter = if self.options.csv {
            Splitter::Csv
        } else if self.uses_field_pattern {
            Splitter::Matches(self.regexes.get(&self.special_text(Special::Fpat)?)?)
        } else {
            self.regexes
                .splitter(&self.special_text(Special::Fs)?, self.special_text(Special::Rs)?.is_empty())?
        };
        self.record.set(text, splitter);
        Ok(())
    }

    /// Carries out an argument of the form `NAME=VALUE`, and says whether it was one.
    pub fn assign_argument(&mut self, argument: &str) -> Result<bool> {
        let is_name = |name: &str| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let Some((name, value)) = argument.split_once('=').filter(|(name, _)| is_name(name)) else {
            return Ok(false);
        };
        ensure!(!UNSUPPORTED_NAMES.contains(&name), "gawk's {name} is not supported");
        if let Some(index) = self.names.iter().position(|known| known == name) {
            self.set(Target::Variable(index), Value::input(unescape(value.as_bytes())))?;
        }
        Ok(true)
    }

    /// The next record of the files that `ARGV` names.
    pub fn next_record(&mut self) -> Result<Option<Text>> {
        loop {
            let separator = self.special_text(Special::Rs)?;
            if let Some(input) = &mut self.input
                && let Some(text) = input.record(&separator, &mut self.regexes)?
            {
                self.increment(Special::Nr);
                self.increment(Special::Fnr);
                return Ok(Some(text));
            }
            self.close_input();
            self.streams.finish_edit()?;
            let Some(path) = self.next_path()? else { return Ok(None) };
            self.input = Some(Reader::open(&path, self.options.csv).context("cannot open")?);
            if self.options.in_place && !matches!(&*path, "-" | "/dev/stdin") {
                self.streams.start_edit(&path)?;
            }
            self.has_opened_input = true;
            self.set_special(Special::Filename, Value::input(path));
            self.set_special(Special::Fnr, Value::count(0));
        }
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    fn next_path(&mut self) -> Result<Option<String>> {
        while self.next_argument < self.special(Special::Argc).to_number() as usize {
            let arguments = self.array(Target::Variable(Special::Argv as usize))?;
            let argument = arguments.borrow().get(self.next_argument.to_string().as_bytes()).cloned();
            let argument = String::from_utf8(self.text(&argument.unwrap_or_default())?.to_vec())?;
            self.next_argument += 1;
            if !argument.is_empty() && !self.assign_argument(&argument)? {
                return Ok(Some(argument));
            }
        }
        Ok((!self.has_opened_input).then(|| "-".to_owned()))
    }
}
