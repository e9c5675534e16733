//! The web tools, through the real sandbox and against servers on loopback.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::Query;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::{MethodRouter, any, get};
use parking_lot::Mutex;
use serde_json::json;

use crate::support::http::serve;
use crate::support::*;

type Parameters = Query<HashMap<String, String>>;

/// An Alice whose web addon may reach this server and no other. `keys` are the rest of its table.
pub fn reaching(server: &str, keys: &str) -> Alice {
    let alice = Alice::new();
    let config = alice.read("alice.toml");
    let (before, table) = config.split_once("\n[addons.web]").unwrap();
    let after = table.split_once("\n\n").map_or("", |(_, after)| after);
    let table = format!("[addons.web]\nsource = \"bundled:web\"\ngrants.http = [\"{server}\"]\n{keys}");
    alice.write("alice.toml", format!("{before}\n{table}\n\n{after}"));
    alice
}

fn file(kind: &'static str, body: impl Into<Vec<u8>>) -> MethodRouter {
    get(([("content-type", kind)], body.into()))
}

fn fetch(alice: &Alice, url: String) -> Ran {
    alice.call("web_fetch", json!({"url": url}))
}

#[test]
fn a_page_becomes_markdown_with_whole_links() {
    let page = r#"<html><head><title>Tea &amp; cake</title><style>p {}</style></head><body>
        <nav>Menu</nav><script>track()</script><h2>Brewing</h2>
        <p>Use <b>hot</b> water, <a href="../kettle?a=1">as here</a>. <a href="javascript:x()">Share</a></p>
        <ul><li>green</li><li>black</li></ul><pre><code>steep(3)</code></pre>
        <p><img src="pot.png" alt="A pot"><img src="data:image/png;base64,AAAA"></p></body></html>"#;
    let deep = format!("{}bottom", "<div>".repeat(3000));
    let nested = format!("{}bottom", "<ul><li>".repeat(95));
    let server = serve(
        Router::new()
            .route("/old", get(Redirect::permanent("docs/older")))
            .route("/docs/older", get(Redirect::to("tea")))
            .route("/docs/tea", get(Html(page)))
            .route("/deep", get(Html(deep)))
            .route("/nested", get(Html(nested)))
            .route("/app", get(Html("<script>draw()</script>"))),
    );
    let alice = reaching(&server, "");
    let _daemon = alice.start();
    let expected = format!(
        "[Redirected to {server}/docs/tea]\n\n# Tea & cake\n\n## Brewing\n\n\
         Use **hot** water, [as here]({server}/kettle?a=1). Share\n\n- green\n- black\n\n\
         ```\nsteep(3)\n```\n\n![A pot]({server}/docs/pot.png)\n"
    );
    assert_eq!(fetch(&alice, format!("{server}/old")).ok(), expected);
    assert_eq!(fetch(&alice, format!("{server}/deep")).ok(), "bottom\n");
    assert_has(fetch(&alice, format!("{server}/nested")).ok(), "- bottom");
    assert_has(fetch(&alice, format!("{server}/app")).ok(), "may need JavaScript");
}

#[test]
fn the_charset_comes_from_the_mark_the_header_the_page_or_a_guess() {
    let wide: Vec<u8> = "\u{feff}Grüße".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&str, &[u8], &str); 6] = [
        ("text/plain; charset=utf-8", &wide, "Grüße"),
        ("text/html; charset=\"KOI8-R\"", b"<meta charset=utf-8>\xde\xc1\xca", "чай"),
        ("text/html", b"<meta charset='shift_jis'/>\x93\xfa\x96\x7b", "日本"),
        ("text/html", b"<meta http-equiv=Content-Type content=\"text/html; charset=latin2\">\xb3", "ł"),
        (
            "text/plain",
            b"Le caf\xe9 est d\xe9j\xe0 pr\xeat",
            "Le café est déjà prêt\n[The encoding is a guess: windows-1252. If that is wrong, set encoding.]",
        ),
        ("application/json", "{\"a\": \"<b>é</b>\"}".as_bytes(), "{\"a\": \"<b>é</b>\"}"),
    ];
    let routes =
        cases.iter().enumerate().map(|(index, (kind, body, _))| (format!("/{index}"), file(kind, *body)));
    let server = serve(routes.fold(Router::new(), |router, (path, route)| router.route(&path, route)));
    let alice = reaching(&server, "");
    let _daemon = alice.start();
    for (index, (_, _, expected)) in cases.iter().enumerate() {
        assert_eq!(fetch(&alice, format!("{server}/{index}")).ok().trim_end(), *expected);
    }
}

