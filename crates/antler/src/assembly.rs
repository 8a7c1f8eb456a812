//! Wires the crates together: the configuration, the database, the agent's services and the runtime.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use antler_accounts::Accounts;
use antler_agent::{LeadAgent, MemoryUpdate, Services};
use antler_config::{AppConfig, DatabaseConfig, LiveConfig, Project};
use antler_graph::{GraphFactory, JobHandler};
use antler_protocol::{TtlRequest, TtlStrategy};
use antler_runtime::{Runtime, RuntimeSettings, SemanticIndex, StoreSettings, ThreadExpiry, Webhooks};
use antler_storage::Storage;
use anyhow::{Context, Result, ensure};

use crate::Builder;
use crate::agent::FunctionFactory;

const LEAD_AGENT: &str = "lead_agent";
/// What `langgraph.json` calls the built-in agent's factory.
const LEAD_AGENT_FACTORY: &str = "make_lead_agent";
const MAX_TOOL_NAME_BYTES: usize = 64;

/// The running parts of Antler for one data folder.
#[derive(Clone)]
pub(crate) struct Assembly {
    pub(crate) runtime: Runtime,
    pub(crate) services: Services,
    pub(crate) accounts: Accounts,
    pub(crate) config: Arc<LiveConfig>,
    /// The graph that is used when a request names none.
    pub(crate) default_graph: Arc<str>,
}

impl Assembly {
    pub(crate) async fn shut_down(&self) {
        self.runtime.shutdown().await;
        self.services.mcp().shutdown().await;
    }
}

fn job_handlers(services: &Services) -> HashMap<&'static str, Arc<dyn JobHandler>> {
    HashMap::from([(
        MemoryUpdate::KIND,
        Arc::new(MemoryUpdate::new(services.memories().clone())) as _,
    )])
}

pub(crate) fn log_config_warnings(project: &Project, config: &AppConfig) {
    for warning in project.warnings.iter().chain(&config.warnings) {
        tracing::warn!("{warning}");
    }
}

/// Validates the graphs and the added tools, without opening the data folder.
pub(crate) fn check(builder: &Builder, project: &Project) -> Result<()> {
    let mut names = HashSet::new();
    for name in builder.additions.tools.iter().map(|tool| &tool.spec().name) {
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
        ensure!(
            is_plain && (1..=MAX_TOOL_NAME_BYTES).contains(&name.len()),
            "{name:?} cannot name a tool: providers take 1 to {MAX_TOOL_NAME_BYTES} ASCII letters, digits, `_` and `-`"
        );
        ensure!(names.insert(name), "two tools are named `{name}`");
    }
    factory_names(builder, project).map(drop)
}

/// Opens the data folder and starts the runtime with `launch`, which is one of [`Runtime`]'s constructors: for a
/// server, for an embedded client, or without background work.
pub(crate) async fn start(
    builder: &Builder,
    project: &Project,
    config: AppConfig,
    launch: fn(Storage, RuntimeSettings) -> Runtime,
) -> Result<Assembly> {
    let factory_names = factory_names(builder, project)?;
    let converter = builder.converter();
    let default_graph = match project.graphs.keys().next() {
        Some(first) if !factory_names.contains_key(LEAD_AGENT) => first.as_str().into(),
        _ => LEAD_AGENT.into(),
    };
    let config = Arc::new(LiveConfig::new(config));
    let current = config.current();
    let database = current.database.clone();
    // Other users of the machine must not read the conversations.
    let home = &current.paths.home;
    let made = tokio::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(home)
        .await;
    made.with_context(|| format!("the data folder {} cannot be made", home.display()))?;
    // Probing the sandbox and opening the database each take several milliseconds, so they run concurrently.
    let services = tokio::task::spawn_blocking(move || Services::with_converter(&current, converter));
    let storage = match &database {
        DatabaseConfig::Sqlite { path } => Storage::open_sqlite(path).await?,
        DatabaseConfig::Postgres { uri } => Storage::open_postgres(uri.expose()).await?,
    };
    let services = services.await?;

    let lead_agent: Arc<dyn GraphFactory> = Arc::new(LeadAgent::new(services.clone(), builder.additions.clone()));
    let factory = |name: &str| match builder.factories.get(name) {
        Some(function) => Arc::new(FunctionFactory::new(function.clone(), &builder.additions.state)),
        None => lead_agent.clone(),
    };
    let settings = RuntimeSettings {
        config: config.clone(),
        graphs: factory_names
            .into_iter()
            .map(|(graph_id, name)| (graph_id.to_owned(), factory(name)))
            .collect(),
        job_handlers: job_handlers(&services),
        models: services.models().clone(),
        sandbox: services.sandbox().clone(),
        thread_expiry: thread_expiry(project),
        store: store(project, &services).context("langgraph.json")?,
        webhooks: Arc::new(Webhooks::new(project.webhooks.clone()).context("langgraph.json")?),
    };
    Ok(Assembly {
        accounts: Accounts::new(storage.clone()),
        runtime: launch(storage, settings),
        services,
        config,
        default_graph,
    })
}

/// The name of each graph's factory, by graph id. A program's factory that `langgraph.json` does not name is served
/// under its own name, and then replaces any graph with that id.
fn factory_names<'a>(builder: &'a Builder, project: &'a Project) -> Result<BTreeMap<&'a str, &'a str>> {
    let known: BTreeSet<_> = builder
        .factories
        .keys()
        .map(String::as_str)
        .chain([LEAD_AGENT_FACTORY])
        .collect();
    let mut names = BTreeMap::new();
    for (graph_id, name) in &project.graphs {
        ensure!(
            known.contains(name.as_str()),
            "langgraph.json: graphs.{graph_id}: no factory is named `{name}`; the known ones are {}",
            Vec::from_iter(known).join(", ")
        );
        names.insert(graph_id.as_str(), name.as_str());
    }
    let unnamed = builder
        .factories
        .keys()
        .filter(|name| project.graphs.values().all(|used| used != *name));
    names.extend(unnamed.map(|name| (name.as_str(), name.as_str())));
    Ok(names)
}

fn store(project: &Project, services: &Services) -> Result<StoreSettings> {
    let index = project
        .store_index
        .as_ref()
        .map(|index| SemanticIndex::new(index, services.models()));
    Ok(StoreSettings {
        ttl: project.store_ttl.clone(),
        index: index.transpose()?,
    })
}

fn thread_expiry(project: &Project) -> ThreadExpiry {
    let Some(config) = &project.thread_ttl else {
        return ThreadExpiry::default();
    };
    let strategy = match config.strategy {
        antler_config::TtlStrategy::Delete => TtlStrategy::Delete,
        antler_config::TtlStrategy::KeepLatest => TtlStrategy::KeepLatest,
    };
    ThreadExpiry {
        default_ttl: config.default_ttl.map(|ttl| TtlRequest { ttl, strategy }),
        sweep_interval: config.sweep_interval,
        sweep_limit: config.sweep_limit,
    }
}
