//! Creating and changing accounts, and checking their passwords.

use std::net::IpAddr;

use antler_protocol::Timestamp;
use antler_storage::{Account, AccountChange, Storage};
use uuid::Uuid;

use crate::password::{self, Hasher};
use crate::rate_limit::RateLimit;
use crate::{AccountError, Email, Previews, Result, Sessions};

/// All accounts of a server. It does not check permissions, and is cheap to clone.
#[derive(Clone)]
pub struct Accounts {
    storage: Storage,
    hasher: Hasher,
    rate_limit: RateLimit,
}

pub struct NewAccount<'a> {
    pub email: &'a Email,
    pub password: &'a str,
    pub is_admin: bool,
    /// Whether the user should replace the password.
    pub needs_setup: bool,
}

impl Accounts {
    pub fn new(storage: Storage) -> Self {
        Self {
            rate_limit: RateLimit(storage.clone()),
            hasher: Hasher::new(),
            storage,
        }
    }

    pub fn sessions(&self) -> Sessions<'_> {
        Sessions(&self.storage)
    }

    pub fn previews(&self) -> Previews<'_> {
        Previews(&self.storage)
    }

    pub async fn list(&self) -> Result<Vec<Account>> {
        Ok(self.storage.accounts().await?)
    }

    pub async fn get(&self, email: &Email) -> Result<Account> {
        let account = self.storage.account_by_email(email.as_str()).await?;
        account.ok_or_else(|| AccountError::NotFound(email.to_string()))
    }

    pub async fn by_id(&self, id: Uuid) -> Result<Option<Account>> {
        Ok(self.storage.account(id).await?)
    }

    pub async fn has_admin(&self) -> Result<bool> {
        Ok(self.storage.has_admin_account().await?)
    }

    pub async fn add(&self, new: NewAccount<'_>) -> Result<Account> {
        let account = self.build(new).await?;
        let only_if_no_admin = false;
        Ok(self.storage.create_account(account, only_if_no_admin).await??)
    }

    /// Adds an account imported from DeerFlow. Its password hash is replaced when the user first signs in.
    pub async fn import(&self, account: Account) -> Result<Account> {
        let only_if_no_admin = false;
        Ok(self.storage.create_account(account, only_if_no_admin).await??)
    }

    /// Adds an admin account. Fails if an admin already exists.
    pub async fn add_first_admin(&self, email: &Email, password: &str) -> Result<Account> {
        let new = NewAccount {
            email,
            password,
            is_admin: true,
            needs_setup: false,
        };
        let account = self.build(new).await?;
        let only_if_no_admin = true;
        Ok(self.storage.create_account(account, only_if_no_admin).await??)
    }

    /// Adds an account for an unauthenticated client. The request counts against the rate limit of `client`.
    pub async fn register(&self, email: &Email, password: &str, client: IpAddr) -> Result<Account> {
        self.rate_limit.count_client(client).await?;
        self.add(NewAccount {
            email,
            password,
            is_admin: false,
            needs_setup: false,
        })
        .await
    }

    /// Returns the account if `password` is its password. An attempt with an email address that has no account is
    /// rate-limited like any other, and takes as long.
    pub async fn verify(&self, email: &str, password: &str, client: IpAddr) -> Result<Account> {
        let email: Email = email.parse().map_err(|_| AccountError::WrongCredentials)?;
        self.rate_limit.count_client(client).await?;
        self.rate_limit.count_email(email.as_str()).await?;
        let Some(account) = self.storage.account_by_email(email.as_str()).await? else {
            self.hasher.hash(password).await?;
            return Err(AccountError::WrongCredentials);
        };
        if !self.hasher.verify(password, &account.password_hash).await? || account.is_disabled {
            return Err(AccountError::WrongCredentials);
        }
        self.rate_limit.uncount_client(client).await?;
        self.rate_limit.clear_email(email.as_str()).await?;
        if password::is_argon2(&account.password_hash) {
            return Ok(account);
        }
        // The hash was imported from DeerFlow. It can be replaced only now, while the password is known.
        let change = AccountChange {
            password_hash: Some(self.hasher.hash(password).await?),
            ..AccountChange::default()
        };
        self.change(&account, change).await
    }

    /// Sets a password that the user chose, and ends the account's sessions.
    pub async fn change_password(&self, account: &Account, password: &str, email: Option<&Email>) -> Result<Account> {
        let needs_setup = false;
        let change = AccountChange {
            email: email.map(Email::to_string),
            ..self.password_change(password, needs_setup).await?
        };
        self.change(account, change).await
    }

    /// Sets a password at an admin's request, ends the account's sessions, and clears its failed sign-in attempts.
    pub async fn reset_password(&self, account: &Account, password: &str, needs_setup: bool) -> Result<Account> {
        let account = self
            .change(account, self.password_change(password, needs_setup).await?)
            .await?;
        self.rate_limit.clear_email(&account.email).await?;
        Ok(account)
    }

    /// Disables or enables an account. Disabling ends its sessions, and enabling does not restore them.
    pub async fn set_disabled(&self, account: &Account, is_disabled: bool) -> Result<Account> {
        let change = AccountChange {
            is_disabled: Some(is_disabled),
            ends_sessions: is_disabled,
            ..AccountChange::default()
        };
        self.change(account, change).await
    }

    pub async fn set_admin(&self, account: &Account, is_admin: bool) -> Result<Account> {
        let change = AccountChange {
            is_admin: Some(is_admin),
            ..AccountChange::default()
        };
        self.change(account, change).await
    }

    async fn build(&self, new: NewAccount<'_>) -> Result<Account> {
        Ok(Account {
            id: Uuid::new_v4(),
            email: new.email.to_string(),
            password_hash: self.hasher.hash_new(new.password).await?,
            is_admin: new.is_admin,
            is_disabled: false,
            needs_setup: new.needs_setup,
            session_epoch: 0,
            created_at: Timestamp::now(),
        })
    }

    async fn password_change(&self, password: &str, needs_setup: bool) -> Result<AccountChange> {
        Ok(AccountChange {
            password_hash: Some(self.hasher.hash_new(password).await?),
            needs_setup: Some(needs_setup),
            ends_sessions: true,
            ..AccountChange::default()
        })
    }

    async fn change(&self, account: &Account, change: AccountChange) -> Result<Account> {
        Ok(self.storage.change_account(account, change).await??)
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;
    use std::time::Duration;

    use antler_storage::{AccountConflict, SessionUser};

    use super::*;

    const CLIENT: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
    const HOUR: Duration = Duration::from_secs(3600);

    async fn with_one_account() -> (tempfile::TempDir, Accounts, Account) {
        let folder = tempfile::tempdir().unwrap();
        let accounts = Accounts::new(Storage::open_sqlite(&folder.path().join("antler.db")).await.unwrap());
        let email = "user@example.com".parse().unwrap();
        let account = accounts.register(&email, "first password", CLIENT).await.unwrap();
        (folder, accounts, account)
    }

    #[tokio::test]
    async fn a_reset_invalidates_an_earlier_password_check() {
        let (_folder, accounts, stale_account) = with_one_account().await;
        accounts
            .reset_password(&stale_account, "second password", true)
            .await
            .unwrap();

        let change = accounts.change_password(&stale_account, "third password", None).await;
        assert!(matches!(change, Err(AccountError::Conflict(AccountConflict::Outdated))));
        let token = accounts
            .sessions()
            .start(&SessionUser::Account(stale_account), HOUR)
            .await
            .unwrap();
        assert!(accounts.sessions().user(&token).await.unwrap().is_none());
    }

    #[tokio::test]
    async fn a_session_expires() {
        let (_folder, accounts, account) = with_one_account().await;
        let user = SessionUser::Account(account);
        for (lifetime, is_valid) in [(HOUR, true), (Duration::ZERO, false)] {
            let token = accounts.sessions().start(&user, lifetime).await.unwrap();
            assert_eq!(accounts.sessions().user(&token).await.unwrap().is_some(), is_valid);
        }
    }

    #[tokio::test]
    async fn an_attempt_counter_restarts_after_it_expires() {
        let (_folder, accounts, _) = with_one_account().await;
        let past = Timestamp::now().minus(HOUR);
        let future = Timestamp::now().plus(HOUR);
        for (expires_at, expected) in [(past, 1), (future, 1), (future, 2)] {
            let (attempts, _) = accounts
                .storage
                .count_sign_in_attempt("counter", expires_at)
                .await
                .unwrap();
            assert_eq!(attempts, expected);
        }
    }
}
