//! The command line.

use std::time::Duration;

use lexopt::{Arg, Parser, ValueExt};

use crate::body::{Body, read_input};
use crate::error::{Result, Status};

pub const USAGE: &str = "\
Usage: curl [options...] <url>
Requests go through this addon's network rules. The options are curl's:
 Request   -X -H -A -e -b -u -r -G -I -g --url --oauth2-bearer --compressed
 Body      -d --data-raw --data-binary --data-urlencode --json -F --form-string -T
 Output    -o -O --output-dir --create-dirs -i -D -w -s -S -v -N
 Failure   -f --fail-with-body -m --connect-timeout --retry --retry-delay --retry-connrefused --retry-all-errors
 Redirects -L --max-redirs --proto =https";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum OnHttpError {
    #[default]
    Succeed,
    Fail,
    FailWithBody,
}

#[derive(Default)]
pub struct Options {
    pub urls: Vec<String>,
    /// For each URL in turn. `None` takes the name from the URL.
    pub outputs: Vec<Option<String>>,
    pub output_folder: Option<String>,
    pub creates_folders: bool,
    pub method: Option<String>,
    /// As they were typed.
    pub headers: Vec<String>,
    /// From other options. A typed header of the same name replaces one.
    pub implied_headers: Vec<(&'static str, String)>,
    pub body: Body,
    pub data_in_query: bool,
    pub is_head: bool,
    pub includes_headers: bool,
    pub header_file: Option<String>,
    pub write_out: Option<String>,
    pub is_silent: bool,
    pub shows_errors: bool,
    pub is_verbose: bool,
    pub on_http_error: OnHttpError,
    pub follows: bool,
    pub max_redirects: u32,
    pub only_https: bool,
    pub takes_brackets: bool,
    pub decompresses: bool,
    pub max_time: Option<Duration>,
    pub connect_timeout: Option<Duration>,
    pub retries: u32,
    pub retry_delay: Option<Duration>,
    pub retries_refused: bool,
    pub retries_all: bool,
    /// What to print in place of making a request.
    pub answer: Option<&'static str>,
}

impl Options {
    pub fn parse() -> Result<Self> {
        let (mut options, mut parser) = (Self { max_redirects: 50, ..Self::default() }, Parser::from_env());
        parser.set_short_equals(false);
        while let Some(arg) = parser.next()? {
            match arg {
                Arg::Value(url) => options.urls.push(url.string()?),
                Arg::Short(letter) => options.take(&format!("-{letter}"), &mut parser)?,
                Arg::Long(name) => options.take(&format!("--{name}"), &mut parser)?,
            }
        }
        if options.urls.is_empty() && options.answer.is_none() {
            return Err(Status::Usage.because("no URL specified; try 'curl --help'"));
        }
        if options.is_head && !matches!(options.body, Body::None) && !options.data_in_query {
            return Err(Status::Usage.because("-I cannot be used with a body"));
        }
        Ok(options)
    }

