//! The config files as people and their editors save them. Each form gives the same result, or names the cause.

use alice_agent::Home;
use alice_agent::config::Config;
use serde_json::json;

use crate::support::*;

const FILES: [&str; 3] = ["alice.toml", "connectors.json", "SOUL.md"];

fn meaning(alice: &Alice) -> String {
    let config = Config::load(&Home::new(&alice.home())).unwrap();
    let Config { identity, soul, port, policy, addons, .. } = &config;
    format!("{:?}", (identity, soul.trim(), port, policy, addons))
}

fn forms(text: &str) -> [(&'static str, Vec<u8>); 8] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        ("a byte-order mark", format!("\u{feff}{text}").into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("no last line end", text.trim_end().into()),
        ("blank lines around", format!("\n\n{text}\n\n").into()),
        ("UTF-16 LE", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16 BE", windows.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("a byte-order mark and CRLF", windows.into()),
    ]
}

#[test]
fn any_encoding_and_line_end_gives_the_same_config() {
    let alice = Alice::new();
    alice.write("SOUL.md", "You are Alice.\nYou like a café.\n");
    let expected = meaning(&alice);
    for file in FILES {
        for (form, bytes) in forms(&alice.read(file)) {
            alice.write(file, bytes);
            assert_eq!(meaning(&alice), expected, "{file} with {form}");
        }
    }
}

#[test]
fn connectors_json_takes_comments_trailing_commas_and_ids_in_either_form() {
    let alice = Alice::new();
    let with = |text: &str| {
        alice.write("connectors.json", text);
        meaning(&alice)
    };
    // The second id has more digits than a float can hold.
    let expected = with(
        r#"{"web": {"port": 3010}, "discord": {"chatIds": ["-100", "1234567890123456789"], "to": "7"}}"#,
    );
    assert_has(&expected, r#"[Id("-100"), Id("1234567890123456789")]"#);
    for text in [
        r#"{"web": {"port": "3010"}, "discord": {"chatIds": [-100, 1234567890123456789], "to": 7}}"#,
        "// mine\n{\"web\": {\"port\": 3010,}, /* on */\n\"discord\": {\"chatIds\": [-100, 1234567890123456789,], \"to\": 7,},} // end",
        "{web: {port: 3010}, discord: {chatIds: [' -100 ', '1234567890123456789'], to: '7'}}",
    ] {
        assert_eq!(with(text), expected, "{text}");
    }
}

#[test]
fn a_form_that_could_be_misread_is_refused_at_its_line() {
    let alice = Alice::new();
    for (second_line, cause) in [
        (r#""web": {"port": 3003}"#, "the key `web` comes twice"),
        (r#""discord": {"chatIds": [1], "chatIds": []}"#, "the key `chatIds` comes twice"),
        (r#""discord": {"chatIds": [1.2345678901234568e18]}"#, "a whole number or in quotes"),
        (r#""discord": {"chatIds": [123456789012345678901234]}"#, "in quotes"),
        (r#""discord": {"chatIds": 42}"#, "discord.chatIds"),
        (r#""discord": {"enabled": "false"}"#, "expected a boolean"),
    ] {
        alice.write("connectors.json", format!("{{\"web\": {{}},\r\n{second_line}\r\n}}"));
        let complaint = alice.run(&["status"]).failure();
        assert_has(&complaint, "connectors.json:2: ");
        assert_has(&complaint, cause);
    }
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    let alice = Alice::new();
    for (file, text, cause) in [
        ("alice.toml", "[identity]\nid\u{a0}= \"a\"", "the invisible character U+00A0"),
        ("alice.toml", "[identity]\nid = “a”", "the curly quote “"),
        ("alice.toml", "\n```toml\n[identity]\n```", "a Markdown code fence"),
        ("connectors.json", "{\n“web”: {}}", "the curly quote “"),
        ("connectors.json", "{\n\"web\"：{}}", "the full-width ："),
    ] {
        let good = alice.read(file);
        alice.write(file, text);
        let complaint = alice.run(&["status"]).failure();
        assert_has(&complaint, &format!("{file}:2: "));
        assert_has(&complaint, cause);
        alice.write(file, good);
    }
}

#[test]
fn her_own_edits_work_on_a_file_from_windows_and_keep_its_line_ends() {
    let alice = Alice::new();
    let daemon = alice.start();
    for (file, addon) in [("alice.toml", "reason"), ("connectors.json", "a2a")] {
        let from_windows = forms(&alice.read(file)).into_iter().skip(5);
        for (form, bytes) in from_windows {
            alice.write(file, bytes);
            daemon.post(&format!("/api/addons/{addon}/enabled"), json!({"enabled": false})).ok();
            let config = Config::load(&Home::new(&alice.home())).unwrap();
            assert!(!config.addons.iter().find(|each| each.name == addon).unwrap().enabled, "{form}");
            let text = alice.read(file);
            assert_eq!(text.matches("\r\n").count(), text.lines().count(), "{file} with {form}");
        }
    }
}
