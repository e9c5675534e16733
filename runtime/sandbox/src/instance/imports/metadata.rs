//! `metadata`: file modes, and the names that a listing leaves out.

use wasmtime::Result;

use super::{State, wit};
use crate::error::Failure;

impl wit::metadata::Host for State {
    async fn mode(&mut self, _path: String) -> Result<u32> {
        Err(Failure::new("unavailable", "file modes are not available").into())
    }

    async fn set_mode(&mut self, _path: String, _mode: u32) -> Result<()> {
        Err(Failure::new("unavailable", "file modes are not available").into())
    }

    async fn hidden_names(&mut self, _folder: String) -> Result<Vec<String>> {
        Err(Failure::new("unavailable", "hidden names are not available").into())
    }
}
