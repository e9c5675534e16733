//! `printf`, and numbers as text.

use std::iter::repeat_n;

use anyhow::{Context, Result, bail, ensure};
use cli::text::{char_count, char_length, char_offset, is_utf8_locale};

use crate::value::Value;

const MAX_WIDTH: usize = 1 << 24;
/// A double has no digit other than 0 beyond this.
const MAX_FLOAT_PRECISION: usize = 1100;

/// A whole number is written in full, and any other by the format.
pub fn number(number: f64, format: &Value) -> Result<Vec<u8>> {
    if number.fract() == 0.0 && number.abs() < i64::MAX as f64 {
        return Ok((number as i64).to_string().into_bytes());
    }
    match format {
        Value::Text(format) | Value::Input(format) => {
            sprintf(format, &[Value::Number(number)], &Value::Unset)
        }
        _ => sprintf(b"%.6g", &[Value::Number(number)], &Value::Unset),
    }
}

pub fn sprintf(mut format: &[u8], arguments: &[Value], number_format: &Value) -> Result<Vec<u8>> {
    let mut arguments = arguments.iter();
    let mut next = || arguments.next().context("not enough arguments to satisfy format string");
    let mut output = Vec::with_capacity(format.len() + 32);
    while let Some(&byte) = format.split_off_first() {
        if byte != b'%' {
            output.push(byte);
            continue;
        }
        let flags = take_while(&mut format, |byte| b"-+ #0'".contains(byte));
        let mut size = |format: &mut &[u8]| -> Result<f64> {
            if format.starts_with(b"*") {
                *format = &format[1..];
                return Ok(next()?.to_number());
            }
            Ok(take_while(format, u8::is_ascii_digit)
                .iter()
                .fold(0.0, |size, digit| size * 10.0 + f64::from(digit - b'0')))
        };
        let width = size(&mut format)?;
        let has_precision = !take_while(&mut format, |byte| *byte == b'.').is_empty();
        let precision = if has_precision { size(&mut format)? } else { -1.0 };
        ensure!(width.abs().max(precision) <= MAX_WIDTH as f64, "a width or precision is over {MAX_WIDTH}");
        let conversion = Conversion {
            flags,
            left: width < 0.0 || flags.contains(&b'-'),
            width: width.abs() as usize,
            precision: (precision >= 0.0).then_some(precision as usize),
        };
        take_while(&mut format, |byte| b"hlL".contains(byte));
        match format.split_off_first() {
            None | Some(b'%') => output.push(b'%'),
            Some(&letter) => conversion.write(letter, next()?, number_format, &mut output)?,
        }
    }
    Ok(output)
}

fn take_while<'a>(text: &mut &'a [u8], wanted: fn(&u8) -> bool) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| wanted(byte)).count());
    *text = rest;
    taken
}

struct Conversion<'a> {
    flags: &'a [u8],
    left: bool,
    width: usize,
    precision: Option<usize>,
}

