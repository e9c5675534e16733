//! Push and pull, against the real `docker-registry` on loopback.

use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const PASSWORD: &str = "not-a-real-password";
/// From `htpasswd -Bbn -C 4 ada not-a-real-password`.
const HTPASSWD: &str = "ada:$2y$04$S3ULi.2WO6M7utu5u/sfpehsKCdCorJPEIOg1dlvTOVtxzWDe/Z3K";

struct Registry {
    child: Child,
    folder: tempfile::TempDir,
    address: String,
}

impl Registry {
    fn start(with_password: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        let mut config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": path("storage")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        if with_password {
            fs::write(path("htpasswd"), HTPASSWD).unwrap();
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": path("htpasswd")}});
        }
        fs::write(path("config.yml"), config.to_string()).unwrap();
        let unpacked = test_cache().join("registry/usr/bin/docker-registry");
        let mut command = Command::new(if unpacked.exists() { unpacked } else { "docker-registry".into() });
        command
            .arg("serve")
            .arg(path("config.yml"))
            .stdout(Stdio::null())
            .stderr(fs::File::create(path("log")).unwrap());
        let child = command.spawn().expect("run scripts/test-registry first");
        let mut registry = Self { child, folder, address: String::new() };
        registry.address = eventually("the registry listens", || {
            let log = fs::read_to_string(registry.folder.path().join("log")).ok()?;
            Some(log.split_once("listening on ")?.1.split_once('"')?.0.to_owned())
        });
        registry
    }

    fn tag(&self, tag: &str) -> String {
        format!("oci://{}/ada/weather:{tag}", self.address)
    }

    fn get(&self, path: &str) -> Value {
        let http = http::Http::new(&format!("http://{}/v2/ada/weather/", self.address), None);
        http.exchange(
            http.request("GET", path).header("accept", "application/vnd.oci.image.manifest.v1+json"),
        )
        .ok()
    }

    fn password(&self, password: &str) -> Value {
        json!({"auths": {&self.address: {"auth": BASE64_STANDARD.encode(format!("ada:{password}"))}}})
    }
}

/// Gives `alice` a Docker config of her own, as `docker login` would write it.
fn log_in(alice: &mut Alice, config: Value) {
    let folder = alice.folder.path().join(".docker");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("config.json"), config.to_string()).unwrap();
    alice.env.push(("DOCKER_CONFIG".into(), folder.display().to_string()));
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn what_is_pushed_has_the_standard_layout_and_is_pulled_by_tag_or_digest() {
    let (registry, author, alice) = (Registry::start(false), small_home(), small_home());
    let digest = format!("sha256:{}", Tiny::new("1.0").save(&author));
    let exact = addon(&author, &format!("push weather.wasm {}", registry.tag("1.0"))).ok();
    assert_eq!(addon(&author, &format!("push weather.wasm {}", registry.tag("1.0"))).ok(), exact);

    let manifest = registry.get("manifests/1.0");
    assert_eq!(manifest["mediaType"], "application/vnd.oci.image.manifest.v1+json");
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    let [layer] = &manifest["layers"].as_array().unwrap()[..] else { panic!("{manifest}") };
    assert_eq!((&layer["mediaType"], &layer["digest"]), (&json!("application/wasm"), &json!(digest)));
    let config = registry.get(&format!("blobs/{}", manifest["config"]["digest"].as_str().unwrap()));
    assert_eq!(
        json!([config["architecture"], config["os"], config["layerDigests"]]),
        json!(["wasm", "wasip2", [digest]])
    );
    assert_has(&config["component"]["exports"], "alice:addon/tools@1.0.0");

    assert_has(addon(&alice, &format!("inspect {}", exact.trim())).ok(), "weather 1.0");
    assert_refused(&alice, &format!("add {} --yes", registry.tag("9.9")), "there is no ");
    addon(&alice, &format!("add {} --yes", registry.tag("1.0"))).ok();
    assert_has(alice.read("alice.toml"), &format!("source = \"{}\"", registry.tag("1.0")));
    Tiny::new("2.0").save(&author);
    addon(&author, &format!("push weather.wasm {}", registry.tag("2.0"))).ok();
    addon(&alice, &format!("update weather {} --yes", registry.tag("2.0"))).ok();

    let gone = format!("update weather {} --yes", registry.tag("3.0"));
    drop(registry);
    assert_eq!(forecast(&alice), "2.0");
    assert_refused(&alice, &gone, "refused");
    addon(&alice, "rollback weather").ok();
    assert_eq!(forecast(&alice), "1.0");
}

