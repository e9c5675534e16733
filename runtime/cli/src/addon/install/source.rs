//! Gets an addon from where the operator says it is. Nothing here writes to the disk.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use alice_agent::config::OCI;
use alice_agent::text::{sha256, suggestion};
use alice_agent::{Bundled, Home, Skill};
use alice_sandbox::MAX_COMPONENT_BYTES;
use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use url::{Host, Url};

use super::oci::Registry;
use super::pin::Pin;
use super::skill;
use crate::embedded::COMPONENTS;

pub const BUNDLED: &str = "bundled:";
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
pub const READ_TIMEOUT: Duration = Duration::from_secs(60);
pub const USER_AGENT: &str = concat!("alice/", env!("CARGO_PKG_VERSION"));

pub enum Fetched {
    Component(Component),
    Skill(PathBuf),
}

pub struct Component {
    pub bytes: Cow<'static, [u8]>,
    pub digest: String,
    /// What messages call it.
    pub label: String,
    /// Where it can be had again, if that can be written into the config.
    pub origin: Option<String>,
}

impl Fetched {
    pub fn component(self) -> Result<Component> {
        match self {
            Self::Component(component) => Ok(component),
            Self::Skill(folder) => bail!("{} is a SKILL.md folder, not a component", folder.display()),
        }
    }

    /// Refuses all but the component with this digest.
    pub fn expecting(self, digest: Option<&str>) -> Result<Self> {
        let Some(expected) = digest else { return Ok(self) };
        let component = self.component()?;
        if !component.digest.eq_ignore_ascii_case(expected) {
            bail!("{} is refused: its SHA-256 is {}, not {expected}", component.label, component.digest);
        }
        Ok(Self::Component(component))
    }
}

fn component(bytes: impl Into<Cow<'static, [u8]>>, label: &str, origin: Option<&str>) -> Fetched {
    let bytes = bytes.into();
    let (label, origin) = (label.to_owned(), origin.map(str::to_owned));
    Fetched::Component(Component { digest: sha256(&bytes), bytes, label, origin })
}

/// A path, a URL, `oci://REF`, or a bundled addon's name.
pub async fn fetch(source: &str, digest: Option<&str>) -> Result<Fetched> {
    let is_name = !source.contains(['/', '.']) && !is_local(source);
    let fetched = match source.split_once("://") {
        Some(("oci", _)) => component(Registry::open(source)?.pull().await?, source, Some(source)),
        Some(("http" | "https", _)) => download(source, digest.is_some()).await?,
        Some((scheme, _)) => bail!("{scheme}:// is no source of addons; give a path, https://… or {OCI}…"),
        None if is_name => bundled(source.strip_prefix(BUNDLED).unwrap_or(source))?,
        None => local(Path::new(source))?,
    };
    fetched.expecting(digest)
}

/// As [`fetch`], but a name can also be that of an installed addon.
pub async fn find(home: Option<&Home>, source: &str) -> Result<Fetched> {
    if let Some(home) = home.filter(|home| home.config_file().exists() && !is_local(source))
        && !source.contains(['/', '.', ':'])
    {
        if let Some(pin) = Pin::read(home, source)? {
            return pinned(home, source, &pin).map(Fetched::Component);
        }
        if let Some(folder) = skill::installed(home, source) {
            return Ok(Fetched::Skill(folder));
        }
    }
    fetch(source, None).await
}

/// The component that a home has pinned, from that home.
pub fn pinned(home: &Home, name: &str, pin: &Pin) -> Result<Component> {
    if let Some(name) = pin.source.strip_prefix(BUNDLED) {
        return bundled(name)?.component();
    }
    if pin.source.is_empty() {
        let accept = home.command(&format!("mcp accept {name}"));
        bail!("`{name}` is an MCP server, not a component; {accept} pins its tools");
    }
    let digest =
        pin.sha256.as_deref().ok_or_else(|| anyhow!("`{name}` has no `sha256`, so nothing is pinned"))?;
    let path = pin.file(home, name);
    component(read(&path)?, &path.to_string_lossy(), pin.origin()).expecting(Some(digest))?.component()
}

