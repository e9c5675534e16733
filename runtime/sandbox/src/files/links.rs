//! Making links, which only `/tmp` and `/home/alice` allow.
//!
//! A link in a mount would outlive the call, and programs outside the sandbox would follow it to excluded files.

use std::path::Path;

use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::disk::Kind;
use super::edit::Editor;
use super::location::MountPath;
use super::overlay::{Id, Staged};
use super::view::{Outcome, check_syntax};

/// Makes a symbolic link, which must point inside its scratch folder.
pub(super) fn make_symlink(editor: &mut Editor, base: &Id, path: &str, target: &str) -> Outcome<()> {
    check_syntax(target)?;
    let place = free_place(editor, base, path)?;
    let target = match Path::new(target).strip_prefix(format!("/{}", editor.scope.mount.name)) {
        Ok(inside) => Some(format!("/{}", inside.display())),
        Err(_) => (!target.starts_with('/')).then(|| target.to_owned()),
    };
    let target = target.filter(|target| editor.scope.is_scratch && stays_inside(target, &place));
    let target = target.ok_or_else(|| editor.scope.deny_link(path))?;
    editor.check_byte_quota(0, target.len() as u64)?;
    let link = editor.create(&place, Kind::Link)?;
    editor.write(&link.id, None, target.as_bytes())
}

/// Gives a file or symbolic link another name in the same scratch folder.
pub(super) fn make_hard_link(old: &MountPath, follow: bool, new: &MountPath) -> Outcome<()> {
    // wasi-libc's `linkat` sends the new path twice, so "no such file" would be about a file that is there.
    if (&old.scope.mount.name, &old.base, &old.path) == (&new.scope.mount.name, &new.base, &new.path) {
        return new.edit(|editor, base, path| {
            free_place(editor, base, path)?;
            Err(editor.scope.deny_link(path))
        });
    }
    let found = old.edit(|editor, base, path| editor.view().find(base, path, follow))?;
    new.edit(|editor, base, path| {
        let (place, scope) = (free_place(editor, base, path)?, editor.scope);
        match found.kind {
            Kind::Folder | Kind::Special => return Err(ErrorCode::NotPermitted),
            _ if !scope.is_scratch => return Err(scope.deny_link(path)),
            _ if old.scope.mount.name != scope.mount.name => return Err(ErrorCode::CrossDevice),
            Kind::Link
                if !editor.view().link_target(&found.id)?.is_some_and(|to| stays_inside(&to, &place)) =>
            {
                return Err(scope.deny_link(path));
            }
            Kind::Link | Kind::File => {}
        }
        scope.check_not_excluded(&place)?;
        editor.check_file_quota(editor.tree.changed_paths() + 1)?;
        // Another program may have deleted it since it was found.
        let node = editor.tree.nodes.get_mut(&found.id).filter(|node| node.path.is_some());
        node.ok_or(ErrorCode::NoEntry)?.other_names += 1;
        scope.note_change(&place);
        editor.tree.date_parent(&place, scope.client.now());
        editor.tree.staged.insert(place, Staged { now: Some(found.id), ..Staged::default() });
        scope.layer.advance();
        Ok(())
    })
}

/// Where a new link goes.
fn free_place(editor: &Editor, base: &Id, path: &str) -> Outcome<String> {
    let target = editor.view().resolve(base, path, false)?;
    match target.existing() {
        Ok(_) => Err(ErrorCode::Exist),
        Err(ErrorCode::NoEntry) if !target.wants_folder => Ok(target.path),
        Err(error) => Err(error),
    }
}

/// Whether a link at `path` points into its mount. Other programs would follow it out.
pub(super) fn stays_inside(target: &str, path: &str) -> bool {
    let names: Vec<_> = target.split('/').filter(|name| *name != ".").collect();
    let climbs = names.iter().take_while(|name| **name == "..").count();
    climbs <= path.matches('/').count() && !names[climbs..].contains(&"..")
}
