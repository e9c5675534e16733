//! The skill library: its folders, its scripts, its components, and how it grows.

mod components;
mod folders;
mod learning;
mod published;
mod scripts;

use serde_json::{Value, json};

use crate::support::*;

fn write_skill(alice: &Alice, name: &str, description: &str) {
    let page = format!("---\nname: {name}\ndescription: {description}\n---\nThe body of {name}.\n");
    alice.write(&format!("skills/{name}/SKILL.md"), page);
}

fn write_script(alice: &Alice, name: &str, script: &str) {
    write_skill(alice, name, "A script.");
    alice.write(&format!("skills/{name}/scripts/run.sh"), script);
}

fn run(alice: &Alice, name: &str, arguments: &[&str]) -> Ran {
    alice.call("skill_run", json!({"name": name, "arguments": arguments}))
}

fn new_skill(name: &str, script: &str, check: &str) -> Value {
    json!({
        "name": name,
        "description": "Multiplies a number: \"twice\" it, or more.",
        "instructions": "Give it a whole number.",
        "script": script,
        "check": check,
    })
}

/// The skill `times`, with a check that passes.
fn times(factor: u32) -> Value {
    new_skill("times", &format!("echo $(($1 * {factor}))"), &format!("[ \"$(skill times 1)\" = {factor} ]"))
}

fn last_prompt(alice: &Alice) -> String {
    alice.model.requests().pop().unwrap().system
}

pub fn let_strangers_use(alice: &Alice, addons: &[&str]) {
    let config = alice.read("alice.toml");
    let listed =
        config.lines().skip_while(|line| *line != "[strangers]").find(|line| line.starts_with("addons"));
    alice.replace("alice.toml", listed.unwrap(), &format!("addons = {addons:?}"));
}
