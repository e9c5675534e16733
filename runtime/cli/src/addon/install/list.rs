//! `alice addon list`.

use alice_agent::config::{Config, Grant, PluginConfig};
use alice_agent::text::{head, visible_line};
use alice_agent::{AddonState, AddonStatus, Home, Skill};
use anyhow::Result;
use serde::Serialize;

use super::{manage, show, skill};
use crate::operator::{Client, Start};
use crate::terminal::{FAINT, NOTICE, STRONG, describe_state, paint, say_json, widest};

#[derive(Serialize)]
#[serde(untagged)]
enum Listed {
    Addon {
        #[serde(flatten)]
        status: Box<AddonStatus>,
        origin: Option<String>,
    },
    /// A skill's folder, or a plugin.
    Folder {
        name: String,
        state: AddonState,
        cause: Option<String>,
        kinds: [&'static str; 1],
        description: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        version: Option<String>,
    },
}

pub async fn list(home: &Home, as_json: bool, start: Start) -> Result<()> {
    let config = Config::load(home)?;
    let addons = manage::states(Client::new(home, Some(start))?).await?.into_iter().map(|status| {
        let own = config.addons.iter().find(|own| own.name == status.name);
        Listed::Addon { origin: own.and_then(|own| own.origin.clone()), status: Box::new(status) }
    });
    let listed: Vec<_> = addons.chain(config.plugins.iter().map(plugin)).chain(skills(home)).collect();
    if as_json {
        return say_json(&listed);
    }
    let rows: Vec<_> = listed.iter().map(cells).collect();
    let widths: [usize; 5] = std::array::from_fn(|column| widest(rows.iter().map(|row| &row[column])));
    for (listed, row) in listed.iter().zip(&rows) {
        let (state, cause, grants) = match listed {
            Listed::Addon { status, .. } => (status.state, &status.cause, Grant::list(&status.granted)),
            Listed::Folder { state, cause, .. } => (*state, cause, Vec::new()),
        };
        let [name, word, about @ ..]: [_; 5] =
            std::array::from_fn(|at| format!("{:1$}", row[at], widths[at]));
        let (name, state) = (paint(STRONG, name), paint(describe_state(state).1, word));
        let grants: String = grants.iter().map(|grant| format!(" {}", show::quoted(grant))).collect();
        say!("{name}  {state}  {} {grants}", paint(FAINT, about.join("  ")));
        if let Listed::Addon { status, .. } = listed
            && !status.trusted.is_empty()
        {
            say!("  {}", paint(FAINT, visible_line(&format!("trusts {}", status.trusted.join(", ")))));
        }
        cause.iter().for_each(|cause| say!("  {}", paint(NOTICE, visible_line(cause))));
    }
    Ok(())
}

/// Its name, state, kinds, version and digest.
fn cells(listed: &Listed) -> [String; 5] {
    match listed {
        Listed::Folder { name, state, kinds, version, .. } => {
            [name, describe_state(*state).0, kinds[0], head(version.as_deref().unwrap_or_default(), 20), ""]
                .map(visible_line)
        }
        Listed::Addon { status, .. } => {
            let version = head(status.version.as_deref().unwrap_or_default(), 20);
            let digest = head(status.digest.as_deref().unwrap_or_default(), 12);
            [&status.name, describe_state(status.state).0, &status.kinds.join(","), version, digest]
                .map(visible_line)
        }
    }
}

fn plugin(plugin: &PluginConfig) -> Listed {
    let cause = plugin.problem();
    Listed::Folder {
        name: plugin.name.clone(),
        state: match (plugin.enabled, &cause) {
            (false, _) => AddonState::Disabled,
            (_, Some(_)) => AddonState::Failed,
            (_, None) => AddonState::Ready,
        },
        cause,
        kinds: ["plugin"],
        description: plugin.index.as_ref().map(|index| index.description.clone()),
        version: plugin.index.as_ref().map(|index| index.version.clone()),
    }
}

/// The `SKILL.md` folders that lie directly in `skills/`, on or off, by name.
fn skills(home: &Home) -> impl Iterator<Item = Listed> {
    let mut folders = Vec::new();
    for (subfolder, state) in [("", AddonState::Ready), (skill::DISABLED, AddonState::Disabled)] {
        let entries = std::fs::read_dir(home.skills().join(subfolder)).into_iter().flatten().flatten();
        folders.extend(entries.filter(|entry| skill::is_skill(&entry.path())).map(|entry| (entry, state)));
    }
    folders.sort_by_key(|(folder, _)| folder.file_name());
    folders.into_iter().map(|(folder, state)| {
        let opened = Skill::open(&folder.path(), 0);
        Listed::Folder {
            name: folder.file_name().to_string_lossy().into_owned(),
            state: if opened.is_ok() { state } else { AddonState::Failed },
            cause: opened.as_ref().err().map(ToString::to_string),
            kinds: ["skill"],
            version: None,
            description: opened.ok().map(|(skill, _)| skill.description),
        }
    })
}
