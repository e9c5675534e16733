//! What `new` and `build` need to know about a language.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::wit;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// Functions that the model can call
    Tool,
    /// Instructions, with tools that call other tools
    Skill,
    /// A chat surface
    Connector,
    /// A command in her shell
    Program,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Tool => "tool",
            Self::Skill => "skill",
            Self::Connector => "connector",
            Self::Program => "program",
        })
    }
}

/// Text files of this repository that the binary carries. Make one with `folder!`.
#[derive(Clone, Copy)]
pub struct Folder {
    /// Where they go in a project: nothing, or a path that ends in a slash.
    pub to: &'static str,
    /// Paths and contents. A path loses the suffix `.in` when it is written.
    pub files: &'static [(&'static str, &'static str)],
}

/// `folder!("guests/templates/c/tool/" => "": "README.md", "src/addon.c")`
macro_rules! folder {
    ($from:literal => $to:literal: $($name:literal),* $(,)?) => {
        $crate::addon::author::language::Folder {
            to: $to,
            files: &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../", $from, $name)))),*],
        }
    };
}
pub(super) use folder;

/// A project that is being built. The paths are absolute.
pub struct Project {
    pub dir: PathBuf,
    /// `.build/` in the project, for generated files. It exists, and is kept between builds.
    pub scratch: PathBuf,
}

pub trait Language: Sync {
    /// As `--lang` takes it.
    fn name(&self) -> &'static str;

    /// The project's own files, if there is a template of this kind. `my-addon` and `my_addon` in
    /// their paths and text become the addon's name. A later file replaces an earlier one.
    fn template(&self, kind: Kind) -> Option<Vec<Folder>>;

    /// The SDK that a project carries, with no name replaced.
    fn sdk(&self) -> Vec<Folder>;

    /// Changes a file of the SDK so that it works outside this repository.
    fn vendor(&self, _path: &str, text: &str) -> Result<String> {
        Ok(text.to_owned())
    }

    /// Names that would clash with what a project depends on.
    fn taken_names(&self) -> &'static [&'static str] {
        &[]
    }

    /// The version that the packages in `wit/deps/` are given.
    fn wasi_version(&self) -> &'static str {
        wit::WASI_VERSION
    }

    /// What `new` says to run in the project before its first build, such as `npm install`.
    fn setup_commands(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether the folder holds a project in this language.
    fn detect(&self, dir: &Path) -> bool;

    /// Writes the component to `out`, which is in the scratch folder and does not exist yet. It may
    /// block, and starts programs with [`super::toolchain::run`].
    fn build(&self, project: &Project, out: &Path) -> Result<()>;
}
