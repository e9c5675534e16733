//! The files in a program's `/dev`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use wasmtime_wasi::cli::WasiCliCtxView;
use wasmtime_wasi::p2::bindings::cli::stderr::Host as _;
use wasmtime_wasi::p2::bindings::cli::stdin::Host as _;
use wasmtime_wasi::p2::bindings::cli::stdout::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, ErrorCode};
use wasmtime_wasi::p2::pipe::{ClosedInputStream, SinkOutputStream};
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, FsError, FsResult, InputStream, Pollable, StreamResult,
};

use super::client::Client;
use super::view::{CHUNK, Outcome};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Device {
    Null,
    Stderr,
    Stdin,
    Stdout,
    Urandom,
    Zero,
}

impl Device {
    pub const ALL: [Self; 6] =
        [Self::Null, Self::Stderr, Self::Stdin, Self::Stdout, Self::Urandom, Self::Zero];

    pub fn path(self) -> &'static str {
        match self {
            Self::Null => "dev/null",
            Self::Stderr => "dev/stderr",
            Self::Stdin => "dev/stdin",
            Self::Stdout => "dev/stdout",
            Self::Urandom => "dev/urandom",
            Self::Zero => "dev/zero",
        }
    }

    /// Up to a `CHUNK` of its bytes. A standard stream cannot be read at an offset.
    fn read(self, length: usize, client: &Client) -> Outcome<Vec<u8>> {
        let mut bytes = vec![0; length.min(CHUNK)];
        match self {
            Self::Null => bytes.clear(),
            Self::Urandom => client.fill_random(&mut bytes),
            Self::Zero => {}
            Self::Stdin | Self::Stdout | Self::Stderr => return Err(ErrorCode::InvalidSeek),
        }
        Ok(bytes)
    }
}

#[derive(Clone)]
pub(super) struct OpenDevice {
    pub device: Device,
    pub flags: DescriptorFlags,
    /// How much of standard input has been read through it.
    position: Arc<AtomicU64>,
}

impl OpenDevice {
    pub fn new(device: Device, flags: DescriptorFlags) -> Self {
        Self { device, flags, position: Arc::default() }
    }

    pub fn read(&self, length: u64, client: &Client) -> Outcome<Vec<u8>> {
        self.opened_for(DescriptorFlags::READ)?.read(length.try_into().unwrap_or(CHUNK), client)
    }

    /// Accepts a write at an offset, and discards it.
    pub fn write(&self) -> Outcome<()> {
        match self.opened_for(DescriptorFlags::WRITE)? {
            Device::Null | Device::Urandom | Device::Zero => Ok(()),
            Device::Stdin | Device::Stdout | Device::Stderr => Err(ErrorCode::InvalidSeek),
        }
    }

    pub fn reader(
        &self,
        offset: u64,
        client: Arc<Client>,
        mut cli: WasiCliCtxView,
    ) -> FsResult<DynInputStream> {
        Ok(match self.opened_for(DescriptorFlags::READ)? {
            Device::Null => Box::new(ClosedInputStream),
            device @ (Device::Urandom | Device::Zero) => Box::new(Endless(device, client)),
            // A guest seeks by itself and then asks for a new stream, so this is where a seek can fail.
            Device::Stdin if offset != self.position.load(Ordering::Relaxed) => {
                return Err(ErrorCode::InvalidSeek.into());
            }
            Device::Stdin => {
                let stream = cli.get_stdin().map_err(FsError::trap)?;
                Box::new(Counted { stream: cli.table.delete(stream)?, count: self.position.clone() })
            }
            Device::Stdout | Device::Stderr => return Err(ErrorCode::BadDescriptor.into()),
        })
    }

    pub fn writer(&self, mut cli: WasiCliCtxView) -> FsResult<DynOutputStream> {
        let stream = match self.opened_for(DescriptorFlags::WRITE)? {
            Device::Null | Device::Urandom | Device::Zero => return Ok(Box::new(SinkOutputStream)),
            Device::Stdin => return Err(ErrorCode::BadDescriptor.into()),
            Device::Stdout => cli.get_stdout(),
            Device::Stderr => cli.get_stderr(),
        };
        Ok(cli.table.delete(stream.map_err(FsError::trap)?)?)
    }

    fn opened_for(&self, access: DescriptorFlags) -> Outcome<Device> {
        if self.flags.contains(access) { Ok(self.device) } else { Err(ErrorCode::BadDescriptor) }
    }
}

struct Endless(Device, Arc<Client>);

#[async_trait]
impl Pollable for Endless {
    async fn ready(&mut self) {}
}

impl InputStream for Endless {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        Ok(self.0.read(size, &self.1).map_err(super::streams::failed)?.into())
    }
}

struct Counted {
    stream: DynInputStream,
    count: Arc<AtomicU64>,
}

#[async_trait]
impl Pollable for Counted {
    async fn ready(&mut self) {
        self.stream.ready().await;
    }
}

impl InputStream for Counted {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let bytes = self.stream.read(size)?;
        self.count.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        Ok(bytes)
    }
}
