//! What goes into a call, and what comes out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use alice_documents::{Context, ToolOutput};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use wasmtime::WasmBacktrace;
use wasmtime::component::ResourceTableError;

use super::meter::{check_document, max_handles};
use super::{Recorder, backtrace};
use crate::authority::Authority;
use crate::denial::Denial;
use crate::error::{CallError, Failure, shorten};
use crate::files::{Mount, Overlay};
use crate::limits::Limits;
use crate::nested::Nested;
use crate::programs::Launch;
use crate::secrets::Scrubber;

/// A tool's images may take this much, in base64, beyond `limits.output`. The model gets them scaled down.
const MAX_IMAGE_BYTES: u64 = 32 << 20;
const MAX_MESSAGE_BYTES: usize = 16 << 10;
const MAX_LOG_TAIL_BYTES: usize = 4 << 10;

/// All that one call is given. [`Addon::invocation`](crate::Addon::invocation) makes one.
#[derive(Clone)]
pub struct Invocation {
    /// The addon's name in the config, for the kill switch and for logs.
    pub name: Arc<str>,
    /// What it may do.
    pub authority: Arc<Authority>,
    /// What it may use.
    pub limits: Limits,
    /// The values of its manifest's settings, as a JSON object.
    pub settings: Arc<Value>,
    /// Its environment variables. A guest never gets those of this process.
    pub variables: Arc<BTreeMap<String, String>>,
    /// The sandbox fills in its `mounts`.
    pub context: Context,
    /// What the chat may use. The authority narrows it, and a connector gets none.
    pub mounts: Vec<Mount>,
    /// Whether a tool may change nothing. A tool that is labelled read-only is so regardless, as is any that it calls.
    pub read_only: bool,
    /// Whether it may use the owner's reserve of slots.
    pub owner: bool,
    /// Shared by a call and the calls nested in it. A call that fails has its own writes rolled back.
    pub overlay: Overlay,
    /// Set if another call has started this one.
    pub nested: Option<Nested>,
    /// Records a tool's call or an added program's run.
    pub recorder: Option<Recorder>,
    /// Knows every secret of the instance.
    pub scrubber: Scrubber,
    /// Stops the call when it is cancelled.
    pub cancel: CancellationToken,
}

/// How a call ended, and what it used.
#[derive(Debug)]
pub struct Report<T> {
    /// A tool's text, a failure and a trap already end with the denials.
    pub result: Result<T, CallError>,
    /// What it used.
    pub usage: Usage,
    /// Why one of its programs did not run to its end.
    pub fault: Option<Failure>,
    /// What it was refused.
    pub denials: Vec<Denial>,
    /// The end of the guest's standard output and error, scrubbed.
    pub log: String,
}

/// What a call used.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// Includes the fuel of nested calls.
    pub fuel: u64,
    /// In bytes.
    pub peak_memory: u64,
    /// Leaves out the wait for a slot or an approval.
    pub elapsed: Duration,
    /// Whether it, or a call nested in it, set out to change a file.
    pub has_written: bool,
}

impl<T> From<CallError> for Report<T> {
    fn from(error: CallError) -> Self {
        Self {
            result: Err(error),
            usage: Usage::default(),
            fault: None,
            denials: Vec::new(),
            log: String::new(),
        }
    }
}

/// Adds the denials that `text` lacks. WASI's errors carry no text, so a guest often cannot say why it failed.
pub(crate) fn append_denials(text: &mut String, denials: &[Denial]) {
    for denial in denials.iter().map(Denial::to_string) {
        if !text.contains(&denial) {
            text.push('\n');
            text.push_str(&denial);
        }
    }
}

impl Invocation {
    /// Has no mounts or settings, and an empty overlay with the room that `limits` gives.
    pub fn new(name: &str, authority: Authority, limits: Limits) -> Self {
        Self {
            name: name.into(),
            authority: Arc::new(authority),
            settings: Arc::new(Value::Object(Default::default())),
            context: Context { time_zone: "UTC".into(), ..Context::default() },
            variables: Arc::default(),
            mounts: Vec::new(),
            read_only: false,
            owner: false,
            overlay: Overlay::new(limits.staged_bytes, limits.staged_files).with_tmp_bytes(limits.tmp_bytes),
            limits,
            nested: None,
            recorder: None,
            scrubber: Scrubber::default(),
            cancel: CancellationToken::new(),
        }
    }

    /// Set if this is the run of a program.
    pub(crate) fn launch(&self) -> Option<&Launch> {
        self.nested.as_ref()?.launch.as_ref()
    }

