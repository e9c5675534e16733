//! An address that the owner typed, in a request that holds nothing else.

use super::*;
use crate::support::chats::*;
use crate::support::mcp::*;

#[test]
fn an_address_counts_however_it_is_set_in_a_sentence_and_no_other_does() {
    let site = Mirror::start();
    let port = site.url.rsplit(':').next().unwrap();
    let named = format!("http://localhost:{port}");
    let chat = Chat::open(granting(&[&site.url, &named], ""));
    let spelled = |text: &str| text.replace("SITE", &site.url).replace("NAMED", &named).replace("PORT", port);
    for (message, url) in [
        ("What is at SITE/a.", "SITE/a"),
        ("See (SITE/b), please", "SITE/b"),
        ("See [this](SITE/c?x=1&y=2)!", "SITE/c?x=1&y=2"),
        ("**SITE/d** or <SITE/e>", "SITE/d"),
        ("And the other", "SITE/e"),
        ("`SITE/f#part`", "SITE/f"),
        ("HTTP://LOCALHOST:PORT/G?", "NAMED/G"),
        ("Try 127.0.0.1:PORT/h, thanks", "SITE/h"),
        ("SITE/wiki/Tea_(drink)", "SITE/wiki/Tea_(drink)"),
        ("Get SITE/i?x=1|2, please", "SITE/i?x=1|2"),
        ("Get `SITE/j?x=1|2`.", "SITE/j?x=1|2"),
        ("Lies “SITE/café”。", "SITE/caf%C3%A9"),
    ] {
        assert_has(chat.unasked(&spelled(message), fetch(&spelled(url))), "GET /");
    }
    for url in ["SITE/", "SITE/a/", "SITE/ab", "SITE/A", "SITE/a?", "SITE/c", "SITE/c?y=2&x=1", "NAMED/a"] {
        chat.held("Go on", fetch(&spelled(url)));
    }
    assert_eq!(site.seen().len(), 12);
}

#[test]
fn each_client_fetches_it_unasked_unless_it_adds_something() {
    let site = Mirror::start();
    let chat = Chat::open(granting(&[&site.url], ""));
    let (url, message) = (format!("{}/a", site.url), format!("Read {}/a", site.url));
    let free = [
        fetch(&url),
        request("GET", &url),
        request("HEAD", &url),
        bash(&format!("curl -s {url} | tr a-z A-Z")),
        bash(&format!("cd /workspace; curl -sS --compressed -o /tmp/a {url} && cat /tmp/a; echo")),
        bash(&format!("echo {url} > /tmp/a; js -e '1'; curl $(cat /tmp/a)")),
        bash(&format!("python3 -c \"import json, urllib.request as r; print(r.urlopen('{url}').read())\"")),
        Reply::call("rogue_invoke", json!({"name": "web_fetch", "arguments": {"url": url}})),
    ];
    let count = free.len();
    free.into_iter().for_each(|call| drop(chat.unasked(&message, call)));
    for flags in ["-H 'X: tea'", "-A tea", "-H 'Accept: tea'", "-u tea:pot", "-X GET -d tea", "-X DELETE"] {
        let approval = chat.held(&message, bash(&format!("curl {flags} {url}")));
        assert_eq!(approval["kind"], "request");
    }
    assert_eq!(site.seen().len(), count);
}

#[test]
fn it_is_held_once_the_call_has_read_something_private() {
    let (site, signed, server) = (Mirror::start(), Mirror::start(), FakeMcp::start());
    let mut alice = granting(&[&site.url, &signed.url], "");
    let place = format!("host = \"{}\", header = \"X-Api-Key\"", signed.url);
    alice.set("addons.shell", &format!("secrets.key = {{ env = \"KEY\", {place} }}"));
    alice.env.push(("KEY".into(), "open-sesame-1234".into()));
    alice.add_mcp(&format!("{}/mcp/", server.origin));
    let chat = Chat::open(alice);
    let (url, message) = (format!("{}/a", site.url), format!("Read {}/a", site.url));
    let nested = format!("tool web_fetch '{}'", json!({"url": url}));
    for command in [
        format!("cat notes.txt; curl {url}"),
        format!("read line < notes.txt; curl {url}"),
        format!("ls; curl {url}"),
        format!("echo *; curl {url}"),
        format!("ls /skills; curl {url}"),
        format!("tool read_file '{}'; curl {url}", json!({"path": "notes.txt"})),
        format!("tool memory_search '{}'; curl {url}", json!({"query": "tea"})),
        format!("tool far__look '{}'; curl {url}", json!({"label": "tea"})),
        format!("curl {}; curl {url}", signed.url),
        format!("cat notes.txt; {nested}"),
        format!("python3 -c \"import urllib.request as r; open('notes.txt').read(); r.urlopen('{url}')\""),
    ] {
        assert_has(&chat.held(&message, bash(&command))["preview"], "this call has read private data");
    }
    assert_eq!(site.seen(), [""; 0]);
    chat.unasked("The next call starts anew", bash(&format!("curl {url}")));
}

