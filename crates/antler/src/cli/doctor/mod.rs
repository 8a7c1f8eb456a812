//! `antler doctor`: tries each part that a turn depends on, and says how to mend what fails.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use antler_agent::Services;
use antler_config::{AppConfig, ModelConfig, Project, Provider};
use antler_model::{ModelError, ModelOptions, Outage};
use antler_runtime::Runtime;
use antler_sandbox::Confinement;
use antler_server::Access;
use anyhow::Result;
use console::style;
use futures::future::join_all;

use super::{Exit, ProjectFile, printable};
use crate::{Builder, assembly};

const MODEL_PATIENCE: Duration = Duration::from_secs(60);
const PROMPT: &str = "Reply with the one word: ok";
const MEND_FILE: &str = "Correct what it names. `antler init`, in an empty folder, writes an example with every key.";
const GET_BUBBLEWRAP: &str = "Install bubblewrap (`apt-get install bubblewrap`), and allow user namespaces.";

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

/// What is not well comes with its remedy.
enum Health {
    Well,
    Doubtful(String),
    Failed(String),
}

impl Finding {
    fn new(subject: impl Into<String>, detail: impl Display, health: Health) -> Self {
        Self { subject: subject.into(), detail: format!("{detail:#}"), health }
    }

    fn print(&self) -> io::Result<()> {
        let (verdict, remedy) = match &self.health {
            Health::Well => (style("ok  ").green(), None),
            Health::Doubtful(remedy) => (style("warn").yellow(), Some(remedy)),
            Health::Failed(remedy) => (style("FAIL").red().bold(), Some(remedy)),
        };
        writeln!(io::stdout(), "{verdict}  {}: {}", printable(&self.subject), printable(&self.detail))?;
        remedy.map_or(Ok(()), |remedy| writeln!(io::stdout(), "      {remedy}"))
    }
}

pub(crate) fn run(builder: &Builder, options: Options) -> Result<Exit> {
    let mut exit = Exit::Success;
    let mut report = |findings: Vec<Finding>| {
        if findings.iter().any(|finding| matches!(finding.health, Health::Failed(_))) {
            exit = Exit::Failure;
        }
        findings.iter().try_for_each(Finding::print)
    };
    match load(builder, &options) {
        Err(error) => report(vec![Finding::new("configuration", error, Health::Failed(MEND_FILE.into()))])?,
        Ok((project, config)) => tokio::runtime::Runtime::new()?.block_on(async {
            let services = Services::new(&config);
            report(configuration(&project, &config))?;
            report(vec![database(builder, &project, &config).await, sandbox(&services, &config)])?;
            report(mcp_servers(&services, &config).await)?;
            report(join_all(config.models.iter().map(|config| model(&services, config))).await)
        })?,
    }
    Ok(exit)
}

fn load(builder: &Builder, options: &Options) -> Result<(Project, AppConfig)> {
    let (project, config) = builder.load(options.project.path())?;
    assembly::check(builder, &project)?;
    Access::new(&project)?;
    Ok((project, config))
}

fn configuration(project: &Project, config: &AppConfig) -> Vec<Finding> {
    let file = config.paths.config_file.as_ref().map(|file| file.display().to_string());
    let found =
        Finding::new("configuration", file.as_deref().unwrap_or("no config.yaml; the defaults hold"), Health::Well);
    let doubt = |warning| Finding::new("configuration", warning, Health::Doubtful("Correct or remove it.".into()));
    [found].into_iter().chain(project.warnings.iter().chain(&config.warnings).map(doubt)).collect()
}

async fn database(builder: &Builder, project: &Project, config: &AppConfig) -> Finding {
    let pinging = async {
        let assembly = assembly::start(builder, project, config.clone(), Runtime::without_background_work).await?;
        let answer = assembly.runtime.ping().await;
        assembly.shut_down().await;
        anyhow::Ok(answer?)
    };
    let remedy = "Check that it can be reached and written to, and that its disk has room. DEER_FLOW_HOME, DATABASE_URI \
        and `database` in config.yaml say where it is. A damaged one is replaced by a copy from `antler backup`.";
    match pinging.await {
        Ok(()) => Finding::new(
            "database",
            format!("it opens; the data folder is {}", config.paths.home.display()),
            Health::Well,
        ),
        Err(error) => Finding::new("database", error, Health::Failed(remedy.into())),
    }
}

