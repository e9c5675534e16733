//! Cell addresses, and formulas that were filled from another cell.

const MAX_COLUMNS: usize = 16_384;

/// Columns count from 0, and rows from 1.
#[derive(Clone, Copy)]
pub struct Address {
    pub column: usize,
    pub row: usize,
}

pub fn column_name(column: usize) -> String {
    let before = if column < 26 { String::new() } else { column_name(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}

/// The column of the letters that an address starts with.
pub fn column_of(address: &str) -> Option<usize> {
    let letters = address.bytes().take_while(u8::is_ascii_uppercase).take(4);
    let number = letters.fold(0, |number, letter| number * 26 + usize::from(letter - b'A') + 1);
    number.checked_sub(1).filter(|column| *column < MAX_COLUMNS)
}

/// What a formula at `from` becomes when it is copied to `to`.
pub fn shifted(formula: &str, from: Address, to: Address) -> String {
    let is_in_word = |c: char| c.is_alphanumeric() || "$_.".contains(c);
    let (mut result, mut rest) = (String::new(), formula);
    while let Some(first) = rest.chars().next() {
        let closing = match first {
            '[' => Some(']'),
            '"' | '\'' => Some(first),
            _ => None,
        };
        let length = match closing {
            Some(closing) => rest[1..].find(closing).map_or(rest.len(), |end| end + 2),
            None if is_in_word(first) => rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()),
            None => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        let is_in_range = result.ends_with(':') || after.starts_with(':');
        let moved =
            shifted_reference(token, is_in_range, from, to).filter(|_| !after.starts_with(['(', '!', '[']));
        result += moved.as_deref().unwrap_or(token);
        rest = after;
    }
    result
}

/// `None` if the token is no reference. Only in a range may one lack its row or its column.
fn shifted_reference(token: &str, is_in_range: bool, from: Address, to: Address) -> Option<String> {
    let (column, row) =
        token.split_at(token.rfind(|c: char| c.is_ascii_uppercase()).map_or(0, |last| last + 1));
    let is_letters = column.trim_start_matches('$').bytes().all(|letter| letter.is_ascii_uppercase());
    if !is_letters || !is_in_range && (column.is_empty() || row.is_empty()) {
        return None;
    }
    let column = match column {
        fixed if fixed.is_empty() || fixed.starts_with('$') => fixed.to_owned(),
        _ => column_name((column_of(column)? + to.column).checked_sub(from.column)?),
    };
    let row = match row {
        fixed if fixed.is_empty() || fixed.starts_with('$') => fixed.to_owned(),
        _ => row.parse::<usize>().ok()?.checked_add(to.row)?.checked_sub(from.row)?.to_string(),
    };
    Some(column + &row)
}
