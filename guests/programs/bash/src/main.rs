//! `bash` and `sh`: bashkit's interpreter, over WASI's files and the host's programs.

mod executor;
mod file;
mod pipe;
mod process;
mod programs;
mod queue;
mod sandbox;
mod tree;

use std::env;
use std::ffi::OsString;
use std::sync::Arc;

use bashkit::{Descriptors, Launch};

use file::Output;
use sandbox::Sandbox;

fn main() {
    let path = alice_program::start();
    let sandbox = Sandbox::new();
    let mut descriptors = Descriptors::from([(0, sandbox.stdin.clone())]);
    descriptors.insert(1, Arc::new(Output::Stdout));
    descriptors.insert(2, Arc::new(Output::Stderr));
    let launch = Launch {
        path,
        arguments: env::args_os().skip(1).map(OsString::into_encoded_bytes).collect(),
        environment: env::vars().map(|(name, value)| (name, value.into_bytes())).collect(),
        directory: env::current_dir().unwrap_or_else(|_| "/".into()),
        descriptors,
        umask: file::DEFAULT_UMASK,
        nesting: 0,
        diagnostic_prefix: String::new(),
    };
    std::process::exit(executor::block_on(bashkit::run_shell(Arc::new(sandbox), launch)) & 0xff)
}
