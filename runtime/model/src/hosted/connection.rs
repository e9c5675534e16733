//! rig's client for one list of tools.
//!
//! rig copies every schema several times for each request, which took a quarter of a turn's time. So it
//! encodes the list once. A request then carries a stand-in, which the list replaces on the way out.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::{HeaderMap, Method, Uri};
use rig_core::{
    DynModel,
    completion::{CompletionRequest, ToolDefinition},
    http_client::{self, DynHttpClient, HttpMiddleware},
    message::{Message, ToolName},
    operation::Completion,
    providers::{
        anthropic::wire::AnthropicConfig,
        openai::wire::{self as openai, Auth, OpenAIConfig},
    },
    wasm_compat::WasmBoxedFuture,
    wire::{Body, Encoded, Mode, Wire},
};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::{Hosted, convert, vendor};
use crate::{Provider, Toolbox};

pub struct Connection {
    pub model: DynModel<Completion>,
    pub toolbox: Toolbox,
    /// What a request gives rig as its tools.
    pub tools: Vec<ToolDefinition>,
}

impl Connection {
    pub fn new(hosted: &Hosted, client: DynHttpClient, toolbox: &Toolbox) -> Self {
        let encoded = Arc::<OnceLock<String>>::default();
        let client = client.with_middleware(Splice(encoded.clone()));
        let (key, name) = (hosted.key.as_str(), hosted.info.name.as_str());
        let base_url = hosted.url.as_str().trim_end_matches('/');
        let tools = convert::tools(toolbox);
        let sample = CompletionRequest::from(vec![Message::user("Hello")]).tools(tools.clone());
        let sample = sample.max_tokens(hosted.info.max_output_tokens);

        let (list, model) = if hosted.options.provider == Provider::Anthropic {
            let mut model =
                AnthropicConfig::new(key).with_base_url(base_url).connect(client).completion(name);
            model.wire = model.wire.with_prompt_caching();
            (encode_tools(&model.wire, sample), model.erase())
        } else {
            let dialect = vendor(&hosted.url).and_then(openai::by_name).copied();
            let dialect = dialect.unwrap_or(openai::Dialect::gateway("compatible", "", ""));
            let mut config = OpenAIConfig::with_key(&dialect, key)
                .with_base_url(base_url.trim_end_matches("/chat/completions"));
            config.auth = Auth::OptionalBearer;
            let model = config.connect(client).chat(name);
            (encode_tools(&model.wire, sample), model.erase())
        };
        // Where rig refuses the tools, it gets them again with each request, and says why there.
        let tools = match list.zip(ToolName::new("tools").ok()) {
            Some((list, name)) => {
                encoded.get_or_init(|| list);
                // rig binds reasoning to the tools that it was made with, so this changes when they do.
                vec![ToolDefinition::new(name, toolbox.digest(), json!({"type": "object"}))]
            }
            None => tools,
        };
        Self { model, toolbox: toolbox.clone(), tools }
    }
}

/// The text of a request body's `tools`.
fn tools_in(body: &[u8]) -> Option<&str> {
    #[derive(Deserialize)]
    struct Request<'a> {
        #[serde(borrow)]
        tools: &'a RawValue,
    }
    serde_json::from_slice::<Request>(body).ok().map(|request| request.tools.get())
}

fn encode_tools(
    wire: &impl Wire<Op = Completion, Payload = Encoded>,
    sample: CompletionRequest,
) -> Option<String> {
    let Body::Bytes(body) = wire.encode(sample, Mode::Streaming).ok()?.request.into_body() else {
        return None;
    };
    tools_in(&body).map(str::to_owned)
}

struct Splice(Arc<OnceLock<String>>);

impl HttpMiddleware for Splice {
    fn before_request_body<'a>(
        &'a self,
        _: &'a Method,
        _: &'a Uri,
        _: &'a HeaderMap,
        body: Bytes,
    ) -> WasmBoxedFuture<'a, http_client::Result<Bytes>> {
        let spliced = self.0.get().and_then(|list| {
            let stand_in = tools_in(&body)?;
            let start = stand_in.as_ptr().addr() - body.as_ptr().addr();
            Some([&body[..start], list.as_bytes(), &body[start + stand_in.len()..]].concat())
        });
        Box::pin(std::future::ready(Ok(spliced.map_or(body, Bytes::from))))
    }
}