fn is_local(source: &str) -> bool {
    Path::new(source).is_file() || skill::is_skill(Path::new(source))
}

fn bundled(name: &str) -> Result<Fetched> {
    let Bundled { bytes, .. } = COMPONENTS.iter().find(|bundled| bundled.name == name).ok_or_else(|| {
        if Path::new(name).is_dir() {
            return anyhow!(
                "`{name}` is a folder with no SKILL.md. For a project, name the file that `alice addon build {name}` prints"
            );
        }
        let hint = suggestion(name, COMPONENTS.iter().map(|bundled| bundled.name));
        anyhow!("`{name}` is not a file, a SKILL.md folder or a bundled addon.{hint}")
    })?;
    let source = format!("{BUNDLED}{name}");
    Ok(component(*bytes, &source, Some(&source)))
}

fn local(path: &Path) -> Result<Fetched> {
    let real = path.canonicalize().map_err(|error| anyhow!("{} cannot be read: {error}", path.display()))?;
    match real.parent() {
        _ if skill::is_skill(&real) => Ok(Fetched::Skill(real)),
        Some(folder) if Skill::is_instructions(&real) => Ok(Fetched::Skill(folder.to_owned())),
        _ if real.is_dir() => bail!(
            "{} is a folder with no SKILL.md. For a project, name the file that `alice addon build` prints",
            path.display()
        ),
        _ => Ok(component(read(&real)?, &path.to_string_lossy(), real.to_str())),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let about = path.metadata()?;
        if !about.is_file() {
            bail!("it is not an ordinary file");
        }
        check_size(about.len())?;
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(about.len()).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    read().map_err(|error| anyhow!("{} cannot be read: {error}", path.display()))
}

pub fn check_size(bytes: u64) -> Result<()> {
    if bytes > MAX_COMPONENT_BYTES as u64 {
        bail!("it is larger than the {} MiB that a component may be", MAX_COMPONENT_BYTES >> 20);
    }
    Ok(())
}

/// Stops reading as soon as there is too much.
pub async fn collect<E: Into<anyhow::Error>>(
    chunks: impl Stream<Item = Result<Bytes, E>>,
) -> Result<Vec<u8>> {
    let (mut chunks, mut bytes) = (std::pin::pin!(chunks), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(Into::into)?;
        check_size((bytes.len() + chunk.len()) as u64)?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

async fn download(address: &str, is_pinned: bool) -> Result<Fetched> {
    let url = Url::parse(address).map_err(|error| anyhow!("that is not a URL: {error}"))?;
    // A password or a signed query must reach neither the config nor a message.
    let label = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    let needs_tls = !is_pinned && !is_loopback(&url);
    if needs_tls && url.scheme() == "http" {
        bail!("anyone on the way could change {label}; use https, or say what you expect with --sha256");
    }
    let downloaded = async {
        let client = reqwest::Client::builder().https_only(needs_tls).user_agent(USER_AGENT);
        let client = if is_loopback(&url) { client.no_proxy() } else { client };
        let client = client.connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT).build()?;
        let response = client.get(url).send().await.map_err(reqwest::Error::without_url)?;
        if !response.status().is_success() {
            bail!("the server answered {}", response.status());
        }
        // An MCP server may answer with a stream that never ends.
        let kind = response.headers().get(reqwest::header::CONTENT_TYPE);
        if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            bail!("it is a stream of events");
        }
        check_size(response.content_length().unwrap_or(0))?;
        collect(response.bytes_stream()).await
    };
    let bytes =
        downloaded.await.map_err(|error| anyhow!("{label} was not downloaded: {}", error.root_cause()))?;
    Ok(component(bytes, &label, is_plain.then_some(label.as_str())))
}
