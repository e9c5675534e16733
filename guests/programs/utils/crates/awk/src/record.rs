//! `$0` and its fields.

use std::ops::Range;

use anyhow::{Result, ensure};

use crate::regexes::Splitter;
use crate::value::{Text, Value};

const MAX_FIELDS: usize = 1 << 22;

#[derive(Clone)]
enum Field {
    Read(Range<usize>),
    Assigned(Value),
}

/// It is split when a field is first used, and joined again when `$0` is used after a field changed.
#[derive(Default)]
pub struct Record {
    /// The text that the fields were read from.
    source: Text,
    fields: Vec<Field>,
    splitter: Splitter,
    is_split: bool,
    /// What to join the fields with, once one has changed.
    joiner: Option<Text>,
    joined: Option<Text>,
}

impl Record {
    pub fn set(&mut self, text: Text, splitter: Splitter) {
        (self.source, self.splitter, self.joiner, self.joined) = (text, splitter, None, None);
        self.is_split = false;
        self.fields.clear();
    }

    pub fn text(&mut self, number_format: &Value) -> Result<Text> {
        let (Some(joiner), None) = (&self.joiner, &self.joined) else {
            return Ok(self.joined.as_ref().unwrap_or(&self.source).clone());
        };
        let mut text = Vec::with_capacity(self.source.len());
        for (index, field) in self.fields.iter().enumerate() {
            if index > 0 {
                text.extend_from_slice(joiner);
            }
            match field {
                Field::Read(range) if matches!(self.splitter, Splitter::Csv) => {
                    text.extend(crate::csv::unquote(&self.source[range.clone()]));
                }
                Field::Read(range) => text.extend_from_slice(&self.source[range.clone()]),
                Field::Assigned(value) => text.extend_from_slice(&value.to_text(number_format)?),
            }
        }
        Ok(self.joined.insert(text.into()).clone())
    }

    pub fn count(&mut self) -> Result<usize> {
        if !std::mem::replace(&mut self.is_split, true) {
            self.splitter.split(&self.source, |range| self.fields.push(Field::Read(range)))?;
        }
        Ok(self.fields.len())
    }

    /// The first field has the number 1.
    pub fn field(&mut self, number: usize) -> Result<Value> {
        self.count()?;
        Ok(match self.fields.get(number - 1) {
            Some(Field::Read(range)) => self.splitter.value(&self.source[range.clone()]),
            Some(Field::Assigned(value)) => value.clone(),
            None => Value::Input(Text::default()),
        })
    }

    pub fn set_count(&mut self, count: usize, joiner: Text) -> Result<()> {
        ensure!(count <= MAX_FIELDS, "a record may have at most {MAX_FIELDS} fields");
        self.count()?;
        self.fields.resize(count, Field::Read(0..0));
        (self.joiner, self.joined) = (Some(joiner), None);
        Ok(())
    }

    pub fn set_field(&mut self, number: usize, value: Value, joiner: Text) -> Result<()> {
        let count = self.count()?.max(number);
        self.set_count(count, joiner)?;
        self.fields[number - 1] = Field::Assigned(value);
        Ok(())
    }
}
