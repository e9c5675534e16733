//! What a message's HTML says that its plain body may not: where links lead, and what is code or a quote.

use html5gum::{Token, Tokenizer};
use percent_encoding::percent_decode_str;

#[derive(Default)]
pub struct Link {
    pub address: String,
    pub text: String,
    /// It is in code or in a quote.
    pub is_quoted: bool,
}

impl Link {
    /// The person whom it names, which clients show as a pill.
    pub fn user(&self) -> Option<String> {
        let address = self.address.split('?').next()?;
        let (sigil, id) = match address.strip_prefix("matrix:u/") {
            Some(id) => ("@", id),
            None => ("", address.strip_prefix("https://matrix.to/#/")?),
        };
        Some(format!("{sigil}{}", percent_decode_str(id).decode_utf8_lossy()))
            .filter(|id| id.starts_with('@'))
    }
}

#[derive(Default)]
pub struct Html {
    pub links: Vec<Link>,
    /// The text of each piece of code and each quote.
    pub quoted: Vec<String>,
    /// All its text but the pills, with a space for each tag.
    pub text: String,
}

impl Html {
    /// Leaves out `<mx-reply>`, in which older clients repeat the message that is answered.
    pub fn read(html: &str) -> Self {
        let (mut read, mut link) = (Self::default(), None::<Link>);
        let (mut in_replies, mut in_quotes) = (0usize, 0usize);
        let is_quote = |name: &[u8]| matches!(name, b"code" | b"pre" | b"blockquote");
        for Ok(token) in Tokenizer::new(html) {
            match token {
                Token::StartTag(tag) if tag.name == b"mx-reply" => in_replies += 1,
                Token::EndTag(tag) if tag.name == b"mx-reply" => in_replies = in_replies.saturating_sub(1),
                _ if in_replies > 0 => {}
                Token::StartTag(tag) if is_quote(&tag.name) => {
                    read.quoted.extend((in_quotes == 0).then(String::new));
                    in_quotes += 1;
                }
                Token::EndTag(tag) if is_quote(&tag.name) => in_quotes = in_quotes.saturating_sub(1),
                Token::StartTag(tag) if tag.name == b"a" => {
                    let address =
                        tag.attributes.get(&b"href"[..]).map(|href| String::from_utf8_lossy(href).into());
                    read.add(link.take());
                    link = address.map(|address| Link {
                        address,
                        text: String::new(),
                        is_quoted: in_quotes > 0,
                    });
                }
                Token::EndTag(tag) if tag.name == b"a" => read.add(link.take()),
                Token::String(text) => {
                    let text = String::from_utf8_lossy(&text);
                    if let Some(quoted) = read.quoted.last_mut().filter(|_| in_quotes > 0) {
                        *quoted += &text;
                    }
                    match &mut link {
                        Some(link) => link.text += &text,
                        None => read.text.extend([&*text, " "]),
                    }
                }
                _ => {}
            }
        }
        read.add(link);
        read
    }

    fn add(&mut self, link: Option<Link>) {
        if let Some(link) = link {
            if link.user().is_none() {
                self.text.extend([&link.text, " "]);
            }
            self.links.push(link);
        }
    }
}
