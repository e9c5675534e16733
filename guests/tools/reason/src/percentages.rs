//! Finds a percentage that is added to a plain number. `200 + 10%` is 220 to most people, and 200.1 to fend.

/// Whether any sum in the expression, at any depth of brackets, has both kinds of term.
pub fn adds_a_percentage(expression: &str) -> bool {
    let mut rest = expression.to_lowercase();
    for (word, sign) in
        [("percent", "%"), ("plus", "+"), ("minus", "-"), ("−", "-"), ("times", "*"), ("×", "*")]
    {
        rest = rest.replace(word, sign);
    }
    // Each innermost bracket is checked, and then replaced by a value of its kind. fend lets brackets stay open.
    loop {
        let end = rest.find(')').unwrap_or(rest.len());
        let start = rest[..end].rfind('(');
        let terms = terms(&rest[start.map_or(0, |start| start + 1)..end]);
        let percentages = terms.iter().filter(|term| is_percentage(term)).count();
        // Both readings of `1 + 10%` agree.
        let ones = terms.iter().filter(|term| term.parse() == Ok(1.0)).count().min(1);
        if percentages > 0 && percentages + ones < terms.len() {
            return true;
        }
        if start.is_none() && end == rest.len() {
            return false;
        }
        let value = if percentages == terms.len() { " 2% " } else { " 2 " };
        rest.replace_range(start.unwrap_or(0)..rest.len().min(end + 1), value);
    }
}

/// The terms of a sum that has no brackets, without a conversion such as `to 2 dp`.
fn terms(sum: &str) -> Vec<&str> {
    let sum = [" to ", " as ", " in "].iter().fold(sum, |sum, word| sum.split(word).next().unwrap_or(sum));
    let (mut terms, mut start) = (Vec::new(), 0);
    for (at, _) in sum.match_indices(['+', '-']) {
        let term = sum[start..at].trim();
        let is_sign = term.is_empty() || term.ends_with(['*', '/', '^', '+', '-']);
        let is_exponent =
            sum[..at].strip_suffix('e').is_some_and(|number| number.ends_with(char::is_numeric));
        if !is_sign && !is_exponent {
            terms.push(term);
            start = at + 1;
        }
    }
    terms.push(sum[start..].trim());
    terms
}

/// Whether it is such as `10%` or `6%/12`, which does not say what it is a percentage of.
fn is_percentage(term: &str) -> bool {
    let dividend = term.split(['/', '÷', '^']).next().unwrap_or(term);
    dividend.trim_end().ends_with('%') && !term.contains('*')
}
