//! Reads what follows the id in `/approve ID --except PATH`.

/// Phones turn straight quotes into curly ones, and a chat service may mark a path as code.
const QUOTES: [&[char]; 3] = [&['"', '“', '”', '„', '«', '»'], &['\'', '‘', '’'], &['`']];
/// Phones also turn `--` into one long dash.
const DASHES: [char; 3] = ['-', '–', '—'];

/// The paths to leave out. Anything else gives `None`, since it may be a condition that would be ignored.
pub(super) fn except_paths(text: &str) -> Option<Vec<String>> {
    let (mut paths, mut rest) = (Vec::new(), text.trim());
    while !rest.is_empty() {
        // One flag may have several paths after it.
        let argument = after_flag(rest).or((!paths.is_empty()).then_some(rest))?;
        let (path, after) = first_path(argument)?;
        paths.push(path.to_owned());
        rest = after.trim_start();
    }
    Some(paths)
}

fn after_flag(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(DASHES)?.trim_start_matches(DASHES).strip_prefix("except")?;
    let rest = rest.strip_prefix(|c: char| c == '=' || c.is_whitespace()).or(rest.is_empty().then_some(rest));
    rest.map(str::trim_start)
}

/// A word or a quoted text, and what follows it. Only a quote at the end of a word closes a quoted text.
fn first_path(text: &str) -> Option<(&str, &str)> {
    let split = match QUOTES.into_iter().find_map(|quotes| Some((quotes, text.strip_prefix(quotes)?))) {
        Some((quotes, quoted)) => quoted
            .match_indices(quotes)
            .map(|(at, quote)| (&quoted[..at], &quoted[at + quote.len()..]))
            .find(|(_, after)| after.is_empty() || after.starts_with(char::is_whitespace))?,
        None => text.split_once(char::is_whitespace).unwrap_or((text, "")),
    };
    Some(split).filter(|(path, _)| !path.is_empty())
}
