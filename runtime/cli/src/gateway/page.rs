//! The console's static files. They hold no data, so they need no token.

use axum::Router;
use axum::http::{StatusCode, Uri, header};
use axum::response::IntoResponse;
use axum::routing::get;

use crate::embedded::CONSOLE;
use crate::operator::Operator;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// The file at a path, and its media type. The folder's other files, such as its types, are not served.
fn file(path: &str) -> Option<(&'static [u8], &'static str)> {
    let name = if path == "/" { "index.html" } else { path.strip_prefix("/console/")? };
    let media_type = match name.rsplit('.').next()? {
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        "html" if path == "/" => "text/html; charset=utf-8",
        _ => return None,
    };
    Some((CONSOLE.get_file(name)?.contents(), media_type))
}

pub fn serves(path: &str) -> bool {
    file(path).is_some()
}

pub fn routes() -> Router<Operator> {
    Router::new().route("/", get(serve)).route("/console/{*file}", get(serve))
}

async fn serve(uri: Uri) -> Result<impl IntoResponse, StatusCode> {
    let (body, media_type) = file(uri.path()).ok_or(StatusCode::NOT_FOUND)?;
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // A browser may look up the host of any link on a page, and a host's name can carry data.
        (header::X_DNS_PREFETCH_CONTROL, "off"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, body))
}