#[test]
fn changed_bytes_under_the_same_tag_are_refused() {
    let (registry, author, alice) = (Registry::start(false), small_home(), small_home());
    let (tag, first) = (registry.tag("1.0"), Tiny::new("1.0").save(&author));
    addon(&author, &format!("push weather.wasm {tag}")).ok();
    addon(&alice, &format!("add {tag} --yes")).ok();
    // A home that has the pin but not the file pulls it by itself.
    fs::remove_dir_all(alice.path("addons")).unwrap();
    assert_eq!(forecast(&alice), "1.0");

    let second = Tiny::new("1.0 again").save(&author);
    assert_refused(&author, &format!("push weather.wasm {tag}"), "holds other bytes");
    addon(&author, &format!("push weather.wasm {tag} --force")).ok();
    for line in ["update weather --yes".to_owned(), format!("update weather {tag} --yes")] {
        assert_refused(&alice, &line, "the bytes under this tag have changed");
    }
    assert_eq!(forecast(&alice), "1.0");
    fs::remove_dir_all(alice.path("addons")).unwrap();
    assert_has(&listed(&alice, "weather")["cause"], &format!("its SHA-256 is {second}, not {first}"));
    assert!(!alice.path("addons").exists());
    addon(&alice, &format!("update weather --yes --sha256 {second}")).ok();
    assert_eq!(forecast(&alice), "1.0 again");

    let blob = format!("storage/docker/registry/v2/blobs/sha256/{}/{second}/data", &second[..2]);
    fs::write(registry.folder.path().join(blob), Tiny::new("1.0 other").bytes()).unwrap();
    assert_refused(&alice, &format!("add {tag} --name damaged --yes"), "digest");
}

#[test]
fn commands_use_dockers_credentials_and_the_daemon_does_not() {
    let (registry, mut alice) = (Registry::start(true), small_home());
    let tag = registry.tag("1.0");
    let push = format!("push weather.wasm {tag}");
    Tiny::new("1.0").save(&alice);
    assert_refused(&alice, &push, &format!("docker login {}", registry.address));
    log_in(&mut alice, registry.password("wrong"));
    assert_refused(&alice, &push, "were not accepted");
    log_in(&mut alice, registry.password(PASSWORD));
    addon(&alice, &push).ok();
    assert_refused(&small_home(), &format!("add {tag} --yes"), "docker login");
    addon(&alice, &format!("add {tag} --yes")).ok();
    assert_eq!(forecast(&alice), "1.0");

    fs::remove_dir_all(alice.path("addons")).unwrap();
    assert_has(&listed(&alice, "weather")["cause"], "refused access");
    // This time the password comes from a credential helper.
    let helper = alice.folder.path().join("docker-credential-test");
    let answer = json!({"Username": "ada", "Secret": PASSWORD});
    fs::write(&helper, format!("#!/bin/sh\nread -r server\necho '{answer}'\n")).unwrap();
    fs::set_permissions(helper, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    alice.env.push(("PATH".into(), alice.folder.path().display().to_string()));
    log_in(&mut alice, json!({"credsStore": "test"}));
    addon(&alice, "update weather --yes").ok();
    assert_eq!(forecast(&alice), "1.0");
    assert!(!alice.read("alice.toml").contains(PASSWORD) && alice.files_holding(PASSWORD).is_empty());
}

#[test]
fn the_limit_on_a_registrys_answers_does_not_count_the_component() {
    let (registry, alice) = (Registry::start(false), small_home());
    // A nameless custom section of 40 MiB.
    let mut bytes = [Tiny::new("1.0").bytes(), vec![0, 0x80, 0x80, 0x80, 20]].concat();
    bytes.resize(bytes.len() + (40 << 20), 0);
    fs::write(alice.folder.path().join("large.wasm"), &bytes).unwrap();
    addon(&alice, &format!("push large.wasm {}", registry.tag("1.0"))).ok();
    addon(&alice, &format!("add {} --yes", registry.tag("1.0"))).ok();
    assert_has(alice.read("alice.toml"), &sha256(bytes));
}
