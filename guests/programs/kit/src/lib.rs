//! What the bundled programs need beyond WASI: the working folder, file modes and child processes.

pub mod metadata;
pub mod process;

use std::io::{self, ErrorKind};

pub use bindings::alice::addon as wit;

mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        inline: "
            package alice:program;
            world imports {
                import wasi:cli/environment@0.2.12;
                import alice:addon/programs@1.1.0;
                import alice:addon/metadata@1.1.0;
                import alice:addon/catalog@1.1.0;
            }
            package wasi:cli@0.2.12 {
                interface environment { initial-cwd: func() -> option<string>; }
            }",
        world: "alice:program/imports",
        generate_all,
    });
}

/// Enters the working folder, and returns the name that the program was started by. Call it first in `main`.
pub fn start() -> String {
    unsafe extern "C" {
        static mut __wasilibc_cwd: *mut std::ffi::c_char;
    }
    // As on Unix, a program still runs in a folder that is gone or closed to it. wasi-libc would stay at `/`, where
    // `find . -delete` reaches every mount.
    if let Some(folder) = bindings::wasi::cli::environment::initial_cwd()
        && std::env::set_current_dir(&folder).is_err()
        && let Ok(folder) = std::ffi::CString::new(folder)
    {
        // SAFETY: there is one thread, the string is never freed, and libc frees only a path of its own.
        unsafe { __wasilibc_cwd = folder.into_raw() };
    }
    std::env::args().next().unwrap_or_default()
}

impl From<wit::types::Failure> for io::Error {
    fn from(failure: wit::types::Failure) -> Self {
        let kind = match failure.code.as_str() {
            "not-found" => ErrorKind::NotFound,
            "denied" => ErrorKind::PermissionDenied,
            "invalid" => ErrorKind::InvalidInput,
            _ => ErrorKind::Other,
        };
        Self::new(kind, failure.message)
    }
}

fn absolute(path: &std::path::Path) -> io::Result<String> {
    Ok(std::path::absolute(path)?.to_string_lossy().into_owned())
}