    fn take(&mut self, option: &str, parser: &mut Parser) -> Result<()> {
        let mut value = || Ok::<_, lexopt::Error>(parser.value()?.to_string_lossy().into_owned());
        let text_of = |path: &str| read_input(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        match option {
            "--url" => self.urls.push(value()?),
            "-o" | "--output" => self.outputs.push(Some(value()?)),
            "-O" | "--remote-name" => self.outputs.push(None),
            "--output-dir" => self.output_folder = Some(value()?),
            "--create-dirs" => self.creates_folders = true,
            "-X" | "--request" => self.method = Some(value()?),
            "-H" | "--header" => match value()? {
                file if file.starts_with('@') => {
                    self.headers.extend(
                        text_of(&file[1..])?.lines().filter(|line| !line.is_empty()).map(str::to_owned),
                    );
                }
                header => self.headers.push(header),
            },
            "-A" | "--user-agent" => match value()? {
                agent if agent.is_empty() => self.headers.push("user-agent:".into()),
                agent => self.imply("user-agent", agent),
            },
            "-e" | "--referer" => match value()? {
                referer if referer.ends_with(";auto") => {
                    return Err(Status::Usage.because("';auto' is not supported"));
                }
                referer => self.imply("referer", referer),
            },
            "-b" | "--cookie" => match value()? {
                cookie if cookie.contains('=') => {
                    let earlier = self.implied_headers.iter().find(|(name, _)| *name == "cookie");
                    let earlier = earlier.map(|(_, cookies)| format!("{cookies};")).unwrap_or_default();
                    self.imply("cookie", earlier + &cookie);
                }
                _ => return Err(Status::Usage.because("a file of cookies is not supported; give NAME=VALUE")),
            },
            "-u" | "--user" => match value()? {
                login if login.contains(':') => {
                    self.imply("authorization", crate::request::basic(login.as_bytes()))
                }
                _ => {
                    return Err(
                        Status::Usage.because("nobody can be asked for a password; give USER:PASSWORD")
                    );
                }
            },
            "--oauth2-bearer" => self.imply("authorization", format!("Bearer {}", value()?)),
            "-r" | "--range" => self.imply("range", format!("bytes={}", value()?)),
            "--compressed" => {
                self.decompresses = true;
                self.imply("accept-encoding", "gzip".into());
            }
            "-d" | "--data" | "--data-ascii" | "--data-raw" | "--data-binary" | "--data-urlencode" => {
                self.body.add_data(option, &value()?)?;
            }
            "--json" => {
                self.body.add_data(option, &value()?)?;
                self.imply("content-type", "application/json".into());
                self.imply("accept", "application/json".into());
            }
            "-F" | "--form" | "--form-string" => self.body.add_field(&value()?, option == "--form-string")?,
            "-T" | "--upload-file" => self.body.set_upload(&value()?)?,
            "-G" | "--get" => self.data_in_query = true,
            "-I" | "--head" => (self.is_head, self.includes_headers) = (true, true),
            "-i" | "--include" | "--show-headers" => self.includes_headers = true,
            "-D" | "--dump-header" => self.header_file = Some(value()?),
            "-w" | "--write-out" => {
                let format = value()?;
                self.write_out = Some(format.strip_prefix('@').map(text_of).transpose()?.unwrap_or(format));
            }
            "-s" | "--silent" => self.is_silent = true,
            "-S" | "--show-error" => self.shows_errors = true,
            "-v" | "--verbose" => self.is_verbose = true,
            "-f" | "--fail" => self.on_http_error = OnHttpError::Fail,
            "--fail-with-body" => self.on_http_error = OnHttpError::FailWithBody,
            "-L" | "--location" => self.follows = true,
            "--max-redirs" => {
                self.max_redirects = parser.value()?.parse::<i32>()?.try_into().unwrap_or(u32::MAX)
            }
            "--proto" if value()? == "=https" => self.only_https = true,
            "-g" | "--globoff" => self.takes_brackets = true,
            "-m" | "--max-time" => self.max_time = seconds(&value()?)?,
            "--connect-timeout" => self.connect_timeout = seconds(&value()?)?,
            "--retry" => self.retries = parser.value()?.parse()?,
            "--retry-delay" => self.retry_delay = seconds(&value()?)?,
            "--retry-connrefused" => self.retries_refused = true,
            "--retry-all-errors" => self.retries_all = true,
            // These ask for what is always so: no meter, buffer or .curlrc, HTTP/1.1, and TLS 1.2 or later.
            "-#"
            | "--progress-bar"
            | "--no-progress-meter"
            | "-N"
            | "--no-buffer"
            | "-q"
            | "--http1.1"
            | "--tlsv1.2" => {}
            "-h" | "--help" => self.answer = Some(USAGE),
            "-V" | "--version" => self.answer = Some("curl 8.0.0 (Alice's subset)\nProtocols: http https"),
            "-k" | "--insecure" | "-x" | "--proxy" | "--noproxy" | "--resolve" | "--connect-to"
            | "--unix-socket" | "--cacert" | "--interface" => {
                return Err(Status::Usage.because(format!(
                    "option {option} is refused: the sandbox decides where a request goes and which certificates count"
                )));
            }
            _ => {
                return Err(
                    Status::Usage.because(format!("option {option} is not supported; try 'curl --help'"))
                );
            }
        }
        Ok(())
    }

    fn imply(&mut self, name: &'static str, value: String) {
        self.implied_headers.retain(|(other, _)| *other != name);
        self.implied_headers.push((name, value));
    }
}

/// Zero stands for the default.
fn seconds(text: &str) -> Result<Option<Duration>> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration =
        duration.ok_or_else(|| Status::Usage.because(format!("'{text}' is not a number of seconds")))?;
    Ok(Some(duration).filter(|duration| !duration.is_zero()))
}
