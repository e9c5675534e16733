//! What an addon may do: what its manifest requests and the config grants.

use std::sync::Arc;

use alice_documents::Capabilities as Grants;

use crate::denial::Denial;
use crate::files::{Mount, MountAccess};
use crate::net::{Egress, NetPolicy, RuleError};
use crate::secrets::Secret;
use crate::used::Used;

const NOT_REQUESTED: &str = "the addon's manifest does not request it, so no grant can allow it";
const READ_ONLY: &str = "the tool is read-only, or was called by one that is, so no grant can allow it";

/// A capability that is simply on or off.
#[derive(Clone, Copy)]
pub(crate) enum Flag {
    Store,
    Memory,
    Sessions,
    Schedule,
    Notify,
    Skills,
    Approvals,
}

impl Flag {
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Store => "store",
            Self::Memory => "memory",
            Self::Sessions => "sessions",
            Self::Schedule => "schedule",
            Self::Notify => "notify",
            Self::Skills => "skills",
            Self::Approvals => "approvals",
        }
    }

    fn is_on(self, grants: &Grants) -> bool {
        match self {
            Self::Store => grants.store,
            Self::Memory => grants.memory,
            Self::Sessions => grants.sessions,
            Self::Schedule => grants.schedule,
            Self::Notify => grants.notify,
            Self::Skills => grants.skills,
            Self::Approvals => grants.approvals,
        }
    }
}

/// What one addon may do: the capabilities that are both requested and granted, and its secrets.
pub struct Authority {
    addon: String,
    requested: Grants,
    granted: Grants,
    pub(crate) net: Arc<NetPolicy>,
}

impl Authority {
    /// Fails if a network rule or a secret's place is malformed. `addon_name` is for denials.
    pub fn new(
        addon_name: &str,
        requested: &Grants,
        granted: &Grants,
        secrets: Vec<Secret>,
    ) -> Result<Self, RuleError> {
        Self::with_egress(addon_name, requested, granted, secrets, Egress::default(), &[])
    }

    /// `trusted` has rules for what the operator has trusted in another way than by `as trusted`.
    pub fn with_egress(
        addon_name: &str,
        requested: &Grants,
        granted: &Grants,
        secrets: Vec<Secret>,
        egress: Egress,
        trusted: &[String],
    ) -> Result<Self, RuleError> {
        let net = NetPolicy::new(addon_name, requested, granted, secrets)?;
        Ok(Self {
            net: Arc::new(net.with_egress(egress).with_trusted(trusted)),
            addon: addon_name.to_owned(),
            requested: requested.clone(),
            granted: granted.clone(),
        })
    }

    pub(crate) fn granted(&self) -> &Grants {
        &self.granted
    }

    /// The capabilities that it has used so far.
    pub fn used(&self) -> &Used {
        &self.net.used
    }

    /// Whether the addon may write to a mount, or `None` if it may not even read it.
    pub fn mount_access(&self, mount: &str) -> Option<bool> {
        (reads(&self.requested, mount) && reads(&self.granted, mount))
            .then(|| names(&self.requested.write, mount) && names(&self.granted.write, mount))
    }

    /// Whether the addon may read a mount, by its name or through the mount that it comes with.
    pub fn may_read(&self, mount: &Mount) -> bool {
        covers(&self.requested, mount) && covers(&self.granted, mount)
    }

    /// Whether it may call another addon's tool.
    pub fn allows_tool(&self, name: &str) -> bool {
        names(&self.requested.tools, name) && names(&self.granted.tools, name)
    }

    pub(crate) fn check(&self, flag: Flag, action: &str) -> Result<(), Denial> {
        let remedy = match (flag.is_on(&self.requested), flag.is_on(&self.granted)) {
            (true, true) => {
                self.used().note(flag.key());
                return Ok(());
            }
            (true, false) => self.line("add", flag.key(), "true"),
            (false, _) => NOT_REQUESTED.to_owned(),
        };
        Err(Denial::new(flag.key(), action, remedy))
    }

    pub(crate) fn check_tool(&self, name: &str) -> Result<(), Denial> {
        if self.allows_tool(name) {
            self.used().note("tools");
            return Ok(());
        }
        let remedy = self.list_remedy("tools", names(&self.requested.tools, name), &self.granted.tools, name);
        Err(Denial::new("tools", format!("call the tool {name:?}"), remedy))
    }

    pub(crate) fn requests_program(&self, name: &str) -> bool {
        names(&self.requested.programs, name)
    }

    /// Whether it may run a program that the operator added.
    pub fn allows_program(&self, name: &str) -> bool {
        self.requests_program(name) && names(&self.granted.programs, name)
    }

    pub(crate) fn check_program(&self, name: &str) -> Result<(), Denial> {
        if self.allows_program(name) {
            self.used().note("programs");
            return Ok(());
        }
        let remedy = self.list_remedy("programs", self.requests_program(name), &self.granted.programs, name);
        Err(Denial::new("programs", format!("run the program {name:?}"), remedy))
    }

    /// Whether the manifest or the grants cover a mount. A tool is not shown any other.
    pub(crate) fn mentions(&self, mount: &Mount) -> bool {
        covers(&self.requested, mount) || covers(&self.granted, mount)
    }

    /// How a call sees one of its chat's mounts.
    pub(crate) fn view(&self, mount: &Mount, read_only: bool) -> MountAccess {
        let name = &mount.name;
        if !self.may_read(mount) {
            let remedy = self.list_remedy("read", covers(&self.requested, mount), &self.granted.read, name);
            return MountAccess::Hidden { denial: Denial::new("read", format!("read /{name}"), remedy) };
        }
        let remedy = match self.mount_access(name) {
            _ if mount.granted_with.is_some() => {
                "that mount is read-only; copy the file to change it".to_owned()
            }
            _ if read_only => READ_ONLY.to_owned(),
            Some(true) if mount.writable => return MountAccess::Write,
            Some(true) => "this chat may only read that mount".to_owned(),
            Some(false) | None => {
                self.list_remedy("write", names(&self.requested.write, name), &self.granted.write, name)
            }
        };
        MountAccess::Read { write_denial: Denial::new("write", format!("write to /{name}"), remedy) }
    }

    fn list_remedy(&self, key: &str, requested: bool, granted: &[String], missing: &str) -> String {
        if !requested {
            return NOT_REQUESTED.to_owned();
        }
        let entries = granted.iter().map(String::as_str).chain([missing]);
        let entries: Vec<_> = entries.map(|entry| serde_json::Value::from(entry).to_string()).collect();
        self.line(if granted.is_empty() { "add" } else { "set" }, key, &format!("[{}]", entries.join(", ")))
    }

    fn line(&self, verb: &str, key: &str, value: &str) -> String {
        format!("{verb} grants.{key} = {value} under [addons.{}] in alice.toml", self.addon)
    }
}

pub(crate) fn read_only_denial(flag: Flag, action: &str) -> Denial {
    Denial::new(flag.key(), action, READ_ONLY)
}

fn names(list: &[String], name: &str) -> bool {
    list.iter().any(|entry| entry == name || entry == "*")
}

fn reads(grants: &Grants, mount: &str) -> bool {
    names(&grants.read, mount) || names(&grants.write, mount)
}

fn covers(grants: &Grants, mount: &Mount) -> bool {
    reads(grants, &mount.name) || mount.granted_with.as_ref().is_some_and(|other| reads(grants, other))
}
