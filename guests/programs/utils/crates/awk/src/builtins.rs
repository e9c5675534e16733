//! The built-in functions, once their arguments are evaluated.

use std::ops::{Range, RangeInclusive};

use anyhow::{Result, bail, ensure};
use cli::text::{Case, char_count, char_offset};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use pattern::Regex;

use crate::ast::Special;
use crate::format::sprintf;
use crate::regexes::Pattern;
use crate::state::State;
use crate::value::{Array, Text, Value};

#[derive(Clone, Copy)]
pub enum Builtin {
    /// A function of scalars.
    Scalar(fn(&mut State, &[Value]) -> Result<Value>),
    Math(fn(f64) -> f64),
    Bits(fn(u64, u64) -> u64),
    Length,
    IsArray,
    Match,
    Split,
    Substitute {
        global: bool,
    },
    Gensub,
    Sort {
        keys: bool,
    },
}

impl Builtin {
    /// The function of this name, and how many arguments it takes.
    pub fn find(name: &str) -> Option<(Self, RangeInclusive<usize>)> {
        Some(match name {
            "length" => (Self::Length, 0..=1),
            "isarray" => (Self::IsArray, 1..=1),
            "match" => (Self::Match, 2..=3),
            "split" => (Self::Split, 2..=3),
            "sub" | "gsub" => (Self::Substitute { global: name == "gsub" }, 2..=3),
            "gensub" => (Self::Gensub, 3..=4),
            "asort" | "asorti" => (Self::Sort { keys: name == "asorti" }, 1..=3),
            "int" => (Self::Math(f64::trunc), 1..=1),
            "sqrt" => (Self::Math(f64::sqrt), 1..=1),
            "exp" => (Self::Math(f64::exp), 1..=1),
            "log" => (Self::Math(f64::ln), 1..=1),
            "sin" => (Self::Math(f64::sin), 1..=1),
            "cos" => (Self::Math(f64::cos), 1..=1),
            "and" => (Self::Bits(|a, b| a & b), 2..=usize::MAX),
            "or" => (Self::Bits(|a, b| a | b), 2..=usize::MAX),
            "xor" => (Self::Bits(|a, b| a ^ b), 2..=usize::MAX),
            "lshift" => (Self::Bits(|a, b| a.unbounded_shl(b as u32)), 2..=2),
            "rshift" => (Self::Bits(|a, b| a.unbounded_shr(b as u32)), 2..=2),
            "atan2" => {
                (Self::Scalar(|_, v| Ok(Value::Number(v[0].to_number().atan2(v[1].to_number())))), 2..=2)
            }
            "toupper" => (Self::Scalar(|s, v| Ok(Value::text(Case::Upper.convert(&s.text(&v[0])?)))), 1..=1),
            "tolower" => (Self::Scalar(|s, v| Ok(Value::text(Case::Lower.convert(&s.text(&v[0])?)))), 1..=1),
            "sprintf" => (Self::Scalar(|s, v| formatted(s, v).map(Value::text)), 1..=usize::MAX),
            "substr" => (Self::Scalar(substr), 2..=3),
            "index" => (Self::Scalar(index), 2..=2),
            "strtonum" => (Self::Scalar(strtonum), 1..=1),
            "rand" => (Self::Scalar(rand), 0..=0),
            "srand" => (Self::Scalar(srand), 0..=1),
            "systime" => (Self::Scalar(|_, _| Ok(Value::Number(now()))), 0..=0),
            "strftime" => (Self::Scalar(strftime), 0..=3),
            "mktime" => (Self::Scalar(mktime), 1..=2),
            "system" => {
                (Self::Scalar(|s, v| Ok(Value::Number(s.streams.system(&s.text(&v[0])?)?.into()))), 1..=1)
            }
            "close" => (Self::Scalar(close), 1..=1),
            "fflush" => (Self::Scalar(|s, _| Ok(s.streams.flush().map(|()| Value::count(0))?)), 0..=1),
            _ => return None,
        })
    }
}

pub fn formatted(state: &State, values: &[Value]) -> Result<Vec<u8>> {
    sprintf(&state.text(&values[0])?, &values[1..], state.special(Special::Convfmt))
}

fn substr(state: &mut State, values: &[Value]) -> Result<Value> {
    let (text, start) = (state.text(&values[0])?, values[1].to_number().trunc());
    let count = values.get(2).map_or(f64::INFINITY, Value::to_number);
    let rest = &text[char_offset(&text, (start - 1.0) as usize)..];
    Ok(Value::text(&rest[..char_offset(rest, count as usize)]))
}

