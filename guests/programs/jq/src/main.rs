//! `jq`: the original, whose `main` this calls.

mod local_time;

use std::ffi::{CString, c_char, c_int};
use std::{env, ptr};

unsafe extern "C" {
    fn jq_main(count: c_int, arguments: *mut *mut c_char) -> c_int;
}

fn main() {
    alice_program::start();
    let arguments = env::args().filter_map(|argument| CString::new(argument).ok());
    let mut arguments: Vec<_> = arguments.map(CString::into_raw).collect();
    let count = arguments.len() as c_int;
    arguments.push(ptr::null_mut());
    // SAFETY: these are `count` C strings and a null pointer, which live until the program ends.
    std::process::exit(unsafe { jq_main(count, arguments.as_mut_ptr()) });
}
