//! A component that only answers HTTP requests. It is offered as one tool, which hands it a request.

use std::collections::BTreeMap;
use std::pin::pin;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{CONTENT_LENGTH, HOST};
use http::{HeaderValue, Request};
use http_body_util::{BodyExt, Full};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::unconstrained;
use wasmtime::Store;
use wasmtime::component::{ComponentExportIndex, Instance, Val};
use wasmtime_wasi_http::p2::bindings::http::types::{ErrorCode, Scheme};
use wasmtime_wasi_http::{WasiBody, WasiHttpView};

use crate::error::CallError;
use crate::instance::{Parameters, State};

pub(super) const INTERFACE: &str = "wasi:http/incoming-handler@0.2.0";
pub(super) const TOOL: &str = "handle-request";

pub(super) fn tool() -> alice_documents::Tool {
    alice_documents::Tool {
        name: TOOL.into(),
        description: "Hands an HTTP request to this component, and returns its response.".into(),
        input_schema: json!({
            "type": "object",
            "properties": {
                "method": { "type": "string", "description": "The default is GET." },
                "path": { "type": "string", "description": "With any query, as in /items?page=2. The default is /." },
                "headers": { "type": "object", "additionalProperties": { "type": "string" } },
                "body": { "type": "string" },
            },
            "additionalProperties": false,
        }),
        read_only: false,
        offered_with: Vec::new(),
    }
}

#[derive(Deserialize)]
struct Arguments {
    method: Option<String>,
    path: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    body: Option<String>,
}

pub(super) struct Exchange {
    request: Request<Bytes>,
    max_body_bytes: u64,
}

impl Exchange {
    pub(super) fn new(arguments: &Value, max_body_bytes: u64) -> wasmtime::Result<Self> {
        let Arguments { method, path, headers, body } = Arguments::deserialize(arguments)?;
        let path = path.unwrap_or_else(|| "/".into());
        wasmtime::ensure!(path.starts_with('/'), "`path` must start with a slash");
        let start = Request::builder().method(method.as_deref().unwrap_or("GET")).uri(path);
        let head = headers.into_iter().flatten().fold(start, |head, (name, value)| head.header(name, value));
        let mut request = head.body(Bytes::from(body.unwrap_or_default()))?;
        request.headers_mut().entry(HOST).or_insert(HeaderValue::from_static("localhost"));
        let length = request.body().len();
        if length > 0 {
            request.headers_mut().insert(CONTENT_LENGTH, length.into());
        }
        Ok(Self { request, max_body_bytes })
    }
}

impl Parameters<Option<Val>> for Exchange {
    async fn pass(
        self,
        store: &mut Store<State>,
        instance: Instance,
        export: ComponentExportIndex,
    ) -> wasmtime::Result<Option<Val>> {
        let request = (self.request)
            .map(|body| Full::new(body).map_err(|never| -> wasmtime_wasi_http::Error { match never {} }));
        let (respond, response) = oneshot::channel();
        let mut http = store.data_mut().http();
        let handles =
            (http.new_incoming_request(Scheme::Http, request)?, http.new_response_outparam(respond)?);

        // The guest waits for its body to be read, so the two run side by side.
        let mut guest = pin!(Parameters::<()>::pass(handles, store, instance, export));
        let mut reading = pin!(read(response, self.max_body_bytes));
        let outcome = tokio::select! {
            returned = &mut guest => {
                returned?;
                let rest = unconstrained(reading).now_or_never();
                rest.unwrap_or_else(|| Ok(Err(text("It returned before its response was complete."))))?
            }
            outcome = &mut reading => {
                let outcome = outcome?;
                guest.await?;
                outcome
            }
        };
        let side = |value| Some(Box::new(value));
        Ok(Some(Val::Result(outcome.map(side).map_err(side))))
    }
}

fn text(text: impl Into<String>) -> Val {
    Val::String(text.into())
}

/// The response as a record, which is an error from the status 400 on.
async fn read(
    response: oneshot::Receiver<Result<http::Response<WasiBody>, ErrorCode>>,
    limit: u64,
) -> Result<Result<Val, Val>, CallError> {
    let (head, mut body) = match response.await {
        Ok(Ok(response)) => response.into_parts(),
        Ok(Err(code)) => return Ok(Err(text(format!("It answered with {code}.")))),
        Err(_) => return Ok(Err(text("It returned without a response."))),
    };
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        match frame {
            Ok(frame) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Err(cause) => return Ok(Err(text(format!("Its response broke off: {cause}.")))),
        }
        if bytes.len() as u64 > limit {
            return Err(CallError::OutputTooLarge { size: bytes.len() as u64, limit });
        }
    }
    let headers = head.headers.keys().map(|name| {
        let values = head.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        (name.to_string(), text(values.collect::<Vec<_>>().join(", ")))
    });
    let body = match String::from_utf8(bytes) {
        Ok(body) => ("body".into(), text(body)),
        Err(binary) => ("body-base64".into(), text(BASE64_STANDARD.encode(binary.as_bytes()))),
    };
    let status = head.status.as_u16();
    let record = Val::Record(vec![
        ("status".into(), Val::U16(status)),
        ("headers".into(), Val::Record(headers.collect())),
        body,
    ]);
    Ok(if status < 400 { Ok(record) } else { Err(record) })
}
