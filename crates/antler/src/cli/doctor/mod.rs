//! `antler doctor`: tries each part that a turn depends on, and says how to fix what fails.

mod models;
mod python;
mod search;
mod toolbox;

use std::fmt::Display;
use std::io::{self, Write};

use antler_agent::Services;
use antler_config::{AppConfig, Project};
use antler_host::Host;
use antler_runtime::Runtime;
use antler_sandbox::Confinement;
use antler_server::Access;
use anyhow::Result;
use console::style;
use futures::future::join_all;

use super::{Exit, ProjectFile, printable};
use crate::{Builder, assembly};

const FIX_CONFIGURATION: &str =
    "Fix the error above. In an empty folder, `antler init` writes an example with every key.";
const FIX_CONTAINERS: &str = "Install Podman or start Docker, check sandbox.engine, and pull sandbox.image.";
const FIX_CONFINEMENT: &str = if cfg!(target_os = "linux") {
    "Install bubblewrap (`apt-get install bubblewrap`), and allow user namespaces. Ubuntu restricts them: run \
     `sysctl kernel.apparmor_restrict_unprivileged_userns=0`, or allow them for bubblewrap alone, as docs/sandbox.md shows."
} else {
    "On this system the shell needs the container provider, which docs/sandbox.md describes."
};

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    project: ProjectFile,
}

struct Finding {
    subject: String,
    detail: String,
    health: Health,
}

/// A warning or a failure carries advice on how to fix it.
enum Health {
    Ok,
    Warning(String),
    Failed(String),
}

impl Finding {
    fn new(subject: impl Into<String>, detail: impl Display, health: Health) -> Self {
        Self {
            subject: subject.into(),
            detail: format!("{detail:#}"),
            health,
        }
    }

    fn print(&self) -> io::Result<()> {
        let (verdict, remedy) = match &self.health {
            Health::Ok => (style("ok  ").green(), None),
            Health::Warning(remedy) => (style("warn").yellow(), Some(remedy)),
            Health::Failed(remedy) => (style("FAIL").red().bold(), Some(remedy)),
        };
        writeln!(
            io::stdout(),
            "{verdict}  {}: {}",
            printable(&self.subject),
            printable(&self.detail)
        )?;
        if let Some(remedy) = remedy {
            writeln!(io::stdout(), "      {remedy}")?;
        }
        Ok(())
    }
}

pub(crate) fn run(builder: &Builder, options: Options) -> Result<Exit> {
    let mut exit = Exit::Success;
    let mut report = |findings: Vec<Finding>| {
        if findings
            .iter()
            .any(|finding| matches!(finding.health, Health::Failed(_)))
        {
            exit = Exit::Failure;
        }
        findings.iter().try_for_each(Finding::print)
    };
    match load(builder, &options) {
        Err(error) => report(vec![Finding::new(
            "configuration",
            error,
            Health::Failed(FIX_CONFIGURATION.into()),
        )])?,
        Ok((project, config, host)) => tokio::runtime::Runtime::new()?.block_on(async {
            let services = Services::with_processes(&config, builder.converter(), Some(host.clone()));
            report(configuration(&project, &config))?;
            report(vec![
                database(builder, &project, &config).await,
                sandbox(&services, &config).await,
            ])?;
            report(toolbox::check(&services, &config).await)?;
            report(python::check_project(&host).await)?;
            report(python::check_config(&services, &config).await)?;
            report(mcp_servers(&services, &config).await)?;
            report(search::check(&services, &config).await)?;
            let checks = config
                .models
                .iter()
                .map(|model| models::check(services.models(), model));
            let findings = join_all(checks).await.into_iter().flatten().collect();
            host.shutdown().await;
            report(findings)
        })?,
    }
    Ok(exit)
}

fn load(builder: &Builder, options: &Options) -> Result<(Project, AppConfig, Host)> {
    let (project, config) = builder.load(options.project.path())?;
    assembly::check(builder, &project)?;
    // This validates `http.cors` in `langgraph.json`.
    Access::new(&project)?;
    let host = Host::new(assembly::python_project(builder, &project)?);
    Ok((project, config, host))
}

