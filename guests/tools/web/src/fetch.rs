//! Reading a page.

use alice_sdk::http::Response;
use alice_sdk::{Failure, Result, ToolOutput, tool};
use url::Url;
use viewer::{IMAGE_FORMATS, MAX_IMAGE_BYTES, Part, Source};

use crate::content::{Content, MAX_BODY_BYTES, MAX_FILE_BYTES, is_file, pages};
use crate::{markdown, request, table};

const MAX_REDIRECTS: usize = 10;
const ACCEPT: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";

/// Reads a web page as Markdown, or a linked PDF, docx, xlsx, pptx or image.
#[tool(read_only)]
pub fn web_fetch(
    url: &str,
    /// Which part of a long page, from 1.
    page: Option<usize>,
    /// Only this sheet of a workbook.
    sheet: Option<String>,
    /// Bytes to skip, to continue a cut page of a document.
    skip: Option<u64>,
    /// Only to correct a wrong guess.
    encoding: Option<String>,
) -> Result<ToolOutput> {
    let given = charset::named(encoding.as_deref()).map_err(|error| Failure::invalid(error.to_string()))?;
    let asked = request::parse(url)?;
    let (url, response) = get(asked.clone(), ACCEPT)?;
    let (status, succeeded) = (response.status, response.is_success());
    let content = Content::read(response, &url, given)?;
    let mut output = match markdown_of(&content, &url)? {
        text if !succeeded => return Err(refusal(url.as_str(), status, &text.unwrap_or_default())),
        Some(text) => ToolOutput::new(page_of(&text, &content, &url, page)?),
        None => view(content, &url, Part { page, sheet, skip })?,
    };
    if url != asked {
        output.text = format!("[Redirected to {url}]\n\n{}", output.text);
    }
    Ok(output)
}

/// `None` if the body is not text.
fn markdown_of(content: &Content, url: &Url) -> Result<Option<String>> {
    match &content.text {
        Some(xhtml) if content.media_type == "application/xhtml+xml" => {
            markdown::convert(&markdown::with_end_tags(xhtml), url).map(Some)
        }
        Some(html) if content.is_html => markdown::convert(html, url).map(Some),
        text => Ok(text.clone()),
    }
}

/// Reads a body that is not text.
fn view(content: Content, url: &Url, part: Part) -> Result<ToolOutput> {
    let (description, is_image) = (content.describe(), viewer::image_type(&content.bytes).is_some());
    let max = if is_image { MAX_IMAGE_BYTES as usize } else { MAX_FILE_BYTES };
    if is_file(&content.bytes) && (content.is_cut || content.bytes.len() > max) {
        return Err(Failure::quota(format!("{url} is {description}, and the limit is {max} bytes.")));
    }
    let shown = if is_image {
        viewer::show_image(&url[..url::Position::AfterPath], content.bytes)
    } else if viewer::may_be_document(&content.bytes) {
        part.read(&format!("{url} ({description})"), Source::Bytes(&content.bytes))?.map(ToolOutput::new)
    } else {
        None
    };
    let advice =
        if content.media_type.starts_with("image/") { IMAGE_FORMATS } else { "Look for an HTML version." };
    shown.ok_or_else(|| {
        Failure::invalid(format!("{url} is {description}, which web_fetch cannot read. {advice}"))
    })
}

/// One page of the text, and how to read on.
fn page_of(text: &str, content: &Content, url: &Url, page: Option<usize>) -> Result<String> {
    if text.trim().is_empty() {
        return Ok(format!("[{url} has no text. It may need JavaScript, which web_fetch does not run.]"));
    }

    let pages = pages(text);
    let (number, count) = (page.unwrap_or(1).max(1), pages.len());
    let past_end = || Failure::invalid(format!("There is no page {number}. The last is page {count}."));
    let part = pages.get(number - 1).ok_or_else(past_end)?;
    let before = &text[..pages[..number - 1].iter().map(|page| page.len()).sum::<usize>()];
    let header = table::open_header(before, part).filter(|_| content.is_html);
    let mut text = [header.unwrap_or_default(), part].concat();
    if let Some(caveat) = &content.caveat {
        text += &format!("\n[{caveat} If that is wrong, set encoding.]");
    }
    if number < count {
        text += &format!("\n[Page {number} of {count}. Read on with page={}.]", number + 1);
    } else if content.is_cut {
        text += &format!("\n[Only the first {} MB were read.]", MAX_BODY_BYTES / 1_000_000);
    }
    Ok(text)
}

/// Follows redirects. Each is a request of its own, so the host checks it against the grant.
pub fn get(mut url: Url, accept: &str) -> Result<(Url, Response)> {
    for _ in 0..=MAX_REDIRECTS {
        let response = request::start("GET", &url).header("accept", accept).send()?;
        let (301..=303 | 307 | 308, Some(location)) = (response.status, response.headers.get("location"))
        else {
            return Ok((url, response));
        };
        let malformed = |_| Failure::failed(format!("{url} redirects to a malformed address."));
        url = request::checked(url.join(location).map_err(malformed)?)?;
    }
    Err(Failure::failed(format!("{url} still redirects after {MAX_REDIRECTS} steps. Try another address.")))
}

/// A failure for a status that is not a success, with the start of what the server said.
pub fn refusal(who: &str, status: u16, text: &str) -> Failure {
    let (code, advice) = match status {
        404 | 410 => (Failure::NOT_FOUND, " Check the address."),
        401 | 403 => (Failure::FAILED, " It refuses this client, or needs a login or a valid key."),
        429 | 500.. => (Failure::UNAVAILABLE, " Try again later."),
        _ => (Failure::FAILED, ""),
    };
    let message =
        format!("{who} answered HTTP {status}.{advice}\n{}", &text[..text.floor_char_boundary(500)]);
    Failure::new(code, message.trim_end())
}