#[test]
fn every_cell_of_a_table_stays_under_its_heading() {
    let infobox = "|  |  |\n| --- | --- |\n| Born | 1815 |\n| Died | 1852 |\n";
    let cases = [
        ("<table><tr><th>Born<td>1815<tr><th>Died<td>1852</table>", infobox),
        ("<tr><th>Born<td>1815<tr><th>Died<td>1852", infobox),
        ("<table><tr><td>Born<td>1815<tr><td>Died<td>1852", infobox),
        (
            "<table><caption>Heat</caption><thead><tr><th rowspan=2>City<th colspan=2>Day<tr><th>Low<th>High\
             <tfoot><tr><th>All<td colspan=2>mild<tbody><tr><th rowspan=0>Oslo<td><td>a|b<tr><td>3<td><p>4<p>5",
            "Heat\n\n| City | Day / Low | Day / High |\n| --- | --- | --- |\n| Oslo |  | a\\|b |\n\
             | Oslo | 3 | 4<br>5 |\n| All | mild | mild |\n",
        ),
        (
            "<table><tr><td><h1>Ada</h1><td><table><tr><td><th>Year<tr><th>Born<td>1815</table></table>",
            "# Ada\n\n|  | Year |\n| --- | --- |\n| Born | 1815 |\n",
        ),
        ("<table><tr><td colspan=65000>a<td>b", "a\n\nb\n"),
        ("10<sup>2</sup> <del>20</del>15 <select><option>S<option>M</select>", "10^(2) ~~20~~15 (S)(M)\n"),
        ("<dl><dt>Born<dd>1815<dt>Died<dd>1852</dl>", "Born\n\n1815\n\nDied\n\n1852\n"),
    ];
    let long = format!("<table><tr><th>Year<th>Rain{}", "<tr><td>1815<td>12".repeat(2000));
    let routes = cases.iter().enumerate();
    let router = routes
        .fold(Router::new(), |router, (at, (page, _))| router.route(&format!("/{at}"), get(Html(*page))));
    let server = serve(router.route("/long", get(Html(long))));
    let alice = reaching(&server, "");
    let _daemon = alice.start();
    let pages: Vec<_> =
        (0..cases.len()).map(|index| fetch(&alice, format!("{server}/{index}")).ok()).collect();
    assert_eq!(pages, cases.map(|(_, expected)| expected));
    let second = alice.call("web_fetch", json!({"url": format!("{server}/long"), "page": 2})).ok();
    assert!(second.starts_with("| Year | Rain |\n| --- | --- |\n| 1815 | 12 |\n"), "{}", &second[..80]);
}

#[test]
fn a_page_is_read_however_its_server_sends_it() {
    const GZIPPED: &[u8] = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xb3\x29\xb0\x0b\x49\x4d\x04\x00\x68\x41\xd6\x62\x06\x00\x00\x00";
    let packed = |coding| get(([("content-type", "text/html"), ("content-encoding", coding)], GZIPPED));
    let xhtml = "<html><head><title/><script src='a.js'/></head><body><p>Tea</p></body></html>";
    let server = serve(
        Router::new()
            .route("/gzip", packed("gzip"))
            .route("/br", packed("br"))
            .route("/xhtml", file("application/xhtml+xml", xhtml))
            .route("/unnamed", file("text/html", b"<p>Tea \xa33"))
            .route("/misnamed", file("text/html; charset=utf-8", b"<p>Tea \xa33")),
    );
    let alice = reaching(&server, "");
    let _daemon = alice.start();
    let page = |path| fetch(&alice, format!("{server}/{path}"));
    assert_eq!([page("gzip").ok(), page("xhtml").ok()], ["Tea\n"; 2]);
    assert_has(page("br").failure(), "compressed it with br");
    assert_has(page("unnamed").ok(), "Tea £3\n[The encoding is a guess: windows-1252.");
    assert_has(page("misnamed").ok(), "not valid UTF-8");
    let corrected = json!({"url": format!("{server}/misnamed"), "encoding": "windows-1252"});
    assert_eq!(alice.call("web_fetch", corrected).ok(), "Tea £3\n");
}

#[test]
fn a_long_page_comes_in_parts() {
    let whole: String = (0..3000).map(|line| format!("línea {line}\n")).collect();
    let huge = "<p>Some <a href='/a'>linked</a> words in a <em>long</em> page.</p>\n".repeat(90_000);
    let server = serve(Router::new().route("/", file("text/plain", &*whole)).route("/huge", get(Html(huge))));
    let alice = reaching(&server, "");
    let _daemon = alice.start();
    let page = |number: u32| alice.call("web_fetch", json!({"url": server, "page": number}));
    let start = [1, 2].map(|number| {
        let note = format!("\n[Page {number} of 3. Read on with page={}.]\n", number + 1);
        page(number).ok().strip_suffix(&note).unwrap().to_owned()
    });
    assert_eq!(start.concat() + &page(3).ok(), whole);
    assert_has(page(4).failure(), "The last is page 3");
    assert_has(fetch(&alice, format!("{server}/huge")).ok(), "Read on with page=2");
}

