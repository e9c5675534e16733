//! The `export!` macro, which joins a guest's functions to the interfaces that the host looks for.

/// Exports an addon. Each entry is one interface, and only `manifest` is required.
///
/// | Entry | Value |
/// |---|---|
/// | `manifest` | a [`Manifest`](crate::Manifest) |
/// | `tools` | a list of [`#[tool]`](crate::tool) functions |
/// | `instructions` | a skill's Markdown |
/// | `send` | `fn(Delivery) -> Result<Receipt>` |
/// | `send_stream` | `fn(Delivery, Subscription) -> Result<Receipt>` |
/// | `run` | `fn() -> Result<()>` |
/// | `health` | `fn() -> Health` |
/// | `http` | `fn(http::server::Request) -> http::server::Response` |
#[macro_export]
macro_rules! export {
    () => {};
    (tools: [$($tool:ty),* $(,)?] $(, $($rest:tt)*)?) => {
        $crate::export!(@interface tools export_tools {
            fn list_tools() -> String {
                $crate::glue::document(|| ::std::vec![$(<$tool as $crate::ToolFunction>::describe()),*])
            }
            fn call(name: String, arguments: String) -> $crate::glue::Outcome<String> {
                $crate::glue::call(&name, &arguments, &[
                    $((<$tool as $crate::ToolFunction>::NAME, <$tool as $crate::ToolFunction>::call)),*
                ])
            }
        });
        $crate::export!($($($rest)*)?);
    };
    ($entry:ident: $value:expr $(, $($rest:tt)*)?) => {
        $crate::export!(@$entry $value);
        $crate::export!($($($rest)*)?);
    };

    (@manifest $manifest:expr) => {
        $crate::export!(@interface manifest export_manifest {
            fn describe() -> String {
                $crate::glue::document::<$crate::Manifest>(|| $manifest)
            }
        });
    };
    (@instructions $markdown:expr) => {
        $crate::export!(@interface instructions export_instructions {
            fn body() -> String {
                $crate::glue::report_panics();
                $markdown.into()
            }
        });
    };
    (@send $function:expr) => {
        $crate::export!(@interface sender export_sender {
            fn send(delivery: String) -> $crate::glue::Outcome<String> {
                $crate::glue::send(&delivery, $function)
            }
        });
    };
    (@send_stream $function:expr) => {
        $crate::export!(@interface streamer export_streamer {
            fn send_stream(target: String, reply: $crate::glue::Events) -> $crate::glue::Outcome<String> {
                $crate::glue::send_stream(&target, reply, $function)
            }
        });
    };
    (@run $function:expr) => {
        $crate::export!(@interface receiver export_receiver {
            fn run() -> $crate::glue::Outcome<()> {
                $crate::glue::attempt($function)
            }
        });
    };
    (@health $function:expr) => {
        $crate::export!(@interface health export_health {
            fn check() -> String {
                $crate::glue::document::<$crate::documents::Health>($function)
            }
        });
    };
    (@http $function:expr) => {
        #[allow(dead_code, unsafe_code)]
        const _: () = {
            use $crate::wasip2::{self as wasi, http::types};
            struct Export;
            impl wasi::exports::http::incoming_handler::Guest for Export {
                fn handle(request: types::IncomingRequest, response: types::ResponseOutparam) {
                    $crate::glue::serve(request, response, $function)
                }
            }
            #[cfg(target_family = "wasm")]
            wasi::http::proxy::export!(Export with_types_in wasi);
        };
    };

    (@interface $name:ident $export:ident { $($functions:tt)* }) => {
        #[allow(dead_code, unsafe_code)]
        const _: () = {
            use $crate::glue::worlds::$name as world;
            struct Export;
            impl world::exports::alice::addon::$name::Guest for Export {
                $($functions)*
            }
            #[cfg(target_family = "wasm")]
            world::$export!(Export with_types_in world);
        };
    };
    (@$unknown:ident $value:expr) => {
        compile_error!(concat!(
            "`", stringify!($unknown), "` cannot be exported like this. The entries are ",
            "manifest, tools: [...], instructions, send, send_stream, run, health and http."
        ));
    };
}
