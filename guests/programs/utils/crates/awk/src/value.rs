//! Values, and how text is read as a number.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::rc::Rc;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::format;

pub type Text = Rc<[u8]>;
pub type Array = Rc<RefCell<IndexMap<Text, Value, FxBuildHasher>>>;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Unset,
    Number(f64),
    Text(Text),
    /// Text from outside the program, which is compared as a number if it looks like one.
    Input(Text),
    Array(Array),
    /// A parameter that was given the unset variable at this index. Using it as an array makes that one an array.
    Alias(usize),
}

impl Value {
    pub fn text(text: impl AsRef<[u8]>) -> Self {
        Self::Text(text.as_ref().into())
    }

    pub fn input(text: impl AsRef<[u8]>) -> Self {
        Self::Input(text.as_ref().into())
    }

    pub fn count(count: usize) -> Self {
        Self::Number(count as f64)
    }

    pub fn truth(truth: bool) -> Self {
        Self::Number(f64::from(truth))
    }

    pub fn to_number(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Text(text) | Self::Input(text) => number_prefix(text.trim_ascii_start()).0,
            _ => 0.0,
        }
    }

    /// The number, if the value counts as one in a comparison.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Text(_) => None,
            Self::Input(text) => {
                let text = text.trim_ascii();
                let (number, length) = number_prefix(text);
                (length > 0 && length == text.len()).then_some(number)
            }
            _ => Some(self.to_number()),
        }
    }

    /// `number_format` is the value of `CONVFMT` or `OFMT`.
    pub fn to_text(&self, number_format: &Self) -> Result<Text> {
        Ok(match self {
            Self::Text(text) | Self::Input(text) => text.clone(),
            Self::Number(number) => format::number(*number, number_format)?.into(),
            Self::Array(_) => bail!("attempt to use an array as a scalar"),
            Self::Unset | Self::Alias(_) => Text::default(),
        })
    }

    pub fn is_true(&self) -> bool {
        match self.as_number() {
            Some(number) => number != 0.0,
            None => matches!(self, Self::Text(text) | Self::Input(text) if !text.is_empty()),
        }
    }

    pub fn compare(&self, other: &Self, number_format: &Self) -> Result<Ordering> {
        if let Some(right) = other.as_number()
            && let Some(left) = self.as_number()
        {
            return Ok(left.partial_cmp(&right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan())));
        }
        Ok(self.to_text(number_format)?.cmp(&other.to_text(number_format)?))
    }

    /// An unset value becomes an array.
    pub fn make_array(&mut self) -> Result<Array> {
        if let Self::Unset = self {
            *self = Self::Array(Array::default());
        }
        let Self::Array(array) = self else { bail!("attempt to use a scalar as an array") };
        Ok(array.clone())
    }
}

/// The decimal number that the text starts with, and its length. Both are 0 if there is none.
pub fn number_prefix(text: &[u8]) -> (f64, usize) {
    let after_digits = |at: usize| at + text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let after_sign = |at: usize| at + usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let mut end = after_digits(after_sign(0));
    if text.get(end) == Some(&b'.') {
        end = after_digits(end + 1);
    }
    if matches!(text.get(end), Some(b'e' | b'E'))
        && text.get(after_sign(end + 1)).is_some_and(u8::is_ascii_digit)
    {
        end = after_digits(after_sign(end + 1));
    }
    str::from_utf8(&text[..end])
        .ok()
        .and_then(|digits| digits.parse().ok())
        .map_or((0.0, 0), |number| (number, end))
}
