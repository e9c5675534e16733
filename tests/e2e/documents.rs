//! PDF, Word, Excel and PowerPoint files, through the file tools, `web_fetch` and the shell.

use std::fs;

use axum::Router;
use axum::routing::get;
use serde_json::{Value, json};

use crate::support::http::serve;
use crate::support::*;
use crate::web::reaching;

const SAMPLES: &str = "tests/fixtures/documents";

fn sample(name: &str) -> Vec<u8> {
    fs::read(repository().join(SAMPLES).join(name)).unwrap()
}

/// A running Alice with the default limits, whose workspace has these samples.
fn with_samples(names: &[&str]) -> (Alice, Daemon) {
    let alice = Alice::new();
    let config = alice.read("alice.toml");
    let lines = config.lines().filter(|line| !line.starts_with("limits."));
    alice.write("alice.toml", lines.collect::<Vec<_>>().join("\n"));
    names.iter().for_each(|name| alice.write(&format!("workspace/{name}"), sample(name)));
    let daemon = alice.start();
    (alice, daemon)
}

fn read(alice: &Alice, path: &str) -> Ran {
    alice.call("read_file", json!({"path": path}))
}

/// Each result, from following every "Read on with" to the end.
fn read_on(alice: &Alice, tool: &str, arguments: Value) -> Vec<String> {
    let mut results = vec![alice.call(tool, arguments.clone()).ok()];
    while let Some((_, how)) = results.last().unwrap().rsplit_once("Read on with ") {
        let mut next = arguments.clone();
        for (name, value) in how.split([' ', '.']).filter_map(|word| word.split_once('=')) {
            next[name] = value.parse::<u64>().unwrap().into();
        }
        results.push(alice.call(tool, next).ok());
        assert!(results.len() < 20 && results.last().unwrap().len() < 17_000);
    }
    results
}

/// A PDF whose pages have these instructions. Its font `/F` is Helvetica, `/U` has no known letters, and the form
/// `/X` draws another twice, and so on, a billion times in all.
fn pdf(pages: &[String]) -> Vec<u8> {
    const FORMS: usize = 30;
    let stream = |keys: &str, content: &str| {
        format!("<<{keys}/Length {}>>\nstream\n{content}\nendstream", content.len())
    };
    let kids: String = (0..pages.len()).map(|index| format!("{} 0 R ", 5 + FORMS + 2 * index)).collect();
    let resources = "/Resources<</Font<</F 3 0 R/U 4 0 R>>/XObject<</X 5 0 R>>>>";
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Count {}/Kids[{kids}]/MediaBox[0 0 595 842]{resources}>>", pages.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".into(),
        "<</Type/Font/Subtype/Type0/BaseFont/Odd/Encoding/Identity-H/DescendantFonts[<</Subtype/CIDFontType2>>]>>".into(),
    ];
    for _ in 0..FORMS {
        let next = format!("/Resources<</XObject<</X {} 0 R>>>>", objects.len() + 2);
        objects.push(stream(&format!("/Subtype/Form/BBox[0 0 9 9]{next}"), "/X Do /X Do"));
    }
    for page in pages {
        objects.push(format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R>>", objects.len() + 2));
        objects.push(stream("", page));
    }
    let (mut file, mut index) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(&objects) {
        index += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, start) = (objects.len() + 1, file.len());
    format!("{file}xref\n0 {size}\n{index}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{start}\n%%EOF\n")
        .into()
}

fn text_page(text: &str) -> String {
    format!("BT /F 12 Tf 50 700 Td ({text}) Tj ET")
}

#[test]
fn each_format_is_read_whole_and_known_by_its_content() {
    let (alice, _daemon) = with_samples(&[]);
    for name in
        ["report.docx", "report.pdf", "statement.pdf", "bank.pdf", "invoice.pdf", "sales.xlsx", "deck.pptx"]
    {
        alice.write("workspace/download.txt", sample(name));
        assert_golden(&format!("{SAMPLES}/{name}.md"), &read(&alice, "download.txt").ok());
    }
    alice.write("workspace/notes.pdf", "A PDF starts with %PDF-1.7 and has endobj.");
    assert_has(read(&alice, "notes.pdf").ok(), "A PDF starts with");
}

