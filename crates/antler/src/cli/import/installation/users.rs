//! Imports DeerFlow's accounts, and maps each DeerFlow user to an owner in Antler.

use std::collections::BTreeSet;
use std::io::{self, Write};

use antler_accounts::{Account, AccountError, Email};
use antler_protocol::Owner;
use antler_storage::DeerFlowUser;
use anyhow::{Result, ensure};

use crate::assembly::Assembly;
use crate::cli::import::owner_named;
use crate::cli::import::report::{CopyOutcome, Counts, Report};

/// The id under which DeerFlow stores data while its authentication is off.
pub(super) const NO_USER: &str = "default";

pub(super) struct User {
    /// DeerFlow's id.
    pub(super) id: String,
    pub(super) label: String,
    pub(super) owner: Owner,
}

/// Returns the users whose data should be imported. `ids` lists every user that has data, with or without an account.
pub(super) async fn import(
    assembly: &Assembly,
    accounts: Vec<DeerFlowUser>,
    mut ids: BTreeSet<String>,
    report: &Report,
) -> Result<Vec<User>> {
    let config = assembly.config.current();
    let mut counts = Counts::default();
    let mut users = Vec::new();
    for account in &accounts {
        ids.remove(&account.id);
        let email = &account.email;
        // A subject (OpenID's `sub`) can name the owner only if it is unique: two sign-on providers can give the same
        // subject to different people.
        let is_unique = |subject: &&String| {
            accounts
                .iter()
                .filter(|other| other.subject.as_ref() == Some(subject))
                .count()
                == 1
        };
        // Old databases can have addresses that differ only in case. As in DeerFlow, the oldest account wins.
        let has_password_and_same_address =
            |other: &&DeerFlowUser| other.password_hash.is_some() && other.email.eq_ignore_ascii_case(email);
        let is_oldest_with_password = accounts
            .iter()
            .find(has_password_and_same_address)
            .is_some_and(|oldest| oldest.id == account.id);
        let owner = if is_oldest_with_password && let Some(password_hash) = &account.password_hash {
            let imported = import_account(assembly, account, password_hash, report).await;
            let owner = imported.as_ref().ok().map(|(owner, _)| owner.clone());
            let outcome = imported.map(|(_, outcome)| outcome);
            report.count(
                &mut counts,
                format_args!("the account {email}, with its data,"),
                outcome,
            )?;
            let Some(owner) = owner else { continue };
            owner
        } else if let Some(subject) = account.subject.as_ref().filter(is_unique) {
            report.note(format!("{email} uses single sign-on, and needs no account. Their data belongs to the user `{subject}` of `auth.jwt`."));
            owner_named(&config, subject)
        } else {
            owner_without_sign_in(&account.id, report)
        };
        users.push(User {
            id: account.id.clone(),
            label: email.clone(),
            owner,
        });
    }
    for id in ids {
        let (label, owner) = match id.as_str() {
            NO_USER => (
                "Data without an owner, which goes to admins who use an API key or token".to_owned(),
                Owner::default(),
            ),
            _ => (id.clone(), owner_without_sign_in(&id, report)),
        };
        users.push(User { id, label, owner });
    }
    if !accounts.is_empty() && config.auth.is_none() {
        report.note(
            "Authentication is off, so no user can reach their data yet. Add `auth: {accounts: {}}` to config.yaml.",
        );
    }
    writeln!(io::stdout(), "Accounts: {counts}")?;
    Ok(users)
}

fn owner_without_sign_in(id: &str, report: &Report) -> Owner {
    report.note(format!(
        "The user {id} has no way to sign in here. To access their data, use an API key whose `user` is `{id}`."
    ));
    Owner::named(id)
}

/// Imports an account with its id and password. An account that already exists in Antler is not changed.
async fn import_account(
    assembly: &Assembly,
    user: &DeerFlowUser,
    password_hash: &str,
    report: &Report,
) -> Result<(Owner, CopyOutcome)> {
    let accounts = &assembly.accounts;
    let id = user.id.parse()?;
    if let Some(imported) = accounts.by_id(id).await? {
        return Ok((imported.owner(), CopyOutcome::AlreadyPresent));
    }
    let email: Email = user.email.parse()?;
    match accounts.get(&email).await {
        Ok(existing) => {
            let config = assembly.config.current();
            let allows_registration = config
                .auth
                .as_ref()
                .and_then(|auth| auth.accounts.as_ref())
                .is_some_and(|settings| settings.registration);
            ensure!(
                existing.is_admin || !allows_registration,
                "an account with this email address already exists, and anyone could have registered it. If it \
                 belongs to the same person, turn registration off and import again"
            );
            report.note(format!(
                "The data of {email} now belongs to the existing account {}, which has the same email address.",
                existing.id
            ));
            return Ok((existing.owner(), CopyOutcome::AlreadyPresent));
        }
        Err(AccountError::NotFound(_)) => {}
        Err(error) => return Err(error.into()),
    }
    let account = Account {
        id,
        email: email.to_string(),
        password_hash: password_hash.to_owned(),
        is_admin: user.is_admin,
        is_disabled: false,
        needs_setup: user.needs_setup,
        session_epoch: 0,
        created_at: user.created_at,
    };
    Ok((accounts.import(account).await?.owner(), CopyOutcome::Copied))
}
