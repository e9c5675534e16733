//! `alice addon build`: turns a project into a component with its language's own toolchain.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, anyhow};

use super::LANGUAGES;
use super::language::{Language, Project};

/// Returns the component's path. A build that fails leaves the last component as it was.
pub async fn build(dir: &Path) -> Result<PathBuf> {
    let (dir, language) = find(dir)?;
    tokio::task::spawn_blocking(move || build_with(language, dir)).await?
}

/// The project's absolute path, and its language.
pub fn find(dir: &Path) -> Result<(PathBuf, &'static dyn Language)> {
    let dir = dir.canonicalize().map_err(|error| anyhow!("{} cannot be opened: {error}", dir.display()))?;
    let language = LANGUAGES.iter().find(|language| language.detect(&dir)).ok_or_else(|| {
        anyhow!(
            "{} holds no addon's project. Name the project's folder, or start one with `alice addon new`",
            dir.display()
        )
    })?;
    Ok((dir, *language))
}

fn build_with(language: &dyn Language, dir: PathBuf) -> Result<PathBuf> {
    let started = Instant::now();
    let name = dir.file_name().map_or("addon".into(), |name| name.to_string_lossy().into_owned());
    let project = Project { scratch: dir.join(".build"), dir };
    let unwritable = |error: std::io::Error| anyhow!("{} cannot be written: {error}", project.dir.display());
    std::fs::create_dir_all(&project.scratch).map_err(unwritable)?;
    std::fs::write(project.scratch.join(".gitignore"), "*\n").map_err(unwritable)?;
    // Builds of one project share the scratch folder, so they take turns.
    let turn = std::fs::File::create(project.scratch.join("lock")).map_err(unwritable)?;
    turn.lock().map_err(unwritable)?;

    tell!("Building {name} ({}).", language.name());
    let out = project.scratch.join("component.wasm");
    if out.exists() {
        std::fs::remove_file(&out).map_err(unwritable)?;
    }
    language.build(&project, &out)?;
    let size = out.metadata().map_err(|error| anyhow!("the build made no component: {error}"))?.len();
    let component = project.dir.join(format!("{name}.wasm"));
    std::fs::rename(&out, &component).map_err(unwritable)?;
    tell!("Built {} KiB in {:.1} s.", size.div_ceil(1024), started.elapsed().as_secs_f32());
    Ok(component)
}
