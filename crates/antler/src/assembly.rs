//! Wires the crates together: the configuration, the database, the agent's services and the runtime.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use antler_accounts::Accounts;
use antler_agent::{LeadAgent, MemoryUpdate, Services};
use antler_config::{AppConfig, DatabaseConfig, LiveConfig, Project, PythonProject};
use antler_graph::{GraphFactory, JobHandler};
use antler_host::Host;
use antler_protocol::{TtlRequest, TtlStrategy};
use antler_runtime::{
    Executor, Runtime, RuntimeSettings, SemanticIndex, ServedGraph, StoreSettings, ThreadExpiry, Webhooks,
};
use antler_storage::Storage;
use anyhow::{Context, Result, ensure};

use crate::Builder;
use crate::agent::FunctionFactory;

const LEAD_AGENT: &str = "lead_agent";
/// The name of the built-in agent's factory in `langgraph.json`.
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
        self.shut_down_with(std::future::ready(())).await;
    }

    /// See [`Runtime::shutdown`].
    pub(crate) async fn shut_down_with(&self, last_requests: impl Future<Output = ()>) {
        self.services.sandbox().begin_shutdown();
        self.runtime.shutdown(last_requests).await;
        tokio::join!(self.services.sandbox().shut_down(), self.services.mcp().shutdown());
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
        let has_valid_characters = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
        ensure!(
            has_valid_characters && (1..=MAX_TOOL_NAME_BYTES).contains(&name.len()),
            "{name:?} cannot name a tool: providers take 1 to {MAX_TOOL_NAME_BYTES} ASCII letters, digits, `_` and `-`"
        );
        ensure!(names.insert(name), "two tools are named `{name}`");
    }
    python_project(builder, project).map(drop)
}

/// Opens the data folder and starts the runtime with `launch`, which is one of [`Runtime`]'s constructors: for a
/// server, for an embedded client, or without background work.
pub(crate) async fn start(
    builder: &Builder,
    project: &Project,
    config: AppConfig,
    launch: fn(Storage, RuntimeSettings) -> Runtime,
) -> Result<Assembly> {
    let host = Host::new(python_project(builder, project)?);
    start_with(builder, project, config, host, launch).await
}

/// Like [`start`], with an existing `host`, whose Python workers may already have imported the project's code.
pub(crate) async fn start_with(
    builder: &Builder,
    project: &Project,
    config: AppConfig,
    host: Host,
    launch: impl FnOnce(Storage, RuntimeSettings) -> Runtime,
) -> Result<Assembly> {
    let factory_names = factory_names(builder, project);
    let converter = builder.converter();
    let default_graph = match project.graphs.keys().next() {
        Some(first) if !factory_names.contains_key(LEAD_AGENT) => first.as_str().into(),
        _ => LEAD_AGENT.into(),
    };
    let config = Arc::new(LiveConfig::new(config));
    let current = config.current();
    let database = current.database.clone();
    let home = current.paths.home.clone();
    tokio::task::spawn_blocking(move || create_data_folder(&home)).await??;
    // Probing the sandbox and opening the database each take several milliseconds, so they run concurrently.
    let python = Some(host.clone());
    let services = tokio::task::spawn_blocking(move || Services::with_processes(&current, converter, python));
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
    let native = factory_names
        .into_iter()
        .map(|(id, name)| (id, Executor::Native(factory(name))));
    let hosted = host
        .project()
        .graphs
        .keys()
        .map(|id| (id.as_str(), Executor::Hosted(host.clone())));
    let served_graph = |(id, executor): (&str, Executor)| {
        let description = project.graphs.get(id).and_then(|graph| graph.description.clone());
        (id.to_owned(), ServedGraph { executor, description })
    };
    let settings = RuntimeSettings {
        config: config.clone(),
        graphs: native.chain(hosted).map(served_graph).collect(),
        host: host.clone(),
        job_handlers: job_handlers(&services),
        models: services.models().clone(),
        sandbox: services.sandbox().clone(),
        thread_expiry: thread_expiry(project),
        store: store_settings(project, &services, &host).context("langgraph.json")?,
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

/// Maps the id of each graph that is built in Rust to the name of its factory.
///
/// A program that embeds Antler may register a factory that `langgraph.json` does not list. That factory is served with
/// its name as the graph id, and replaces any other graph with that id.
fn factory_names<'a>(builder: &'a Builder, project: &'a Project) -> BTreeMap<&'a str, &'a str> {
    let is_factory = |name: &str| name == LEAD_AGENT_FACTORY || builder.factories.contains_key(name);
    let listed = project.graphs.iter().map(|(id, graph)| (id.as_str(), graph.name()));
    let unlisted = builder
        .factories
        .keys()
        .filter(|name| project.graphs.values().all(|graph| graph.name() != *name))
        .map(|name| (name.as_str(), name.as_str()));
    listed.filter(|(_, name)| is_factory(name)).chain(unlisted).collect()
}

/// The project's Python code, with the graphs that no Rust factory makes.
pub(crate) fn python_project(builder: &Builder, project: &Project) -> Result<PythonProject> {
    let native = factory_names(builder, project);
    let mut python = project.python.clone();
    for (graph_id, graph) in project
        .graphs
        .iter()
        .filter(|(id, _)| !native.contains_key(id.as_str()))
    {
        ensure!(
            !graph.is_javascript(),
            "langgraph.json: graphs.{graph_id}: Antler does not run TypeScript or JavaScript graphs yet, only Python ones"
        );
        python.graphs.insert(graph_id.clone(), graph.path.clone());
    }
    Ok(python)
}

fn store_settings(project: &Project, services: &Services, host: &Host) -> Result<StoreSettings> {
    let index = project
        .store_index
        .as_ref()
        .map(|index| SemanticIndex::new(index, services.models(), host));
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

/// Creates the data folder with permissions that hide it from the machine's other users. This does blocking I/O.
pub(crate) fn create_data_folder(home: &Path) -> anyhow::Result<()> {
    let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(home);
    created.with_context(|| format!("the data folder {} cannot be created", home.display()))
}
