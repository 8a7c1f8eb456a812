//! Assembles the runtime's parts, and starts and stops them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use antler_config::{AppConfig, LiveConfig};
use antler_graph::{GraphSchema, JobHandler};
use antler_host::{Host, Scope};
use antler_model::Models;
use antler_protocol::{Owner, Requester, TtlRequest};
use antler_sandbox::Sandbox;
use antler_storage::Storage;
use prometheus_client::registry::Registry;

use crate::background::{FolderSweeper, JobRunner, SERVER_CLAIM_TIMEOUT, Scheduler, Sweeper};
use crate::environments::Environments;
use crate::graphs::{Graphs, ServedGraph};
use crate::histories::Histories;
use crate::hub::EventHub;
use crate::metrics::{self, RunMetrics};
use crate::policy::Policy;
use crate::quotas::FolderSizes;
use crate::tasks::Tasks;
use crate::threads::ThreadResources;
use crate::wakeups::Wakeups;
use crate::worker::Worker;
use crate::{Assistants, Crons, Quotas, Result, Runs, Store, StoreSettings, Threads, Webhooks, hosted};

pub struct RuntimeSettings {
    pub config: Arc<LiveConfig>,
    /// The graphs to serve, by graph id.
    pub graphs: BTreeMap<String, ServedGraph>,
    /// Runs the project's Python code.
    pub host: Host,
    /// The handlers of background jobs, by job kind.
    pub job_handlers: HashMap<&'static str, Arc<dyn JobHandler>>,
    pub models: Models,
    /// Holds the threads' folders, which are deleted and copied along with their threads.
    pub sandbox: Sandbox,
    pub thread_expiry: ThreadExpiry,
    pub store: StoreSettings,
    pub webhooks: Arc<Webhooks>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadExpiry {
    /// The time to live of threads that are created without one.
    pub default_ttl: Option<TtlRequest>,
    pub sweep_interval: Option<Duration>,
    /// The most threads that one sweep handles.
    pub sweep_limit: Option<usize>,
}

/// A handle that is scoped to one [`Owner`]: it can access only that owner's objects. It is cheap to clone.
#[derive(Clone)]
pub struct Runtime {
    storage: Storage,
    policy: Policy,
    parts: Arc<Parts>,
}

/// The parts that all owners share. Only this module sees them together; each handle gets only the parts that it uses.
struct Parts {
    environments: Arc<Environments>,
    folder_sizes: Arc<FolderSizes>,
    graphs: Arc<Graphs>,
    histories: Arc<Histories>,
    host: Host,
    hub: Arc<EventHub>,
    jobs: Arc<JobRunner>,
    metrics: Arc<RunMetrics>,
    store: Arc<StoreSettings>,
    tasks: Arc<Tasks>,
    thread_expiry: ThreadExpiry,
    thread_resources: Arc<ThreadResources>,
    threads: Threads,
    wakeups: Arc<Wakeups>,
    webhooks: Arc<Webhooks>,
    worker: Arc<Worker>,
}

impl Runtime {
    /// Starts a server's runtime, which also resumes the runs and jobs that an earlier process left unfinished.
    pub fn start(storage: Storage, settings: RuntimeSettings) -> Self {
        let runtime = Self::without_background_work(storage, settings);
        let Parts {
            environments,
            jobs,
            tasks,
            thread_expiry,
            thread_resources,
            wakeups,
            worker,
            ..
        } = &*runtime.parts;
        let sweeper = Sweeper::new(runtime.clone(), runtime.storage.clone(), tasks.clone());
        let sandbox = environments.run_env(runtime.owner()).sandbox;
        let folder_sweeper = FolderSweeper::new(
            runtime.storage.clone(),
            sandbox,
            thread_resources.clone(),
            tasks.clone(),
        );
        let scheduler = Scheduler::new(runtime.clone(), runtime.storage.clone(), tasks.clone(), wakeups.clone());
        tasks.spawn_critical(worker.clone().dispatch_due_runs());
        runtime.watch_other_workers();
        let claim_delay = Duration::ZERO;
        tasks.spawn_critical(jobs.clone().run_due_jobs(claim_delay));
        tasks.spawn_critical(sweeper.clone().sweep_threads(*thread_expiry));
        let store_sweep_interval = runtime.parts.store.ttl.as_ref().and_then(|ttl| ttl.sweep_interval);
        tasks.spawn_critical(sweeper.sweep_store(store_sweep_interval));
        tasks.spawn_critical(folder_sweeper.sweep_folders());
        tasks.spawn_critical(scheduler.fire_due_crons());
        runtime
    }

