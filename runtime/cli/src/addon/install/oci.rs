//! Registries, in the CNCF's Wasm OCI artifact layout: one `application/wasm` layer and a config.

use std::collections::BTreeMap;

use alice_agent::config::OCI;
use alice_agent::text::head;
use anyhow::{Result, anyhow, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::annotations::{
    ORG_OPENCONTAINERS_IMAGE_DESCRIPTION, ORG_OPENCONTAINERS_IMAGE_TITLE, ORG_OPENCONTAINERS_IMAGE_VERSION,
};
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest, OciManifest, WASM_LAYER_MEDIA_TYPE};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::json;
use url::Url;

use super::candidate::Candidate;
use super::memory;
use super::source::{CONNECT_TIMEOUT, READ_TIMEOUT, USER_AGENT, check_size, collect, is_loopback};

const LAYER: &str = "application/wasm";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
/// For all but a component. Registries themselves take manifests of up to 4 MiB.
const LARGEST_ANSWER: u64 = 32 << 20;
/// What Docker files its credentials for Docker Hub under.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

pub struct Registry {
    reference: Reference,
    auth: RegistryAuth,
    /// Why `auth` is anonymous, if it is.
    no_credentials: Option<String>,
}

fn parse(address: &str) -> Result<Reference> {
    let text = address.strip_prefix(OCI).unwrap_or(address);
    text.parse().map_err(|error| {
        anyhow!("{error}; a reference looks like {OCI}registry.example.com/team/weather:1.0")
    })
}

/// Whether two sources name the same tag, however they spell it.
pub fn is_same_tag(one: &str, other: &str) -> bool {
    let tag = |source: &str| parse(source.strip_prefix(OCI)?).ok();
    tag(one).is_some_and(|one| Some(one) == tag(other))
}

fn credentials(registry: &str) -> Result<RegistryAuth, String> {
    use CredentialRetrievalError::{ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured};
    match docker_credential::get_credential(if registry == "docker.io" { DOCKER_HUB } else { registry }) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        Ok(DockerCredential::IdentityToken(_)) => {
            Err("Docker has an identity token for it, and Alice needs a password or an access token".into())
        }
        Err(ConfigNotFound | NoCredentialConfigured) => Err("Docker has no credentials for it".into()),
        Err(ConfigReadError) => Err("Docker's config.json is missing or not valid".into()),
        // What a helper printed may be the credential.
        Err(HelperFailure { helper, .. }) => Err(format!("Docker's helper `{helper}` gave no credentials")),
        Err(error) => Err(format!("Docker's credentials cannot be read ({error})")),
    }
}

fn has_code(error: &OciDistributionError, codes: &[OciErrorCode]) -> bool {
    matches!(error, OciDistributionError::RegistryError { envelope, .. }
        if envelope.errors.iter().any(|error| codes.contains(&error.code)))
}

fn is_missing(error: &OciDistributionError) -> bool {
    matches!(error, OciDistributionError::ServerError { code: 404, .. })
        || has_code(
            error,
            &[OciErrorCode::ManifestUnknown, OciErrorCode::NameUnknown, OciErrorCode::NotFound],
        )
}

fn is_refusal(error: &OciDistributionError) -> bool {
    use OciDistributionError::{AuthenticationFailure, ServerError, UnauthorizedError};
    matches!(error, AuthenticationFailure(_) | UnauthorizedError { .. } | ServerError { code: 401 | 403, .. })
        || has_code(error, &[OciErrorCode::Unauthorized, OciErrorCode::Denied])
}

impl Registry {
    pub fn open(address: &str) -> Result<Self> {
        let reference = parse(address)?;
        let found = credentials(reference.registry());
        let no_credentials = found.as_ref().err().cloned();
        Ok(Self { reference, auth: found.unwrap_or(RegistryAuth::Anonymous), no_credentials })
    }

    fn client(&self) -> Result<Client> {
        let address = Url::parse(&format!("http://{}", self.reference.registry()));
        let is_local = address.is_ok_and(|url| is_loopback(&url));
        let config = ClientConfig {
            protocol: if is_local { ClientProtocol::Http } else { ClientProtocol::Https },
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(READ_TIMEOUT),
            user_agent: USER_AGENT,
            ..ClientConfig::default()
        };
        Client::try_from(config).map_err(|error| self.explain(error))
    }

    fn explain(&self, error: OciDistributionError) -> anyhow::Error {
        let (reference, registry) = (&self.reference, self.reference.registry());
        if is_refusal(&error) {
            let why = self.no_credentials.as_deref().unwrap_or("Docker's credentials were not accepted");
            return anyhow!(
                "{registry} refused access to {reference}: {why}. `docker login {registry}` stores them"
            );
        }
        if is_missing(&error) {
            return anyhow!("there is no {reference}");
        }
        anyhow!("{reference}: {}", head(&anyhow::Error::from(error).root_cause().to_string(), 500))
    }

