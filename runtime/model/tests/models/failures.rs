//! Hosted providers that fail, and options that are wrong.

use std::time::Instant;

use crate::{fake::Reply, *};

#[tokio::test]
async fn passing_failures_are_retried_and_their_text_withdrawn() {
    for (server, options) in both_wires() {
        let failures = [
            Reply::status(529, "busy"),
            Reply::cut_after("half a"),
            Reply::error_after("half a", "Overloaded"),
        ];
        for failure in failures {
            server.push(failure);
            let outcome = ask(&options, &asking("hi")).await;
            assert_eq!(outcome.result.unwrap().content, [text("echo: hi")]);
            assert_eq!(outcome.shown, "echo: hi");
            assert!(outcome.statuses[0].contains("retrying in 1 s"), "{:?}", outcome.statuses);
        }
    }
}

#[tokio::test]
async fn retry_after_is_obeyed_unless_it_is_very_long() {
    for (server, options) in both_wires() {
        server.push(Reply::status(429, "slow down").retry_after(1));
        let start = Instant::now();
        ask(&options, &asking("hi")).await.result.unwrap();
        assert!(start.elapsed() >= Duration::from_secs(1));

        server.push(Reply::status(429, "come back tomorrow").retry_after(86_400));
        assert!(ask(&options, &asking("hi")).await.result.unwrap_err().is_down());
    }
}

#[tokio::test]
async fn retries_run_out() {
    for (server, options) in both_wires() {
        server.respond_with(|_| Reply::status(500, "on fire").retry_after(0));
        let error = ask(&options, &asking("hi")).await.result.unwrap_err();
        assert_eq!(error, ModelError::Unavailable { detail: "HTTP 500: on fire".into() });
        assert_eq!(server.requests().len(), 3);
    }
}

#[tokio::test]
async fn lasting_failures_are_named_and_not_retried() {
    for (server, options) in both_wires() {
        let wrong = ModelOptions { api_key: Some("sk-wrong-secret".into()), ..options.clone() };
        let error = ask(&wrong, &asking("hi")).await.result.unwrap_err();
        assert!(error.is_auth() && error.to_string().contains("`api_key`"), "{error}");
        assert!(!format!("{error} {error:?}").contains("sk-wrong-secret"));

        server.push(Reply::status(402, "no credit"));
        assert!(ask(&options, &asking("hi")).await.result.unwrap_err().is_auth());

        server.push(Reply::status(404, "no such model"));
        let error = ask(&options, &asking("hi")).await.result.unwrap_err();
        assert_eq!(error, ModelError::Refused { detail: "HTTP 404: no such model".into() });

        server.limit_context(10);
        assert!(ask(&options, &asking("hi")).await.result.unwrap_err().is_context_too_long());
        assert_eq!((server.requests().len(), server.refusals().len()), (2, 2));
    }
}

#[tokio::test]
async fn silence_times_out() {
    for (server, options) in both_wires() {
        let options = ModelOptions { timeout: Duration::from_millis(400), ..options };
        for reply in [Reply::hang_after("Well"), Reply::text("late").delayed(Duration::from_secs(60))] {
            server.push(reply);
            assert_eq!(ask(&options, &asking("hi")).await.result, Err(ModelError::Timeout { seconds: 1 }));
        }
    }
}

#[tokio::test]
async fn dropping_the_future_closes_the_stream() {
    for (server, options) in both_wires() {
        server.push(Reply::hang());
        let turn = tokio::spawn(async move { ask(&options, &asking("hi")).await.result });
        eventually("the stream opens", || server.open_streams() == 1).await;
        turn.abort();
        eventually("the stream closes", || server.open_streams() == 0).await;
    }
}

#[tokio::test]
async fn a_server_that_hangs_up_is_down() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base_url = Some(format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(async move { listener.accept().await.map(drop) });
    let options =
        ModelOptions { base_url, name: Some("fake".into()), retries: 0, ..options(Provider::Openai) };
    let error = ask(&options, &asking("hi")).await.result.unwrap_err();
    assert!(error.is_down() && error.to_string().contains("`base_url`"), "{error}");
}

#[tokio::test]
async fn wrong_options_name_their_key() {
    let named = |provider| ModelOptions { name: Some("fake".into()), ..options(provider) };
    let cases = [
        ("name", options(Provider::Openai)),
        ("name", named(Provider::Embedded)),
        ("file", ModelOptions { file: Some("no-such.gguf".into()), ..options(Provider::Embedded) }),
        ("base_url", ModelOptions { base_url: Some("localhost:11434".into()), ..named(Provider::Openai) }),
        ("api_key", ModelOptions { api_key: Some("two\nlines".into()), ..named(Provider::Anthropic) }),
    ];
    for (wanted, options) in cases {
        assert!(matches!(connect(options), Err(ModelError::Config { key, .. }) if key == wanted), "{wanted}");
    }
    assert_eq!(ask(&options(Provider::None), &asking("hi")).await.result, Err(ModelError::NotConfigured));
}
