//! Finds the words of a message that tell what it is about, and leaves out those that any message has.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use crate::search::{Class, fold, runs, spaced, stem};

const MAX_TEXT_BYTES: usize = 4096;
const MAX_WORDS: usize = 48;
/// What chats and notes are full of, and the lists of stop words lack.
const FILLER: &str = "hello hi hey bye thanks thank please sorry ok okay yes yeah sure great good nice well could \
    would shall may might must also really still much many one thing things something anything everything way get got \
    give go going let make need want like know think tell say said see use help try today due remember note notes \
    owner user это привет спасибо пожалуйста 你好 您好 谢谢 謝謝 今天 今日 私 何 안녕하세요 감사합니다";
const GREETINGS: [&str; 4] = ["good morning", "good afternoon", "good evening", "good night"];

/// Each stop word, with a bit for each language that has it.
static STOP_WORDS: LazyLock<HashMap<String, u64>> = LazyLock::new(|| {
    // Hinglish has hundreds of English words that do tell something.
    let others = stop_words::available_languages().iter().filter(|code| !["en", "hinglish"].contains(code));
    let mut all: HashMap<_, _> = FILLER.split_whitespace().map(|word| (fold(word), ENGLISH)).collect();
    for (bit, code) in (0..u64::BITS).zip(["en"].iter().chain(others)) {
        for word in stop_words::lookup(code).unwrap_or_default() {
            *all.entry(fold(word.trim())).or_default() |= 1 << bit;
        }
    }
    all
});
const ENGLISH: u64 = 1;

fn languages_of(word: &str) -> u64 {
    STOP_WORDS.get(word).copied().unwrap_or(0)
}

/// The bits of the languages that these folded texts are most likely in.
fn likeliest_languages(texts: &[&str]) -> u64 {
    let distinct: HashSet<_> = texts.iter().flat_map(|text| runs(text)).map(|(_, run)| run).collect();
    let known: Vec<_> = distinct.into_iter().map(languages_of).collect();
    let count = |language: u64| known.iter().filter(|&&languages| languages & language != 0).count();
    let all = (0..u64::BITS).map(|bit| 1_u64 << bit);
    let most = all.clone().map(count).max().unwrap_or(0);
    match most >= 2 && most > count(ENGLISH) {
        true => all.filter(|&language| count(language) == most).sum(),
        false => ENGLISH,
    }
}

/// Tells whether a word is a stop word of the language that a folded query is in. Filler is none, since someone who
/// searches for it means it.
pub(crate) fn is_stop_word_in(query: &str) -> impl Fn(&str) -> bool + use<> {
    let likeliest = likeliest_languages(&[query]);
    move |word| languages_of(word) & likeliest != 0 && !FILLER.split_whitespace().any(|filler| filler == word)
}

fn folded(text: &str) -> String {
    fold(&text[..text.floor_char_boundary(MAX_TEXT_BYTES)])
}

pub fn has_telling_words(message: &str) -> bool {
    !TellingWords::of(message).words.is_empty()
}

#[derive(PartialEq)]
pub(crate) struct Word {
    /// The FTS5 query that finds it.
    pub expression: String,
    /// The languages in which it is a stop word, as "dog" is in Danish.
    languages: u64,
}

pub(crate) struct TellingWords {
    text: String,
    pub words: Vec<Word>,
}

impl TellingWords {
    pub fn of(message: &str) -> Self {
        let text = GREETINGS.iter().fold(folded(message), |text, greeting| text.replace(greeting, " "));
        let mut words = Vec::new();
        for (class, run) in runs(&text) {
            let languages = languages_of(run);
            let expressions = match class {
                _ if languages & ENGLISH != 0 || languages != 0 && !run.is_ascii() => Vec::new(),
                Class::Unspaced { window } => phrases(run, window),
                _ if run.chars().count() < 2 || run.len() < 3 && run.parse::<u8>().is_ok() => Vec::new(),
                // The index knows only English endings, so a word of another script may have any.
                _ if !run.is_ascii() && run.chars().count() > 3 => vec![format!("\"{}\"*", stem(run))],
                _ => vec![format!("\"{run}\"")],
            };
            for word in expressions.into_iter().map(|expression| Word { expression, languages }) {
                if words.len() < MAX_WORDS && !words.contains(&word) {
                    words.push(word);
                }
            }
        }
        Self { text, words }
    }

    /// Tells whether a word is more than a stop word of the language that the message and `note` are in.
    pub fn is_telling_in(&self, note: &str) -> impl Fn(&Word) -> bool + use<> {
        let note = folded(note);
        let likeliest = likeliest_languages(&[&self.text, &note]);
        move |word| word.languages & likeliest == 0
    }
}

/// The queries for a run that is indexed by character: its stretches of `window` characters, between particles.
fn phrases(run: &str, window: usize) -> Vec<String> {
    let is_hiragana = |c: &char| ('\u{3041}'..='\u{309f}').contains(c);
    let is_hangul = |c: &char| ('\u{ac00}'..='\u{d7af}').contains(c);
    let is_common = |chars: &[char]| languages_of(&String::from_iter(chars)) != 0;
    let mut chars: Vec<_> = run.chars().collect();
    // What follows the start of a Korean word is mostly its ending.
    if chars.iter().all(is_hangul) {
        chars.truncate(window);
    }
    // In Japanese one character between particles is a word.
    let shortest = if chars.iter().any(is_hiragana) { 1 } else { window.min(3) };
    let parts = chars.split(|c| is_hiragana(c) || window == 2 && is_common(&[*c]));
    let stretches =
        parts.filter(|part| part.len() >= shortest).flat_map(|part| part.windows(window.min(part.len())));
    let telling = stretches.filter(|stretch| !is_common(stretch));
    telling.map(|stretch| format!("\"{}\"", spaced(stretch.iter().copied()))).collect()
}
