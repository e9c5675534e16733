//! The console's static files. They hold no data, so they need no token.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::get;

use super::Gateway;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const FILES: &[(&str, &str, &str)] =
    &[("/", "text/html; charset=utf-8", include_str!("../../console/index.html"))];

pub fn routes() -> Router<Arc<Gateway>> {
    FILES.iter().fold(Router::new(), |router, &(path, media_type, body)| {
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(move || async move { (headers, body) }))
    })
}
