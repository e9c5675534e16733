//! Ends the program with a plain error, also on a panic or when memory runs low. A trap would fail the caller too,
//! and would not name the file.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::{arch, panic, process};

use crate::error::Error;

/// A little under an addon's default `limits.memory`.
const MAX_MEMORY_BYTES: usize = 240 << 20;
const WASM_PAGE_BYTES: usize = 64 << 10;

/// The page or slide that is being read.
#[derive(Clone, Copy)]
pub struct Position {
    pub page: usize,
    /// Earlier pages already make a result, which can end before this one.
    pub can_end_before: bool,
}

static NAME: OnceLock<String> = OnceLock::new();

thread_local! {
    pub static POSITION: Cell<Option<Position>> = const { Cell::new(None) };
    static IS_STOPPING: Cell<bool> = const { Cell::new(false) };
}

/// `name` is what errors call the file.
pub fn install(name: String) {
    NAME.get_or_init(|| name);
    panic::set_hook(Box::new(|panic| {
        stop(&Error::damaged(panic.payload_as_str().unwrap_or("it cannot be parsed")))
    }));
}

pub fn stop(error: &Error) -> ! {
    IS_STOPPING.set(true);
    let name = NAME.get().map_or("", String::as_str);
    match POSITION.get() {
        Some(Position { page, can_end_before: true }) => {
            println!("[Cut. Read on with page={page}.]");
            process::exit(0)
        }
        Some(Position { page, .. }) => {
            eprintln!("document-text: {name}: page {page}: {error}. Other pages may be readable.");
        }
        None => eprintln!("document-text: {name}: {error}."),
    }
    let _ = io::stdout().flush();
    process::exit(if matches!(error, Error::NoDocument) { 3 } else { 1 })
}

struct LimitedAllocator;

#[global_allocator]
static ALLOCATOR: LimitedAllocator = LimitedAllocator;

fn check_room(size: usize) {
    let used = arch::wasm32::memory_size(0) * WASM_PAGE_BYTES;
    if used.saturating_add(size) > MAX_MEMORY_BYTES && !IS_STOPPING.get() {
        stop(&Error::OutOfMemory);
    }
}

// SAFETY: each call is passed to `System` unchanged, unless the program exits first.
unsafe impl GlobalAlloc for LimitedAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        check_room(layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        check_room(size);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}
