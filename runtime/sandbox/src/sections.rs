//! Checks that a file is a whole component or program before anything compiles it, and finds its custom sections.

use wasmparser::{BinaryReader, Parser, Payload};

use crate::error::LoadError;

const HEADER_BYTES: usize = 8;
const CUSTOM: u8 = 0;
/// How many custom sections are kept. Toolchains write only a handful.
const MAX_KEPT: usize = 1000;

/// The outermost custom sections, by name.
#[derive(Default)]
pub(crate) struct Sections<'a>(Vec<(&'a str, &'a [u8])>);

impl<'a> Sections<'a> {
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, LoadError> {
        let cut_short = || LoadError::Truncated { size: bytes.len() };
        match bytes {
            [] => return Err(LoadError::Empty),
            [0, b'a', b's', b'm', ..] => {}
            _ => return Err(LoadError::NotWasm),
        }
        let mut file = BinaryReader::new(bytes.get(HEADER_BYTES..).ok_or_else(cut_short)?, HEADER_BYTES);
        let mut customs = Vec::new();
        while let Ok(kind) = file.read_u8() {
            let content = file.read_var_u32().and_then(|size| file.read_bytes(size as usize));
            let content = content.map_err(|_| cut_short())?;
            let mut section = BinaryReader::new(content, 0);
            if kind == CUSTOM
                && customs.len() < MAX_KEPT
                && let Ok(name) = section.read_string()
            {
                customs.push((name, &content[section.current_position()..]));
            }
        }
        if Parser::is_core_wasm(bytes) && !exports_start(bytes) {
            return Err(LoadError::CoreModule);
        }
        Ok(Self(customs))
    }

    pub(crate) fn custom(&self, name: &str) -> Option<&'a [u8]> {
        self.0.iter().rfind(|(found, _)| *found == name).map(|(_, content)| *content)
    }

    pub(crate) fn text(&self, name: &str) -> Option<&'a str> {
        str::from_utf8(self.custom(name)?).ok().map(str::trim).filter(|text| !text.is_empty())
    }
}

fn exports_start(module: &[u8]) -> bool {
    Parser::new(0).parse_all(module).map_while(Result::ok).any(|payload| match payload {
        Payload::ExportSection(exports) => {
            exports.into_iter().flatten().any(|export| export.name == "_start")
        }
        _ => false,
    })
}
