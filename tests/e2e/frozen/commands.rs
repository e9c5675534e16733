//! The commands and flags, read from the binary's own help.

use std::process::Command;

use super::Surface;
use crate::support::*;

pub fn surface() -> Surface {
    let (mut surface, mut unread) = (Surface::new(), vec!["alice".to_owned()]);
    while let Some(command) = unread.pop() {
        let help =
            Command::new(BINARY).args(command.split(' ').skip(1)).arg("-h").env_clear().output().unwrap();
        let help = String::from_utf8(help.stdout).unwrap();
        let names =
            entries(&help, "Commands:").into_iter().map(|entry| entry.split(' ').next().unwrap().to_owned());
        unread.extend(names.filter(|name| name != "help").map(|name| format!("{command} {name}")));
        surface.extend(promises(&help).iter().map(|promise| format!("{command}: {promise}")));
    }
    surface
}

/// The entries under a heading, each on one line. Two spaces part an entry's name from its description.
fn entries(help: &str, heading: &str) -> Vec<String> {
    let lines = help.lines().skip_while(|line| *line != heading).skip(1);
    let mut entries: Vec<String> = Vec::new();
    for line in lines.take_while(|line| line.starts_with(' ')) {
        match entries.last_mut() {
            Some(last) if line.starts_with("       ") => *last += &format!("  {}", line.trim()),
            _ => entries.push(line.trim().into()),
        }
    }
    entries
}

/// What follows `[label: ` in a description.
fn noted(entry: &str, label: &str) -> Option<String> {
    let entry = entry.split_whitespace().collect::<Vec<_>>().join(" ");
    Some(entry.split_once(&format!("[{label}: "))?.1.split_once(']')?.0.into())
}

fn values(name: &str, entry: &str) -> Vec<String> {
    let choices = noted(entry, "possible values");
    let choices =
        choices.iter().flat_map(|all| all.split(", ")).map(|value| format!("{name} can be {value}"));
    // One of several words is a description, which may be reworded.
    let default = noted(entry, "default").filter(|value| !value.contains(' '));
    let variable =
        noted(entry, "env").map(|variable| format!("{name} reads {}", variable.trim_end_matches('=')));
    choices.chain(default.map(|value| format!("{name} is {value} by default"))).chain(variable).collect()
}

fn promises(help: &str) -> Surface {
    let usage = help.lines().find_map(|line| line.strip_prefix("Usage: ")).expect(help);
    let needed: Vec<_> = usage.split(' ').filter(|word| word.starts_with("--")).collect();
    let mut promises = Surface::from([match needed[..] {
        [] => "needs no flag".into(),
        _ => format!("needs only {}", needed.join(" ")),
    }]);
    for entry in entries(help, "Options:") {
        let form = entry.split("  ").next().unwrap();
        let value = if form.contains('<') { " VALUE" } else { "" };
        let names: Vec<_> = form.split([',', ' ']).filter(|word| word.starts_with('-')).collect();
        promises.insert(format!("{}{value}", names.last().unwrap()));
        promises.extend(names.windows(2).map(|names| format!("{} is {}", names[0], names[1])));
        promises.extend(values(names.last().unwrap(), &entry));
    }
    let operands = entries(help, "Arguments:");
    let fewest = operands.iter().filter(|entry| entry.starts_with('<')).count();
    promises.extend((fewest..=operands.len()).map(|count| format!("takes {count} operands")));
    for (entry, place) in operands.iter().zip(1..) {
        promises.extend(values(&format!("operand {place}"), entry));
        promises.extend(
            entry.split("  ").next().unwrap().ends_with("...").then(|| format!("operand {place} repeats")),
        );
    }
    promises
}

#[test]
fn an_addition_keeps_the_promises_and_a_change_does_not() {
    let help = "Usage: x [OPTIONS] <ID>\n\nArguments:\n  <ID>  Which\n\nOptions:\n  -y, --yes  Go\n      --as <K>  \
                Kind [possible\n                values: a, b]\n";
    for (old, new, is_kept) in [
        ("Go\n", "Go on\n      --new  More\n", true),
        ("Which\n", "Which\n  [MORE]  Others\n", true),
        ("a, b", "a, b, c", true),
        ("<ID>  ", "[ID]  ", true),
        ("Which\n", "Which\n  <MORE>  Others\n", false),
        ("[OPTIONS]", "[OPTIONS] --as <K>", false),
        ("--yes", "--sure", false),
        ("-y, ", "    ", false),
        ("--yes", "--yes <WHO>", false),
        ("a, b", "a", false),
    ] {
        assert_eq!(promises(help).is_subset(&promises(&help.replace(old, new))), is_kept, "{new}");
    }
}
