//! `alice init`: writes a home, and in a terminal lets the owner choose its model.

use alice_agent::Home;
use alice_agent::config::Config;
use alice_agent::text::visible_line;
use alice_model::{Provider, Request};
use anyhow::{Result, anyhow, bail};

use crate::home;
use crate::home::model_choice::ModelChoice;
use crate::terminal::{self, BAD, GOOD, paint, read_secret};

const MENU: &str = "Which model should she think with?
  1  The starter model: small, runs here, needs no account
  2  Anthropic, with your key
  3  OpenAI, with your key
  4  Another OpenAI-compatible server, such as Ollama, llama.cpp or OpenRouter";
const OLLAMA: &str = "http://127.0.0.1:11434/v1";

pub async fn init(home: &Home, alpha: bool) -> Result<()> {
    if home.config_file().exists() {
        bail!("{} is a home already, and was left as it is", home.path().display());
    }
    home::fill(home, alpha)?;
    if !alpha && terminal::is_interactive() && ModelChoice::overridden_by().is_none() {
        // Reading the key takes Ctrl-C over for good, so every question must listen for it.
        let chosen = tokio::select! {
            biased;
            chosen = choose_model(home) => chosen,
            _ = tokio::signal::ctrl_c() => Err(anyhow!("no model was chosen")),
        };
        if let Err(error) = chosen {
            tell!("\nShe keeps the starter model: {error}.");
        }
    }
    say!("{}", home.path().display());
    tell!("Start her with: alice run --home {}", home::shell_word(&home.path().to_string_lossy()));
    Ok(())
}

/// Gives `None` for an empty answer.
async fn ask(question: &str) -> Result<Option<String>> {
    let typed = terminal::ask(question).await.ok_or_else(|| anyhow!("no model was chosen"))?;
    Ok(Some(typed).filter(|typed| !typed.is_empty()))
}

async fn choose_model(home: &Home) -> Result<()> {
    let config = Config::load(home)?;
    // The addons' own tools are left out, since nobody should wait here while they compile.
    let preamble = Request { system: config.soul, ..Request::default() };
    loop {
        tell!("{MENU}");
        let (provider, base_url) = match ask("Choose [1]:").await?.as_deref() {
            None | Some("1") => return Ok(()),
            Some("2") => (Provider::Anthropic, None),
            Some("3") => (Provider::Openai, None),
            Some("4") => {
                (Provider::Openai, ask(&format!("Its address [{OLLAMA}]:")).await?.or(Some(OLLAMA.into())))
            }
            Some(_) => continue,
        };
        let name = ask("The model's name:").await?;
        let key =
            read_secret(if base_url.is_some() { "its key, if it needs one" } else { "your key" }).await?;
        let choice = ModelChoice {
            provider,
            name,
            base_url,
            api_key: Some(key).filter(|key| !key.is_empty()),
            ..ModelChoice::default()
        };
        tell!("Testing it...");
        match choice.test(home, preamble.clone()).await {
            Ok(reply) => {
                tell!("{} It said: {}", paint(GOOD, "It works."), visible_line(&reply));
                return choice.save(home).map(drop);
            }
            Err(error) => {
                tell!("{} {}\n", paint(BAD, "That did not work:"), visible_line(&error.to_string()))
            }
        }
    }
}
