//! Fuzzes the edits that installing makes to `alice.toml`.

use serde_json::{Value, json};
use toml_edit::DocumentMut;

use super::pin::{Pin, erase, to_json};
use crate::fuzzer::fuzz;

const EXAMPLES: [&str; 3] = [
    "# Mine\n\n# The weather\n[addons.weather] # here\nsource = \"a.wasm\"\napproval = \"deny\"\n\
     grants.http = [\n  \"a.test\", # first\n  \"b.test\",\n]\n[addons.weather.settings]\nunit = \"C\"\n\n\
     [addons.other]\nsource = \"bundled:files\"\n",
    "[policy]\nmax_steps = 3\n[addons]\nother = { source = \"x\" }\n\
     weather = { source = \"a.wasm\", prefixed = [\"a\"], grants = { store = true }, limits.fuel = 7 }\n",
    "addons.weather.source = \"a.wasm\"\naddons.weather.secrets.key = { env = \"K\" }\n[mounts]\nw = \"w\"\n",
];
const WORDS: [&str; 8] =
    ["weather", "addons", "grants", "settings", "secrets", "http", "[addons.weather]\n", "# a\n"];

/// What the file says once it is saved and read again, and apart from that the addon's own table.
fn saved(document: &DocumentMut) -> (Value, Value) {
    let document: DocumentMut = document.to_string().parse().unwrap();
    let mut all = to_json(&document.as_table().clone().into_inline_table().into());
    let addons = all.as_object_mut().unwrap().entry("addons").or_insert(json!({}));
    let own = addons.as_object_mut().and_then(|addons| addons.remove("weather"));
    (all, own.unwrap_or_default())
}

#[test]
fn a_pin_reads_back_as_written_and_nothing_else_changes() {
    let pin: Pin = serde_json::from_value(json!({
        "source": "addons/weather.wasm",
        "sha256": "00",
        "grants": {"http": ["b.test", "c.test"], "memory": true},
        "settings": {"days": 3, "a \"b\"": {"c": [1.5]}},
    }))
    .unwrap();
    fuzz(1000, &EXAMPLES, &WORDS, |text| {
        let Ok(mut document) = text.parse::<DocumentMut>() else { return false };
        let (rest, own) = saved(&document);
        if pin.write(&mut document, "weather").is_err() {
            return false;
        }
        let (rest_after, own_after) = saved(&document);
        assert_eq!(rest_after, rest);
        assert_eq!(json!(serde_json::from_value::<Pin>(own_after.clone()).unwrap()), json!(pin));
        assert_eq!([&own_after["approval"], &own_after["limits"]], [&own["approval"], &own["limits"]]);
        true
    });
}

#[test]
fn erasing_takes_out_one_addon_alone() {
    fuzz(1000, &EXAMPLES, &WORDS, |text| {
        let Ok(mut document) = text.parse::<DocumentMut>() else { return false };
        let (rest, own) = saved(&document);
        erase(&mut document, "weather");
        assert_eq!(saved(&document), (rest, Value::Null));
        !own.is_null()
    });
}
