//! `alice run`: the daemon.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use alice_agent::config::Config;
use alice_store::{DataDir, StoreError};
use anyhow::{Result, anyhow, bail};
use reqwest::Method;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::Instant;

use crate::args::Run;
use crate::gateway;
use crate::home::how_to_resume;
use crate::instance::Instance;
use crate::link::{Link, PATIENCE, refusal};
use crate::output::{NOTICE, STRONG, paint};

/// How long running turns get to finish at a shutdown. The rest go on after the next start.
const GRACE: Duration = Duration::from_secs(20);

pub async fn run(link: &Link, args: Run) -> Result<()> {
    let config = Config::load(&link.home)?;
    let data = take_home(link).await?;
    let listener = listen(SocketAddr::new(config.gateway.bind, args.port.unwrap_or(config.port)))?;
    let mut address = listener.local_addr()?;
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let url = config
        .gateway
        .public_url
        .map_or(format!("http://{address}"), |url| url.trim_end_matches('/').to_owned());
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // A limit on the size of files then fails the write, as a full disk does, and does not end her.
    let _too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;

    let instance = Instance::start(&link.home, data, true, false, args.workspace.path()?).await?;
    tokio::spawn(crate::heap::keep_small(instance.agent().clone()));
    instance.gateway.url.get_or_init(|| url.clone());
    instance.serve_port(listener);
    tell!(
        "{} is listening on {address}, from {}. This link signs you in:",
        paint(STRONG, &config.identity.id),
        link.home.path().display()
    );
    say!("{url}/#token={}", instance.gateway.owner_token);
    if instance.agent().is_killed() {
        tell!("{} {}", paint(NOTICE, "The kill switch is engaged."), how_to_resume(&link.home, None));
    }

    let mut signalled =
        async move || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
    signalled().await;
    tell!(
        "Stopping. Running turns get {} seconds to finish; press Ctrl-C again not to wait.",
        GRACE.as_secs()
    );
    let mut shut_down = std::pin::pin!(instance.shut_down(GRACE, &link.hurry));
    tokio::select! {
        () = &mut shut_down => return Ok(()),
        () = signalled() => link.hurry.cancel(),
    }
    shut_down.await;
    Ok(())
}

/// A command that holds the home hands it over. Another daemon does not.
async fn take_home(link: &Link) -> Result<DataDir> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match DataDir::lock(&link.home.data()) {
            Err(StoreError::Locked(_)) if Instant::now() < deadline => {}
            locked => return Ok(locked?),
        }
        if let Ok(response) =
            link.unless_frozen(link.send_once(Method::POST, "/control/handover", None)).await?
            && !response.status().is_success()
        {
            bail!("{}", refusal(response).await);
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

fn listen(address: SocketAddr) -> Result<TcpListener> {
    gateway::port::bind(address).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!(
            "port {} is in use. Stop what is listening there, or choose another with --port or with web.port in connectors.json",
            address.port()
        ),
        _ => anyhow!("cannot listen on {address}: {error}. Check gateway.bind in alice.toml and web.port in connectors.json"),
    })
}
