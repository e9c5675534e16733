//! Keeps `wit/schema/` in step with the document types.
//!
//! To regenerate it: `UPDATE_SCHEMAS=1 scripts/guest-cargo test -p alice-sdk --test schemas`

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use alice_sdk::documents::*;
use alice_sdk::glue::unwrap_lines;
use alice_sdk::{Value, json};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};

fn schema<T: JsonSchema>(name: &str) -> (String, String) {
    let unwrap_description = RecursiveTransform(|schema: &mut Schema| {
        if let Some(Value::String(description)) = schema.get_mut("description") {
            *description = unwrap_lines(description);
        }
    });
    let generator = SchemaSettings::draft2020_12().with_transform(unwrap_description).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.insert("title".into(), json!(name));
    (format!("{name}.json"), format!("{:#}\n", schema.as_value()))
}

fn schemas() -> BTreeMap<String, String> {
    BTreeMap::from([
        schema::<Answer>("answer"),
        schema::<Attachment>("attachment"),
        schema::<Chat>("chat"),
        schema::<Context>("context"),
        schema::<Delivery>("delivery"),
        schema::<Dispatched>("dispatched"),
        schema::<Event>("event"),
        schema::<Excerpt>("excerpt"),
        schema::<Health>("health"),
        schema::<History>("history"),
        schema::<HistoryQuery>("history-query"),
        schema::<Inbound>("inbound"),
        schema::<Job>("job"),
        schema::<Manifest>("manifest"),
        schema::<NewJob>("new-job"),
        schema::<NewSkill>("new-skill"),
        schema::<Note>("note"),
        schema::<Notification>("notification"),
        schema::<Receipt>("receipt"),
        schema::<SkillFile>("skill-file"),
        schema::<SkillSummary>("skill-summary"),
        schema::<Tool>("tool"),
        schema::<ToolOutput>("tool-output"),
        schema::<Turn>("turn"),
    ])
}

#[test]
fn the_published_schemas_match_the_types() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../wit/schema");
    let schemas = schemas();
    if env::var_os("UPDATE_SCHEMAS").is_some() {
        fs::create_dir_all(&folder).unwrap();
        schemas.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
    }
    for (name, text) in &schemas {
        let fresh = fs::read_to_string(folder.join(name)).is_ok_and(|published| published == *text);
        assert!(fresh, "wit/schema/{name} is stale. Run this test again with UPDATE_SCHEMAS=1.");
    }
    for entry in fs::read_dir(folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(schemas.contains_key(&name), "wit/schema/{name} has no type any more. Delete it.");
    }
}
