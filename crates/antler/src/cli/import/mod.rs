//! `antler import`: copies from a running server, or from the data folder of a DeerFlow installation.

mod copy;
mod installation;
mod report;
mod server;
mod source;

use std::path::PathBuf;

use antler_accounts::AccountError;
use antler_config::AppConfig;
use antler_protocol::Owner;
use antler_runtime::Runtime;
use anyhow::{Context, Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use copy::Copier;
use installation::Installation;
use report::Report;
use reqwest::header::{HeaderName, HeaderValue};
use source::Source;
use url::Url;

use super::{Exit, ProjectFile};
use crate::Builder;
use crate::assembly::{self, Assembly};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The server's LangGraph API, such as http://localhost:2024 or http://localhost:2026/api/langgraph
    #[arg(long, value_name = "URL", value_parser = antler_config::web_url, required_unless_present = "from_folder")]
    from: Option<Url>,
    /// A header to send, such as 'X-Api-Key: KEY'; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", value_parser = header)]
    headers: Vec<(HeaderName, HeaderValue)>,
    /// The owner of the imported objects: an account's email address, an API key's `user`, or a token's `sub` [default:
    /// the admins]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    user: Option<String>,
    /// The data folder of DeerFlow's August 2026 version, to import its accounts and all of their data
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["from", "headers", "user"])]
    from_folder: Option<PathBuf>,
    /// That installation's SQLite file or PostgreSQL URI [default: data/deerflow.db in the folder]
    #[arg(long, value_name = "FILE_OR_URI", conflicts_with = "from")]
    from_database: Option<String>,
    #[command(flatten)]
    project: ProjectFile,
}

fn header(text: &str) -> Result<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':').context("expected NAME: VALUE")?;
    Ok((name.trim().parse()?, value.trim().parse()?))
}

pub(crate) fn run(builder: &Builder, options: Options) -> Result<Exit> {
    let (project, config) = builder.load(options.project.path())?;
    assembly::log_config_warnings(&project, &config);
    // The source is opened first, so that an invalid source does not leave an empty data folder behind.
    let start = |config| assembly::start(builder, &project, config, Runtime::without_background_work);
    tokio::runtime::Runtime::new()?.block_on(async {
        let (assembly, outcome);
        if let Some(folder) = &options.from_folder {
            let installation = Installation::open(folder, options.from_database.as_deref(), &config).await;
            let installation = installation.context("nothing was imported")?;
            assembly = start(config).await?;
            outcome = installation.import(&assembly).await;
        } else {
            let url = options.from.context("--from is missing")?;
            let source = Source::new(url, options.headers.into_iter().collect()).await?;
            let threads = source.threads().await.context("nothing was imported")?;
            assembly = start(config).await?;
            outcome = import_from_server(&assembly, &source, threads, options.user.as_deref()).await;
        }
        assembly.shut_down().await;
        outcome
    })
}

async fn import_from_server(
    assembly: &Assembly,
    source: &Source,
    threads: Vec<serde_json::Value>,
    user: Option<&str>,
) -> Result<Exit> {
    let report = Report::default();
    let owner = match user {
        Some(user) => find_owner(assembly, user, &report).await?,
        None => Owner::default(),
    };
    let runtime = assembly.runtime.for_owner(owner);
    let copier = Copier {
        runtime: &runtime,
        default_graph: &assembly.default_graph,
        report: &report,
    };
    server::import(source, threads, &copier).await?;
    Ok(report.finish()?)
}

/// Resolves `--user` to an owner. If the value is both an API key's user and an account's email address, the key's user
/// takes precedence, because anyone could have registered an account with that address.
async fn find_owner(assembly: &Assembly, user: &str, report: &Report) -> Result<Owner> {
    let config = assembly.config.current();
    let auth = config.auth.as_ref();
    let has_key = auth.is_some_and(|auth| auth.api_keys.iter().any(|key| key.user == user));
    if !has_key && let Ok(email) = user.parse() {
        match assembly.accounts.get(&email).await {
            Ok(account) => {
                ensure!(
                    auth.is_none_or(|auth| auth.jwt.is_none()),
                    "--user: {email} is ambiguous: it is an account's email address, but could also be a token's `sub`. If you mean the account, give its id, {}",
                    account.id
                );
                report.note(format!(
                    "The objects belong to the account {email}, which has the id {}.",
                    account.id
                ));
                return Ok(account.owner());
            }
            // The account must exist first. Its data is stored under its generated id, so an account that is added
            // later could not access objects that were imported under its email address.
            Err(AccountError::NotFound(_)) => {
                let accounts_are_enabled = auth.is_some_and(|auth| auth.accounts.is_some());
                let may_be_token_subject = auth.is_some_and(|auth| auth.jwt.is_some());
                ensure!(
                    !accounts_are_enabled || may_be_token_subject,
                    "--user: there is no account {email}; make it with `antler users add`"
                );
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(owner_named(&config, user))
}

/// Returns the owner that an API key or a token of `user` authenticates as. For an admin, that is the default owner.
fn owner_named(config: &AppConfig, user: &str) -> Owner {
    let is_admin = config.auth.as_ref().is_some_and(|auth| {
        let has_admin_key = auth.api_keys.iter().any(|key| key.user == user && key.admin);
        let is_jwt_admin = auth
            .jwt
            .as_ref()
            .is_some_and(|jwt| jwt.admins.iter().any(|admin| admin == user));
        has_admin_key || is_jwt_admin
    });
    if is_admin { Owner::default() } else { Owner::named(user) }
}
