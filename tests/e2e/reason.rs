//! `think`, `calculate` and `time_now`.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::*;

#[test]
fn a_thought_stays_in_the_conversation_and_asks_nothing() {
    let alice = Alice::new();
    alice.model.push(Reply::call("think", json!({"thought": "water first, then weed"})));
    assert_eq!(alice.run(&["ask", "plan my day"]).ok(), "result: Noted.\n");
    assert_has(&alice.model.requests()[1].body, "water first, then weed");
    assert_eq!(alice.events("approval.requested").len(), 0);

    assert_eq!(alice.call("think", json!({"thought": " "})).ok(), "The thought was empty.\n");
    assert_has(alice.call("think", json!({})).failure(), "\"thought\" is a required property");
}

#[test]
fn calculate_is_exact_and_explains_what_it_cannot_do() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let calculate = |expression: &str| alice.call("calculate", json!({"expression": expression}));
    for (expression, result) in [
        ("0.1 + 0.2", "0.3"),
        ("2^100", "1267650600228229401496703205376"),
        ("9007199254740993 + 2", "9007199254740995"),
        ("5 miles to km", "8.04672 km"),
        ("2/3", "approx. 0.6666666667"),
        ("(200 + 10% of 200) * 2", "440"),
        ("100 * (1 + 5% + 2%)", "107"),
        ("1200 * (1 + 6%/12)", "1206"),
        ("200 + 200 * 10%", "220"),
        ("80 * (100% - 25%)", "60"),
        ("3 + 17 % 5", "5"),
    ] {
        assert_eq!(calculate(expression).ok().trim_end(), result);
    }
    for (expression, cause) in
        [("1/0", "division by zero"), ("", "nothing to calculate"), ("2 + apples", "apples")]
    {
        assert_has(calculate(expression).failure(), cause);
    }
    for expression in [
        "(200 + 10%) * 2",
        "200 + 10% + 5",
        "200 - (10%)",
        "10% + 200",
        "200 + 10 percent",
        "200 + 10% to 2 dp",
        "(50 * 4) + (5% + 5%)",
        "2 * (200 + -10 %",
    ] {
        assert_has(calculate(expression).failure(), "what the percentage is of");
    }
}

#[test]
fn time_now_tells_the_real_time_in_the_local_or_a_named_zone() {
    let mut alice = Alice::new();
    alice.env.push(("TZ".into(), "Asia/Kolkata".into()));
    for (arguments, zone, offset) in
        [("{}", "Asia/Kolkata", "+05:30"), (r#"{"timeZone": "asia/tokyo"}"#, "Asia/Tokyo", "+09:00")]
    {
        let before = Timestamp::now() - SignedDuration::from_secs(1);
        let told = alice.run(&["call", "time_now", arguments, "--json"]).json();
        assert_has(&told["text"], &format!("in {zone} (UTC{offset})"));
        let time: Timestamp = told["data"]["time"].as_str().unwrap().parse().unwrap();
        assert!((before..=Timestamp::now()).contains(&time), "{time}");
    }
    assert_has(alice.call("time_now", json!({"timeZone": "Paris"})).failure(), "such as America/New_York");
}
