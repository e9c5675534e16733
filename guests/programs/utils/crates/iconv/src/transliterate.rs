//! `//TRANSLIT`.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The ASCII text that GNU iconv was seen to write for a character, or `?`.
pub fn ascii(character: char) -> String {
    let known = match character {
        '‘' | '’' | '‛' | '´' | 'ʼ' | 'ˈ' => "'",
        '“' | '”' | '‟' => "\"",
        '\u{ad}' | '‐' | '‑' | '‒' | '–' | '―' | '−' | '─' => "-",
        '\u{200b}' | '\u{2060}'..='\u{2063}' | '\u{feff}' => "",
        '†' | '┌' | '┐' | '└' | '┘' | '├' | '┤' | '┬' | '┴' | '┼' => "+",
        '¨' | '¯' | '˘'..='˛' | '\u{2007}' | '‗' | '‾' => "?",
        '¼'..='¾' | '⅐'..='⅟' => return format!(" {} ", decomposed(character).replace('⁄', "/")),
        _ => {
            let plain = decomposed(character);
            let spelled = |letter: char| SPELLINGS.iter().find(|(letters, _)| letters.contains(letter));
            return match spelled(character)
                .or_else(|| spelled(plain.parse().ok().filter(|_| character.is_alphabetic())?))
            {
                Some((_, text)) => (*text).to_owned(),
                None if plain.is_ascii() => plain,
                None => "?".to_owned(),
            };
        }
    };
    known.to_owned()
}

fn decomposed(character: char) -> String {
    std::iter::once(character).nfkd().filter(|part| !is_combining_mark(*part)).collect()
}

#[rustfmt::skip]
const SPELLINGS: &[(&str, &str)] = &[
    ("Æ", "AE"), ("æ", "ae"), ("Œ", "OE"), ("œ", "oe"), ("ß", "ss"), ("ẞ", "SS"), ("Þ", "TH"), ("þ", "th"),
    ("ÐĐƉƊ", "D"), ("ðđ", "d"), ("Ø", "O"), ("ø•◦", "o"), ("Ħ", "H"), ("ħ", "h"), ("ı", "i"), ("ĸ", "q"),
    ("ĿŁ", "L"), ("ŀł", "l"), ("Ŋ", "N"), ("ŋ", "n"), ("ŉ", "'n"), ("Ŧ", "T"), ("ŧ", "t"), ("ƒ", "f"), ("µμ", "u"),
    ("¢", "c"), ("£", "GBP"), ("¥", "JPY"), ("€", "EUR"), ("₩", "KRW"), ("₪", "ILS"), ("₫", "Dong"), ("₱", "PHP"),
    ("₴", "UAH"), ("₸", "KZT"), ("₹", "INR"), ("₺", "TL"), ("₽", "RUB"), ("©", "(C)"), ("®", "(R)"), ("™", "(TM)"),
    ("¡¬", "!"), ("¦∣│", "|"), ("«≪", "<<"), ("»≫", ">>"), ("‹⟨", "<"), ("›⟩", ">"), ("‚¸", ","), ("„", ",,"),
    ("—", "--"), ("·", "."), ("±", "+-"), ("×", "x"), ("÷⁄∕", "/"), ("∗", "*"), ("ˆ", "^"), ("˜∼", "~"), ("∶", ":"),
    ("←", "<-"), ("→", "->"), ("↔", "<->"), ("⇐≤", "<="), ("⇒", "=>"), ("⇔", "<=>"), ("≥", ">="), ("≠", "!="),
    ("☺☻", ":)"),
];
