//! Each addon as the console shows it.

use alice_agent::config::{AddonConfig, AddonSource, ApprovalRule, Grant, WEB};
use alice_agent::{AddonState, AddonStatus, Result, vet, with_settings};
use alice_sandbox::Grants;
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Operator, Route};

pub const LIST: Route<(), Vec<AddonReport>> = Route::get("/api/addons");

/// An addon cannot request these. They are the owner's to give.
const GIVEN_ONLY: [&str; 2] = ["owner", "ask_hosts"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AddonReport {
    name: String,
    state: AddonState,
    cause: Option<String>,
    kinds: Vec<String>,
    version: Option<String>,
    description: Option<String>,
    digest: Option<String>,
    tools: Vec<String>,
    skipped: Vec<String>,
    trusted: Vec<String>,
    capabilities: Vec<Capability>,
    approval: ApprovalRule,
    /// Whether `policy.always_ask` makes it ask in spite of that rule.
    asks_anyway: bool,
    /// Whether its own kill switch is engaged, and not only the instance's.
    is_killed_alone: bool,
    is_always_on: bool,
    /// Whether it is a component that another version can replace.
    can_update: bool,
    /// Where an update looks.
    origin: Option<String>,
}

/// One kind of grant. Its values have the settings filled in, and a switch has none.
#[derive(Serialize)]
struct Capability {
    key: String,
    standing: Standing,
    requested: Vec<String>,
    granted: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Standing {
    Used,
    Granted,
    /// Requested, and not granted.
    Requested,
    /// Granted, and not requested.
    Idle,
}

pub async fn list(operator: Operator, (): ()) -> Result<Vec<AddonReport>> {
    let (config, statuses) = (operator.config(), operator.agent.registry.statuses(&operator.reader));
    let reports = statuses.into_iter().filter_map(|status| {
        let addon = config.addons.iter().find(|addon| addon.name == status.name)?;
        Some(report(&operator, addon, status))
    });
    Ok(join_all(reports).await)
}

async fn report(operator: &Operator, addon: &AddonConfig, status: AddonStatus) -> AddonReport {
    let mut settings = addon.settings.clone();
    let mut description = status.description.clone();
    // One that is off has to be compiled to learn its defaults, so that is done only where a rule needs one.
    let has_placeholder =
        Grant::list(&addon.grants).iter().any(|it| it.rule().and_then(vet::setting_in).is_some());
    if (status.requested.is_some() || has_placeholder)
        && let Ok(manifest) = operator.agent.registry.manifest(&addon.name).await
    {
        for (name, default) in
            manifest.settings.into_iter().filter_map(|spec| Some((spec.name, spec.default?)))
        {
            settings.entry(name).or_insert(default);
        }
        description = Some(manifest.description);
    }
    AddonReport {
        capabilities: capabilities(&status, &settings),
        asks_anyway: addon.approval == ApprovalRule::Allow && operator.config().policy.always_ask,
        is_killed_alone: status.state == AddonState::Killed && status.cause.is_some(),
        is_always_on: status.channel.as_deref() == Some(WEB),
        can_update: matches!(addon.source, AddonSource::File { .. }),
        origin: addon.origin.clone(),
        name: status.name,
        state: status.state,
        cause: status.cause,
        kinds: status.kinds,
        version: status.version,
        description,
        digest: status.digest,
        tools: status.tools,
        skipped: status.skipped,
        trusted: status.trusted,
        approval: status.approval,
    }
}

fn capabilities(status: &AddonStatus, settings: &Map<String, Value>) -> Vec<Capability> {
    let requested: Vec<_> =
        status.requested.iter().chain(&status.connector_requested).flat_map(Grant::list).collect();
    let granted = Grant::list(&status.granted);
    let mut all: Vec<Capability> = Vec::new();
    for Grant { key, .. } in requested.iter().chain(&granted) {
        if all.iter().any(|known| known.key == *key) {
            continue;
        }
        let has = |grants: &[Grant]| grants.iter().any(|grant| grant.key == *key);
        let values = |grants: &[Grant]| {
            let own = grants.iter().filter(|grant| grant.key == *key);
            let mut values: Vec<_> = own.filter_map(|grant| resolved(grant, settings)).collect();
            values.sort();
            values.dedup();
            values
        };
        let is_wanted = has(&requested) || GIVEN_ONLY.contains(&key.as_str()) || status.requested.is_none();
        let standing = match (has(&granted), is_wanted) {
            (false, _) => Standing::Requested,
            (true, false) => Standing::Idle,
            (true, true) if status.used.contains(key) => Standing::Used,
            (true, true) => Standing::Granted,
        };
        all.push(Capability {
            key: key.clone(),
            standing,
            requested: values(&requested),
            granted: values(&granted),
        });
    }
    all
}

/// A grant's value, with the address in place of a `{setting}`.
fn resolved(grant: &Grant, settings: &Map<String, Value>) -> Option<String> {
    let Some((rule, setting)) = grant.rule().and_then(|rule| Some((rule, vet::setting_in(rule)?))) else {
        return grant.value.clone();
    };
    let filled =
        with_settings(&Grants { http: vec![rule.to_owned()], ..Grants::default() }, settings).http.pop();
    filled.or_else(|| Some(format!("nothing until {setting} is set")))
}
