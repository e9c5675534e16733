//! Makes a request from the options, and the next one from a redirect.

use base64::Engine;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::body::Body;
use crate::error::{Result, Status};
use crate::options::Options;

/// The only headers that follow a redirect to another origin. Any other might be a credential.
const PUBLIC_HEADERS: [&str; 8] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "cache-control",
    "content-type",
    "range",
    "referer",
    "user-agent",
];
/// The host would drop these without a word.
const DROPPED_HEADERS: [&str; 8] = [
    "content-length",
    "forwarded",
    "x-forwarded-host",
    "x-forwarded-server",
    "x-host",
    "x-http-host-override",
    "x-original-url",
    "x-rewrite-url",
];

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub url: Url,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub fn basic(login: &[u8]) -> String {
    format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(login))
}

impl Request {
    pub fn new(options: &Options, typed: &str) -> Result<Self> {
        let mut url = parse_url(options, typed)?;
        let (mut body, mut content_type) = options.body.encode();
        let method = match &options.body {
            Body::Data(data) if options.data_in_query => {
                let data = String::from_utf8_lossy(data);
                let query = url.query().filter(|query| !query.is_empty()).map(|query| format!("{query}&"));
                url.set_query(Some(&(query.unwrap_or_default() + &data)));
                (body, content_type) = (Vec::new(), None);
                "GET"
            }
            Body::None => "GET",
            Body::Data(_) | Body::Form(_) => "POST",
            Body::Upload { name, .. } => {
                if url.path().ends_with('/') {
                    _ = url.path_segments_mut().map(|mut path| _ = path.pop_if_empty().push(name));
                }
                "PUT"
            }
        };

        let mut implied = vec![("user-agent", "curl/8.0.0 (Alice)".to_owned()), ("accept", "*/*".to_owned())];
        implied.extend(content_type.clone().map(|content_type| ("content-type", content_type)));
        if !url.username().is_empty() || url.password().is_some() {
            let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            implied.push(("authorization", basic(&percent_decode_str(&login).collect::<Vec<_>>())));
        }
        implied.retain(|(name, _)| options.implied_headers.iter().all(|(other, _)| other != name));
        implied.extend(options.implied_headers.iter().filter(|(_, value)| !value.is_empty()).cloned());

        let mut headers = Vec::new();
        for line in &options.headers {
            // `Name:` removes a header, and `Name;` sends an empty one.
            let (name, mut value) = match (line.split_once(':'), line.strip_suffix(';')) {
                (Some((name, value)), _) => {
                    (name, Some(value.trim().to_owned()).filter(|value| !value.is_empty()))
                }
                (None, Some(name)) => (name, Some(String::new())),
                (None, None) => {
                    return Err(Status::Usage.because(format!("the header '{line}' has no colon")));
                }
            };
            let name = name.to_ascii_lowercase();
            implied.retain(|(other, _)| *other != name);
            match (name.as_str(), &mut value) {
                // The host adds these two where they are missing.
                ("accept" | "user-agent", None) => {
                    return Err(Status::Usage.because(format!("the header '{name}' cannot be removed")));
                }
                (_, None) | ("connection", _) => continue,
                ("content-length", Some(length)) if *length == body.len().to_string() => continue,
                ("content-type", Some(given)) if matches!(options.body, Body::Form(_)) => {
                    given.extend(content_type.iter().flat_map(|own| own.strip_prefix("multipart/form-data")));
                }
                (name, _) if DROPPED_HEADERS.contains(&name) => return Err(forbidden_header(name)),
                _ => {}
            }
            headers.extend(value.map(|value| (name, value)));
        }
        headers.splice(..0, implied.into_iter().map(|(name, value)| (name.to_owned(), value)));
        let method =
            options.method.as_deref().unwrap_or(if options.is_head { "HEAD" } else { method }).to_owned();
        Ok(Self { method, url, headers, body })
    }

    /// Turns this into the request for the `location` of a response with `status`.
    pub fn redirect(&mut self, options: &Options, status: u16, location: Url) -> Result<()> {
        check_scheme(options, &location)?;
        if location.origin() != self.url.origin() {
            self.headers.retain(|(name, _)| PUBLIC_HEADERS.contains(&name.as_str()));
        }
        let is_post = matches!(options.body, Body::Data(_) | Body::Form(_));
        if !options.is_head && (status == 303 || (matches!(status, 301 | 302) && is_post)) {
            self.method = options.method.clone().unwrap_or("GET".into());
            self.body.clear();
            self.headers.retain(|(name, _)| name != "content-type");
        }
        self.url = location;
        Ok(())
    }
}

pub fn forbidden_header(name: &str) -> crate::error::Error {
    Status::Usage.because(format!("the header '{name}' is not valid, or is one that only the sandbox sets"))
}

fn parse_url(options: &Options, typed: &str) -> Result<Url> {
    let has_scheme = typed.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?']));
    let whole = if has_scheme { typed.to_owned() } else { format!("http://{typed}") };
    let url = Url::parse(&whole).map_err(|error| Status::BadUrl.because(format!("URL rejected: {error}")))?;
    check_scheme(options, &url)?;
    if typed.contains(|character: char| character == ' ' || character.is_ascii_control()) {
        return Err(Status::BadUrl.because("URL rejected: it has a space or a control character"));
    }
    let rest = typed.replacen(url.host_str().unwrap_or_default(), "", 1).replace("[]", "");
    if !options.takes_brackets && rest.contains(['[', ']', '{', '}']) {
        return Err(Status::BadUrl
            .because("ranges and lists in a URL are not supported; -g sends brackets as they are"));
    }
    Ok(url)
}

fn check_scheme(options: &Options, url: &Url) -> Result<()> {
    match url.scheme() {
        "https" => Ok(()),
        "http" if !options.only_https => Ok(()),
        scheme => {
            Err(Status::UnsupportedProtocol
                .because(format!("Protocol \"{scheme}\" not supported or disabled")))
        }
    }
}
