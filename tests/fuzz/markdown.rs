//! Markdown for the fuzzers of its three renderers: the console's, Telegram's and Discord's.

pub const EXAMPLES: [&str; 5] = [
    "# Title\n\nSome **bold *and* `code`**, ~~gone~~ & <b>raw</b>.\n\n---\n",
    "1. one\n   - [x] two\n\n     > quoted [link](https://example.com/?a=\"b\") <ann@example.com>\n",
    "```rust\nlet a = b < c;\n```\n\n    indented\n\n````\n```\n````",
    "| a | b |\n|:-|-:|\n| ![c](javascript:d) | [e][f] |\n\n[f]: https://example.com/f",
    "**A long passage of words that goes on, with [a link](https://example.com) in it 😀.** ",
];

pub const WORDS: [&str; 14] = [
    "**",
    "_",
    "~~",
    "```",
    "\n```\n",
    "> ",
    "\n- ",
    "999999999. ",
    "](",
    "![",
    "https://",
    "&lt;",
    "|",
    "  \n",
];
