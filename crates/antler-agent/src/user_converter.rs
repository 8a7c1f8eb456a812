//! Lets each user convert one document and one web page at a time, so that no user can occupy all of the converter's
//! processes.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use antler_config::AppConfig;
use antler_convert::{ConversionError, Converter, Page, PdfPage};
use tokio::io::AsyncRead;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::Instant;
use url::Url;

/// The converter, and the locks of the users who are using it.
pub(crate) struct SharedConverter {
    converter: Arc<Converter>,
    users: parking_lot::Mutex<HashMap<PathBuf, Arc<UserLocks>>>,
}

#[derive(Default)]
struct UserLocks {
    documents: Mutex<()>,
    web_pages: Mutex<()>,
}

#[derive(Clone)]
pub(crate) struct UserConverter {
    converter: Arc<Converter>,
    /// Without authentication there is only one user, who needs no lock.
    locks: Option<Arc<UserLocks>>,
}

impl SharedConverter {
    pub(crate) fn new(converter: Converter) -> Self {
        Self {
            converter: Arc::new(converter),
            users: parking_lot::Mutex::default(),
        }
    }

    /// The converter for the user whose configuration this is.
    pub(crate) fn for_user(&self, config: &AppConfig) -> UserConverter {
        let locks = config.auth.is_some().then(|| {
            let mut users = self.users.lock();
            // Locks that only this map refers to are no longer in use.
            users.retain(|_, locks| Arc::strong_count(locks) > 1);
            users.entry(config.paths.personal.clone()).or_default().clone()
        });
        UserConverter {
            converter: self.converter.clone(),
            locks,
        }
    }
}

impl UserConverter {
    pub(crate) async fn document(&self, content: impl AsyncRead, timeout: Duration) -> Result<String, ConversionError> {
        let (_guard, time_left) = acquire(self.locks.as_ref().map(|locks| &locks.documents), timeout).await;
        self.converter.document(content, time_left).await
    }

    pub(crate) async fn pdf_page(
        &self,
        content: impl AsyncRead,
        number: NonZeroUsize,
        timeout: Duration,
    ) -> Result<PdfPage, ConversionError> {
        let (_guard, time_left) = acquire(self.locks.as_ref().map(|locks| &locks.documents), timeout).await;
        self.converter.pdf_page(content, number, time_left).await
    }

    pub(crate) async fn web_page(&self, url: &Url, html: &str, timeout: Duration) -> Result<Page, ConversionError> {
        let (_guard, time_left) = acquire(self.locks.as_ref().map(|locks| &locks.web_pages), timeout).await;
        self.converter.page(url, html, time_left).await
    }
}

/// Acquires the lock, and returns what remains of `timeout`. Waiting for the lock needs no timeout of its own, because
/// the lock is first in, first out and every earlier holder has a timeout.
async fn acquire(lock: Option<&Mutex<()>>, timeout: Duration) -> (Option<MutexGuard<'_, ()>>, Duration) {
    let Some(lock) = lock else { return (None, timeout) };
    let queued_at = Instant::now();
    let guard = lock.lock().await;
    (Some(guard), timeout.saturating_sub(queued_at.elapsed()))
}
