//! gzip, bzip2 and xz, and the commands that undo them.

use std::fs::{self, File};
use std::io::{self, BufRead, BufWriter, Write};
use std::path::Path;

use alice_program::metadata;
use anyhow::{Context, Result, bail, ensure};
use cli::Values;
use cli::files::{base_name, join, list, set_modified};
use lexopt::Arg::{Long, Short, Value};

use crate::codec::Codec;

const LIST_HEADING: &str = "         compressed        uncompressed  ratio uncompressed_name";

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Compress,
    Decompress,
    Test,
    List,
}

struct Compressor {
    codec: Codec,
    mode: Mode,
    level: Option<u32>,
    suffix: String,
    to_stdout: bool,
    keep: bool,
    force: bool,
    recursive: bool,
    stores_name: bool,
    quiet: bool,
    verbose: bool,
    has_listed: bool,
    status: u8,
}

pub fn run(name: &str, mut parser: lexopt::Parser) -> Result<u8> {
    let codec = match name {
        "bzip2" | "bunzip2" | "bzcat" => Codec::Bzip2,
        "xz" | "unxz" | "xzcat" => Codec::Xz,
        _ => Codec::Gzip,
    };
    let mut compressor = Compressor {
        codec,
        mode: if name.contains("un") || name.ends_with("cat") { Mode::Decompress } else { Mode::Compress },
        level: None,
        suffix: codec.suffixes()[0].to_owned(),
        to_stdout: name.ends_with("cat"),
        keep: false,
        force: false,
        recursive: false,
        stores_name: true,
        quiet: false,
        verbose: false,
        has_listed: false,
        status: 0,
    };
    let (mut paths, is_gzip) = (Vec::new(), codec == Codec::Gzip);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('d') | Long("decompress" | "uncompress") => compressor.mode = Mode::Decompress,
            Short('z') | Long("compress") if !is_gzip => compressor.mode = Mode::Compress,
            Short('t') | Long("test") => compressor.mode = Mode::Test,
            Short('l') | Long("list") if is_gzip => compressor.mode = Mode::List,
            Short('c') | Long("stdout" | "to-stdout") => compressor.to_stdout = true,
            Short('k') | Long("keep") => compressor.keep = true,
            Short('f') | Long("force") => compressor.force = true,
            Short('r') | Long("recursive") if is_gzip => compressor.recursive = true,
            Short('n') | Long("no-name") if is_gzip => compressor.stores_name = false,
            Short('q') | Long("quiet") => compressor.quiet = true,
            Short('v') | Long("verbose") => compressor.verbose = true,
            Short('S') | Long("suffix") => compressor.suffix = parser.text()?,
            Short(digit @ '0'..='9') if digit != '0' || codec == Codec::Xz => {
                compressor.level = digit.to_digit(10)
            }
            Long("fast") => compressor.level = Some(1),
            Long("best") => compressor.level = Some(9),
            Value(path) => paths.push(cli::string(path)),
            _ => return Err(argument.unexpected().into()),
        }
    }
    ensure!(!compressor.suffix.is_empty(), "the suffix is empty");
    if compressor.mode == Mode::List {
        ensure!(paths.len() <= 1 && !compressor.verbose, "-l is supported for one file, and without -v");
    }
    if paths.is_empty() {
        paths.push("-".into());
    }
    paths.iter().for_each(|path| compressor.operand(path));
    Ok(compressor.status)
}

impl Compressor {
    fn operand(&mut self, path: &str) {
        let with_suffix = format!("{path}{}", self.suffix);
        let adds_suffix =
            self.mode != Mode::Compress && !Path::new(path).exists() && Path::new(&with_suffix).exists();
        if let Err(error) = self.path(if adds_suffix { &with_suffix } else { path }) {
            cli::warn(error);
            self.status = 1;
        }
    }

    /// A file is left as it is, which gzip reports with the status 2.
    fn skip(&mut self, reason: String) -> Result<()> {
        if !self.quiet {
            cli::warn(reason);
        }
        if self.status == 0 {
            self.status = if self.codec == Codec::Gzip { 2 } else { 1 };
        }
        Ok(())
    }

    fn without_suffix(&self, path: &str) -> Option<String> {
        let plain = path.strip_suffix(&self.suffix).map(str::to_owned);
        plain.or_else(|| Some(format!("{}.tar", path.strip_suffix(self.codec.suffixes()[1])?)))
    }

