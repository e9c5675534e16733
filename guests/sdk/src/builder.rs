//! Builds a manifest.

use crate::Value;
use crate::documents::{Access, Capabilities, Connector, Manifest, Place, Route, Secret, Setting};

/// Starts a [`Manifest`] with the crate's name, version and description.
#[macro_export]
macro_rules! manifest {
    () => {
        $crate::Manifest::new(
            env!("CARGO_PKG_NAME"),
            env!("CARGO_PKG_VERSION"),
            env!("CARGO_PKG_DESCRIPTION"),
        )
    };
}

/// One thing to request. The fields of [`Capabilities`] say what each allows.
#[derive(Clone, Copy, Debug)]
pub enum Capability<'a> {
    Read(&'a str),
    Write(&'a str),
    Http(&'a str),
    Websocket(&'a str),
    Tool(&'a str),
    Route(&'a str),
    Store,
    Memory,
    Sessions,
    Schedule,
    Notify,
    Skills,
    Approvals,
    Owner,
}

impl Capabilities {
    fn add(&mut self, capability: Capability) {
        match capability {
            Capability::Read(mount) => self.read.push(mount.into()),
            Capability::Write(mount) => self.write.push(mount.into()),
            Capability::Http(rule) => self.http.push(rule.into()),
            Capability::Websocket(rule) => self.websocket.push(rule.into()),
            Capability::Tool(name) => self.tools.push(name.into()),
            Capability::Route(path) => self.routes.push(path.into()),
            Capability::Store => self.store = true,
            Capability::Memory => self.memory = true,
            Capability::Sessions => self.sessions = true,
            Capability::Schedule => self.schedule = true,
            Capability::Notify => self.notify = true,
            Capability::Skills => self.skills = true,
            Capability::Approvals => self.approvals = true,
            Capability::Owner => self.owner = true,
        }
    }
}

impl Manifest {
    pub fn new(name: &str, version: &str, description: &str) -> Self {
        Self {
            manifest_version: 1,
            name: name.into(),
            version: version.into(),
            description: description.into(),
            ..Self::default()
        }
    }

    pub fn request<'a>(mut self, capabilities: impl IntoIterator<Item = Capability<'a>>) -> Self {
        capabilities.into_iter().for_each(|capability| self.capabilities.add(capability));
        self
    }

    pub fn setting(mut self, setting: Setting) -> Self {
        self.settings.push(setting);
        self
    }

    pub fn secret(mut self, secret: Secret) -> Self {
        self.secrets.push(secret);
        self
    }

    pub fn connector(self, connector: Connector) -> Self {
        Self { connector: Some(connector), ..self }
    }
}

impl Setting {
    pub fn new(name: &str, description: &str) -> Self {
        Self { name: name.into(), description: description.into(), ..Self::default() }
    }

    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub fn with_default(self, value: impl Into<Value>) -> Self {
        Self { default: Some(value.into()), ..self }
    }
}

impl Secret {
    pub fn new(name: &str, description: &str) -> Self {
        Self { name: name.into(), description: description.into(), ..Self::default() }
    }

    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub fn place(mut self, place: Place) -> Self {
        self.places.push(place);
        self
    }
}

impl Place {
    pub fn header(host: &str, name: &str) -> Self {
        Self { host: host.into(), header: Some(name.into()), ..Self::default() }
    }

    pub fn path(host: &str, prefix: &str) -> Self {
        Self { host: host.into(), path: Some(prefix.into()), ..Self::default() }
    }

    pub fn query(host: &str, key: &str) -> Self {
        Self { host: host.into(), query: Some(key.into()), ..Self::default() }
    }

    pub fn json(host: &str, field: &str) -> Self {
        Self { host: host.into(), json: Some(field.into()), ..Self::default() }
    }

    pub fn prefix(self, prefix: &str) -> Self {
        Self { prefix: Some(prefix.into()), ..self }
    }
}

impl Connector {
    pub fn new(channel: &str) -> Self {
        Self { channel: Some(channel.into()), ..Self::default() }
    }

    pub fn push(self) -> Self {
        Self { push: true, ..self }
    }

    pub fn media(self) -> Self {
        Self { media: true, ..self }
    }

    pub fn private_chats(self, pattern: &str) -> Self {
        Self { private_chats: Some(pattern.into()), ..self }
    }

    /// Declares a route. Request it too, with [`Capability::Route`].
    pub fn route(mut self, path: &str, access: Access) -> Self {
        self.routes.push(Route { path: path.into(), access });
        self
    }

    /// Requests capabilities for the connector alone, in an addon that also has tools.
    pub fn request<'a>(mut self, capabilities: impl IntoIterator<Item = Capability<'a>>) -> Self {
        let own = self.capabilities.get_or_insert_default();
        capabilities.into_iter().for_each(|capability| own.add(capability));
        self
    }
}
