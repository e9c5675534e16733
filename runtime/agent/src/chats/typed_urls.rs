//! The addresses that the owner has typed. Fetching exactly one of them tells its server nothing new.

use std::collections::HashSet;

use alice_store::{ChatId, Db, Result, Tx};
use linkify::{LinkFinder, LinkKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Position, Url};

/// A conversation keeps the latest this many.
const MAX_URLS: usize = 1024;
const MAX_URL_BYTES: usize = 16 * 1024;
/// linkify takes these for a part of an address, since they are not ASCII.
const PUNCTUATION: &str = "“”‘’«»…—。，、；：！？（）「」";

/// Each is spelled as it was typed, which may be without a scheme.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TypedUrls(Vec<String>);

impl FromIterator<String> for TypedUrls {
    fn from_iter<I: IntoIterator<Item = String>>(addresses: I) -> Self {
        let mut seen = HashSet::new();
        Self(addresses.into_iter().filter(|address| seen.insert(address.clone())).take(MAX_URLS).collect())
    }
}

impl TypedUrls {
    /// Those in any text among a tool's arguments, such as a shell command.
    pub fn in_arguments(arguments: &Value) -> Self {
        let (mut values, mut texts) = (vec![arguments], Vec::new());
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => texts.push(text.as_str()),
                Value::Array(items) => values.extend(items),
                Value::Object(fields) => values.extend(fields.values()),
                _ => {}
            }
        }
        let whole = texts.iter().flat_map(|text| whole_address(text).into_iter().chain(addresses(text)));
        // In a shell command an address may end at a `;` or `&&`, with no space after it.
        let commands = texts.iter().flat_map(|text| text.split(';')).flat_map(|text| text.split("&&"));
        whole.chain(commands.flat_map(addresses)).collect()
    }

    /// Connectors pass on quoted and forwarded text as lines that start with `>`, and `>>>` quotes the rest.
    fn in_message(text: &str) -> Self {
        let lines = text.lines().map(str::trim_start).take_while(|line| !line.starts_with(">>>"));
        lines.filter(|line| !line.starts_with('>')).flat_map(addresses).collect()
    }

    pub(crate) fn of_chat(db: &Db, chat: &ChatId) -> Result<Self> {
        Ok(db.meta(&key(chat))?.unwrap_or_default())
    }

    /// Adds those in one of the owner's messages to the chat's.
    pub(crate) fn note(tx: &mut Tx, chat: &ChatId, message: &str) -> Result<()> {
        let Self(new) = Self::in_message(message);
        if new.is_empty() {
            return Ok(());
        }
        let all: Self = new.into_iter().chain(Self::of_chat(tx, chat)?.0).collect();
        tx.set_meta(&key(chat), &all)
    }

    pub(crate) fn clear(tx: &mut Tx, chat: &ChatId) -> Result<()> {
        tx.delete_meta(&key(chat))
    }

    /// Whether one of them is `url`, which is normalised and has no fragment.
    pub(crate) fn has(&self, url: &Url) -> bool {
        self.0.iter().flat_map(|typed| readings(typed)).any(|typed| typed[..Position::AfterQuery] == url[..])
    }

    /// Whether `text` is one of them, as typed or in its normal form. Text that is passed on as it stands must
    /// match this closely, since `/SECRET/../page` and `#SECRET` vanish when it is normalised.
    pub(crate) fn has_spelling(&self, text: &str) -> bool {
        let spells = |url: Url| {
            let starts = [Position::BeforeScheme, Position::BeforeHost];
            let is_root = &url[Position::BeforePath..Position::AfterQuery] == "/";
            let ends = [Position::AfterFragment, Position::AfterQuery].into_iter();
            let mut ends = ends.chain(is_root.then_some(Position::AfterPort));
            ends.any(|end| starts.iter().any(|&start| &url[start..end] == text))
        };
        self.0.iter().any(|typed| typed == text || readings(typed).any(spells))
    }
}

fn key(chat: &ChatId) -> String {
    format!("typed-urls/{chat}")
}

fn has_scheme(address: &str) -> bool {
    let scheme = address.split_once("://").map(|(scheme, _)| scheme).unwrap_or_default();
    scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
}

/// The URLs that an address can mean. Without a scheme it stands for both.
fn readings(address: &str) -> impl Iterator<Item = Url> {
    let schemes: &[&str] = if has_scheme(address) { &[""] } else { &["https://", "http://"] };
    schemes.iter().filter_map(move |scheme| Url::parse(&format!("{scheme}{address}")).ok())
}

/// `text`, if it is an address from end to end. It may then end in what linkify takes for punctuation.
fn whole_address(text: &str) -> Option<String> {
    let unquoted = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    let text = unquoted.unwrap_or(text);
    (text.len() <= MAX_URL_BYTES && has_scheme(text)).then(|| text.to_owned())
}

/// `word` without the marks that set it in a sentence. linkify would also end it at a `|`, which addresses do have.
fn bare(word: &str) -> &str {
    let word = word.trim_end_matches(['.', ',', ';', ':', '!', '?']);
    let marks = [('`', '`'), ('<', '>'), ('(', ')'), ('"', '"')];
    marks.into_iter().find_map(|(open, close)| word.strip_prefix(open)?.strip_suffix(close)).unwrap_or(word)
}

fn addresses(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| c.is_whitespace() || !c.is_ascii() && PUNCTUATION.contains(c));
    words.filter(|word| word.len() <= MAX_URL_BYTES && word.contains(['.', '/'])).flat_map(|word| {
        let links = LinkFinder::new().url_must_have_scheme(false).links(word);
        let urls = links.filter(|link| *link.kind() == LinkKind::Url).map(|link| link.as_str());
        let on_the_web = urls.filter(|url| has_scheme(url) || !url.contains("://"));
        on_the_web.map(str::to_owned).chain(whole_address(word)).chain(whole_address(bare(word)))
    })
}
