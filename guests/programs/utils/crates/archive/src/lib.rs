//! Command lines for the tar, zip and compression libraries.

mod codec;
mod compress;
mod destination;
mod tar_create;
mod tar_options;
mod tar_read;
mod unzip;
mod zip_create;

pub use codec::Codec;
use tar_options::Mode;

pub const COMPRESS: cli::Command =
    cli::Command { run: compress::run, failure: 1, usage: "[-cdfklnqrtv] [-1 to -9] [-S SUFFIX] [FILE...]" };

pub const TAR: cli::Command = cli::Command {
    run: |_, arguments| {
        let options = tar_options::Options::parse(arguments)?;
        match options.mode {
            Mode::Create | Mode::Append => tar_create::run(&options),
            Mode::Extract | Mode::List => tar_read::run(&options),
        }
    },
    failure: 2,
    usage: "-c|-r|-t|-x [-vzjJahkmpO] [-f ARCHIVE] [-C FOLDER] [-T LIST] [-X LIST] [--exclude=GLOB] [--exclude-vcs] \
            [--strip-components=N] [--transform=s/A/B/] [--wildcards] [--skip-old-files] [--no-recursion] [--mtime=TIME] [NAME...]",
};

pub const ZIP: cli::Command = cli::Command {
    run: zip_create::run,
    failure: 16,
    usage: "[-rqjdumyDX@] [-0 to -9] ARCHIVE [FILE...] [-x GLOB...] [-i GLOB...]",
};

pub const UNZIP: cli::Command = cli::Command {
    run: unzip::run,
    failure: 9,
    usage: "[-l | -t | -p | -c | -Z1] [-onqjC] ARCHIVE [GLOB...] [-x GLOB...] [-d FOLDER]",
};

const EXCLUDED: &str = "left out, because it is excluded from the sandbox";