    /// Starts a runtime that executes only the runs of [`Runs::start_local`], and leaves queued runs, crons and expiry
    /// to a server. It runs a background job only if no server has claimed it in time.
    pub fn start_embedded(storage: Storage, settings: RuntimeSettings) -> Self {
        let runtime = Self::without_background_work(storage, settings);
        runtime.watch_other_workers();
        runtime
            .parts
            .tasks
            .spawn_critical(runtime.parts.jobs.clone().run_due_jobs(SERVER_CLAIM_TIMEOUT));
        runtime
    }

    /// Creates a runtime that only reads and writes, and claims no work.
    pub fn without_background_work(storage: Storage, settings: RuntimeSettings) -> Self {
        let runtime = Self {
            parts: Arc::new(Parts::new(&storage, settings)),
            policy: Policy::default(),
            storage,
        };
        let store_runtime = runtime.clone();
        runtime.host().serve("store", move |call, request| {
            hosted::serve_store(store_runtime.clone(), call, request)
        });
        runtime
    }

    /// Returns a handle to the same runtime that is scoped to `owner`.
    #[must_use]
    pub fn for_owner(&self, owner: Owner) -> Self {
        Self {
            storage: self.storage.for_owner(owner),
            policy: Policy::default(),
            parts: self.parts.clone(),
        }
    }

    /// Returns this handle acting for `requester`, whose details the project's Python code receives. If `auth.path`
    /// authenticated the requester, the project's handlers decide what the handle may do; see also
    /// [`Threads::authorize`].
    #[must_use]
    pub fn for_requester(self, requester: Arc<Requester>) -> Self {
        let policy = Policy::new(requester, &self.parts.host);
        Self { policy, ..self }
    }

    pub fn host(&self) -> &Host {
        &self.parts.host
    }

    /// Returns the owner for a request from a Python worker. `scope` is `None` if the worker made the request on its
    /// own, and not while handling a call from the server. The request then gets [`Requester::shared_owner`] if the
    /// project sets `auth.path`, and the default owner otherwise.
    pub fn owner_of(&self, scope: Option<&Scope>) -> Owner {
        match scope {
            Some(scope) => scope.owner(),
            None if self.host().project().auth.is_some() => Requester::shared_owner(),
            None => Owner::default(),
        }
    }

    pub fn owner(&self) -> &Owner {
        self.storage.owner()
    }

    /// Returns the current configuration, with `paths.personal` set to the owner's folder.
    pub fn config(&self) -> Arc<AppConfig> {
        self.parts.environments.config(self.owner())
    }

    /// Describes a graph without running it.
    pub fn graph_schema(&self, graph_id: &str) -> Result<&GraphSchema> {
        self.parts.graphs.schema(graph_id)
    }

    /// The ids of the graphs that run in a Python worker.
    pub fn hosted_graph_ids(&self) -> impl Iterator<Item = &str> {
        let graphs = &self.parts.graphs;
        graphs.ids().filter(|graph_id| graphs.host(graph_id).is_some())
    }

    pub fn assistants(&self) -> Assistants {
        Assistants::new(
            self.storage.clone(),
            self.parts.graphs.clone(),
            self.threads(),
            self.policy.clone(),
        )
    }

    pub fn threads(&self) -> Threads {
        self.parts.threads.for_client(self.storage.clone(), self.policy.clone())
    }

    pub fn runs(&self) -> Runs {
        let parts = &self.parts;
        Runs::new(
            self.storage.clone(),
            self.assistants(),
            self.threads(),
            self.quotas(),
            parts.hub.clone(),
            parts.worker.clone(),
            parts.webhooks.clone(),
            parts.tasks.clone(),
        )
    }

    pub fn crons(&self) -> Crons {
        Crons::new(
            self.storage.clone(),
            self.assistants(),
            self.runs(),
            self.parts.wakeups.clone(),
        )
    }

    pub fn quotas(&self) -> Quotas {
        let parts = &self.parts;
        Quotas::new(
            self.storage.clone(),
            parts.environments.clone(),
            parts.folder_sizes.clone(),
        )
    }