    /// Its variables as a guest may see them, without any secret that was put in one.
    pub(crate) fn environment(&self) -> Vec<(String, String)> {
        let clean = |value: &str| self.scrubber.scrub(value).into_owned();
        self.variables.iter().map(|(name, value)| (name.clone(), clean(value))).collect()
    }

    pub(crate) fn check_size(&self, text: &str) -> Result<(), CallError> {
        let (size, limit) = (text.len() as u64, self.limits.output);
        if size > limit { Err(CallError::OutputTooLarge { size, limit }) } else { Ok(()) }
    }

    /// Reads and scrubs a document that the guest returned.
    pub(crate) fn document<T: DeserializeOwned>(&self, text: &str) -> Result<T, CallError> {
        self.check_size(text)?;
        let mut document = self.json(text)?;
        self.scrubber.scrub_json(&mut document);
        serde_json::from_value(document).map_err(|cause| self.bad_output(cause))
    }

    /// Reads a tool's output. Its files are scrubbed after decoding, since a marker is not base64.
    pub(crate) fn tool_output(&self, text: &str) -> Result<ToolOutput, CallError> {
        let (size, limit) = (text.len() as u64, self.limits.output);
        let too_large = CallError::OutputTooLarge { size, limit };
        if size.saturating_sub(MAX_IMAGE_BYTES) > limit {
            return Err(too_large);
        }
        let parsed = self
            .json(text)
            .and_then(|json| ToolOutput::deserialize(json).map_err(|cause| self.bad_output(cause)));
        let images = parsed.iter().flat_map(|output| &output.images);
        let image_bytes: u64 = images.map(|image| image.data.len().div_ceil(3) as u64 * 4).sum();
        if size.saturating_sub(image_bytes) > limit {
            return Err(too_large);
        }
        let mut output = parsed?;
        output.text = self.scrubber.scrub(&output.text).into_owned();
        output.data.iter_mut().for_each(|data| self.scrubber.scrub_json(data));
        for file in output.attachments.iter_mut().chain(&mut output.images) {
            file.name = self.scrubber.scrub(&file.name).into_owned();
            file.media_type = self.scrubber.scrub(&file.media_type).into_owned();
            file.data = self.scrubber.scrub_bytes(&file.data).into_owned();
        }
        Ok(output)
    }

    fn json(&self, text: &str) -> Result<Value, CallError> {
        check_document(text, &self.limits).map_err(|cause| self.bad_output(cause))?;
        serde_json::from_str(text).map_err(|cause| self.bad_output(cause))
    }

    fn bad_output(&self, cause: impl ToString) -> CallError {
        CallError::BadOutput { cause: self.clean(&cause.to_string(), 500) }
    }

    pub(crate) fn failed(&self, failure: Failure) -> CallError {
        if let Err(error) = self.check_size(&failure.message).and(self.check_size(&failure.code)) {
            return error;
        }
        CallError::Failed(Failure {
            code: self.clean(&failure.code, 64),
            message: self.clean(&failure.message, MAX_MESSAGE_BYTES),
        })
    }

    fn clean(&self, text: &str, max_bytes: usize) -> String {
        shorten(&self.scrubber.scrub(text), max_bytes)
    }

    /// Finds the limit or the fault behind an error from the engine.
    pub(crate) fn explain(&self, error: &wasmtime::Error, log: &str) -> CallError {
        if let Some(ours) = error.downcast_ref::<CallError>() {
            return ours.clone();
        }
        if error.downcast_ref() == Some(&wasmtime::Trap::OutOfFuel) {
            return CallError::OutOfFuel { limit: self.limits.fuel };
        }
        // Wasmtime keeps the types of two of these errors private.
        let mut message = error.root_cause().to_string();
        if matches!(error.downcast_ref(), Some(ResourceTableError::Full))
            || message.contains("store handle limit exceeded")
        {
            return CallError::TooManyHandles { limit: max_handles(&self.limits) };
        }
        if message.contains("fuel allocated for hostcalls") {
            return CallError::OutOfMemory { limit: self.limits.memory };
        }
        if let Some(wasmtime_wasi::I32Exit(status)) = error.downcast_ref() {
            message = format!("it exited with status {status}");
        }
        message = self.clean(&message, 500);
        let log_tail = log[log.ceil_char_boundary(log.len().saturating_sub(MAX_LOG_TAIL_BYTES))..].trim();
        if !log_tail.is_empty() {
            message = format!("{message}\n{log_tail}");
        }
        let backtrace = error.downcast_ref::<WasmBacktrace>().map(ToString::to_string).unwrap_or_default();
        CallError::Trap { message, backtrace: backtrace::tidy(&backtrace, &self.scrubber) }
    }
}
