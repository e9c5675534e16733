//! Messages that advise an `alice` command.

use std::fmt;

use crate::home::Home;

/// A message that keeps its command apart from its words, so that the operator's terminal can be given a
/// command line that names the home. `Display` never names it, and so is safe for chats and the model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Advice {
    before: String,
    /// What follows `alice` on the command line.
    arguments: Option<String>,
    after: &'static str,
}

impl Advice {
    pub fn new(before: impl Into<String>, arguments: impl Into<String>, after: &'static str) -> Self {
        Self { before: before.into(), arguments: Some(arguments.into()), after }
    }

    pub fn prefixed(mut self, prefix: &str) -> Self {
        self.before.insert_str(0, prefix);
        self
    }

    /// Replaces the words after the command.
    pub(crate) fn ending_with(self, after: &'static str) -> Self {
        Self { after, ..self }
    }

    /// Changes the words before the command, which may quote a cause from outside.
    pub(crate) fn map_text(self, change: impl FnOnce(&str) -> String) -> Self {
        Self { before: change(&self.before), ..self }
    }

    /// The message, with the command line that means `reader`.
    pub fn for_reader(&self, reader: &Home) -> String {
        let command = self.arguments.as_ref().map(|arguments| reader.command(arguments));
        format!("{}{}{}", self.before, command.unwrap_or_default(), self.after)
    }
}

impl From<String> for Advice {
    fn from(before: String) -> Self {
        Self { before, ..Self::default() }
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let command = self.arguments.as_ref().map(|arguments| format!("`alice {arguments}`"));
        write!(formatter, "{}{}{}", self.before, command.unwrap_or_default(), self.after)
    }
}
