//! The sessions of signed-in browsers. Each request reads its session, so ending a session takes effect on every node
//! immediately.

use antler_protocol::{Timestamp, json};
use serde::{Deserialize, Serialize};

use crate::sql::Sql;
use crate::{Account, Result, Storage, accounts};

#[derive(Clone)]
pub enum SessionUser {
    Account(Account),
    Provider(ProviderUser),
}

/// A user who signed in at an OpenID provider. Such a user has no account.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProviderUser {
    pub issuer: String,
    pub subject: String,
    pub email: Option<String>,
}

impl Storage {
    /// Stores a session, and deletes those that have expired.
    pub async fn create_session(&self, token_hash: &str, user: &SessionUser, expires_at: Timestamp) -> Result<()> {
        let (account, provider_user) = match user {
            SessionUser::Account(account) => (Some(account), None),
            SessionUser::Provider(user) => (None, Some(json::to_text(user))),
        };
        let delete_expired = Sql::new("DELETE FROM sessions WHERE expires_at <= $1").bind(Timestamp::now());
        self.write_one(delete_expired).await?;
        let insert = Sql::new("INSERT INTO sessions VALUES ($1, $2, $3, $4, $5)")
            .bind(token_hash)
            .bind(expires_at)
            .bind(account.map(|account| account.id))
            .bind(account.map(|account| account.session_epoch))
            .bind(provider_user);
        self.write_one(insert).await.map(drop)
    }

    /// Returns a session's user, or `None` if the session does not exist, has expired or has been ended.
    pub async fn session_user(&self, token_hash: &str) -> Result<Option<SessionUser>> {
        // `account_epoch` is the session's copy of the account's `session_epoch`, which is incremented to end all of
        // the account's sessions.
        let select = Sql::new(
            "SELECT provider_user, accounts.* FROM sessions LEFT JOIN accounts USING (account_id)
             WHERE token_hash = $1 AND expires_at > $2
               AND (provider_user IS NOT NULL OR (account_epoch = session_epoch AND NOT is_disabled))",
        );
        let Some(row) = select.bind(token_hash).bind(Timestamp::now()).optional(self).await? else {
            return Ok(None);
        };
        Ok(Some(match row.json_or_null("provider_user")? {
            Some(user) => SessionUser::Provider(user),
            None => SessionUser::Account(accounts::read(&row)?),
        }))
    }

    pub async fn delete_session(&self, token_hash: &str) -> Result<()> {
        let delete = Sql::new("DELETE FROM sessions WHERE token_hash = $1").bind(token_hash);
        self.write_one(delete).await.map(drop)
    }
}