fn index(state: &mut State, values: &[Value]) -> Result<Value> {
    let text = state.comparable(&values[0])?;
    let found = memchr::memmem::find(&text, &state.comparable(&values[1])?);
    Ok(Value::count(found.map_or(0, |at| char_count(&text[..at]) + 1)))
}

fn strtonum(state: &mut State, values: &[Value]) -> Result<Value> {
    let text = state.text(&values[0])?;
    let (digits, radix) = match text.trim_ascii() {
        [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
        [b'0', digits @ ..] if digits.iter().all(|digit| matches!(digit, b'0'..=b'7')) => (digits, 8),
        _ => return Ok(Value::Number(values[0].to_number())),
    };
    let digits = digits.iter().map_while(|&digit| char::from(digit).to_digit(radix));
    Ok(Value::Number(digits.fold(0.0, |number, digit| number * f64::from(radix) + f64::from(digit))))
}

/// A linear congruential generator, with Knuth's constants.
fn rand(state: &mut State, _: &[Value]) -> Result<Value> {
    state.random = state.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    Ok(Value::Number((state.random >> 11) as f64 / (1u64 << 53) as f64))
}

fn srand(state: &mut State, values: &[Value]) -> Result<Value> {
    let seed = values.first().map_or_else(now, Value::to_number);
    state.random = seed as i64 as u64;
    Ok(Value::Number(std::mem::replace(&mut state.seed, seed)))
}

fn close(state: &mut State, values: &[Value]) -> Result<Value> {
    Ok(Value::Number(state.streams.close(&state.text(&values[0])?)?.map_or(-1.0, f64::from)))
}

fn now() -> f64 {
    Timestamp::now().as_second() as f64
}

fn zone(is_utc: Option<&Value>) -> TimeZone {
    if is_utc.is_some_and(Value::is_true) { TimeZone::UTC } else { cli::time::zone() }
}

fn strftime(state: &mut State, values: &[Value]) -> Result<Value> {
    let format = state.text(values.first().unwrap_or(&Value::text("%a %b %e %H:%M:%S %Z %Y")))?;
    let time = Timestamp::from_second(values.get(1).map_or_else(now, Value::to_number) as i64)?;
    Ok(Value::text(cli::time::strftime(str::from_utf8(&format)?, time, zone(values.get(2)))?))
}

/// A part that is out of its range carries over, so the 13th month is January of the next year.
fn mktime(state: &mut State, values: &[Value]) -> Result<Value> {
    let text = state.text(&values[0])?;
    let parts: Vec<i32> =
        String::from_utf8_lossy(&text).split_whitespace().map_while(|part| part.parse().ok()).collect();
    let seconds = || -> Result<i64> {
        let [year, month, day, hour, minute, second, ..] = parts[..] else { bail!("too few parts") };
        let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(i64::from);
        let start = jiff::civil::DateTime::new(year.try_into()?, 1, 1, 0, 0, 0, 0)?;
        let time = start
            .checked_add(Span::new().try_months(month - 1)?)?
            .checked_add(Span::new().try_seconds((((day - 1) * 24 + hour) * 60 + minute) * 60 + second)?)?;
        Ok(zone(values.get(1)).to_timestamp(time)?.as_second())
    };
    Ok(Value::Number(seconds().unwrap_or(-1) as f64))
}

/// Makes the values the array's only elements, with keys from 1.
pub fn fill(array: &Array, values: Vec<Value>) -> Value {
    let mut array = array.borrow_mut();
    array.clear();
    array.extend((1u32..).map(|key| Text::from(key.to_string().as_bytes())).zip(values));
    Value::count(array.len())
}

/// `match`, which also puts the groups in an array if it is given one.
pub fn find(state: &mut State, text: &[u8], pattern: &Pattern, array: Option<Array>) -> Result<Value> {
    let regex = pattern.regex_for(text)?;
    let found = regex.find_at(text, 0)?;
    let place = |range: Range<usize>| (char_count(&text[..range.start]) + 1, char_count(&text[range]));
    let (start, length) =
        found.clone().map(place).map_or((0, -1.0), |(start, length)| (start, length as f64));
    state.set_special(Special::Rstart, Value::count(start));
    state.set_special(Special::Rlength, Value::Number(length));
    if let Some(array) = array {
        let (mut array, separator) = (array.borrow_mut(), state.special_text(Special::Subsep)?);
        array.clear();
        let groups = found.map(|found| regex.groups(text, found)).transpose()?.unwrap_or_default();
        for (index, group) in groups.into_iter().enumerate() {
            let Some(group) = group else { continue };
            let (key, (start, length)) = (index.to_string().into_bytes(), place(group.clone()));
            array.insert([&key[..], &separator, b"start"].concat().into(), Value::count(start));
            array.insert([&key[..], &separator, b"length"].concat().into(), Value::count(length));
            array.insert(key.into(), Value::input(&text[group]));
        }
    }
    Ok(Value::count(start))
}

pub struct Replacement<'a> {
    pub template: &'a [u8],
    /// Which match to replace, from 1, or all.
    pub only: Option<usize>,
    /// Whether `\1` stands for a group, as in `gensub`.
    pub has_groups: bool,
}

