//! The console's static files. They hold no data, so they need no token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

use crate::operator::Operator;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[("/", include_str!("../../console/index.html")), $((concat!("/console/", $name), include_str!(concat!("../../console/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "icon.svg",
    "base.css",
    "chat.css",
    "views.css",
    "main.js",
    "api.js",
    "approval.js",
    "attachments.js",
    "composer.js",
    "diff.js",
    "dom.js",
    "format.js",
    "kill.js",
    "markdown.js",
    "records.js",
    "state.js",
    "thread.js",
    "views/activity.js",
    "views/addons.js",
    "views/approvals.js",
    "views/changes.js",
    "views/chat.js",
    "views/log.js",
    "views/model.js",
    "views/usage.js",
];

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}

pub fn serves(path: &str) -> bool {
    FILES.iter().any(|(served, _)| *served == path)
}

pub fn routes() -> Router<Operator> {
    FILES.iter().fold(Router::new(), |router, &(path, body)| {
        let headers = [
            (header::CONTENT_TYPE, media_type(path)),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            // A browser may look up the host of any link on a page, and a host's name can carry data.
            (header::X_DNS_PREFETCH_CONTROL, "off"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(move || async move { (headers, body) }))
    })
}
