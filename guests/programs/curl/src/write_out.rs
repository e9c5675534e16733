//! `--write-out`.

use crate::error::{Error, Result, Status};
use crate::transfer::Transfer;

/// Fills in `format`. It fails on a variable that is not known, whatever the transfer.
pub fn expand(format: &str, transfer: &Transfer, error: Option<&Error>, file: &str) -> Result<String> {
    let header = |name: &str| transfer.head.as_ref().and_then(|head| head.header(name)).unwrap_or_default();
    let variable = |name: &str| {
        Ok(match name {
            "http_code" | "response_code" => {
                format!("{:03}", transfer.head.as_ref().map_or(0, |head| head.status))
            }
            "http_version" => if transfer.head.is_some() { "1.1" } else { "0" }.to_owned(),
            "content_type" => header("content-type"),
            "method" => transfer.request.method.clone(),
            "url_effective" => transfer.request.url.to_string(),
            "redirect_url" => transfer.location().and_then(Result::ok).map(String::from).unwrap_or_default(),
            "num_redirects" => transfer.redirects.to_string(),
            "size_download" => transfer.downloaded.to_string(),
            "size_upload" => transfer.head.as_ref().map_or(0, |_| transfer.request.body.len()).to_string(),
            "speed_download" => {
                format!("{:.0}", transfer.downloaded as f64 / transfer.started.elapsed().as_secs_f64())
            }
            "time_starttransfer" => format!("{:.6}", transfer.time_to_head.as_secs_f64()),
            "time_total" => format!("{:.6}", transfer.started.elapsed().as_secs_f64()),
            "filename_effective" => file.to_owned(),
            "exitcode" => error.map_or(0, |error| error.status as u8).to_string(),
            "errormsg" => error.map(|error| error.message.clone()).unwrap_or_default(),
            _ => {
                return Err(
                    Status::Usage.because(format!("the --write-out variable '{name}' is not supported"))
                );
            }
        })
    };
    let (mut text, mut rest) = (String::new(), format);
    while let Some(first) = rest.chars().next() {
        let braced = |start: &str| rest.strip_prefix(start)?.split_once('}');
        let escapes = [("\\n", "\n"), ("\\r", "\r"), ("\\t", "\t"), ("%%", "%")];
        let (value, after) = if let Some((name, after)) = braced("%{") {
            (variable(name)?, after)
        } else if let Some((name, after)) = braced("%header{") {
            (header(name), after)
        } else if let Some((escape, value)) = escapes.iter().find(|(escape, _)| rest.starts_with(escape)) {
            ((*value).to_owned(), &rest[escape.len()..])
        } else {
            (first.to_string(), &rest[first.len_utf8()..])
        };
        text += &value;
        rest = after;
    }
    Ok(text)
}
