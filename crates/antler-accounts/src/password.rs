//! Hashes passwords with Argon2id, and verifies the bcrypt hashes of accounts that were imported from DeerFlow.

use std::sync::Arc;

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use crate::token::random_bytes;
use crate::{AccountError, Result};

const MIN_CHARS: usize = 8;
const MAX_CHARS: usize = 1024;
/// Computing a hash takes 19 MiB and a CPU core, and any client can cause one by trying to sign in.
const MAX_CONCURRENT_HASHES: usize = 2;

#[derive(Clone)]
pub(crate) struct Hasher(Arc<Semaphore>);

impl Hasher {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Semaphore::new(MAX_CONCURRENT_HASHES)))
    }

    /// Checks the length of a new password, and hashes it.
    pub(crate) async fn hash_new(&self, password: &str) -> Result<String> {
        if !(MIN_CHARS..=MAX_CHARS).contains(&password.chars().count()) {
            return Err(AccountError::InvalidPassword {
                min: MIN_CHARS,
                max: MAX_CHARS,
            });
        }
        self.hash(password).await
    }

    pub(crate) async fn hash(&self, password: &str) -> Result<String> {
        let password = password.to_owned();
        let salt = random_bytes::<16>()?;
        let hash = self.run(move || Argon2::default().hash_password_with_salt(password.as_bytes(), &salt));
        Ok(hash.await?.map_err(AccountError::internal)?.to_string())
    }

    pub(crate) async fn verify(&self, password: &str, hash: &str) -> Result<bool> {
        let password = password.to_owned();
        let hash = hash.to_owned();
        self.run(move || matches(&password, &hash)).await
    }

    /// Runs `work` on a blocking thread. That thread holds the permit, because it keeps working even if the client
    /// disconnects.
    async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let permit = self.0.clone().acquire_owned().await.map_err(AccountError::internal)?;
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work()
        });
        task.await.map_err(AccountError::internal)
    }
}

pub(crate) fn is_argon2(hash: &str) -> bool {
    hash.starts_with("$argon2")
}

/// A malformed hash matches no password.
fn matches(password: &str, hash: &str) -> bool {
    if is_argon2(hash) {
        return Argon2::default().verify_password(password.as_bytes(), hash).is_ok();
    }
    // DeerFlow's `$dfv2$` format applies bcrypt to a digest of the password. Its older format, with or without a
    // prefix, applies bcrypt to the password itself.
    let verified = match hash.strip_prefix("$dfv2$") {
        Some(hash) => bcrypt::verify(BASE64_STANDARD.encode(Sha256::digest(password)), hash),
        None => bcrypt::verify(password, hash.strip_prefix("$dfv1$").unwrap_or(hash)),
    };
    verified.unwrap_or(false)
}
