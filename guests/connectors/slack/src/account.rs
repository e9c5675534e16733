//! Who she is on Slack, and what her token lacks.

use alice_sdk::documents::Health;
use alice_sdk::{Failure, Result, Value, json, store};
use chat_kit::download::{self, Meanwhile};
use chat_kit::{SendError, SendResult, limit};

use crate::api::{self, Api, MISSING_SCOPE, REQUEST_TIMEOUT};

const METHOD: &str = "auth.test";
const PROBLEM: &str = "problem";
/// Without these she cannot hear or answer. Slack reports no error for events that it withholds.
const REQUIRED_SCOPES: [&str; 3] = ["chat:write", "im:history", "app_mentions:read"];

#[derive(Clone)]
pub struct Account {
    pub user: String,
    bot: Option<String>,
    /// `None` if Slack did not list them.
    scopes: Option<String>,
}

impl Account {
    /// Checks the bot's token, and replaces what health says about it.
    pub fn fetch(api: &Api, meanwhile: Meanwhile) -> Result<Self> {
        let (scopes, answer) = limit::patiently(REQUEST_TIMEOUT, meanwhile, |meanwhile| {
            let response = download::send(api.request(METHOD, &json!({}))?, meanwhile)?;
            Ok((response.headers.get("x-oauth-scopes").map(String::from), api::read(METHOD, response)?))
        })?;
        // The method also accepts an app's token, which has no user, and a person's, which has scopes and no bot.
        let bot = answer["bot_id"].as_str().map(String::from);
        let Some(user) = answer["user_id"].as_str().filter(|_| bot.is_some() || scopes.is_none()) else {
            return Err(Failure::rejected(api::bad_token(METHOD, "not_allowed_token_type")));
        };
        let account = Self { user: user.into(), bot, scopes };
        let missing: Vec<_> = REQUIRED_SCOPES.into_iter().filter(|scope| account.lacks(scope)).collect();
        if !missing.is_empty() {
            store::set_json(PROBLEM, &api::missing_scope(&missing.join(", ")))?;
        } else if has_problem()? {
            store::delete(PROBLEM)?;
        }
        Ok(account)
    }

    pub fn lacks(&self, scope: &str) -> bool {
        self.scopes.as_ref().is_some_and(|scopes| scopes.split(',').all(|granted| granted.trim() != scope))
    }

    pub fn wrote(&self, message: &Value) -> bool {
        message["user"] == self.user || self.bot.as_ref().is_some_and(|bot| message["bot_id"] == *bot)
    }
}

/// Puts a refused token or a missing scope in health. The message can go once the operator has mended it.
pub fn report<T>(result: SendResult<T>) -> SendResult<T> {
    match result {
        Err(SendError::BadToken(message) | SendError::Refused { status: MISSING_SCOPE, message }) => {
            store::set_json(PROBLEM, &message)?;
            Err(SendError::BadToken(message))
        }
        other => other,
    }
}

pub fn has_problem() -> Result<bool> {
    Ok(store::get(PROBLEM)?.is_some())
}

pub fn health() -> Result<Health> {
    Ok(store::get_json::<String>(PROBLEM)?.map_or_else(Health::ok, Health::failing))
}