    /// The client reads a token, a manifest or an error whole, and has no limit of its own.
    async fn bounded<T>(&self, exchange: impl Future<Output = T>) -> Result<T> {
        memory::within(LARGEST_ANSWER, exchange).await.ok_or_else(|| {
            let (registry, limit) = (self.reference.registry(), LARGEST_ANSWER >> 20);
            anyhow!("{registry} is refused: its answer takes more than the {limit} MiB that a registry's may")
        })
    }

    async fn ask<T>(&self, exchange: impl Future<Output = Result<T, OciDistributionError>>) -> Result<T> {
        self.bounded(exchange).await?.map_err(|error| self.explain(error))
    }

    pub async fn pull(&self) -> Result<Vec<u8>> {
        let (client, reference) = (self.client()?, &self.reference);
        let layers = match self.ask(client.pull_manifest(reference, &self.auth)).await?.0 {
            OciManifest::Image(manifest) => manifest.layers,
            OciManifest::ImageIndex(_) => Vec::new(),
        };
        // Artifacts from before the layout was agreed have another type for the same thing.
        let mut layers =
            layers.iter().filter(|layer| [LAYER, WASM_LAYER_MEDIA_TYPE].contains(&&*layer.media_type));
        let (Some(layer), None) = (layers.next(), layers.next()) else {
            bail!("{reference} is not a Wasm artifact, which has exactly one layer of the type {LAYER}");
        };
        let refused = |error: anyhow::Error| anyhow!("{reference} is refused: {}", error.root_cause());
        check_size(layer.size.unsigned_abs()).map_err(refused)?;
        // By its digest alone, which the stream checks, and not from any address that the layer names.
        let blob = self.ask(client.pull_blob_stream(reference, layer.digest.as_str())).await?;
        collect(blob.stream).await.map_err(refused)
    }

    /// Returns a reference to what was pushed that no later push can move.
    pub async fn push(&self, candidate: &Candidate, force: bool) -> Result<String> {
        let (client, reference) = (self.client()?, &self.reference);
        if reference.digest().is_some() {
            bail!("push to a tag, not to a digest");
        }
        let digest = format!("sha256:{}", candidate.component.digest);
        self.ask(client.auth(reference, &self.auth, RegistryOperation::Push)).await?;
        match self.bounded(client.pull_manifest(reference, &self.auth)).await? {
            Ok((OciManifest::Image(there), id))
                if there.layers.iter().any(|layer| layer.digest == digest) =>
            {
                tell!("{reference} holds these bytes already.");
                return Ok(format!("{OCI}{reference}@{id}"));
            }
            Ok(_) if !force => bail!(
                "{reference} holds other bytes, and whoever pinned those would refuse these. \
                 Push to a new tag, or move this one with --force"
            ),
            // Some registries refuse to say that a repository is new. If access is lacking, the push says so.
            Err(error) if !is_missing(&error) && !is_refusal(&error) => return Err(self.explain(error)),
            _ => {}
        }

        let config = json!({
            "created": format!("{:.0}", jiff::Timestamp::now()),
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [digest],
            "component": {"exports": candidate.exports, "imports": candidate.addon.imports},
        });
        let config = Config::new(config.to_string(), CONFIG.into(), None);
        let (name, about) = (candidate.name(), &candidate.addon.manifest);
        let file_name = BTreeMap::from([(ORG_OPENCONTAINERS_IMAGE_TITLE.into(), format!("{name}.wasm"))]);
        let layers = [ImageLayer::new(candidate.component.bytes.to_vec(), LAYER.into(), Some(file_name))];
        let annotations = BTreeMap::from([
            (ORG_OPENCONTAINERS_IMAGE_TITLE.into(), name),
            (ORG_OPENCONTAINERS_IMAGE_VERSION.into(), about.version.clone()),
            (ORG_OPENCONTAINERS_IMAGE_DESCRIPTION.into(), about.description.clone()),
        ]);
        let mut manifest = OciImageManifest::build(&layers, &config, Some(annotations));
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
        let pushed = async {
            client.push(reference, &layers, config, &self.auth, Some(manifest)).await?;
            client.fetch_manifest_digest(reference, &self.auth).await
        };
        let id = self.ask(pushed).await?;
        tell!("Pushed the component with the SHA-256 {}.", candidate.component.digest);
        Ok(format!("{OCI}{reference}@{id}"))
    }
}
