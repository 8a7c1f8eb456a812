//! Limits attempts to guess passwords, for each account and for each client.
//!
//! An attempt is counted before its password is checked, and is subtracted again if the password is correct. Counting
//! only failures would let any number of concurrent guesses through.

use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use antler_protocol::Timestamp;
use antler_storage::Storage;

use crate::{AccountError, Result};

const WINDOW: Duration = Duration::from_secs(15 * 60);
const MAX_PER_EMAIL: u64 = 10;
/// A client's limit is higher than an account's, because a whole office may share one IP address.
const MAX_PER_CLIENT: u64 = 100;

#[derive(Clone)]
pub(crate) struct RateLimit(pub(crate) Storage);

impl RateLimit {
    pub(crate) async fn count_client(&self, client: IpAddr) -> Result<()> {
        self.count(&client_counter(client), MAX_PER_CLIENT).await
    }

    pub(crate) async fn count_email(&self, email: &str) -> Result<()> {
        self.count(email, MAX_PER_EMAIL).await
    }

    pub(crate) async fn uncount_client(&self, client: IpAddr) -> Result<()> {
        Ok(self.0.decrement_sign_in_attempts(&client_counter(client)).await?)
    }

    pub(crate) async fn clear_email(&self, email: &str) -> Result<()> {
        Ok(self.0.clear_sign_in_attempts(email).await?)
    }

    async fn count(&self, counter: &str, max: u64) -> Result<()> {
        let (attempts, expires_at) = self
            .0
            .count_sign_in_attempt(counter, Timestamp::now().plus(WINDOW))
            .await?;
        if attempts > max {
            let minutes = expires_at.time_left().as_secs().div_ceil(60).max(1);
            return Err(AccountError::TooManyAttempts { minutes });
        }
        Ok(())
    }
}

/// Returns the key of a client's counter. An IPv6 client usually has a whole /64 network, so all addresses in that
/// network share a counter.
fn client_counter(client: IpAddr) -> String {
    match client {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => {
            let network_mask = u128::MAX << 64;
            Ipv6Addr::from_bits(address.to_bits() & network_mask).to_string()
        }
    }
}