    pub fn store(&self) -> Store {
        Store::new(self.storage.clone(), self.parts.store.clone(), self.policy.clone())
    }

    /// Adds the metrics of all owners' runs to `registry`, for one scrape. This also works while the database is
    /// unavailable, which is when they are needed most.
    pub async fn register_metrics(&self, registry: &mut Registry) {
        let backlog = self.storage.backlog().await;
        if let Err(error) = &backlog {
            tracing::warn!(%error, "the run queue's length cannot be read for the metrics");
        }
        metrics::register_backlog(registry, backlog.ok());
        self.parts.metrics.register(registry);
    }

    /// Checks that the database is reachable.
    pub async fn ping(&self) -> Result<()> {
        Ok(self.storage.ping().await?)
    }

    /// Waits until a background loop, or a task of the storage, has panicked. The runtime no longer works properly
    /// then, so the process should shut down and be restarted.
    pub async fn failed(&self) {
        tokio::select! {
            () = self.parts.tasks.failed() => {}
            () = self.storage.failed() => {}
        }
    }

    /// Stops all work within 25 seconds, and closes the database. Nothing is cancelled: unfinished runs and jobs resume
    /// at the next start. Once the work has stopped, the database stays open until `last_requests` completes.
    pub async fn shutdown(&self, last_requests: impl Future<Output = ()>) {
        self.parts.tasks.drain().await;
        self.parts.hub.end_subscriptions_to_remote_runs();
        self.parts.tasks.join().await;
        last_requests.await;
        self.parts.host.shutdown().await;
        self.storage.close().await;
    }

    /// Starts the tasks that keep track of the other Antler processes on this database. Each process has one [`Worker`]
    /// that executes runs, which is unrelated to the Python workers.
    fn watch_other_workers(&self) {
        let Parts {
            histories,
            hub,
            tasks,
            worker,
            ..
        } = &*self.parts;
        tasks.spawn_critical(worker.clone().watch_other_workers());
        if let Some(signals) = self.storage.signals() {
            let histories = histories.clone();
            let on_deleted = move |thread_id| histories.remove(thread_id);
            tasks.spawn_critical(hub.clone().listen(signals, on_deleted, tasks.draining().clone()));
        }
    }
}

impl Parts {
    fn new(storage: &Storage, settings: RuntimeSettings) -> Self {
        let RuntimeSettings {
            config,
            graphs,
            host,
            mut job_handlers,
            models,
            sandbox,
            thread_expiry,
            store,
            webhooks,
        } = settings;
        job_handlers.insert(Webhooks::KIND, webhooks.clone());
        let environments = Arc::new(Environments::new(config, sandbox, models));
        let graphs = Arc::new(Graphs::new(graphs));
        let metrics = Arc::new(RunMetrics::new());
        let tasks = Arc::new(Tasks::new());
        let wakeups = Arc::<Wakeups>::default();
        let hub = Arc::new(EventHub::new(storage.clone(), wakeups.clone()));
        let histories = Arc::new(Histories::new(hub.clone()));
        let thread_resources = Arc::new(ThreadResources::new(
            environments.clone(),
            histories.clone(),
            hub.clone(),
        ));
        let threads = Threads::new(
            storage.clone(),
            graphs.clone(),
            histories.clone(),
            hub.clone(),
            thread_resources.clone(),
            tasks.clone(),
            thread_expiry.default_ttl,
        );
        let jobs = Arc::new(JobRunner::new(
            storage.clone(),
            job_handlers,
            environments.clone(),
            metrics.clone(),
            tasks.clone(),
            wakeups.clone(),
        ));
        let worker = Arc::new(Worker::new(
            storage.clone(),
            graphs.clone(),
            environments.clone(),
            histories.clone(),
            hub.clone(),
            thread_resources.clone(),
            threads.clone(),
            metrics.clone(),
            tasks.clone(),
            wakeups.clone(),
        ));
        let store = Arc::new(store);
        Self {
            environments,
            folder_sizes: Arc::default(),
            graphs,
            histories,
            host,
            hub,
            jobs,
            metrics,
            store,
            tasks,
            thread_expiry,
            thread_resources,
            threads,
            wakeups,
            webhooks,
            worker,
        }
    }
}
