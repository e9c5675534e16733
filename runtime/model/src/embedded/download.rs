//! Fetches one file of a release, resuming where an earlier try stopped.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use reqwest::{Client, StatusCode, header::RANGE};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::catalog::ReleaseFile;
use crate::http::root_cause;

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("the download broke off ({0})")]
    Interrupted(String),
    #[error("the download was refused with HTTP {0}")]
    Refused(StatusCode),
    #[error("{0} did not match its checksum and was deleted")]
    Corrupt(&'static str),
    #[error("the download could not be saved ({0})")]
    Disk(#[from] io::Error),
}

impl From<reqwest::Error> for DownloadError {
    fn from(error: reqwest::Error) -> Self {
        Self::Interrupted(root_cause(&error))
    }
}

/// How much of `file` is in `folder` already.
pub fn bytes_present(folder: &Path, file: &ReleaseFile) -> u64 {
    let size = folder.join(file.name).metadata().or_else(|_| partial_path(folder, file).metadata());
    size.map_or(0, |found| found.len().min(file.bytes))
}

fn partial_path(folder: &Path, file: &ReleaseFile) -> PathBuf {
    folder.join(format!("{}.partial", file.name))
}

/// Downloads `file`, which gets its name only once it is verified. A try that makes progress uses up no retry.
pub async fn fetch(
    client: &Client,
    url: &str,
    folder: &Path,
    file: &ReleaseFile,
    retries: u32,
) -> Result<(), DownloadError> {
    let (target, partial) = (folder.join(file.name), partial_path(folder, file));
    if target.exists() {
        return Ok(());
    }
    let (mut failures, mut furthest) = (0, bytes_present(folder, file));
    while bytes_present(folder, file) < file.bytes {
        let result = append(client, url, &partial, bytes_present(folder, file), file.bytes).await;
        let reached = bytes_present(folder, file);
        failures = if reached > furthest { 0 } else { failures + 1 };
        furthest = furthest.max(reached);
        match result {
            Err(DownloadError::Interrupted(cause)) if failures <= retries => {
                tracing::warn!(cause, "resuming the model's download");
                tokio::time::sleep(Duration::from_millis(250) * (1 << failures.min(7))).await;
            }
            other => other?,
        }
    }
    let hashed = partial.clone();
    let digest = tokio::task::spawn_blocking(move || sha256(&hashed)).await.map_err(io::Error::other)??;
    if digest != file.sha256 {
        tokio::fs::remove_file(&partial).await?;
        return Err(DownloadError::Corrupt(file.name));
    }
    Ok(tokio::fs::rename(&partial, &target).await?)
}

async fn append(
    client: &Client,
    url: &str,
    path: &Path,
    mut have: u64,
    total: u64,
) -> Result<(), DownloadError> {
    let request = client.get(url);
    let request = if have > 0 { request.header(RANGE, format!("bytes={have}-")) } else { request };
    let mut response = request.send().await?;
    match response.status() {
        StatusCode::PARTIAL_CONTENT => {}
        // The server ignored the range.
        StatusCode::OK => have = 0,
        status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
            return Err(DownloadError::Interrupted(format!("HTTP {status}")));
        }
        status => return Err(DownloadError::Refused(status)),
    }
    let file = tokio::fs::File::options().create(true).append(true).open(path).await?;
    file.set_len(have).await?;
    let mut file = BufWriter::with_capacity(1 << 20, file);
    let copied = async {
        while have < total {
            let ended = || DownloadError::Interrupted("the file ended early".into());
            let chunk = response.chunk().await?.ok_or_else(ended)?;
            file.write_all(&chunk).await?;
            have += chunk.len() as u64;
        }
        Ok(())
    }
    .await;
    file.flush().await?;
    copied
}

fn sha256(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut io::BufReader::with_capacity(1 << 20, std::fs::File::open(path)?), &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}