fn sandbox(services: &Services, config: &AppConfig) -> Finding {
    let confinement = services.sandbox().confinement();
    let wants_shell = config.tools.iter().any(|tool| tool.sandbox_tool() == Some("bash"));
    let health = match confinement {
        Confinement::Bubblewrap { .. } => Health::Well,
        _ if !wants_shell => return Finding::new("sandbox", "there is no shell tool to confine", Health::Well),
        Confinement::Landlock { .. } => Health::Doubtful(format!("Commands cannot use /mnt paths. {GET_BUBBLEWRAP}")),
        Confinement::None { .. } if config.sandbox.allow_host_bash => {
            Health::Doubtful(format!("Commands run unconfined, as sandbox.allow_host_bash permits. {GET_BUBBLEWRAP}"))
        }
        Confinement::None { .. } => Health::Failed(format!("The agent has no shell. {GET_BUBBLEWRAP}")),
    };
    Finding::new("sandbox", confinement, health)
}

async fn mcp_servers(services: &Services, config: &AppConfig) -> Vec<Finding> {
    let servers = services.mcp().follow_config();
    servers.settle().await;
    let file = config.paths.extensions_config_file.display();
    let remedy = format!("Check its `command` or `url` in {file}, or set `\"enabled\": false` there.");
    let mistake = services.extensions().mistake();
    let mistake = mistake.map(|error| Finding::new("MCP servers", error, Health::Failed("Correct that file.".into())));
    let statuses = servers.statuses(config).into_iter().map(|(name, status)| match status.tool_count() {
        Ok(count) => Finding::new(format!("MCP server {name}"), format!("it offers {count} tool(s)"), Health::Well),
        Err(reason) => Finding::new(format!("MCP server {name}"), reason, Health::Failed(remedy.clone())),
    });
    let findings = mistake.into_iter().chain(statuses).collect();
    services.mcp().shutdown().await;
    findings
}

async fn model(services: &Services, config: &ModelConfig) -> Finding {
    let subject = format!("model {}", config.name);
    if config.provider == Provider::Demo {
        let remedy = "Run `antler init`, or set a provider's key, such as OPENAI_API_KEY.";
        return Finding::new(
            subject,
            "only the demo is there, which is no language model",
            Health::Doubtful(remedy.into()),
        );
    }
    // A retry or a fallback would hide what is being looked for.
    let alone = ModelConfig { max_retries: Some(0), fallbacks: Vec::new(), ..config.clone() };
    let asking = async { services.models().chat(&alone, &ModelOptions::default())?.ask(PROMPT.into()).await };
    let began = Instant::now();
    match tokio::time::timeout(MODEL_PATIENCE, asking).await {
        Ok(Ok(_)) => Finding::new(subject, format!("it answered in {} ms", began.elapsed().as_millis()), Health::Well),
        Ok(Err(error)) => Finding::new(subject, &error, Health::Failed(model_remedy(&error, config))),
        Err(_) => {
            let remedy = "Check `base_url`. A local server may still be loading the model.";
            Finding::new(subject, format!("no answer came within {MODEL_PATIENCE:?}"), Health::Failed(remedy.into()))
        }
    }
}

fn model_remedy(error: &ModelError, config: &ModelConfig) -> String {
    let variable = config.provider.key_variable().map(|name| format!(", or {name} in the environment or .env"));
    match error {
        ModelError::Refused { status: 401 | 403, .. } => {
            format!("Check the key: `api_key` in config.yaml{}.", variable.unwrap_or_default())
        }
        ModelError::Refused { status: 402 | 429, .. } | ModelError::Unavailable { outage: Outage::RateLimit, .. } => {
            "Check the account's quota and balance, or try again later.".into()
        }
        ModelError::Refused { status: 404, .. } | ModelError::Unreadable { .. } => {
            format!("Check that the provider has a model `{}`, and `base_url`, which often ends in /v1.", config.model)
        }
        ModelError::Unavailable { outage: Outage::Server, .. } => "The provider is failing; try again later.".into(),
        ModelError::Unavailable { .. } => "Check `base_url`, that the server runs, and the network or proxy.".into(),
        _ => "Correct this model's entry in config.yaml.".into(),
    }
}
