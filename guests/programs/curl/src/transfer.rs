//! Fetches one URL, through its redirects.

use std::io::Write;
use std::time::{Duration, Instant};

use flate2::write::MultiGzDecoder;
use url::{Position, Url};

use crate::error::{Result, Status};
use crate::exchange::{Head, ResponseBody, TimeLeft, send};
use crate::options::{OnHttpError, Options};
use crate::output::Output;
use crate::request::Request;

/// What has happened so far, which `--write-out` reports.
pub struct Transfer<'a> {
    options: &'a Options,
    pub request: Request,
    pub head: Option<Head>,
    pub redirects: u32,
    pub downloaded: usize,
    pub started: Instant,
    pub time_to_head: Duration,
}

impl<'a> Transfer<'a> {
    pub fn new(options: &'a Options, request: Request) -> Self {
        Self {
            options,
            request,
            head: None,
            redirects: 0,
            downloaded: 0,
            started: Instant::now(),
            time_to_head: Duration::ZERO,
        }
    }

    /// Where the latest response redirects to.
    pub fn location(&self) -> Option<Result<Url>> {
        let location =
            self.head.as_ref().filter(|head| (300..400).contains(&head.status))?.header("location")?;
        Some(
            self.request
                .url
                .join(&location)
                .map_err(|error| Status::BadUrl.because(format!("bad redirect: {error}"))),
        )
    }

    pub fn run(&mut self, output: &mut Output, header_output: &mut Option<Output>) -> Result<()> {
        let (options, mut left) = (self.options, TimeLeft(self.options.max_time));
        let (status, encoding, body) = loop {
            self.trace_request();
            let (head, body) = send(&self.request, options.connect_timeout, &mut left)?;
            let (status, encoding, bytes) = (head.status, head.header("content-encoding"), head.to_bytes());
            (self.head, self.time_to_head) = (Some(head), self.started.elapsed());
            if options.is_verbose {
                String::from_utf8_lossy(&bytes).lines().for_each(|line| eprintln!("< {line}"));
            }
            header_output.as_mut().map(|file| file.write(&bytes)).transpose()?;
            if options.includes_headers {
                output.write(&bytes)?;
            }
            let Some(location) = self.location().filter(|_| options.follows) else {
                break (status, encoding, body);
            };
            if self.redirects == options.max_redirects {
                return Err(Status::TooManyRedirects
                    .because(format!("Maximum ({}) redirects followed", self.redirects)));
            }
            self.request.redirect(options, status, location?)?;
            self.redirects += 1;
        };
        let fails = status >= 400 && options.on_http_error != OnHttpError::Succeed;
        if !(options.is_head || fails && options.on_http_error == OnHttpError::Fail) {
            self.download(&body, encoding.filter(|_| options.decompresses).as_deref(), &mut left, output)?;
        }
        if fails {
            return Err(Status::HttpError.because(format!("The requested URL returned error: {status}")));
        }
        Ok(output.write(&[])?)
    }

    fn download(
        &mut self,
        body: &ResponseBody,
        encoding: Option<&str>,
        left: &mut TimeLeft,
        output: &mut Output,
    ) -> Result<()> {
        let mut decoder = match encoding.map(str::to_ascii_lowercase).as_deref() {
            None | Some("identity") => None,
            Some("gzip" | "x-gzip") => Some(MultiGzDecoder::new(Vec::new())),
            Some(other) => {
                return Err(Status::BadEncoding.because(format!("the encoding '{other}' is not supported")));
            }
        };
        let damaged = |error| {
            Status::BadEncoding.because(format!("Error while processing content unencoding: {error}"))
        };
        while let Some(bytes) = body.read(left)? {
            self.downloaded += bytes.len();
            let Some(decoder) = &mut decoder else {
                output.write(&bytes)?;
                continue;
            };
            // Small pieces keep what one of them unpacks to small too.
            for piece in bytes.chunks(4096) {
                decoder.write_all(piece).map_err(damaged)?;
                output.write(&std::mem::take(decoder.get_mut()))?;
            }
        }
        if let Some(decoder) = decoder.filter(|_| self.downloaded > 0) {
            output.write(&decoder.finish().map_err(damaged)?)?;
        }
        Ok(())
    }

    fn trace_request(&self) {
        let Request { method, url, headers, .. } = &self.request;
        if self.options.is_verbose {
            eprintln!("> {method} {} HTTP/1.1", &url[Position::BeforePath..Position::AfterQuery]);
            eprintln!("> host: {}", &url[Position::BeforeHost..Position::AfterPort]);
            headers.iter().for_each(|(name, value)| eprintln!("> {name}: {value}"));
            eprintln!(">");
        }
    }
}
