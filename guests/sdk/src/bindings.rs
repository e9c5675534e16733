//! Generated bindings: the imports, and one world per export so that a guest exports only what it has.

#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "generated code")]

wit_bindgen::generate!({
    path: "../../wit",
    inline: "
        package alice:sdk;
        world imports {
            include alice:addon/tool-imports@1.1.0;
            include alice:addon/connector-imports@1.1.0;
        }",
    world: "alice:sdk/imports",
    generate_all,
});

pub(crate) use alice::addon as imports;

macro_rules! export_world {
    ($module:ident, $macro_name:tt, $wit:tt $(, $import:tt => $rust:path)*) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: "../../wit",
                inline: $wit,
                pub_export_macro: true,
                export_macro_name: $macro_name,
                with: { $($import: $rust),* },
                generate_all,
            });
        }
    };
}

export_world!(manifest, "export_manifest",
    "package alice:sdk; world only-manifest { export alice:addon/manifest@1.1.0; }",
    "alice:addon/types@1.1.0" => crate::bindings::imports::types);
export_world!(tools, "export_tools",
    "package alice:sdk; world only-tools { export alice:addon/tools@1.1.0; }",
    "alice:addon/types@1.1.0" => crate::bindings::imports::types);
export_world!(
    instructions,
    "export_instructions",
    "package alice:sdk; world only-instructions { export alice:addon/instructions@1.1.0; }"
);
export_world!(sender, "export_sender",
    "package alice:sdk; world only-sender { export alice:addon/sender@1.1.0; }",
    "alice:addon/types@1.1.0" => crate::bindings::imports::types);
export_world!(streamer, "export_streamer",
    "package alice:sdk; world only-streamer { export alice:addon/streamer@1.1.0; }",
    "alice:addon/types@1.1.0" => crate::bindings::imports::types,
    "alice:addon/events@1.1.0" => crate::bindings::imports::events);
export_world!(receiver, "export_receiver",
    "package alice:sdk; world only-receiver { export alice:addon/receiver@1.1.0; }",
    "alice:addon/types@1.1.0" => crate::bindings::imports::types);
export_world!(health, "export_health",
    "package alice:sdk; world only-health { export alice:addon/health@1.1.0; }",
    "alice:addon/types@1.1.0" => crate::bindings::imports::types);
