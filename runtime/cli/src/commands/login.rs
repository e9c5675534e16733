//! `alice login` and `alice logout`.

use std::time::Duration;

use alice_agent::config::{AddonConfig, Config};
use alice_agent::oauth::{self, LoggedOut, Login, OAuthError};
use alice_agent::text::suggestion;
use anyhow::{Result, anyhow, bail};
use axum::http::{StatusCode, Uri};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use crate::operator::Client;
use crate::operator::approvals::{McpAddon, REVIEW_MCP};
use crate::operator::settings::RELOAD;

/// How long the browser gets to take its page before the command goes on.
const PAGE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// An MCP server with a `url` in alice.toml
    addon: String,
    /// Ask for this scope too; can be repeated
    #[arg(long, value_name = "SCOPE")]
    scope: Vec<String>,
    /// How long to wait for the browser
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    timeout: u32,
}

fn find<'a>(config: &'a Config, name: &str) -> Result<&'a AddonConfig> {
    config.addons.iter().find(|addon| addon.name == name).ok_or_else(|| {
        let remote = config.addons.iter().filter(|addon| addon.remote().is_some());
        let hint = suggestion(name, remote.map(|addon| addon.name.as_str()));
        anyhow!("there is no addon `{name}`.{hint} {} adds a server.", config.home.command("addon add URL"))
    })
}

pub async fn login(client: &Client, Args { addon: name, scope, timeout }: Args) -> Result<()> {
    let (home, config) = (&client.home, Config::load(&client.home)?);
    let addon = find(&config, &name)?;
    let (listener, redirect) = listen(addon).await?;
    let login = Login::begin(home, addon, redirect.as_str(), &scope).await.map_err(|error| match error {
        OAuthError::NoClientSecret(ref advice) => anyhow!("{error}: {}", advice.for_reader(home)),
        error => anyhow!("cannot sign in to `{name}`: {error}"),
    })?;
    tell!("To sign in to `{name}`, open this address in a browser:");
    say!("{}", login.address);
    tell!(
        "If the browser is on another machine, its last page will not load. Paste that page's address here."
    );

    let again = home.command(&format!("login {name}"));
    let answer = tokio::time::timeout(Duration::from_secs(timeout.into()), answer(listener, redirect)).await;
    let answer =
        answer.map_err(|_| anyhow!("the sign-in timed out after {timeout} s. To try again, run {again}"))?;
    login
        .finish(&answer)
        .await
        .map_err(|error| anyhow!("not signed in: {error}. To try again, run {again}"))?;
    tell!("Signed in to `{name}`.");

    let review = async {
        client.send(RELOAD, &()).await?;
        client.send(REVIEW_MCP, &McpAddon { addon: name.clone() }).await
    };
    match review.await {
        Ok(review) if review.accepted => {}
        Ok(_) => tell!("{} shows its tools, and accepts them.", home.command(&format!("mcp accept {name}"))),
        Err(error) => tell!("Its tools could not be listed: {error}"),
    }
    Ok(())
}

/// Listens at the configured redirect address, or else on any free port.
async fn listen(addon: &AddonConfig) -> Result<(TcpListener, Url)> {
    let configured = addon.remote().and_then(|(_, oauth)| oauth.redirect_uri.as_deref());
    let mut url = Url::parse(configured.unwrap_or("http://127.0.0.1:0/callback"))?;
    let host = if url.host_str() == Some("[::1]") { "::1" } else { "127.0.0.1" };
    let listener = TcpListener::bind((host, url.port_or_known_default().unwrap_or(0))).await.map_err(|error| {
        anyhow!("cannot listen at {url}: {error}. Free that port, or change the addon's `mcp.oauth.redirect_uri`")
    })?;
    let _ = url.set_port(Some(listener.local_addr()?.port()));
    Ok((listener, url))
}

/// The address that the browser was sent to, whether it arrives or is pasted.
async fn answer(listener: TcpListener, redirect: Url) -> Url {
    let (answers, mut received) = mpsc::unbounded_channel();
    let pasted = answers.clone();
    // A read cannot be cancelled, and a plain thread does not keep the command from ending.
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(Result::ok).filter(|line| !line.trim().is_empty()) {
            let line = line.trim().trim_matches(['"', '\'', '<', '>', '“', '”', '\u{feff}']);
            // Browsers hide the scheme.
            let url = Url::parse(line).or_else(|_| Url::parse(&format!("http://{line}")));
            match url.ok().filter(Login::is_answer) {
                Some(url) => return drop(pasted.send(url)),
                None => tell!(
                    "That is not it. Paste the whole address of the last page, which has `code=` in it."
                ),
            }
        }
    });
    loop {
        tokio::select! {
            Some(url) = received.recv() => return url,
            Ok((stream, _)) = listener.accept() => {
                tokio::spawn(serve(stream, redirect.clone(), answers.clone()));
            }
        }
    }
}

/// Answers one connection. Its answer is passed on afterwards, so that the page is sent before the command ends.
async fn serve(stream: tokio::net::TcpStream, redirect: Url, answers: mpsc::UnboundedSender<Url>) {
    let (found, mut seen) = mpsc::unbounded_channel();
    let page = axum::Router::new().fallback(move |uri: Uri| async move {
        let mut url = redirect;
        url.set_query(uri.query());
        if uri.path() != url.path() || !Login::is_answer(&url) {
            return (StatusCode::NOT_FOUND, "There is nothing here.");
        }
        let _ = found.send(url);
        (StatusCode::OK, "Alice has the answer. Close this page, and see the terminal for the outcome.")
    });
    let mut builder = hyper::server::conn::http1::Builder::new();
    let connection =
        builder.keep_alive(false).serve_connection(TokioIo::new(stream), TowerToHyperService::new(page));
    let served = tokio::spawn(connection);
    if let Some(url) = seen.recv().await {
        let _ = tokio::time::timeout(PAGE_TIMEOUT, served).await;
        let _ = answers.send(url);
    }
}

pub async fn logout(client: &Client, name: &str) -> Result<()> {
    let config = Config::load(&client.home)?;
    let addon = find(&config, name);
    match oauth::logout(&client.home, name, addon.as_ref().ok().copied()).await? {
        LoggedOut::WasNotSignedIn => {
            if addon?.remote().is_none() {
                bail!("`{name}` is not an MCP server with a `url`");
            }
            tell!("`{name}` was not signed in.");
        }
        outcome => tell!("Signed out of `{name}`. {outcome}"),
    }
    if client.is_served().await {
        client.send(RELOAD, &()).await?;
    }
    Ok(())
}
