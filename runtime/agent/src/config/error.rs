//! A mistake in the config, with the file and line that it is on.

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::text::suggestion;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct ConfigError {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.file.display(), self.message)
    }
}

/// A file's text, kept so that errors can name a line.
pub(crate) struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    /// Takes text as editors save it: UTF-8 or UTF-16, with any line ends.
    /// `None` when the file does not exist.
    pub fn read(path: &Path) -> Result<Option<Self>, ConfigError> {
        let problem = |message: String| ConfigError { file: path.to_owned(), line: None, message };
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| problem(error.to_string()))?,
        };
        let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
            String::from_utf16(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
        };
        let text = match bytes.as_slice() {
            [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
            [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
            [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
        };
        let text = text.ok_or_else(|| problem("this is not UTF-8 text; save it as UTF-8".into()))?;
        Ok(Some(Self { path: path.to_owned(), text: text.replace("\r\n", "\n").replace('\r', "\n") }))
    }

    /// An error at a byte offset.
    pub fn error(&self, offset: Option<usize>, message: impl ToString) -> ConfigError {
        let line =
            offset.map(|offset| self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1);
        ConfigError { file: self.path.clone(), line, message: with_suggestion(message.to_string()) }
    }

    /// An error at the place where these keys occur, one after the other.
    pub fn error_at_keys(&self, keys: &[&str], message: impl ToString) -> ConfigError {
        let offset = keys.iter().try_fold(0, |from, key| {
            let found = self.text[from..].match_indices(key).map(|(at, _)| from + at);
            found.into_iter().find(|&at| !self.is_comment(at))
        });
        self.error(offset, message)
    }

    fn is_comment(&self, offset: usize) -> bool {
        let line = self.text[..offset].rsplit('\n').next().unwrap_or_default().trim_start();
        line.starts_with('#') || line.starts_with("//")
    }
}

/// Adds the nearest valid name to serde's "unknown field `x`, expected one of `a`, `b`".
fn with_suggestion(message: String) -> String {
    if !message.starts_with("unknown field") && !message.starts_with("unknown variant") {
        return message;
    }
    let mut names = message.split('`').skip(1).step_by(2);
    let hint = names.next().map(|unknown| suggestion(unknown, names)).unwrap_or_default();
    format!(
        "{}.{hint}",
        message.replace("unknown field", "unknown key").replace("unknown variant", "unknown value")
    )
}
