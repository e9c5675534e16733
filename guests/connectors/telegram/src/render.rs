//! Turns Markdown into the HTML that Telegram takes, in parts that fit a message.

use chat_kit::markdown::{self, CodeIn};
use chat_kit::styled::{Markup, Style};

/// In UTF-16 units, once the tags are gone.
const MAX_MESSAGE_LEN: usize = 4096;

const HTML: Markup = Markup { markers: tags, escape };

/// Never shorter than what the HTML shows, so a part that fits as this fits as both.
const PLAIN: Markup = Markup {
    markers: |style| match style {
        Style::Link(url) => (String::new(), format!(" ({url})")),
        _ => Default::default(),
    },
    escape: str::to_owned,
};

#[derive(Debug, PartialEq)]
pub struct Part {
    pub html: String,
    pub plain: String,
}

pub fn parts(markdown: &str) -> Vec<Part> {
    let styled = markdown::read(markdown, CodeIn::QuoteOnly);
    let stretches = styled.split(MAX_MESSAGE_LEN, &PLAIN).into_iter();
    stretches
        .map(|at| Part { html: styled.write(at.clone(), &HTML), plain: styled.write(at, &PLAIN) })
        .collect()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn tags(style: &Style) -> (String, String) {
    let name = match style {
        Style::Bold => "b",
        Style::Italic => "i",
        Style::Strike => "s",
        Style::Code => "code",
        Style::Quote => "blockquote",
        Style::Block(language) if language.is_empty() => "pre",
        Style::Block(language) => {
            return (format!("<pre><code class=\"language-{language}\">"), "</code></pre>".into());
        }
        Style::Link(url) => {
            return (format!("<a href=\"{}\">", escape(url).replace('"', "&quot;")), "</a>".into());
        }
    };
    (format!("<{name}>"), format!("</{name}>"))
}

#[cfg(test)]
mod tests {
    use chat_kit::styled::units;

    use super::*;

    #[test]
    fn markdown_becomes_only_the_tags_that_telegram_knows() {
        for (markdown, html) in [
            ("Ann <ann@example.com> & co", "Ann &lt;ann@example.com&gt; &amp; co"),
            ("<b>raw</b> a<br>b", "&lt;b&gt;raw&lt;/b&gt; a&lt;br&gt;b"),
            (
                "**a *b*** ~~c~~ `<d>` snake_case_name",
                "<b>a <i>b</i></b> <s>c</s> <code>&lt;d&gt;</code> snake_case_name",
            ),
            ("# Title with `code`\ntext", "<b>Title with code</b>\n\ntext"),
            ("- a\n  - b\n- c\n\n3. d\n4. e\n\nf", "• a\n  • b\n• c\n\n3. d\n4. e\n\nf"),
            ("> a\n> > b\n\nc", "<blockquote>a\n\nb</blockquote>\n\nc"),
            ("```rust\"x\na < b\n```\nc", "<pre><code class=\"language-rust\">a &lt; b</code></pre>\n\nc"),
            ("**unfinished\n```\nx", "**unfinished\n\n<pre>x</pre>"),
            ("|a|b|\n|-|-|\n|1|2|\n\nc", "<pre>|a|b|\n|-|-|\n|1|2|</pre>\n\nc"),
            ("[a](https://example.com/?x=\"&y)", "<a href=\"https://example.com/?x=&quot;&amp;y\">a</a>"),
            ("![](https://example.com)", "<a href=\"https://example.com\">https://example.com</a>"),
            ("[**you**](tg://user?id=1) b", "[**you**](tg://user?id=1) b"),
        ] {
            assert_eq!(
                parts(markdown).iter().map(|part| &part.html).collect::<Vec<_>>(),
                [html],
                "{markdown}"
            );
        }
    }

    #[test]
    fn plain_text_keeps_a_links_address() {
        assert_eq!(parts("**see** [a<b](https://example.com)")[0].plain, "see a<b (https://example.com)");
    }

    #[test]
    fn a_code_block_across_the_limit_is_closed_and_opened_again() {
        let code = "    let 😀 = a < b;\n".repeat(250);
        let parts = parts(&format!("Look:\n```rust\n{code}```\nDone."));
        assert_eq!(parts.len(), 2);
        assert!(parts.iter().all(|part| units(&part.plain) <= MAX_MESSAGE_LEN));
        assert!(parts[0].html.ends_with("b;</code></pre>"));
        assert!(parts[1].html.starts_with("<pre><code class=\"language-rust\">    let"));
        assert_eq!(
            parts.iter().map(|part| part.plain.matches("let 😀 = a < b;").count()).sum::<usize>(),
            250
        );
    }

    #[test]
    fn escapes_do_not_count_towards_the_limit() {
        assert_eq!(parts(&"&".repeat(4096)).len(), 1);
        assert_eq!(parts(&"😀".repeat(2049)).len(), 2);
    }

    #[test]
    fn any_jumble_of_markup_gives_balanced_tags() {
        const PIECES: [&str; 16] = [
            "**",
            "*",
            "~~",
            "`",
            "\n```\n",
            "\n",
            "\n\n",
            "> ",
            "- ",
            "# ",
            "é😀",
            " ",
            "[",
            "](https://a.example)",
            "<",
            "|a|\n|-|\n",
        ];
        for seed in 0..3000u64 {
            let bits = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let markdown: String = (0..16).map(|place| PIECES[(bits >> (place * 4)) as usize % 16]).collect();
            for part in parts(&markdown) {
                let mut open = Vec::new();
                for name in part.html.split('<').skip(1).filter_map(|tag| tag.split([' ', '>']).next()) {
                    match name.strip_prefix('/') {
                        Some(name) => assert_eq!(open.pop(), Some(name), "{markdown:?}"),
                        None => open.push(name),
                    }
                }
                assert!(open.is_empty() && !part.plain.trim().is_empty(), "{markdown:?}");
            }
        }
    }
}