impl Replacement<'_> {
    /// The new text, and how many matches were replaced.
    pub fn apply(&self, pattern: &Pattern, text: &[u8]) -> Result<(Vec<u8>, usize)> {
        let regex = pattern.regex_for(text)?;
        let (skip, take) = self.only.map_or((0, usize::MAX), |number| (number.saturating_sub(1), 1));
        let (mut result, mut done, mut count) = (Vec::with_capacity(text.len()), 0, 0);
        for found in regex.matches(text).skip(skip).take(take) {
            let found = found?;
            result.extend_from_slice(&text[done..found.start]);
            (done, count) = (found.end, count + 1);
            self.expand(regex, text, found, &mut result)?;
        }
        result.extend_from_slice(&text[done..]);
        Ok((result, count))
    }

    fn expand(&self, regex: &Regex, text: &[u8], found: Range<usize>, result: &mut Vec<u8>) -> Result<()> {
        let mut template = self.template;
        loop {
            let (piece, length) = match template {
                [] => return Ok(()),
                [b'&', ..] => (&text[found.clone()], 1),
                [b'\\', b'&' | b'\\', ..] => (&template[1..2], 2),
                [b'\\', digit @ b'0'..=b'9', ..] if self.has_groups => {
                    let groups = regex.groups(text, found.clone())?;
                    (&text[groups.get(usize::from(digit - b'0')).cloned().flatten().unwrap_or_default()], 2)
                }
                _ => (&template[..1], 1),
            };
            result.extend_from_slice(piece);
            template = &template[length..];
        }
    }
}

/// The elements in one of gawk's orders, such as `@val_num_desc`.
pub fn sorted(state: &State, array: &Array, order: &[u8]) -> Result<Vec<(Text, Value)>> {
    let order = String::from_utf8_lossy(order);
    let (by, direction) = order.rsplit_once('_').unwrap_or_default();
    ensure!(matches!(direction, "asc" | "desc"), "the order '{order}' is not supported");
    let mut ranked = Vec::new();
    for (key, value) in array.borrow().iter() {
        let (number, text) = match by {
            "@ind_str" => (0.0, state.comparable(&Value::Text(key.clone()))?),
            "@ind_num" => (Value::Text(key.clone()).to_number(), key.clone()),
            "@val_str" => (0.0, state.comparable(value)?),
            "@val_num" => (value.to_number(), state.text(value)?),
            "@val_type" => (value.as_number().unwrap_or(f64::INFINITY), state.comparable(value)?),
            _ => bail!("the order '{order}' is not supported"),
        };
        ranked.push((number, text, key.clone(), value.clone()));
    }
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| (&a.1, &a.2).cmp(&(&b.1, &b.2))));
    if direction == "desc" {
        ranked.reverse();
    }
    Ok(ranked.into_iter().map(|(_, _, key, value)| (key, value)).collect())
}

/// The keys for `for (key in array)`: by number if all are whole numbers, and otherwise in the order of insertion.
pub fn keys(state: &State, array: &Array) -> Result<Vec<Text>> {
    if let Value::Array(information) = state.special(Special::Procinfo)
        && let Some(Value::Text(order) | Value::Input(order)) = information.borrow().get(&b"sorted_in"[..])
        && !matches!(&**order, b"" | b"@unsorted")
    {
        return Ok(sorted(state, array, order)?.into_iter().map(|(key, _)| key).collect());
    }
    let mut keys: Vec<Text> = array.borrow().keys().cloned().collect();
    if keys.iter().all(|key| key.iter().all(u8::is_ascii_digit)) {
        keys.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    }
    Ok(keys)
}
