//! `ordinary.wasm`: a component that knows nothing of Alice, and imports only WASI.

#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "generated code")]

use exports::example::kitchen::{kinds, pots};
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, OpenFlags, PathFlags};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, OutgoingRequest, Scheme};

wit_bindgen::generate!({ path: "ordinary/world.wit" });

struct Kitchen;

#[cfg(target_family = "wasm")]
export!(Kitchen);

fn open(path: &str, how: OpenFlags, access: DescriptorFlags) -> Result<Descriptor, String> {
    let (folder, _) = get_directories().into_iter().next().ok_or("there is no folder")?;
    folder.open_at(PathFlags::empty(), path, how, access).map_err(said)
}

fn said(error: impl std::fmt::Debug) -> String {
    format!("{error:?}")
}

impl Guest for Kitchen {
    fn echo(text: String) -> String {
        text
    }

    fn divide(a: f64, b: f64) -> f64 {
        a / b
    }

    fn repeat(byte: u8, times: u32) -> Vec<u8> {
        vec![byte; times as usize]
    }

    fn load(path: String) -> Result<String, String> {
        let (bytes, _) =
            open(&path, OpenFlags::empty(), DescriptorFlags::READ)?.read(4096, 0).map_err(said)?;
        String::from_utf8(bytes).map_err(said)
    }

    fn save(path: String, content: String, then_fail: Option<bool>) -> Result<(), String> {
        let file = open(&path, OpenFlags::CREATE | OpenFlags::TRUNCATE, DescriptorFlags::WRITE)?;
        file.write(content.as_bytes(), 0).map_err(said)?;
        if then_fail == Some(true) { Err("the ink ran".to_owned()) } else { Ok(()) }
    }

    fn fetch(authority: String) -> Result<u16, String> {
        let request = OutgoingRequest::new(Fields::new());
        request.set_scheme(Some(&Scheme::Http)).map_err(said)?;
        request.set_authority(Some(&authority)).map_err(said)?;
        request.set_path_with_query(Some("/")).map_err(said)?;
        let pending = outgoing_handler::handle(request, None).map_err(said)?;
        pending.subscribe().block();
        Ok(pending.get().ok_or("no answer")?.map_err(said)?.map_err(said)?.status())
    }

    fn spin() {
        loop {
            std::hint::spin_loop();
        }
    }

    fn crash() {
        let _ = wasip2::cli::stderr::get_stderr().blocking_write_and_flush(b"the pan is on fire\n");
        std::process::abort();
    }
}

impl kinds::Guest for Kitchen {
    fn mirror(value: kinds::Everything) -> kinds::Everything {
        value
    }

    fn shift(point: kinds::Point, by: Option<i32>) -> kinds::Point {
        kinds::Point { x: point.x + by.unwrap_or(1), ..point }
    }
}

impl pots::Guest for Kitchen {
    type Pot = Kitchen;

    fn weigh(_: pots::PotBorrow<'_>) -> u32 {
        1
    }

    fn count() -> u32 {
        3
    }
}

impl pots::GuestPot for Kitchen {
    fn new() -> Self {
        Self
    }
}
