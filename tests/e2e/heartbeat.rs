//! The heartbeat: quiet, small, and for the owner alone.

use serde_json::Value;

use crate::support::simulation::*;
use crate::support::*;

/// The owner has spoken, and the first beat comes at the next tick.
fn beating(config: &str) -> Simulation {
    let she = Simulation::start(&format!("[heartbeat]\nenabled = true\nevery = \"1h\"\n{config}"));
    she.say("telegram/42", "the walrus is purple");
    she.sent();
    she
}

fn skips(she: &Simulation) -> Vec<Value> {
    she.alice.events("heartbeat.skip").iter().map(|skip| skip["reason"].clone()).collect()
}

fn beat(she: &Simulation, answer: Reply) {
    she.alice.model.push(answer);
    she.move_clock("1h");
    she.alice.write("HEARTBEAT.md", "# Checks\n- Is the greenhouse cold?");
    she.settle();
}

#[test]
fn twelve_idle_days_cost_nothing_by_default_or_with_an_empty_checklist() {
    let (off, empty) = (Simulation::start(""), beating(""));
    off.alice.write("HEARTBEAT.md", "- Check the greenhouse");
    empty.alice.write("HEARTBEAT.md", "# Checks\n\n<!-- such as:\n- the greenhouse -->\n- [ ]\n");
    for _ in 0..12 {
        off.advance("24h");
        empty.advance("24h");
    }
    assert_eq!((off.alice.model.requests().len(), empty.alice.model.requests().len()), (0, 1));
    assert_eq!(skips(&empty), ["empty"; 13]);
}

#[test]
fn only_news_is_delivered_and_never_to_the_group_that_spoke_last() {
    let she = beating("");
    she.say("discord/group", "hello");
    she.sent();
    for quiet in ["HEARTBEAT_OK", "**HEARTBEAT_OK**", "All is well. HEARTBEAT_OK", "Nothing to report."] {
        beat(&she, Reply::text(quiet));
    }
    assert_eq!(she.sent(), []);
    beat(&she, Reply::text("The greenhouse is cold."));
    assert_eq!(she.only_sent("telegram/42"), "The greenhouse is cold.");
    beat(&she, Reply::text("the greenhouse is cold!"));
    assert_eq!(she.sent(), []);
    assert_eq!(skips(&she).pop().unwrap(), "repeat");

    let last = she.alice.model.requests().pop().unwrap().body;
    assert_eq!(last["messages"].as_array().unwrap().len(), 2, "{last}");
    assert!(!last.to_string().contains("walrus"));

    she.alice.model.push(Reply::text("The greenhouse is cold."));
    she.advance("23h");
    she.only_sent("telegram/42");
}

#[test]
fn it_keeps_to_its_hours_and_its_connector() {
    let she = beating("active_hours = \"22:00-02:00\"\ntime_zone = \"Asia/Tokyo\"\nto = \"discord\"");
    she.say("discord/42", "hello");
    she.say("telegram/42", "hello");
    she.sent();
    she.alice.write("HEARTBEAT.md", "- Say the time");
    (0..24).for_each(|_| she.advance("1h"));
    let sent = she.sent();
    let hours: Vec<_> =
        sent.iter().map(|sent| (sent.at.in_tz("Asia/Tokyo").unwrap().hour(), &*sent.to)).collect();
    assert_eq!(hours, [22, 23, 0, 1].map(|hour| (hour, "discord/42")));
}

#[test]
fn a_refused_key_pauses_it_until_the_model_answers_again() {
    let she = beating("");
    beat(&she, Reply::status(401, "no such key"));
    assert_has(she.only_sent("telegram/42"), "The heartbeat is paused");
    (0..5).for_each(|_| she.advance("1h"));
    assert_eq!((she.alice.model.requests().len(), she.sent().len()), (2, 0));
    assert_has(she.problems(), "heartbeat: it is paused");

    she.say("telegram/42", "hello");
    she.settle();
    assert_eq!(she.alice.events("heartbeat.done").len(), 1);
    assert_eq!(she.problems(), "");
}

#[test]
fn it_stops_at_its_own_share_of_the_budget() {
    let she = beating("[budget]\nday = 10000");
    (0..8).for_each(|_| beat(&she, Reply::text("HEARTBEAT_OK")));
    assert_has(she.only_sent("telegram/42"), "budget.heartbeat");
    assert_eq!(skips(&she).pop().unwrap(), "budget");
    assert!(!she.say("telegram/42", "hello").contains("could not"));
}

#[test]
fn bad_settings_are_refused_with_an_example() {
    for (keys, complaint) in
        [("active_hours = \"8 to 5\"", "08:00-22:00"), ("time_zone = \"Mars\"", "Europe/Paris")]
    {
        let alice = Alice::new();
        alice.configure(&format!("[heartbeat]\n{keys}"));
        assert_has(alice.run(&["status"]).failure(), complaint);
    }
}
