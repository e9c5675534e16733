//! What hosted providers are sent, and how their replies are read.

use crate::{
    fake::{Reply, SIGNATURE},
    *,
};

#[tokio::test]
async fn text_is_streamed_and_counted() {
    for (server, options) in both_wires() {
        let outcome = ask(&options, &asking("héllo <b> 世界")).await;
        let response = outcome.result.unwrap();
        assert_eq!(outcome.shown, "echo: héllo <b> 世界");
        assert_eq!(response.content, [text(&outcome.shown)]);
        let seen = &server.requests()[0];
        assert_eq!(seen.system, "You are Alice, a helpful assistant.");
        let input_tokens = seen.body.to_string().len() as u64 / 4;
        assert_eq!(response.usage, Usage { input_tokens, output_tokens: 4 });
        assert!(!response.truncated);

        server.push(Reply::text("and so").truncated());
        assert!(ask(&options, &asking("go on")).await.result.unwrap().truncated);
    }
}

#[tokio::test]
async fn parallel_calls_and_their_reasoning_make_a_round_trip() {
    for (server, options) in both_wires() {
        let wanted = vec![("read_file", json!({"path": "a"})), ("read_file", json!({"path": "b"}))];
        server.push(Reply::calls(wanted.clone()).with_text("Looking.").with_reasoning("private"));
        let mut request = asking("read both");
        let outcome = ask(&options, &request).await;
        let response = outcome.result.unwrap();
        assert_eq!((outcome.shown.as_str(), calls(&response)), ("Looking.", wanted));

        answer_calls(&mut request, &response, "");
        assert_eq!(ask(&options, &request).await.shown, "result: (no output)\n(no output)");
        let replayed = server.requests()[1].body.to_string();
        assert!(replayed.contains(SIGNATURE) && replayed.contains("private"), "{replayed}");

        // A summary is asked for with no tools on offer.
        request.tools = Default::default();
        ask(&options, &request).await.result.unwrap();
    }
}

#[tokio::test]
async fn a_conversation_moves_between_providers_without_their_signatures() {
    let [openai, anthropic] = both_wires();
    for ((first, from), (second, to)) in [(&openai, &anthropic), (&anthropic, &openai)] {
        first.push(Reply::call("read_file", json!({"path": "a"})).with_reasoning("private").like_gemini());
        let mut request = asking("read");
        let response = ask(from, &request).await.result.unwrap();
        answer_calls(&mut request, &response, "done");
        assert_eq!(ask(to, &request).await.shown, "result: done");
        assert!(!second.requests().last().unwrap().body.to_string().contains(SIGNATURE));
    }
}

#[tokio::test]
async fn calls_without_an_index_keep_their_signatures() {
    let [(server, options), _] = both_wires();
    let wanted = vec![("read_file", json!({"path": "a"})), ("read_file", json!({"path": "b"}))];
    server.push(Reply::calls(wanted.clone()).like_gemini());
    let mut request = asking("read both");
    let response = ask(&options, &request).await.result.unwrap();
    assert_eq!(calls(&response), wanted);
    answer_calls(&mut request, &response, "done");
    ask(&options, &request).await.result.unwrap();
    let replayed = &server.requests()[1].body["messages"][2]["tool_calls"][1];
    assert_eq!(replayed["extra_content"]["google"]["thought_signature"], SIGNATURE);
}

#[tokio::test]
async fn reasoning_that_the_provider_no_longer_accepts_is_dropped() {
    let [_, (server, options)] = both_wires();
    server.push(Reply::call("read_file", json!({"path": "a"})).with_reasoning("private"));
    let mut request = asking("read");
    let response = ask(&options, &request).await.result.unwrap();
    answer_calls(&mut request, &response, "done");
    server.push(Reply::status(400, "Invalid `signature` in `thinking` block"));
    assert_eq!(ask(&options, &request).await.shown, "result: done");
    assert!(!server.requests()[2].body.to_string().contains("private"));
}

#[tokio::test]
async fn anthropic_gets_cache_breakpoints_and_may_drop_bound_reasoning() {
    let [_, (server, options)] = both_wires();
    ask(&ModelOptions { name: Some("claude-fable-5-1".into()), ..options }, &asking("hi"))
        .await
        .result
        .unwrap();
    let fake::Seen { body, headers, .. } = &server.requests()[0];
    for block in [&body["tools"][0], &body["system"][0], &body["messages"][0]["content"][0]] {
        assert_eq!(block["cache_control"]["type"], "ephemeral", "{body}");
    }
    assert_eq!(body["thinking"]["block_binding"]["prefix_mismatch_behavior"], "drop_block");
    assert_eq!(headers["anthropic-beta"], "thinking-binding-controls-2026-08-01");
    assert_eq!(body.get("temperature"), None);
}

#[tokio::test]
async fn illegal_tool_names_are_mapped_and_mapped_back() {
    let names = ["notes.read", "notes/read", "notes_read", "2fa", &"long".repeat(30)];
    for (server, options) in both_wires() {
        let mut request =
            Request { tools: names.map(|name| tool(name, "A tool.", &[])).to_vec().into(), ..asking("go") };
        server
            .respond_with(|seen| Reply::calls(seen.tools.iter().map(|name| (&**name, json!({}))).collect()));
        let response = ask(&options, &request).await.result.unwrap();
        assert_eq!(calls(&response), names.map(|name| (name, json!({}))));
        answer_calls(&mut request, &response, "done");
        ask(&options, &request).await.result.unwrap();
    }
}

