//! Components that export nothing of Alice's. Their exported functions are offered as tools.

mod docs;
mod functions;
#[cfg(test)]
mod fuzz;
mod schema;
mod server;
mod skip;
mod values;

use std::collections::HashMap;
use std::sync::Arc;

use alice_documents::{Capabilities, ToolOutput};
use serde_json::Value;
use wasmtime::Store;
use wasmtime::component::types::Type;
use wasmtime::component::{ComponentExportIndex, Instance, Val};

pub(crate) use self::functions::survey;
use self::server::Exchange;
use crate::error::{CallError, Failure};
use crate::instance::{ExportCall, ExportedFunc, Invocation, Parameters, Runner, Running, Services, State};

/// What is known of a component that has no manifest of its own.
pub struct Ordinary {
    /// The exported functions that cannot be tools, each with the reason.
    pub skipped: Vec<String>,
    /// The capabilities that its imports could use. It requests none of them, so the grants alone decide.
    pub grantable: Capabilities,
    functions: HashMap<String, Function>,
    /// Its HTTP handler, if that is its one tool.
    server: Option<ExportedFunc<Exchange, Option<Val>>>,
}

struct Function {
    export: ExportedFunc<Dynamic, Option<Val>>,
    parameters: Vec<(String, Type)>,
    returns: bool,
}

/// Arguments whose types were not known when Alice was built.
struct Dynamic {
    values: Vec<Val>,
    returns: bool,
}

impl Parameters<Option<Val>> for Dynamic {
    async fn pass(
        self,
        store: &mut Store<State>,
        instance: Instance,
        export: ComponentExportIndex,
    ) -> wasmtime::Result<Option<Val>> {
        let function = instance.get_func(&mut *store, export);
        let function = function.ok_or_else(|| wasmtime::Error::msg("the export is not a function"))?;
        let mut returned = self.returns.then_some(Val::Bool(false));
        function.call_async(store, &self.values, returned.as_mut_slice()).await?;
        Ok(returned)
    }
}

impl Ordinary {
    /// A plain preview 1 command, which can use files and nothing else.
    pub(crate) fn of_module() -> Self {
        let any = vec!["*".to_owned()];
        let grantable = Capabilities { read: any.clone(), write: any, ..Capabilities::default() };
        Self { skipped: Vec::new(), grantable, functions: HashMap::new(), server: None }
    }

    pub(crate) fn start(
        &self,
        runner: &Arc<Runner>,
        mut call: Invocation,
        services: Services,
        name: &str,
        arguments: &Value,
    ) -> Result<Running<ToolOutput>, CallError> {
        let refuse = |code, message: String| CallError::Failed(Failure::new(code, message));
        let wrong =
            |mistake: String| refuse("invalid", format!("The arguments of `{name}` are wrong: {mistake}."));
        set_home(&mut call);
        if let Some(server) = self.server.as_ref().filter(|_| name == server::TOOL) {
            let exchange =
                Exchange::new(arguments, call.limits.output).map_err(|cause| wrong(cause.to_string()))?;
            return Ok(runner.start(export_call(server, name, services, exchange), call));
        }
        let Function { export, parameters, returns } = self
            .functions
            .get(name)
            .ok_or_else(|| refuse("not-found", format!("There is no tool `{name}`.")))?;
        let values =
            values::arguments(parameters, arguments).map_err(|mistake| wrong(mistake.to_string()))?;
        Ok(runner.start(export_call(export, name, services, Dynamic { values, returns: *returns }), call))
    }
}

fn export_call<'a, P: Parameters<Option<Val>>>(
    export: &'a ExportedFunc<P, Option<Val>>,
    what: &'a str,
    services: Services,
    arguments: P,
) -> ExportCall<'a, ExportedFunc<P, Option<Val>>, ToolOutput> {
    ExportCall {
        export,
        what,
        services,
        long_lived: false,
        arguments: Box::new(|_| Ok(arguments)),
        read: output,
    }
}

/// Makes the working mount its home too, since components expand `~` with `HOME`, and Go reads `PWD`.
fn set_home(call: &mut Invocation) {
    let mut candidates = call.mounts.iter().filter(|mount| mount.granted_with.is_none());
    let Some(mount) = candidates.find(|mount| call.authority.may_read(mount)) else { return };
    for name in ["HOME", "PWD"] {
        Arc::make_mut(&mut call.variables).entry(name.into()).or_insert_with(|| format!("/{}", mount.name));
    }
}

fn output(call: &Invocation, returned: Option<Val>) -> Result<ToolOutput, CallError> {
    let text =
        |value: Option<Val>, nothing: &str| value.map_or(Ok(nothing.to_owned()), |value| text(call, value));
    let value = match returned {
        Some(Val::Result(Err(error))) => {
            let message = text(error.map(|error| *error), "The function failed, and gives no reason.")?;
            return Err(call.failed(Failure::new("failed", message)));
        }
        Some(Val::Result(Ok(value))) => value.map(|value| *value),
        other => other,
    };
    Ok(ToolOutput { text: text(value, "Done.")?, ..ToolOutput::default() })
}

/// A string as it is, and anything else as JSON.
fn text(call: &Invocation, value: Val) -> Result<String, CallError> {
    // The size is checked first, since JSON in memory is many times its text.
    let (size, limit) = (values::least_size(&value), call.limits.output);
    if size > limit {
        return Err(CallError::OutputTooLarge { size, limit });
    }
    let is_text = matches!(value, Val::String(_));
    let mut json = values::to_json(value);
    call.scrubber.scrub_json(&mut json);
    let text = match json {
        Value::String(text) if is_text => text,
        other => other.to_string(),
    };
    call.check_size(&text).map(|()| text)
}
