//! `metadata`: file modes, and the names that a listing leaves out.

use wasmtime::Result;

use super::{State, wit};

impl wit::metadata::Host for State {
    async fn mode(&mut self, path: String) -> Result<u32> {
        Ok(self.files.mode(path).await?)
    }

    async fn set_mode(&mut self, path: String, mode: u32) -> Result<()> {
        Ok(self.files.set_mode(path, mode).await?)
    }

    async fn hidden_names(&mut self, folder: String) -> Result<Vec<String>> {
        Ok(self.files.hidden_names(folder).await?)
    }
}
