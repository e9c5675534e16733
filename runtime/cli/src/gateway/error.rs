//! Failures as HTTP responses: `{error, code}` with a fitting status.

use alice_agent::AgentError;
use alice_store::StoreError;
use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

pub struct ApiError {
    status: StatusCode,
    code: &'static str,
    message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self { status, code, message: message.to_string() }
    }
}

impl From<AgentError> for ApiError {
    fn from(error: AgentError) -> Self {
        let status = match error.code() {
            "invalid" => StatusCode::BAD_REQUEST,
            "denied" => StatusCode::FORBIDDEN,
            "not-found" => StatusCode::NOT_FOUND,
            "conflict" => StatusCode::CONFLICT,
            "quota" => StatusCode::TOO_MANY_REQUESTS,
            "unavailable" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let code = if matches!(error, AgentError::Stopping) { "stopping" } else { error.code() };
        Self::new(status, code, error)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        AgentError::from(error).into()
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response =
            (self.status, Json(json!({"error": self.message, "code": self.code}))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if self.code == "stopping" {
            response.headers_mut().insert("x-alice-stopping", HeaderValue::from_static("1"));
        }
        response
    }
}

/// Gives axum's own refusals, such as of a body that is not JSON, the same shape.
pub async fn as_json(response: Response) -> Response {
    let is_text = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
    let status = response.status();
    if !status.is_client_error() || !is_text {
        return response;
    }
    if status == StatusCode::PAYLOAD_TOO_LARGE {
        return super::body::too_large(super::LARGEST_API_BODY as u64, "the limit of the operator API")
            .into_response();
    }
    let body = axum::body::to_bytes(response.into_body(), 4096).await.unwrap_or_default();
    ApiError::new(status, "invalid", String::from_utf8_lossy(&body)).into_response()
}
