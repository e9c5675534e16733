//! The commands. Each takes its arguments, writes its output and returns its exit status.

mod blame;
mod diff;
mod files;
mod log;
mod references;
mod revisions;
mod status;

use crate::Output;
use crate::args::Args;
use crate::error::Result;
use crate::repo::Repo;

type Command = fn(&Repo, Args, &mut Output) -> Result<u8>;

pub const COMMANDS: [(&str, Command); 17] = [
    ("status", status::status),
    ("diff", diff::diff),
    ("log", log::log),
    ("show", log::show),
    ("blame", blame::blame),
    ("ls-files", files::ls_files),
    ("branch", references::branch),
    ("cat-file", files::cat_file),
    ("check-ignore", files::check_ignore),
    ("describe", references::describe),
    ("ls-tree", files::ls_tree),
    ("merge-base", revisions::merge_base),
    ("rev-list", revisions::rev_list),
    ("rev-parse", revisions::rev_parse),
    ("shortlog", revisions::shortlog),
    ("symbolic-ref", references::symbolic_ref),
    ("tag", references::tag),
];
