//! The programs that the shell finds on the system, outside the toolbox. All I/O is blocking.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::programs;

/// How long a program may be reported as missing after it was installed, or as present after it was removed.
const CACHE_TTL: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct SystemPrograms {
    search_path: OsString,
    /// Whether each program was found, and when.
    cache: Mutex<HashMap<String, (bool, Instant)>>,
}

impl SystemPrograms {
    pub(super) fn new(search_path: OsString) -> Self {
        Self {
            search_path,
            cache: Mutex::default(),
        }
    }

    pub(super) fn find(&self, name: &str) -> Option<PathBuf> {
        programs::find(name, &self.search_path)
    }

    /// The result is cached, because every run looks up about a dozen programs, and each lookup searches several
    /// folders.
    pub(super) fn contains(&self, name: &str) -> bool {
        self.contains_at(name, Instant::now())
    }

    fn contains_at(&self, name: &str, now: Instant) -> bool {
        let mut cache = self.cache.lock();
        cache.retain(|_, (_, checked_at)| now - *checked_at < CACHE_TTL);
        let (is_found, _) = cache
            .entry(name.to_owned())
            .or_insert_with(|| (self.find(name).is_some(), now));
        *is_found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_program_is_found_once_the_cached_result_has_expired() {
        let folder = tempfile::tempdir().unwrap();
        let programs = SystemPrograms::new(folder.path().into());
        let start = Instant::now();
        assert!(!programs.contains_at("tool", start));

        std::os::unix::fs::symlink("/bin/sh", folder.path().join("tool")).unwrap();

        assert!(!programs.contains_at("tool", start + CACHE_TTL / 2));
        assert!(programs.contains_at("tool", start + CACHE_TTL));
    }
}