fn configuration(project: &Project, config: &AppConfig) -> Vec<Finding> {
    let file = config.paths.config_file.as_ref().map(|file| file.display().to_string());
    let found = Finding::new(
        "configuration",
        file.as_deref().unwrap_or("no config.yaml; the defaults apply"),
        Health::Ok,
    );
    let warn = |warning| {
        Finding::new(
            "configuration",
            warning,
            Health::Warning("Correct or remove it.".into()),
        )
    };
    [found]
        .into_iter()
        .chain(project.warnings.iter().chain(&config.warnings).map(warn))
        .collect()
}

async fn database(builder: &Builder, project: &Project, config: &AppConfig) -> Finding {
    let ping = async {
        let assembly = assembly::start(builder, project, config.clone(), Runtime::without_background_work).await?;
        let result = assembly.runtime.ping().await;
        assembly.shut_down().await;
        anyhow::Ok(result?)
    };
    let remedy = "Check that it can be reached and written to, and that its disk has room. DEER_FLOW_HOME, DATABASE_URI \
        and `database` in config.yaml say where it is. If it is damaged, restore a copy from `antler backup`.";
    match ping.await {
        Ok(()) => Finding::new(
            "database",
            format!("it opens; the data folder is {}", config.paths.home.display()),
            Health::Ok,
        ),
        Err(error) => Finding::new("database", error, Health::Failed(remedy.into())),
    }
}

async fn sandbox(services: &Services, config: &AppConfig) -> Finding {
    let confinement = services.sandbox().confinement();
    let wants_shell = config.tools.iter().any(|tool| tool.sandbox_tool() == Some("bash"));
    let health = match confinement {
        Confinement::Bubblewrap { .. } => Health::Ok,
        _ if !wants_shell => return Finding::new("sandbox", "there is no shell tool to confine", Health::Ok),
        Confinement::Container(containers) => match containers.check().await {
            Ok(()) => Health::Ok,
            Err(error) => {
                return Finding::new(
                    "sandbox",
                    format!("{confinement}: {error}"),
                    Health::Failed(FIX_CONTAINERS.into()),
                );
            }
        },
        Confinement::Landlock { .. } => Health::Warning(format!("Commands cannot use /mnt paths. {FIX_CONFINEMENT}")),
        Confinement::None { .. } if config.sandbox.allow_host_bash => Health::Warning(format!(
            "Commands run unconfined, as sandbox.allow_host_bash permits. {FIX_CONFINEMENT}"
        )),
        Confinement::None { .. } => Health::Failed(format!("The agent has no shell. {FIX_CONFINEMENT}")),
    };
    match confinement.allowed_hosts_warning(&config.sandbox) {
        Some(warning) => Finding::new("sandbox", format!("{confinement}; {warning}"), health),
        None => Finding::new("sandbox", confinement, health),
    }
}

async fn mcp_servers(services: &Services, config: &AppConfig) -> Vec<Finding> {
    let servers = services.mcp().sync_with_config();
    servers.wait_for_first_attempts().await;
    let file = config.paths.extensions_config_file.display();
    let remedy = format!("Check its `command` or `url` in {file}, or set `\"enabled\": false` there.");
    let config_error = services.extensions().last_error();
    let config_finding =
        config_error.map(|error| Finding::new("MCP servers", error, Health::Failed("Correct that file.".into())));
    let statuses = servers
        .statuses(config)
        .into_iter()
        .map(|(name, status)| match status.tool_count() {
            Ok(count) => Finding::new(
                format!("MCP server {name}"),
                format!("it offers {count} tool(s)"),
                Health::Ok,
            ),
            Err(reason) => Finding::new(format!("MCP server {name}"), reason, Health::Failed(remedy.clone())),
        });
    let findings = config_finding.into_iter().chain(statuses).collect();
    services.mcp().shutdown().await;
    findings
}
