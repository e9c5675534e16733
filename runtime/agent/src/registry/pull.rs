//! Gets a pinned component from its registry, when the home has no copy of it.

use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use crate::agent::Agent;
use crate::config::{AddonConfig, AddonSource, OCI};
use crate::text::head;

const TIMEOUT: Duration = Duration::from_secs(300);

/// All that the child inherits. It has no `HOME`, so it finds no credential that the config does not name.
const INHERITED: [&str; 6] =
    ["SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"];

impl Agent {
    /// A child process does it, which keeps a registry's answers out of the daemon's memory.
    pub(super) async fn pull_if_missing(&self, config: &AddonConfig) -> Result<(), String> {
        let (AddonSource::File { path, sha256 }, Some(origin)) = (&config.source, &config.origin) else {
            return Ok(());
        };
        if !origin.starts_with(OCI) || path.exists() {
            return Ok(());
        }
        let by_hand = format!("`alice addon update {}`", config.name);
        let digest =
            sha256.as_ref().ok_or_else(|| format!("it is not pinned; {by_hand} shows it and pins it"))?;
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut child = Command::new(&self.options.executable);
        child.args(["addon", "pull-pinned", "--", origin, digest]).arg(path);
        child.env_clear().envs(inherited).stdin(Stdio::null()).kill_on_drop(true);
        let cause = match tokio::time::timeout(TIMEOUT, child.output()).await {
            Ok(Ok(ended)) if ended.status.success() => return Ok(()),
            Ok(Ok(ended)) => String::from_utf8_lossy(&ended.stderr).trim().replacen("error: ", "", 1),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("it took more than {TIMEOUT:?}"),
        };
        Err(format!("it was not pulled: {}. Only {by_hand} uses Docker's credentials", head(&cause, 1000)))
    }
}
