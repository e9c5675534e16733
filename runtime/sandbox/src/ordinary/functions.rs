//! Goes through a component's exports once, at load, and decides which become tools.

use std::collections::HashMap;

use alice_documents::{Capabilities, Manifest, Tool};
use serde_json::Value;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{ComponentExportIndex, InstancePre};

use super::docs::{Docs, TypeDocs};
use super::schema::Schemas;
use super::skip::Skip;
use super::{Function, Ordinary, server};
use crate::error::{LoadError, shorten};
use crate::instance::{ExportedFunc, State};
use crate::manifest::check_name;
use crate::sections::Sections;

const MAX_EXPORTS: usize = 4096;
const MAX_TOOLS: usize = 256;
const MAX_REASONS: usize = 64;

/// An exported function, and the interface that it is in, such as `acme:math/sums@1.0.0`.
struct Export<'a> {
    interface: Option<&'a str>,
    name: &'a str,
    ty: ComponentFunc,
    index: Option<ComponentExportIndex>,
}

impl Export<'_> {
    fn path(&self) -> String {
        let path =
            self.interface.map_or(self.name.to_owned(), |interface| format!("{interface}#{}", self.name));
        shorten(&path, 200)
    }

    /// The name of its tool, and a longer one for when another package has an interface of the same name.
    fn tool_names(&self) -> [String; 2] {
        let Some(interface) = self.interface else { return [self.name.to_owned(), self.name.to_owned()] };
        let whole = interface.replace([':', '/', '@', '.', '+'], "_");
        [own_name(interface), &whole].map(|prefix| format!("{prefix}_{}", self.name))
    }

    fn skip_reason(&self) -> Option<Skip> {
        match (self.interface, self.name) {
            (Some(interface), _) if interface.starts_with("wasi:") => Some(Skip::WasiEntryPoint),
            // componentize-py leaves this behind.
            (Some("exports"), "init") => Some(Skip::BuildStep),
            (_, name) if name.starts_with('[') => Some(Skip::ResourceMethod),
            _ if self.ty.async_() => Some(Skip::Async),
            _ => None,
        }
    }
}

/// `sums`, of `acme:math/sums@1.0.0`.
fn own_name(interface: &str) -> &str {
    let unversioned = interface.split_once('@').map_or(interface, |(name, _)| name);
    unversioned.rsplit_once('/').map_or(unversioned, |(_, name)| name)
}

/// Makes a manifest and tools from a component's exports. The manifest's name is empty, since such a
/// component is known only by its file's name.
pub(crate) fn survey(
    instance_pre: &InstancePre<State>,
    sections: &Sections,
    imports: &[String],
    is_program: bool,
) -> Result<(Manifest, Vec<Tool>, Ordinary), LoadError> {
    let docs = Docs::read(sections);
    let (component, engine) = (instance_pre.component(), instance_pre.engine());
    let world = component.component_type();
    let outer: Vec<_> = world.exports(engine).map(|(name, export)| (name, export.ty)).collect();
    let (mut exports, mut types) = (Vec::new(), TypeDocs::default());
    // A world's own types are imports of its component.
    for (name, import) in world.imports(engine) {
        match &import.ty {
            ComponentItem::ComponentInstance(instance) => instance
                .exports(engine)
                .for_each(|(inner, item)| types.note(&item.ty, docs.of_type(Some(own_name(name)), inner))),
            item => types.note(item, docs.of_type(None, name)),
        }
    }
    for (name, item) in &outer {
        let index = component.get_export_index(None, *name);
        match item {
            ComponentItem::ComponentFunc(ty) => {
                exports.push(Export { interface: None, name, ty: ty.clone(), index })
            }
            ComponentItem::ComponentInstance(instance) => {
                for (inner, item) in instance.exports(engine) {
                    types.note(&item.ty, docs.of_type(Some(own_name(name)), inner));
                    if let ComponentItem::ComponentFunc(ty) = item.ty {
                        let index = component.get_export_index(index.as_ref(), inner);
                        exports.push(Export { interface: Some(name), name: inner, ty, index });
                    }
                }
            }
            _ => {}
        }
    }
    if exports.len() > MAX_EXPORTS {
        return Err(LoadError::Unsupported(format!("it exports more than {MAX_EXPORTS} functions")));
    }

    let mut found = Found {
        instance_pre,
        docs: &docs,
        schemas: Schemas::new(types),
        tools: Vec::new(),
        functions: HashMap::new(),
    };
    let refused = |export: &Export| found.offer(export).err().map(|why| format!("{}: {why}", export.path()));
    let mut skipped: Vec<_> = exports.iter().filter_map(refused).collect();
    if skipped.len() > MAX_REASONS {
        let more = skipped.drain(MAX_REASONS..).len();
        skipped.push(format!("and {more} more"));
    }
    let Found { mut tools, functions, .. } = found;
    // Every component that jco makes exports a handler, used or not, so it counts only where it stands alone.
    let handler =
        component.get_export_index(None, server::INTERFACE).filter(|_| tools.is_empty() && !is_program);
    let handler = handler.and_then(|interface| component.get_export_index(Some(&interface), "handle"));
    let server = handler.map(|index| ExportedFunc::dynamic(instance_pre, index));
    if server.is_some() {
        tools.push(server::tool());
        skipped.retain(|reason| !reason.starts_with("wasi:http/incoming-handler@"));
    } else if tools.is_empty() && is_program {
        skipped.clear();
    } else if tools.is_empty() {
        return Err(LoadError::NothingToOffer { skipped });
    }
    let exported_version = || {
        exports
            .iter()
            .filter(|export| export.skip_reason().is_none())
            .find_map(|export| Some(export.interface?.split_once('@')?.1))
    };
    let manifest = Manifest {
        version: shorten(sections.text("version").or_else(exported_version).unwrap_or("0.0.0"), 64),
        description: docs.of_component().unwrap_or_else(|| "An ordinary WebAssembly component.".to_owned()),
        ..Manifest::new("", "", "")
    };
    Ok((manifest, tools, Ordinary { skipped, grantable: grantable(imports), functions, server }))
}

