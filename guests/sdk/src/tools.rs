//! What a tool is, and what it may return.

use crate::documents::{OutputFile, Tool};
use crate::{Failure, Result, ToolOutput, Value};

/// Implemented by [`#[tool]`](crate::tool), for a type with the function's name.
pub trait ToolFunction {
    const NAME: &'static str;

    fn describe() -> Tool;

    /// Runs the function on a JSON object of arguments.
    fn call(arguments: &str) -> Result<ToolOutput>;
}

/// What a tool may return: text, JSON, a [`ToolOutput`], or a `Result` of one.
pub trait IntoOutput {
    fn into_output(self) -> Result<ToolOutput>;
}

impl IntoOutput for ToolOutput {
    fn into_output(self) -> Result<ToolOutput> {
        Ok(self)
    }
}

impl IntoOutput for String {
    fn into_output(self) -> Result<ToolOutput> {
        Ok(ToolOutput::new(self))
    }
}

impl IntoOutput for &str {
    fn into_output(self) -> Result<ToolOutput> {
        Ok(ToolOutput::new(self))
    }
}

impl IntoOutput for Value {
    fn into_output(self) -> Result<ToolOutput> {
        Ok(ToolOutput::new(self.to_string()).with_data(self))
    }
}

impl<T: IntoOutput, E: Into<Failure>> IntoOutput for Result<T, E> {
    fn into_output(self) -> Result<ToolOutput> {
        self.map_err(Into::into)?.into_output()
    }
}

impl ToolOutput {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// One line per item, or `if_empty` so that the model never gets a blank answer.
    pub fn lines(lines: impl IntoIterator<Item = String>, if_empty: &str) -> Self {
        let text = lines.into_iter().collect::<Vec<_>>().join("\n");
        Self::new(if text.is_empty() { if_empty } else { &text })
    }

    /// Adds the result in a form for programs.
    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(data), ..self }
    }

    /// Adds a file, which goes to the chat with the reply.
    pub fn attach(mut self, name: impl Into<String>, media_type: impl Into<String>, data: Vec<u8>) -> Self {
        self.attachments.push(OutputFile { name: name.into(), media_type: media_type.into(), data });
        self
    }
}
