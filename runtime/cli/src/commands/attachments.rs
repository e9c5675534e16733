//! The files that go with `alice ask`, and those that come back with its answer.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use alice_agent::config::Config;
use alice_agent::text::visible_line;
use alice_agent::{Home, MAX_ATTACHMENTS};
use alice_store::{Attachment, file_name, numbered_name, plain_name};
use anyhow::{Result, anyhow, bail, ensure};
use bytes::Bytes;

use crate::operator::Client;
use crate::operator::chats::{self, TerminalFile};

#[derive(Default, clap::Args)]
pub struct Files {
    /// Send a file, which she finds in /uploads. Can be repeated
    #[arg(long = "file", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Save the files that she sends back in this folder
    #[arg(long, value_name = "FOLDER")]
    save_to: Option<PathBuf>,
}

impl Files {
    /// Reads every file before it stores any, so that a mistake leaves nothing behind.
    pub async fn upload(&self, client: &Client) -> Result<Vec<Attachment>> {
        if let Some(folder) = self.save_to.as_ref().filter(|folder| !folder.is_dir()) {
            bail!("{} is not a folder", folder.display());
        }
        if self.paths.is_empty() {
            return Ok(Vec::new());
        }
        ensure!(self.paths.len() <= MAX_ATTACHMENTS, "a message can have {MAX_ATTACHMENTS} files");
        let config = Config::load(&client.home)?;
        let files = self.paths.iter().map(|path| {
            read(path, &config).map_err(|cause| anyhow!("{} cannot be sent: {cause}", path.display()))
        });
        let mut stored = Vec::new();
        for file in files.collect::<Result<Vec<_>>>()? {
            stored.push(client.send(chats::UPLOAD, &file).await?);
        }
        Ok(stored)
    }

    /// Copies the files of a turn's reply to the folder that was asked for, if any.
    pub async fn save(&self, client: &Client, turn: &str) -> Result<()> {
        let Some(folder) = &self.save_to else { return Ok(()) };
        for file in client.send(chats::TURN, &turn.into()).await?.attachments {
            let saved = copy(&stored_at(&client.home, &file), folder, &plain_name(&file.name))
                .map_err(|error| anyhow!("{} cannot be saved in {}: {error}", file.name, folder.display()))?;
            tell!("Saved {}", visible_line(&saved.to_string_lossy()));
        }
        Ok(())
    }
}

pub fn stored_at(home: &Home, file: &Attachment) -> PathBuf {
    home.data().join("media").join(file_name(&file.id))
}

fn read(path: &Path, config: &Config) -> Result<(TerminalFile, Bytes)> {
    ensure!(!config.is_private(path), "it is one of the home's private files, which no tool may read");
    let (max, mut content) = (config.policy.max_upload.0, Vec::new());
    File::open(path)?.take(max.saturating_add(1)).read_to_end(&mut content)?;
    ensure!(content.len() as u64 <= max, "a file can have at most {max} bytes (policy.max_upload)");
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let media_type = mime_guess::from_path(path).first_or_octet_stream().essence_str().to_owned();
    Ok((TerminalFile { name, media_type }, content.into()))
}

/// Never replaces a file, since the model chose the name. It takes the first free numbered name instead.
fn copy(source: &Path, folder: &Path, name: &str) -> io::Result<PathBuf> {
    let (mut source, mut number) = (File::open(source)?, 1);
    loop {
        let path = folder.join(numbered_name(name, number));
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            created => {
                io::copy(&mut source, &mut created?).inspect_err(|_| drop(fs::remove_file(&path)))?;
                return Ok(path);
            }
        }
    }
}
