//! The file tools.

mod change;
mod edit;
mod find;
mod grep;
mod output;
mod read;
mod text;
mod walk;

use alice_sdk::{Capability, export, manifest};

export! {
    manifest: manifest!().request([Capability::Read("*"), Capability::Write("*")]),
    tools: [
        read::read_file,
        find::list_files,
        find::find_files,
        grep::grep,
        change::write_file,
        edit::edit_file,
        change::move_file,
        change::delete_file,
        read::send_file,
    ],
}