#[test]
fn reading_on_gives_every_line_once() {
    let (alice, _daemon) = with_samples(&["pages.docx", "pages.xlsx"]);
    let dense: String = (1..=400).map(|line| format!("(Line {line}. {}) '\n", "word ".repeat(15))).collect();
    let mut pages: Vec<_> = (1..=45).map(|page| text_page(&format!("Text {page}."))).collect();
    pages.insert(3, format!("BT /F 1.5 Tf 2 TL 50 830 Td {dense} ET"));
    alice.write("workspace/pages.pdf", pdf(&pages));
    for (path, start, end, count) in [
        ("pages.docx", "Paragraph ", ".", 300),
        ("pages.xlsx", "| ", " | tea", 600),
        ("pages.pdf", "Text ", ".", 45),
        ("pages.pdf", "Line ", ".", 400),
    ] {
        let results = read_on(&alice, "read_file", json!({"path": path}));
        let whole = results.concat();
        assert!(results.len() > 3, "{path}");
        for number in 1..=count {
            assert_eq!(whole.matches(&format!("{start}{number}{end}")).count(), 1, "{path} {number}");
        }
    }

    let part = |arguments| alice.call("read_file", arguments);
    assert_has(part(json!({"path": "pages.xlsx", "page": 2})).ok(), "| 1 (again) | Number | Text |");
    let last = part(json!({"path": "pages.xlsx", "sheet": "last"})).ok();
    assert_has(&last, r#"| 2 |  | =A2&"A1"&LOG10($A$1)+SUM(Log!A:A) |"#);
    assert!(!last.contains("tea"));
    assert_has(
        part(json!({"path": "pages.xlsx", "sheet": "No"})).failure(),
        r#"Its sheets are "Log", "Last""#,
    );
    assert_has(part(json!({"path": "pages.pdf", "page": 47})).failure(), "The last is page 46");
    assert_has(part(json!({"path": "pages.docx", "page": 99})).failure(), "there is no page 99");
    assert_has(part(json!({"path": "pages.docx", "startLine": 40})).failure(), "Use page");
}

#[test]
fn the_end_of_a_long_pdf_is_within_the_default_fuel() {
    let (alice, _daemon) = with_samples(&[]);
    let lines = format!("({}) '\n", "word ".repeat(18)).repeat(50);
    let pages = (1..=3000).map(|page| format!("BT /F 10 Tf 14 TL 50 800 Td (Text {page}.) Tj {lines} ET"));
    alice.write("workspace/book.pdf", pdf(&pages.collect::<Vec<_>>()));
    let last = alice.call("read_file", json!({"path": "book.pdf", "page": 3000})).ok();
    assert_has(last, "[Page 3000 of 3000]\nText 3000.");
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_cause() {
    let (alice, _daemon) = with_samples(&["locked.pdf", "owner.pdf", "sales.xls", "bomb.docx"]);
    let half = |name| sample(name)[..sample(name).len() / 2].to_vec();
    alice.write("workspace/cut.pdf", half("report.pdf"));
    alice.write("workspace/cut.xlsx", half("sales.xlsx"));
    alice.write("workspace/empty.pdf", "%PDF-1.7\nstartxref\n0\n%%EOF");
    alice.write("workspace/huge.pdf", "%PDF-1.7\n");
    fs::File::options().write(true).open(alice.path("workspace/huge.pdf")).unwrap().set_len(1 << 30).unwrap();
    // The archive's index has each part's checksum 30 bytes before its name.
    let mut altered = sample("sales.xlsx");
    let name = altered.windows(24).rposition(|bytes| bytes == b"xl/worksheets/sheet1.xml").unwrap();
    altered[name - 30] ^= 1;
    alice.write("workspace/altered.xlsx", altered);
    alice.write("workspace/other.zip", b"PK\x03\x04\0\0");
    for (name, cause) in [
        ("locked.pdf", ": it is encrypted"),
        ("sales.xls", ": it is in Excel's old format"),
        ("bomb.docx", ": it unpacks to 25 MB"),
        ("cut.pdf", ": its end is missing"),
        ("cut.xlsx", ": its end is missing"),
        ("empty.pdf", ": it is damaged"),
        ("altered.xlsx", ": it is damaged"),
        ("huge.pdf", ": it is too large"),
        ("other.zip", " is a binary file"),
    ] {
        assert_has(read(&alice, name).failure(), &format!("{name}{cause}"));
    }
    assert_has(read(&alice, "owner.pdf").ok(), "Turned page");
}

#[test]
fn a_page_that_cannot_be_read_says_so_and_costs_only_itself() {
    let (alice, _daemon) = with_samples(&[]);
    let undecodable = "BT /U 12 Tf 50 700 Td <000100020003> Tj ET".to_owned();
    let endless = "/X Do".to_owned();
    alice.write("workspace/odd.pdf", pdf(&[undecodable, endless, text_page("The last")]));
    let page = |page| alice.call("read_file", json!({"path": "odd.pdf", "page": page}));
    let first = page(1).ok();
    assert_has(&first, "3 of this page's 3 characters cannot be decoded");
    assert_has(&first, "Read on with page=2");
    assert_has(page(2).failure(), "odd.pdf: page 2: it is too large or too complex");
    assert_has(page(3).ok(), "The last");
}

#[test]
fn the_text_tools_neither_miss_a_document_silently_nor_damage_it() {
    let (alice, _daemon) = with_samples(&["report.docx"]);
    // This PDF is all ASCII.
    let plain = pdf(&[text_page("Sencha")]);
    alice.write("workspace/plain.pdf", &plain);
    alice.write("workspace/list.txt", "Sencha");
    let found = alice.call("grep", json!({"pattern": "Sencha"})).ok();
    assert_has(&found, "list.txt:1:Sencha\n[Did not search 2 PDF or Office documents");
    for path in ["plain.pdf", "report.docx"] {
        assert_has(alice.call("grep", json!({"pattern": "Sencha", "path": path})).failure(), "Use read_file");
        for (tool, arguments) in [
            ("edit_file", json!({"path": path, "oldText": "Sencha", "newText": "Tea"})),
            ("write_file", json!({"path": path, "content": "Tea"})),
            ("write_file", json!({"path": path, "content": "Tea", "append": true})),
        ] {
            assert_has(alice.call(tool, arguments).failure(), "would damage");
        }
    }
    assert_has(
        alice.call("write_file", json!({"path": "new.xlsx", "content": "a,b"})).failure(),
        "would damage",
    );
    assert_eq!(fs::read(alice.path("workspace/plain.pdf")).unwrap(), plain);
    assert_eq!(fs::read(alice.path("workspace/report.docx")).unwrap(), sample("report.docx"));
}

#[test]
fn the_shell_reads_a_whole_document_but_not_an_excluded_one() {
    let (alice, _daemon) = with_samples(&["pages.docx"]);
    alice.write("workspace/.env", sample("report.pdf"));
    let command = "document-text pages.docx | grep -c Paragraph; document-text - < pages.docx | tail -n 2";
    assert_has(alice.call("bash", json!({"command": command})).ok(), "300\nThe end.");
    let refusals = [alice.call("bash", json!({"command": "document-text .env"})), read(&alice, ".env")];
    for refusal in refusals.map(Ran::failure) {
        assert!(refusal.contains(".env") && !refusal.contains("Tea report"), "{refusal}");
    }
}

#[test]
fn a_link_to_a_document_is_read_as_the_file_is() {
    let unlabelled = |bytes: Vec<u8>| get(([("content-type", "application/octet-stream")], bytes));
    // It is larger than any web page that is read.
    let large = pdf(&[text_page("First"), " ".repeat(7_000_000), text_page("Last")]);
    let server = serve(
        Router::new()
            .route("/deck", unlabelled(sample("deck.pptx")))
            .route("/pages", unlabelled(sample("pages.xlsx")))
            .route("/large", unlabelled(large))
            .route("/locked", unlabelled(sample("locked.pdf"))),
    );
    let alice = reaching(&server, "");
    let _daemon = alice.start();
    let link = |path| json!({"url": format!("{server}/{path}")});
    assert_eq!(alice.call("web_fetch", link("deck")).ok().into_bytes(), sample("deck.pptx.md"));
    assert_has(read_on(&alice, "web_fetch", link("pages")).last().unwrap(), "| 1 | end |");
    assert_has(alice.call("web_fetch", json!({"url": format!("{server}/large"), "page": 3})).ok(), "Last");
    let refusal = alice.call("web_fetch", link("locked")).failure();
    assert!(refusal.contains("/locked") && refusal.contains("it is encrypted"), "{refusal}");
}
