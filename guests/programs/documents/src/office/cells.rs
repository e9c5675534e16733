//! What a cell's stored value means. A number keeps all its digits, whatever its format rounds it to.

use ssfmt::DateSystem;
use ssfmt::ast::{DatePart, FormatPart};
use ssfmt::date_serial::serial_to_date;

use super::xml::Element;

const SECONDS_PER_DAY: f64 = 86_400.0;
/// The last day of the year 9999.
const MAX_DATE: f64 = 2_958_465.0;
const CURRENCY_SIGNS: [char; 9] = ['$', '€', '£', '¥', '￥', '₹', '₩', '₽', '₪'];

pub enum NumberFormat {
    Plain,
    Percentage,
    Currency(String),
    /// Such as a postcode, with this many digits.
    ZeroPadded(usize),
    Date,
    Time,
    Duration,
}

impl NumberFormat {
    pub fn built_in(id: usize) -> Self {
        match id {
            9 | 10 => Self::Percentage,
            // From 27 on, these are East Asian.
            14..=17 | 22 | 27..=31 | 36 | 50..=58 => Self::Date,
            18..=21 | 32..=35 | 45 | 47 => Self::Time,
            46 => Self::Duration,
            _ => Self::Plain,
        }
    }

    pub fn parse(code: &str) -> Self {
        if (2..=20).contains(&code.len()) && code.bytes().all(|digit| digit == b'0') {
            return Self::ZeroPadded(code.len());
        }
        let Ok(format) = ssfmt::NumberFormat::parse(code) else { return Self::Plain };
        let parts = format.sections().first().map_or(&[][..], |section| &section.parts);
        let is_day = |part: &FormatPart| {
            use DatePart::{Hour, Hour2, Minute, Minute2, Second, Second2, SubSecond};
            matches!(part, FormatPart::DatePart(part) if !matches!(part, Hour | Hour2 | Minute | Minute2 | Second | Second2 | SubSecond(_)))
        };
        let currency = parts.iter().find_map(|part| match part {
            FormatPart::Locale(locale) => locale.currency.as_deref().filter(|sign| !sign.is_empty()),
            FormatPart::Literal(text) | FormatPart::EscapedLiteral(text) => {
                text.contains(CURRENCY_SIGNS).then(|| text.trim())
            }
            _ => None,
        });
        match currency {
            _ if parts.iter().any(|part| matches!(part, FormatPart::Elapsed(_))) => Self::Duration,
            _ if parts.iter().any(is_day) => Self::Date,
            _ if parts.iter().any(FormatPart::is_date_part) => Self::Time,
            _ if parts.contains(&FormatPart::Percent) => Self::Percentage,
            Some(sign) => Self::Currency(sign.into()),
            None => Self::Plain,
        }
    }

    pub fn show(&self, stored: &str, date_system: DateSystem) -> String {
        if matches!(self, Self::Plain) && stored.len() <= 15 && !stored.contains(['e', 'E']) {
            return stored.into();
        }
        let Ok(number) = stored.trim().parse::<f64>() else { return stored.into() };
        match self {
            Self::Percentage => format!("{}%", digits(number * 100.0)),
            Self::Currency(sign) => {
                let space = if sign.ends_with(char::is_alphabetic) { " " } else { "" };
                format!("{}{sign}{space}{}", if number < 0.0 { "-" } else { "" }, digits(number.abs()))
            }
            Self::ZeroPadded(width) if number >= 0.0 && number.fract() == 0.0 => format!("{number:0width$}"),
            Self::Duration => clock(number),
            Self::Time if number < 1.0 => clock(number),
            Self::Date if number < 1.0 && number > 0.0 && date_system == DateSystem::Date1900 => {
                clock(number)
            }
            Self::Date | Self::Time if (0.0..=MAX_DATE).contains(&number) => {
                let seconds = (number * SECONDS_PER_DAY).round();
                let (day, time) = ((seconds / SECONDS_PER_DAY).floor(), seconds % SECONDS_PER_DAY);
                let Some((year, month, day)) = serial_to_date(day, date_system) else {
                    return digits(number);
                };
                let date = format!("{year:04}-{month:02}-{day:02}");
                if time == 0.0 { date } else { format!("{date} {}", clock(time / SECONDS_PER_DAY)) }
            }
            _ => digits(number),
        }
    }
}

/// Excel works to 15 digits, and stores noise beyond them, as in 0.30000000000000004.
fn digits(number: f64) -> String {
    let rounded =
        if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) };
    if rounded == 0.0 || (1e-9..1e21).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// A number of days as hours, minutes and seconds.
fn clock(days: f64) -> String {
    let milliseconds = (days.abs() * SECONDS_PER_DAY * 1000.0).round() as u64;
    let (seconds, sign) = (milliseconds / 1000, if days < 0.0 { "-" } else { "" });
    let fraction = match milliseconds % 1000 {
        0 => String::new(),
        rest => format!(".{rest:03}"),
    };
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// The text of a string, without the phonetic readings that Japanese Excel stores beside it.
pub fn rich_text(string: &Element) -> String {
    let texts = string.find(&["t", "rPh"]).into_iter().filter(|found| found.name() == "t");
    unescape(texts.map(|text| &*text.text).collect())
}

/// Excel stores a control character as `_x000D_`.
pub fn unescape(text: String) -> String {
    if !text.contains("_x") {
        return text;
    }
    let (mut plain, mut rest) = (String::new(), text.as_str());
    while let Some((before, after)) = rest.split_once("_x") {
        let code = after.get(..5).and_then(|code| u32::from_str_radix(code.strip_suffix('_')?, 16).ok());
        plain += before;
        rest = match code.and_then(char::from_u32) {
            Some(character) => {
                plain.push(character);
                &after[5..]
            }
            None => {
                plain += "_x";
                after
            }
        };
    }
    plain + rest
}