struct Found<'a> {
    instance_pre: &'a InstancePre<State>,
    docs: &'a Docs<'a>,
    schemas: Schemas<'a>,
    tools: Vec<Tool>,
    functions: HashMap<String, Function>,
}

impl Found<'_> {
    /// Adds the export as a tool.
    fn offer(&mut self, export: &Export) -> Result<(), Skip> {
        if let Some(why) = export.skip_reason() {
            return Err(why);
        }
        if self.tools.len() == MAX_TOOLS {
            return Err(Skip::TooManyTools(MAX_TOOLS));
        }
        let index = export.index.ok_or(Skip::NotFound)?;
        let free = export.tool_names().into_iter().find(|name| !self.functions.contains_key(name));
        let name = free.ok_or(Skip::NameTaken)?;
        check_name(&name)?;
        let input_schema = self.schemas.object(export.ty.params(), &Value::Null)?;
        export.ty.results().try_for_each(|ty| self.schemas.of(&ty).map(drop))?;

        let written = self.docs.of_function(export.interface.map(own_name), export.name);
        let description = written.unwrap_or_else(|| format!("Calls the function `{}`.", export.path()));
        let function = Function {
            export: ExportedFunc::dynamic(self.instance_pre, index),
            parameters: export.ty.params().map(|(name, ty)| (name.to_owned(), ty)).collect(),
            returns: export.ty.results().len() > 0,
        };
        self.functions.insert(name.clone(), function);
        // Nothing says what it changes, so its effects are held like any mutating tool's.
        self.tools.push(Tool { name, description, input_schema, read_only: false, offered_with: Vec::new() });
        Ok(())
    }
}

fn grantable(imports: &[String]) -> Capabilities {
    let has = |interface: &str| imports.iter().any(|import| import.starts_with(interface));
    let any_with = |interface: &str| Vec::from_iter(has(interface).then(|| "*".to_owned()));
    let mounts = any_with("wasi:filesystem/preopens@");
    Capabilities {
        read: mounts.clone(),
        write: mounts,
        http: any_with("wasi:http/outgoing-handler@"),
        websocket: any_with("alice:addon/websocket@"),
        store: has("wasi:keyvalue/store@") || has("alice:addon/store@"),
        memory: has("alice:addon/memory@"),
        sessions: has("alice:addon/memory@"),
        schedule: has("alice:addon/schedule@"),
        notify: has("alice:addon/notify@"),
        skills: has("alice:addon/skills@"),
        tools: any_with("alice:addon/catalog@"),
        programs: any_with("alice:addon/programs@"),
        ..Capabilities::default()
    }
}