    fn path(&mut self, path: &str) -> Result<()> {
        if path != "-" && Path::new(path).is_dir() {
            if !self.recursive {
                return self.skip(format!("{path} is a directory -- ignored"));
            }
            for (name, kind) in list(path)? {
                if kind.is_dir() || self.without_suffix(&name).is_none() == (self.mode == Mode::Compress) {
                    self.operand(&join(path, &name));
                }
            }
            for name in metadata::hidden_names(path)? {
                self.skip(format!("{}: {}", join(path, &name), crate::EXCLUDED))?;
            }
            return Ok(());
        }
        let input = cli::open(path)?;
        let result = match self.mode {
            Mode::List => self.list(path, input),
            Mode::Test => self.convert(path, input, &mut io::sink()),
            _ if self.to_stdout || path == "-" => self.convert(path, input, &mut cli::stdout()),
            _ => self.replace(path, input),
        };
        result.with_context(|| if path == "-" { "stdin" } else { path }.to_owned())
    }

    fn replace(&mut self, path: &str, input: cli::Input) -> Result<()> {
        let target = match (self.mode, self.without_suffix(path)) {
            (Mode::Compress, Some(_)) if !self.force => {
                cli::warn(format!("{path} already has {} suffix -- unchanged", self.suffix));
                return Ok(());
            }
            (Mode::Compress, _) => format!("{path}{}", self.suffix),
            (_, Some(plain)) => plain,
            (_, None) => return self.skip(format!("{path}: unknown suffix -- ignored")),
        };
        ensure!(self.force || !Path::new(path).is_symlink(), "is a symbolic link");
        if Path::new(&target).exists() && !self.force {
            return self.skip(format!("{target} already exists; not overwritten"));
        }
        // The target is replaced only once the input has proved to be whole.
        let draft = format!("{target}.part~");
        let file = File::create_new(&draft).with_context(|| draft.clone())?;
        let converted = self.convert(path, input, &mut BufWriter::with_capacity(cli::BUFFER_BYTES, file));
        converted
            .and_then(|()| Ok(fs::rename(&draft, &target)?))
            .inspect_err(|_| drop(fs::remove_file(&draft)))?;
        set_modified(&target, fs::metadata(path)?.modified()?)?;
        metadata::set_mode(&target, metadata::mode(path)? & 0o777)?;
        if !self.keep {
            fs::remove_file(path)?;
        }
        if self.verbose {
            eprintln!("{path}: {} {target}", if self.keep { "created" } else { "replaced with" });
        }
        Ok(())
    }

    fn convert(&self, path: &str, mut input: cli::Input, output: &mut dyn Write) -> Result<()> {
        if self.mode == Mode::Compress {
            let mut header = flate2::GzBuilder::new();
            if self.stores_name && path != "-" {
                let time = cli::time::seconds(fs::metadata(path)?.modified()?);
                header = header.filename(base_name(path)).mtime(time.try_into().unwrap_or(0));
            }
            self.codec
                .encode(self.level, header, output, |encoder| Ok(io::copy(&mut input, encoder).map(drop)?))?;
        } else if Codec::detect(&mut input)? == Some(self.codec) {
            io::copy(&mut self.codec.decoder(input), output)?;
        } else if self.force && self.mode == Mode::Decompress && (self.to_stdout || path == "-") {
            io::copy(&mut input, output)?;
        } else if input.fill_buf()?.is_empty() {
            bail!("unexpected end of file");
        } else {
            bail!("not in {} format", self.codec.name());
        }
        Ok(output.flush()?)
    }

    fn list(&mut self, path: &str, mut input: cli::Input) -> Result<()> {
        let mut bytes = Vec::new();
        io::copy(&mut input, &mut bytes)?;
        let mut decoder = flate2::bufread::MultiGzDecoder::new(&bytes[..]);
        let plain = io::copy(&mut decoder, &mut io::sink())?;
        let name_length =
            decoder.header().and_then(|header| header.filename()).map_or(0, |name| name.len() + 1);
        // The ratio leaves out the 18 bytes of the header and the trailer.
        let saved = plain as f64 - bytes.len().saturating_sub(18 + name_length) as f64;
        let ratio = if plain == 0 { 0.0 } else { 100.0 * saved / plain as f64 };
        if !self.quiet && !std::mem::replace(&mut self.has_listed, true) {
            println!("{LIST_HEADING}");
        }
        let name =
            self.without_suffix(path).unwrap_or_else(|| if path == "-" { "stdout" } else { path }.to_owned());
        println!("{:19} {plain:19} {ratio:5.1}% {name}", bytes.len());
        Ok(())
    }
}
