//! `antler users`: manages accounts in the database directly, so it works with or without a running server.

use std::io::{self, Write};

use antler_accounts::{Accounts, Email, NewAccount, generate_password};
use antler_runtime::Runtime;
use anyhow::{Context, Result};
use clap::{Subcommand, ValueEnum};

use super::{ProjectFile, printable};
use crate::{Builder, assembly};

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    project: ProjectFile,
}

#[derive(Subcommand)]
enum Action {
    /// Print each account's id, role, state and address
    List,
    /// Create an account, and print its password
    Add {
        email: Email,
        /// Let it change the settings that all users share, and see everyone's usage
        #[arg(long)]
        admin: bool,
        #[command(flatten)]
        password: PasswordSource,
    },
    /// Give an account a new password, print that, and end the account's sessions
    Reset {
        email: Email,
        #[command(flatten)]
        password: PasswordSource,
    },
    /// End an account's sessions, and refuse its password. Its data stays
    Disable { email: Email },
    /// Let a disabled account sign in again
    Enable { email: Email },
    /// Make an account an admin, or an ordinary user
    Role { email: Email, role: Role },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Role {
    Admin,
    User,
}

/// There is no option that takes a password, because other users of the machine can see a command's arguments.
#[derive(clap::Args)]
struct PasswordSource {
    /// Read the password from the first line of standard input, instead of generating one
    #[arg(long)]
    password_stdin: bool,
}

struct Password {
    text: String,
    is_generated: bool,
}

impl PasswordSource {
    fn read(&self) -> Result<Password> {
        let text = if self.password_stdin {
            let line = io::stdin().lines().next().context("standard input is empty")??;
            line.trim_start_matches('\u{feff}').to_owned()
        } else {
            generate_password()?
        };
        Ok(Password {
            text,
            is_generated: !self.password_stdin,
        })
    }
}

impl Password {
    fn output_line(&self) -> String {
        if self.is_generated {
            format!("\nPassword: {}", self.text)
        } else {
            String::new()
        }
    }
}

pub(crate) fn run(builder: &Builder, options: Options) -> Result<()> {
    let (project, config) = builder.load(options.project.path())?;
    if config.auth.as_ref().is_none_or(|auth| auth.accounts.is_none()) {
        tracing::warn!("no account can sign in until config.yaml has `auth.accounts`");
    }
    let report = tokio::runtime::Runtime::new()?.block_on(async {
        let assembly = assembly::start(builder, &project, config, Runtime::without_background_work).await?;
        let report = perform(&assembly.accounts, options.action).await;
        assembly.shut_down().await;
        report
    })?;
    Ok(writeln!(io::stdout(), "{}", printable(&report))?)
}

/// Returns the text to print.
async fn perform(accounts: &Accounts, action: Action) -> Result<String> {
    Ok(match action {
        Action::List => list(accounts).await?,
        Action::Add { email, admin, password } => {
            let password = password.read()?;
            let new = NewAccount {
                email: &email,
                password: &password.text,
                is_admin: admin,
                needs_setup: password.is_generated,
            };
            let account = accounts.add(new).await?;
            format!("Added {email}, with the id {}.{}", account.id, password.output_line())
        }
        Action::Reset { email, password } => {
            let account = accounts.get(&email).await?;
            let password = password.read()?;
            accounts
                .reset_password(&account, &password.text, password.is_generated)
                .await?;
            format!(
                "{email} has a new password, and is signed out.{}",
                password.output_line()
            )
        }
        Action::Disable { email } => {
            accounts.set_disabled(&accounts.get(&email).await?, true).await?;
            format!("{email} is disabled, and signed out.")
        }
        Action::Enable { email } => {
            accounts.set_disabled(&accounts.get(&email).await?, false).await?;
            format!("{email} can sign in.")
        }
        Action::Role { email, role } => {
            let account = accounts
                .set_admin(&accounts.get(&email).await?, role == Role::Admin)
                .await?;
            format!(
                "{email} is {}.",
                if account.is_admin { "an admin" } else { "not an admin" }
            )
        }
    })
}

async fn list(accounts: &Accounts) -> Result<String> {
    let mut table = format!("{:36}  {:5}  {:8}  EMAIL", "ID", "ROLE", "STATE");
    for account in accounts.list().await? {
        let role = if account.is_admin { "admin" } else { "user" };
        let state = if account.is_disabled { "disabled" } else { "active" };
        table += &format!("\n{}  {role:5}  {state:8}  {}", account.id, account.email);
    }
    Ok(table)
}
