//! The chat commands by name, and how a message is recognised as one.

use futures_util::future::BoxFuture;

use super::Commands;
use crate::turns::pass::{Halt, Pass};

/// A command's answer. Any error but the store's is shown as the answer too.
pub(super) type Said = Result<String, Halt>;

pub(super) struct Command {
    /// Its name, and then its arguments if it takes any.
    pub usage: &'static str,
    /// What `/help` says of it. A command without this is not listed.
    pub help: Option<&'static str>,
    /// It runs at once, even while the chat's earlier turns are unfinished.
    skips_queue: bool,
    /// Gets the text after the name.
    pub run: for<'a> fn(&'a Commands, &'a mut Pass, &'a str) -> BoxFuture<'a, Said>,
}

pub(super) static COMMANDS: &[Command] = &[
    Command {
        usage: "/help",
        help: Some("this list"),
        skips_queue: false,
        run: |commands, pass, _| Box::pin(commands.help(pass)),
    },
    Command {
        usage: "/new",
        help: Some("start a new conversation; the old one stays in its file"),
        skips_queue: false,
        run: |commands, pass, _| Box::pin(commands.new_conversation(pass)),
    },
    Command {
        usage: "/stop",
        help: Some("stop what I am doing in this chat"),
        skips_queue: true,
        run: |commands, pass, _| Box::pin(commands.stop(pass.turn())),
    },
    Command {
        usage: "/status",
        help: Some("how I am"),
        skips_queue: true,
        run: |commands, pass, _| Box::pin(commands.status(pass)),
    },
    Command {
        usage: "/tools",
        help: Some("the tools that this chat may use"),
        skips_queue: false,
        run: |commands, pass, _| Box::pin(commands.tools(pass.turn())),
    },
    Command {
        usage: "/skills",
        help: Some("the skills that this chat may use"),
        skips_queue: false,
        run: |commands, pass, _| Box::pin(commands.skills(pass.turn())),
    },
    Command {
        usage: "/tool NAME JSON",
        help: Some("run a tool yourself"),
        skips_queue: false,
        run: |commands, pass, rest| Box::pin(commands.tool(pass, rest)),
    },
    Command {
        usage: "/draft [drop] [ID]",
        help: Some("take up a shelved draft and review it, or drop one"),
        skips_queue: false,
        run: |commands, pass, rest| Box::pin(commands.draft(pass.turn(), rest)),
    },
    Command {
        usage: "/drafts",
        help: Some("the shelved drafts"),
        skips_queue: false,
        run: |commands, pass, _| Box::pin(commands.drafts(pass.turn())),
    },
    Command {
        usage: "/approve ID [--except PATH]",
        help: Some("approve a request (the owner only)"),
        skips_queue: true,
        run: |commands, pass, rest| Box::pin(commands.answer(pass.turn(), true, rest)),
    },
    Command {
        usage: "/deny ID [REASON]",
        help: Some("deny a request (the owner only)"),
        skips_queue: true,
        run: |commands, pass, rest| Box::pin(commands.answer(pass.turn(), false, rest)),
    },
    Command {
        usage: "/undo [ID]",
        help: Some("undo a change, by default this chat's last (the owner only)"),
        skips_queue: false,
        run: |commands, pass, rest| Box::pin(commands.undo(pass.turn(), rest)),
    },
    // Intake has paired the chat by now, if the code of one of these two was right.
    Command {
        usage: "/start CODE",
        help: None,
        skips_queue: false,
        run: |commands, pass, _| Box::pin(commands.help(pass)),
    },
    Command {
        usage: "/pair CODE",
        help: None,
        skips_queue: false,
        run: |commands, pass, _| Box::pin(commands.pair(pass.turn())),
    },
];

impl Command {
    pub fn name(&self) -> &'static str {
        self.usage.split(' ').next().unwrap_or_default()
    }

    pub fn find(name: &str) -> Option<&'static Self> {
        COMMANDS.iter().find(|command| command.name() == name)
    }
}

/// A command's name and the rest. `/etc/hosts` is not a command. An unknown name on its own is taken for a
/// slip, but with more text it is a message for the model.
pub(super) fn parse(text: &str) -> Option<(&str, &str)> {
    let text = text.trim();
    let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_command =
        name.strip_prefix('/').is_some_and(is_word) && (rest.is_empty() || Command::find(name).is_some());
    is_command.then_some((name, rest.trim()))
}

pub fn is_command(text: &str) -> bool {
    parse(text).is_some()
}

pub fn skips_queue(text: &str) -> bool {
    parse(text).and_then(|(name, _)| Command::find(name)).is_some_and(|command| command.skips_queue)
}