#[test]
fn a_fetch_that_fails_says_why() {
    let visits = Arc::new(Mutex::new(0));
    let counter = visits.clone();
    let other = serve(Router::new().fallback(async move || *counter.lock() += 1));
    let server = serve(
        Router::new()
            .route("/loop", get(Redirect::to("/loop")))
            .route("/away", get(Redirect::to(&other)))
            .route("/mail", get(Redirect::to("mailto:a@example.com")))
            .route("/down", get((StatusCode::SERVICE_UNAVAILABLE, Html("<p>Back at noon</p>"))))
            .route("/paper", file("application/pdf", "%PDF-1.7")),
    );
    let alice = reaching(&server, "");
    let _daemon = alice.start();
    for (path, cause) in [
        ("absent", "HTTP 404. Check the address"),
        ("down", "Try again later.\nBack at noon"),
        ("loop", "still redirects after 10 steps"),
        ("away", "not allowed"),
        ("mail", "Only http and https"),
        ("paper", "8 bytes of application/pdf"),
    ] {
        assert_has(fetch(&alice, format!("{server}/{path}")).failure(), cause);
    }
    assert_eq!(*visits.lock(), 0);
    assert_has(fetch(&alice, "not a url".into()).failure(), "malformed");
    assert_has(fetch(&alice, server.replace("//", "//me:word@")).failure(), "password");
}

#[test]
fn a_request_that_writes_is_sent_once_and_only_after_approval() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let items = async move |method: Method, headers: HeaderMap, body: String| {
        let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
        record.lock().push(format!("{method} {} {} {body}", header("content-type"), header("x-tag")));
        (StatusCode::CREATED, [("location", "/items/7")], "made")
    };
    let server = serve(Router::new().route("/items", any(items)));
    let alice = reaching(&server, "");
    let _daemon = alice.start();
    let post =
        json!({"method": "post", "url": format!("{server}/items"), "headers": {"X-Tag": "a"}, "body": "[1]"});

    let shown = alice.run(&["call", "http_request", &post.to_string()]).failure();
    assert_has(&shown, &format!("POST {server}/items"));
    assert_has(&shown, "[1]");
    assert!(seen.lock().is_empty());

    let answer = alice.call("http_request", post).ok();
    assert!(answer.starts_with("HTTP 201\n") && answer.ends_with("\n\nmade\n"), "{answer}");
    assert_has(answer, "location: /items/7");
    assert_eq!(*seen.lock(), ["POST application/json a [1]"]);

    let get = json!({"method": "GET", "url": format!("{server}/absent")}).to_string();
    assert_has(alice.run(&["call", "http_request", &get]).ok(), "HTTP 404");
}

#[test]
fn search_is_offered_once_searxng_is_set() {
    let search = async |Query(asked): Parameters| {
        assert_eq!(asked["format"], "json");
        let answer = match asked["q"].as_str() {
            "tea & 茶" => json!({"results": [
                {"url": "https://example.com/tea", "title": "Vec<Tea>", "content": "Hot leaves"},
                {"url": "https://example.com/cha", "title": "Cha", "content": null},
            ]}),
            "blocked" => json!({"results": [], "unresponsive_engines": [["one", "timeout"]]}),
            "off" => return StatusCode::FORBIDDEN.into_response(),
            _ => json!({"results": []}),
        };
        axum::Json(answer).into_response()
    };
    let server = serve(Router::new().route("/search", get(search)));
    let offered = reaching(&server, "").run(&["tools", "--json"]).ok();
    assert!(offered.contains("web_fetch") && !offered.contains("web_search"), "{offered}");

    let alice = reaching(&server, &format!("settings.searxngUrl = \"{server}/\""));
    let _daemon = alice.start();
    let search = |query| alice.call("web_search", json!({"query": query}));
    let expected = "1. Vec<Tea>\nhttps://example.com/tea\nHot leaves\n\n2. Cha\nhttps://example.com/cha\n";
    assert_eq!(search("tea & 茶").ok(), expected);
    assert_has(search("rare").ok(), "Nothing was found");
    assert_has(search("blocked").failure(), "one: timeout");
    assert_has(search("off").failure(), "search.formats");
    assert_has(search(" ").failure(), "query is empty");
}

#[test]
fn brave_gets_its_key_from_the_host() {
    const KEY: &str = "brave-test-key-0123456789";
    let search = async |headers: HeaderMap, Query(asked): Parameters| {
        assert_eq!(headers["x-subscription-token"], KEY);
        if asked["q"] == "again" {
            return (StatusCode::TOO_MANY_REQUESTS, format!("{KEY} is over its quota")).into_response();
        }
        let hit = json!({"url": "https://example.com/", "title": "Tea", "description": "<strong>Tea</strong>&#x27;s"});
        axum::Json(json!({"type": "search", "web": {"results": [hit]}})).into_response()
    };
    let server = serve(Router::new().route("/res/v1/web/search", get(search)));
    let place = format!("host = \"{server}\", header = \"X-Subscription-Token\"");
    let keys = format!("settings.braveUrl = \"{server}\"\nsecrets.braveKey = {{ env = \"KEY\", {place} }}");
    let mut alice = reaching(&server, &keys);
    alice.env.push(("KEY".into(), KEY.into()));
    let _daemon = alice.start();

    assert_eq!(
        alice.call("web_search", json!({"query": "tea"})).ok(),
        "1. Tea\nhttps://example.com/\nTea's\n"
    );
    let refused = alice.call("web_search", json!({"query": "again"})).failure();
    assert!(refused.contains("HTTP 429") && !refused.contains(KEY), "{refused}");
}
