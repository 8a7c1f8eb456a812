//! Measures users' folders. The agent's shell commands write files without the server's knowledge, so a folder's size
//! can only be found by walking its tree.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{Result, RuntimeError};

/// A walk that is quicker than this is repeated for every check, so that deleting files frees quota immediately.
const MIN_WALK_DURATION_TO_CACHE: Duration = Duration::from_millis(100);
/// The size of a folder with fewer entries is never cached, because a slow walk of it usually means a busy machine.
const MIN_ENTRIES_TO_CACHE: usize = 1000;
/// A cached size is reused for this many times the walk's duration, which bounds the load that one user can cause.
const CACHE_TTL_FACTOR: u32 = 20;

/// Each folder has its own lock, so that a user's concurrent requests occupy only one blocking thread at a time.
#[derive(Default)]
pub(crate) struct FolderSizes(Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<Option<CachedSize>>>>>);

struct CachedSize {
    bytes: u64,
    expires_at: Instant,
}

#[derive(Default)]
struct Totals {
    bytes: u64,
    entries: usize,
}

impl FolderSizes {
    pub(super) async fn get(&self, folder: PathBuf) -> Result<u64> {
        let entry = self.0.lock().entry(folder.clone()).or_default().clone();
        let mut cached = entry.lock_owned().await;
        if let Some(size) = cached.as_ref().filter(|size| Instant::now() < size.expires_at) {
            return Ok(size.bytes);
        }
        let walk = tokio::task::spawn_blocking(move || {
            let started_at = Instant::now();
            let Totals { bytes, entries } = measure(folder);
            let duration = started_at.elapsed();
            let expires_at = Instant::now() + duration * CACHE_TTL_FACTOR;
            let is_costly = duration >= MIN_WALK_DURATION_TO_CACHE && entries >= MIN_ENTRIES_TO_CACHE;
            *cached = is_costly.then_some(CachedSize { bytes, expires_at });
            bytes
        });
        walk.await.map_err(|error| RuntimeError::Internal(error.to_string()))
    }
}

/// Adds up the lengths of the files, without following links. An unreadable entry counts as empty, because commands
/// delete files during the walk, and a new user has no folder yet.
fn measure(root: PathBuf) -> Totals {
    let mut totals = Totals::default();
    let mut folders = vec![root];
    while let Some(folder) = folders.pop() {
        let Ok(entries) = fs::read_dir(folder) else { continue };
        for entry in entries.flatten() {
            totals.entries += 1;
            match entry.metadata() {
                Ok(metadata) if metadata.is_dir() => folders.push(entry.path()),
                Ok(metadata) => totals.bytes = totals.bytes.saturating_add(metadata.len()),
                Err(_) => {}
            }
        }
    }
    totals
}