#[tokio::test]
async fn each_request_has_its_own_tools_however_many_lists_are_in_use() {
    for (server, options) in both_wires() {
        let model = alice_model::connect(options).unwrap();
        for count in (0..12).chain((0..12).rev()) {
            let names: Vec<_> = (0..count).map(|number| format!("tool{number}")).collect();
            let tools: Vec<_> = names.iter().map(|name| tool(name, "A tool.", &["path"])).collect();
            let request = Request { tools: tools.into(), ..asking(r#"say "tools": []"#) };
            model.complete(&request, &|_| {}).await.unwrap();
            assert_eq!(server.requests().last().unwrap().tools, names);
        }
    }
}

#[tokio::test]
async fn odd_schemas_are_repaired() {
    let empty = json!({"type": "object", "properties": {}});
    let cases = [
        (json!({"type": "object"}), empty.clone()),
        (json!(true), empty.clone()),
        (json!({"$ref": "#"}), empty),
        (
            json!({"properties": {"list": {"type": "array"}, "any": true}, "required": ["gone"]}),
            json!({"type": "object", "properties": {"list": {"type": "array", "items": {}}, "any": {}}}),
        ),
        (
            json!({"oneOf": [
                {"properties": {"kind": {"const": "a"}, "x": {}}, "required": ["kind", "x"]},
                {"properties": {"kind": {"const": "b"}}, "required": ["kind"]},
            ]}),
            json!({"type": "object", "required": ["kind"],
                "properties": {"kind": {"anyOf": [{"const": "a"}, {"const": "b"}]}, "x": {}}}),
        ),
    ];
    let [(server, options), _] = both_wires();
    for (input_schema, repaired) in cases {
        let tools = vec![Tool { input_schema, ..tool("odd", "A tool.", &[]) }].into();
        ask(&options, &Request { tools, ..asking("go") }).await.result.unwrap();
        assert_eq!(server.requests().last().unwrap().body["tools"][0]["function"]["parameters"], repaired);
    }
}

#[tokio::test]
async fn broken_arguments_are_passed_on_as_a_string() {
    for (server, options) in both_wires() {
        server.push(Reply::raw_call("read_file", r#"{"path": "a"#));
        let mut request = asking("read");
        let response = ask(&options, &request).await.result.unwrap();
        assert_eq!(calls(&response), [("read_file", json!(r#"{"path": "a"#))]);
        answer_calls(&mut request, &response, "bad JSON");
        assert_eq!(ask(&options, &request).await.shown, "result: bad JSON");
    }
}

#[tokio::test]
async fn reasoning_and_calls_written_as_text_are_not_shown() {
    let call = r#"{"name": "read_file", "arguments": {"path": "a"}}"#;
    let unknown = r#"<tool_call>{"name": "format_disk", "arguments": {}}</tool_call>"#;
    let unchanged = |reply: String| (reply.clone(), reply, 0);
    let cases = [
        ("<think>hm, é</think>\n\nYes.".into(), "Yes.".into(), 0),
        ("hm</think>Yes.".into(), "Yes.".into(), 0),
        ("<think>never closed".into(), String::new(), 0),
        (format!("Sure.<tool_call>{call}</tool_call>\n<tool_call>{call}</tool_call>"), "Sure.".into(), 2),
        (format!("<tool_call>[{call}]"), String::new(), 1),
        (format!("```json\n{call}\n```"), String::new(), 1),
        (call.into(), String::new(), 1),
        unchanged(unknown.into()),
        unchanged(format!("Write `<think>` or\n```\n<tool_call>{call}</tool_call>\n```")),
        unchanged(format!("{call} is how a call looks")),
        unchanged(r#"{"name": "read_file"}"#.into()),
        unchanged("1 < 2 <thin".into()),
    ];
    let [(server, options), _] = both_wires();
    let model = connect(options).unwrap();
    for (reply, shown, count) in cases {
        let letters = reply.split_inclusive(|_| true).collect();
        for chunks in [vec![&*reply], letters] {
            server.push(Reply::chunks(chunks));
            let outcome = run(&*model, &asking("go")).await;
            assert_eq!(outcome.shown, shown, "{reply}");
            assert_eq!(
                calls(&outcome.result.unwrap()),
                vec![("read_file", json!({"path": "a"})); count],
                "{reply}"
            );
        }
    }
}

#[tokio::test]
async fn a_reply_of_only_reasoning_shows_nothing() {
    for (server, options) in both_wires() {
        server.push(Reply::reasoning_only("private"));
        let outcome = ask(&options, &asking("hi")).await;
        assert_eq!(outcome.shown, "");
        assert!(matches!(outcome.result.unwrap().content[..], [Block::Reasoning { .. }]));
    }
}

#[tokio::test]
async fn images_go_only_to_models_that_see() {
    let data = "iVBORw0KGgoAAAAN";
    for (server, options) in both_wires() {
        let mut request = asking("look");
        request.messages[0].content.push(Block::Image { media_type: "image/png".into(), data: data.into() });
        for images in [true, false] {
            ask(&ModelOptions { images: Some(images), ..options.clone() }, &request).await.result.unwrap();
            assert_eq!(server.requests().last().unwrap().body.to_string().contains(data), images);
        }
    }
}

#[tokio::test]
async fn a_local_server_needs_no_key() {
    let server = FakeModel::start();
    let base_url = Some(server.base_url(Wire::OpenAi) + "/");
    let options = ModelOptions { base_url, name: Some("qwen3".into()), ..options(Provider::Openai) };
    assert_eq!(ask(&options, &asking("hi")).await.shown, "echo: hi");
    let seen = &server.requests()[0];
    assert_eq!((seen.headers.get("authorization"), &seen.body["max_tokens"]), (None, &json!(8192)));
}

#[test]
fn a_vendor_model_has_its_published_window() {
    let model = connect(ModelOptions { name: Some("gpt-4o".into()), ..options(Provider::Openai) }).unwrap();
    assert_eq!(model.info().context_window, 128_000);
}