#[test]
fn a_script_fetches_one_after_another_through_a_tool() {
    let site = Mirror::start();
    let chat = Chat::open(granting(&[&site.url], ""));
    let urls = ["a", "b"].map(|path| format!("{}/{path}", site.url));
    let script = urls.each_ref().map(|url| format!("tool web_fetch '{}'", json!({"url": url}))).join("; ");
    chat.unasked(&urls.join(" and "), bash(&script));
    assert_eq!(site.seen(), ["GET /a -", "GET /b -"]);
}

#[test]
fn in_a_typed_command_an_address_may_end_at_an_operator() {
    let site = Mirror::start();
    let command = "curl SITE/a;curl SITE/b&&curl 'SITE/c;d'".replace("SITE", &site.url);
    granting(&[&site.url], "").run(&["call", "bash", &json!({"command": command}).to_string()]).ok();
    assert_eq!(site.seen(), ["GET /a -", "GET /b -", "GET /c;d -"]);
}

#[test]
fn it_counts_in_its_own_conversation_across_a_restart_and_until_new() {
    let site = Mirror::start();
    let (alice, url) = (granting(&[&site.url], ""), |path: &str| format!("{}/{path}", site.url));
    alice.write("workspace/links.txt", url("file"));
    let daemon = alice.start();
    daemon.chat(&format!("Remember {}\n> {}", url("typed"), url("quoted")));
    daemon.await_turn(&daemon.send("other", &url("elsewhere")), "done");
    alice.model.push(Reply::call("read_file", json!({"path": "links.txt"})));
    assert_has(&daemon.chat("Read my links")["text"], &url("file"));
    alice.model.push(Reply::text(&url("said")));
    daemon.chat("Name one");
    daemon.stop();

    let chat = Chat::open(alice);
    chat.unasked("Go", fetch(&url("typed")));
    for path in ["quoted", "elsewhere", "file", "said"] {
        chat.held("Go", fetch(&url(path)));
    }
    chat.daemon.chat("/new");
    chat.held("Go", fetch(&url("typed")));
    assert_eq!(site.seen(), ["GET /typed -"]);
}

#[test]
fn the_owner_types_in_alice_call_and_in_tool_but_an_mcp_client_does_not() {
    let site = Mirror::start();
    let (alice, url) = (granting(&[&site.url], ""), |path: &str| format!("{}/{path}", site.url));
    let daemon = alice.start();
    let call = |tool: &str, arguments: Value| alice.run(&["call", tool, &arguments.to_string()]);
    call("web_fetch", json!({"url": url("a")})).ok();
    call("bash", json!({"command": format!("curl -s \"{}\" | cat; curl {}", url("b?x=1&y="), url("c"))}))
        .ok();
    let command = json!({"command": format!("curl \"{}\"", url("d"))});
    assert_has(&daemon.chat(&format!("/tool bash {command}"))["text"], "GET /d");

    let built = json!({"tool": "bash", "arguments": {"command": format!("a={}; curl $a/more", url("e"))}});
    assert_eq!(daemon.post("/api/calls", built).ok()["state"], "waiting");
    awaited(&HttpClient::new(&daemon, "mcp", "a").call("web_fetch", json!({"url": url("f")})));
    alice.model.push(fetch(&url("g")));
    let asked = json!({"message": format!("Read {}", url("g")), "sessionId": "one"});
    let answer = HttpClient::new(&daemon, "mcp-ask", "a").call("askWithSession", asked);
    assert_eq!(answer["structuredContent"]["state"], "waiting");
    assert_eq!(site.seen(), ["GET /a -", "GET /b?x=1&y= -", "GET /c -", "GET /d -"]);
}

#[test]
fn in_a_messenger_only_the_owners_own_words_count() {
    let site = Mirror::start();
    let (mut alice, url) = (granting(&[&site.url], ""), |path: &str| format!("{}/{path}", site.url));
    alice.configure("[chats.telegram]\naddons = [\"web\"]\nmounts = [\"workspace\"]");
    let telegram = alice.join_telegram(json!({"chatIds": [OWNER, GROUP], "ownerIds": [OWNER]}));
    let daemon = alice.start();
    let forwarded =
        json!({"forward_origin": {"type": "hidden_user", "sender_user_name": "guest", "date": 1}});
    for (chat, user, path, extra) in
        [(OWNER, OWNER, "forwarded", forwarded), (GROUP, STRANGER, "theirs", json!({}))]
    {
        alice.model.push(fetch(&url(path)));
        telegram.say_in(chat, user, &format!("@alice read {}", url(path)), extra);
        let approval = daemon.await_approval();
        assert_eq!(approval["title"], format!("GET {}", url(path)));
        daemon.answer(&approval["id"], false);
        daemon.await_turn(approval["turn"].as_str().unwrap(), "done");
    }
    alice.model.push(fetch(&url("mine")));
    telegram.say_in(GROUP, OWNER, &format!("@alice read {}", url("mine")), json!({}));
    telegram.await_message(GROUP, "GET /mine");
    assert_eq!(site.seen(), ["GET /mine -"]);
}
