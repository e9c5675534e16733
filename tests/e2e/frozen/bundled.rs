//! What a config or a caller can name in the bundled addons: settings, secrets, tools and their arguments.

use std::fs;

use alice_sandbox::{Limits, Sandbox, SandboxOptions, Slots};

use super::Surface;
use crate::support::*;

pub fn surface() -> Surface {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let sandbox = Sandbox::new(SandboxOptions {
        cache_dir: test_cache().join("compiled"),
        compiler: vec![BINARY.into(), "compile".into()],
        slots: Slots::default(),
        max_memory: Limits::default().memory,
    })
    .unwrap();
    let (folder, mut surface) = (repository().join("guests/bundled"), Surface::new());
    for file in files_under(&folder) {
        let Some(name) = file.to_str().unwrap().strip_suffix(".wasm").filter(|name| !name.contains('/'))
        else {
            continue;
        };
        let addon =
            runtime.block_on(sandbox.load(fs::read(folder.join(&file)).unwrap().into(), None)).unwrap();
        let mut promise = |what: String, is_required: bool| {
            surface.extend((!is_required).then(|| format!("{name}: {what} is optional")));
            surface.insert(format!("{name}: {what} exists"));
        };
        for setting in &addon.manifest.settings {
            promise(format!("the setting {}", setting.name), setting.required);
        }
        for secret in &addon.manifest.secrets {
            promise(format!("the secret {}", secret.name), secret.required);
        }
        for tool in &addon.tools {
            promise(format!("the tool {}", tool.name), true);
            let required = tool.input_schema["required"].as_array().cloned().unwrap_or_default();
            for argument in tool.input_schema["properties"].as_object().into_iter().flat_map(|all| all.keys())
            {
                promise(
                    format!("{}'s argument {argument}", tool.name),
                    required.iter().any(|one| one == argument),
                );
            }
        }
    }
    surface
}
