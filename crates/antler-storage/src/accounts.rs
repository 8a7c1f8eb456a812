//! The accounts of users who sign in with a password. They belong to no owner, so every [`Storage`] handle can access
//! all of them.

use antler_protocol::{Owner, Timestamp};
use futures::FutureExt;
use uuid::Uuid;

use crate::database::Connection;
use crate::sql::{Row, Sql};
use crate::{Result, Storage};

/// Serialises all changes to accounts, which are rare, so that a change can check the other accounts before it writes.
const ACCOUNTS_LOCK: Uuid = Uuid::from_bytes(*b"antler::accounts");

#[derive(Clone)]
pub struct Account {
    pub id: Uuid,
    pub email: String,
    pub password_hash: String,
    pub is_admin: bool,
    pub is_disabled: bool,
    /// Whether someone else chose the password, so that the user should replace it.
    pub needs_setup: bool,
    /// A counter that is incremented to end all of the account's sessions. A session is valid only while the counter is
    /// unchanged since sign-in.
    pub session_epoch: i64,
    pub created_at: Timestamp,
}

impl Account {
    /// The owner is named after the generated id, not the email address. Accounts and API keys share one set of
    /// owner names, so a user could otherwise register an API key's user name as an address, and get that user's data.
    pub fn owner(&self) -> Owner {
        Owner::named(&self.id.to_string())
    }
}

/// The fields to change. `None` leaves a field as it is.
#[derive(Default)]
pub struct AccountChange {
    pub email: Option<String>,
    pub password_hash: Option<String>,
    pub is_admin: Option<bool>,
    pub is_disabled: Option<bool>,
    pub needs_setup: Option<bool>,
    pub ends_sessions: bool,
}

/// Why an account was not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AccountConflict {
    #[error("An account with this e-mail address exists already")]
    EmailTaken,
    #[error("This server has an admin already")]
    AdminExists,
    #[error("The account was changed meanwhile; try again")]
    Outdated,
}

impl Storage {
    /// Creates an account. With `only_if_no_admin`, at most one of several concurrent calls succeeds.
    pub async fn create_account(
        &self,
        account: Account,
        only_if_no_admin: bool,
    ) -> Result<Result<Account, AccountConflict>> {
        self.write_locked(ACCOUNTS_LOCK, move |db, _| {
            create(db, account, only_if_no_admin).boxed()
        })
        .await
    }

    /// Changes `account`, unless its sessions have been ended since it was read. A request that checked the old
    /// password therefore cannot undo a reset.
    pub async fn change_account(
        &self,
        account: &Account,
        change: AccountChange,
    ) -> Result<Result<Account, AccountConflict>> {
        let id = account.id;
        let epoch = account.session_epoch;
        self.write_locked(ACCOUNTS_LOCK, move |db, _| update(db, id, epoch, change).boxed())
            .await
    }

    pub async fn account(&self, id: Uuid) -> Result<Option<Account>> {
        let select = Sql::new("SELECT * FROM accounts WHERE account_id = $1").bind(id);
        select.optional(self).await?.as_ref().map(read).transpose()
    }

    pub async fn account_by_email(&self, email: &str) -> Result<Option<Account>> {
        select_by_email(email)
            .optional(self)
            .await?
            .as_ref()
            .map(read)
            .transpose()
    }

    /// Returns all accounts, ordered by email address.
    pub async fn accounts(&self) -> Result<Vec<Account>> {
        let select = Sql::new("SELECT * FROM accounts ORDER BY email");
        select.all(self, |row| read(&row)).await
    }

    /// Whether any account is an admin, even a disabled one.
    pub async fn has_admin_account(&self) -> Result<bool> {
        Ok(select_admin().optional(self).await?.is_some())
    }
}

async fn create(
    db: &mut Connection,
    account: Account,
    only_if_no_admin: bool,
) -> Result<Result<Account, AccountConflict>> {
    if only_if_no_admin && select_admin().optional(&mut *db).await?.is_some() {
        return Ok(Err(AccountConflict::AdminExists));
    }
    if select_by_email(&account.email).optional(&mut *db).await?.is_some() {
        return Ok(Err(AccountConflict::EmailTaken));
    }
    Sql::new("INSERT INTO accounts VALUES ($1, $2, $3, $4, $5, $6, $7, $8)")
        .bind(account.id)
        .bind(account.email.as_str())
        .bind(account.password_hash.as_str())
        .bind(account.is_admin)
        .bind(account.is_disabled)
        .bind(account.needs_setup)
        .bind(account.session_epoch)
        .bind(account.created_at)
        .execute(db)
        .await?;
    Ok(Ok(account))
}

async fn update(
    db: &mut Connection,
    id: Uuid,
    epoch: i64,
    change: AccountChange,
) -> Result<Result<Account, AccountConflict>> {
    if let Some(email) = &change.email
        && let Some(existing) = select_by_email(email).optional(&mut *db).await?
        && existing.get::<Uuid>("account_id")? != id
    {
        return Ok(Err(AccountConflict::EmailTaken));
    }
    let update = Sql::new(
        "UPDATE accounts SET email = coalesce($3, email), password_hash = coalesce($4, password_hash),
             is_admin = coalesce($5, is_admin), is_disabled = coalesce($6, is_disabled),
             needs_setup = coalesce($7, needs_setup), session_epoch = session_epoch + $8
         WHERE account_id = $1 AND session_epoch = $2 RETURNING *",
    );
    let mut changed = update
        .bind(id)
        .bind(epoch)
        .bind(change.email)
        .bind(change.password_hash)
        .bind(change.is_admin)
        .bind(change.is_disabled)
        .bind(change.needs_setup)
        .bind(i64::from(change.ends_sessions))
        .all(db, |row| read(&row))
        .await?;
    Ok(changed.pop().ok_or(AccountConflict::Outdated))
}

fn select_by_email(email: &str) -> Sql {
    Sql::new("SELECT * FROM accounts WHERE email = $1").bind(email)
}

fn select_admin() -> Sql {
    Sql::new("SELECT 1 FROM accounts WHERE is_admin LIMIT 1")
}

pub(crate) fn read(row: &Row) -> Result<Account> {
    Ok(Account {
        id: row.get("account_id")?,
        email: row.text("email")?.into_owned(),
        password_hash: row.text("password_hash")?.into_owned(),
        is_admin: row.get("is_admin")?,
        is_disabled: row.get("is_disabled")?,
        needs_setup: row.get("needs_setup")?,
        session_epoch: row.get("session_epoch")?,
        created_at: row.time("created_at")?,
    })
}