impl Conversion<'_> {
    fn write(&self, letter: u8, value: &Value, number_format: &Value, output: &mut Vec<u8>) -> Result<()> {
        match (letter, value) {
            (b's', _) => {
                let text = value.to_text(number_format)?;
                let end = self.precision.map_or(text.len(), |count| char_offset(&text, count));
                self.pad("", &text[..end], false, output);
            }
            (b'c', Value::Text(text) | Value::Input(text)) if value.as_number().is_none() => {
                self.pad("", &text[..char_length(text).min(text.len())], false, output);
            }
            (b'c', _) => {
                let code = value.to_number() as u32;
                match char::from_u32(code).filter(|_| is_utf8_locale()) {
                    Some(character) => self.pad("", character.to_string().as_bytes(), false, output),
                    None => self.pad("", &[code as u8], false, output),
                }
            }
            _ => self.number(letter, value.to_number(), output)?,
        }
        Ok(())
    }

    fn number(&self, letter: u8, number: f64, output: &mut Vec<u8>) -> Result<()> {
        let is_integer = b"diouxX".contains(&letter);
        let is_negative = if is_integer { number <= -1.0 } else { number.is_sign_negative() };
        let mut sign = match is_negative {
            true => "-",
            false if self.flags.contains(&b'+') => "+",
            false if self.flags.contains(&b' ') => " ",
            false => "",
        };
        let (size, alternate) = (number.abs(), self.flags.contains(&b'#'));
        let bits = if is_negative { number as i64 as u64 } else { number as u64 };
        let precision = self.precision.unwrap_or(6);
        ensure!(is_integer || precision <= MAX_FLOAT_PRECISION, "a precision is over {MAX_FLOAT_PRECISION}");
        let mut digits = match letter {
            _ if !number.is_finite() => if number.is_nan() { "nan" } else { "inf" }.to_owned(),
            b'd' | b'i' if size < u64::MAX as f64 => (size as u64).to_string(),
            b'd' | b'i' => format!("{size:.0}"),
            b'u' => bits.to_string(),
            b'o' => format!("{bits:o}"),
            b'x' | b'X' => format!("{bits:x}"),
            b'f' | b'F' => fixed(size, precision),
            b'e' | b'E' => {
                let (mantissa, exponent) = scientific(size, precision)?;
                format!("{mantissa}e{exponent:+03}")
            }
            b'g' | b'G' => general(size, precision.max(1), alternate)?,
            _ => bail!("improper conversion %{} in a format", letter.escape_ascii()),
        };
        match letter {
            b'o' if alternate && bits != 0 => sign = "0",
            b'x' if alternate && bits != 0 => sign = "0x",
            b'X' if alternate && bits != 0 => sign = "0X",
            b'o' | b'u' | b'x' | b'X' => sign = "",
            b'f' | b'F' if alternate && precision == 0 => digits.push('.'),
            _ => {}
        }
        if letter.is_ascii_uppercase() {
            digits.make_ascii_uppercase();
        }
        let least_digits = self.precision.filter(|_| is_integer);
        if let Some(least) = least_digits {
            let significant = digits.trim_start_matches('0');
            digits = "0".repeat(least.saturating_sub(significant.len())) + significant;
        }
        let zeros = self.flags.contains(&b'0') && least_digits.is_none() && number.is_finite();
        self.pad(sign, digits.as_bytes(), zeros, output);
        Ok(())
    }

    fn pad(&self, sign: &str, text: &[u8], zeros: bool, output: &mut Vec<u8>) {
        let padding = self.width.saturating_sub(sign.len() + char_count(text));
        let (before, inside, after) = match (self.left, zeros) {
            (true, _) => (0, 0, padding),
            (false, true) => (0, padding, 0),
            (false, false) => (padding, 0, 0),
        };
        output.extend(repeat_n(b' ', before));
        output.extend_from_slice(sign.as_bytes());
        output.extend(repeat_n(b'0', inside));
        output.extend_from_slice(text);
        output.extend(repeat_n(b' ', after));
    }
}

fn scientific(number: f64, precision: usize) -> Result<(String, i32)> {
    let text = format!("{number:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').context("not a finite number")?;
    Ok((mantissa.to_owned(), exponent.parse()?))
}

/// C's `%f`, for a number that is not negative. `format!` takes ten times the fuel, so it gets only the numbers
/// whose digits do not fit in an integer.
fn fixed(number: f64, decimals: usize) -> String {
    let (mantissa, shift) =
        ((number.to_bits() & ((1 << 52) - 1)) | (1 << 52), 1075 - (number.to_bits() >> 52) as i32);
    if decimals > 9 || !(1e-9..1e9).contains(&number) {
        return format!("{number:.decimals$}");
    }
    let (scaled, half) =
        (u128::from(mantissa) * u128::from(10u64.pow(decimals as u32)), 1u128 << (shift - 1));
    // A tie goes to the even digit.
    let units = ((scaled + half - 1 + ((scaled >> shift) & 1)) >> shift) as u64;
    let mut digits = units.to_string();
    while digits.len() <= decimals {
        digits.insert(0, '0');
    }
    if decimals > 0 {
        digits.insert(digits.len() - decimals, '.');
    }
    digits
}

/// C's `%g`.
fn general(number: f64, significant: usize, keep_zeros: bool) -> Result<String> {
    let whole_digits = (number as u64).checked_ilog10().map(|log| log as usize + 1);
    // With a digit to spare, rounding up to the next power of ten only adds a zero, which is trimmed.
    let (mut digits, suffix) = match whole_digits.filter(|count| *count < significant.min(19) && !keep_zeros)
    {
        Some(count) => (fixed(number, significant - count), String::new()),
        None => {
            let (mantissa, exponent) = scientific(number, significant - 1)?;
            match usize::try_from(significant as i32 - 1 - exponent) {
                Ok(decimals) if exponent >= -4 => (fixed(number, decimals), String::new()),
                _ => (mantissa, format!("e{exponent:+03}")),
            }
        }
    };
    if digits.contains('.') && !keep_zeros {
        digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
    }
    Ok(digits + &suffix)
}
