//! Asks an addon for its manifest, tools and instructions, with no capabilities.

use std::sync::Arc;
use std::time::Duration;

use alice_documents::Capabilities;
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use crate::authority::Authority;
use crate::error::LoadError;
use crate::files::Overlay;
use crate::instance::{ExportCall, ExportedFuncs, Invocation, Runner, Services, TextFunc};
use crate::limits::{Limits, MIB};

/// The answers as the addon gave them. They are cached unparsed, so that each version applies its own checks.
#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    pub(super) manifest: String,
    pub(super) tools: Option<String>,
    pub(super) instructions: Option<String>,
}

pub(super) async fn describe(
    runner: &Arc<Runner>,
    cache: &Cache,
    functions: &ExportedFuncs,
    digest: &str,
) -> Result<Description, LoadError> {
    if let Some(description) = cache.description(digest).await? {
        return Ok(description);
    }
    let description = Description {
        manifest: ask(runner, &functions.describe).await?.ok_or(LoadError::NoManifest)?,
        tools: ask(runner, &functions.list_tools).await?,
        instructions: ask(runner, &functions.body).await?,
    };
    if let Err(cause) = cache.keep_description(digest, &description).await {
        tracing::warn!("{cause}");
    }
    Ok(description)
}

async fn ask(runner: &Arc<Runner>, export: &TextFunc) -> Result<Option<String>, LoadError> {
    if !export.exists() {
        return Ok(None);
    }
    let call = ExportCall {
        export,
        what: export.function,
        services: Services::None,
        long_lived: false,
        arguments: Box::new(|_| Ok(())),
        read: |call, (text,)| call.check_size(&text).map(|()| text),
    };
    let answer = runner.start(call, without_capabilities(runner.max_memory)).await.result;
    answer.map(Some).map_err(|cause| LoadError::Describe { function: export.function, cause })
}

fn without_capabilities(memory: u64) -> Invocation {
    let nothing = Capabilities::default();
    let timeout = Duration::from_secs(5);
    let authority = Authority::new("addon", &nothing, &nothing, Vec::new()).expect("it has no rules");
    let limits = Limits { fuel: 1_000_000_000, memory, timeout, output: MIB, ..Limits::default() };
    Invocation { read_only: true, overlay: Overlay::new(0, 0), ..Invocation::new("addon", authority, limits) }
}
