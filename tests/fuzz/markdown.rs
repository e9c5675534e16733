//! Markdown for the fuzzers of its renderers: the console's and each chat connector's.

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

/// Text that Markdown would take characters from, and that every renderer must show as it is.
#[allow(dead_code, reason = "not every fuzzer has a test of it")]
pub const NOT_MARKUP: [&str; 26] = [
    "2*3*4",
    "__init__.py",
    "if __name__ == \"__main__\": call __init__ or obj.__dict__",
    "a*b + c*d and 2**3 + 4**5 and 2***3***4",
    "(a+b)*(c+d)*(e) or (a)**(b)**(c)",
    "长*宽*高",
    "2 * 3 * 4, snake_case_name and _config_.yml",
    "def f(*args, **kwargs): return x**2",
    "src/*/*.rs, **/*.py and lib/**/a/**/b",
    "*.py,*.rs",
    "SELECT count(*), sum(*)",
    "use \"*\" or \"*\"",
    "/* a */ b /* c */",
    "~5~ or 1~2, 3~4",
    "a || b || c",
    r"C:\Users\_me\*.txt and \\server\share and .\_x",
    r"^\d+\.\d+$ and \(x\) and \[y\]",
    r"¯\_(ツ)_/¯",
    "make \\\nall",
    "write &lt; or &amp; or &#42;",
    "handlers[0](event) and [a](src/a.rs)",
    "[1]: https://example.com/a_b_",
    "* * * * *",
    "* * * * 1 backup",
    ">>> print(1)",
    "https://example.com/_a_/__b__/c*d*e",
];
