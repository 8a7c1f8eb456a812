//! What a runtime is made of, and how it starts and stops.

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use antler_config::{AppConfig, LiveConfig};
use antler_graph::{GraphFactory, JobHandler, RunEnv};
use antler_model::Models;
use antler_protocol::{Owner, ThreadId, TtlRequest};
use antler_sandbox::Sandbox;
use antler_storage::Storage;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::cluster::RemoteSubscribers;
use crate::execution::Recorder;
use crate::history_cache::HistoryCache;
use crate::stream::{EventLogs, ThreadNotifier};
use crate::{Result, RunMetrics, RuntimeError, StoreSettings, Webhooks, background};

/// How long runs may go on undisturbed after a shutdown begins. Short turns finish, and their clients notice nothing.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

pub struct RuntimeSettings {
    pub config: Arc<LiveConfig>,
    /// By graph id.
    pub graphs: BTreeMap<String, Arc<dyn GraphFactory>>,
    /// By job kind.
    pub job_handlers: HashMap<&'static str, Arc<dyn JobHandler>>,
    pub models: Models,
    /// Holds the threads' folders, which are deleted and copied with them.
    pub sandbox: Sandbox,
    pub thread_expiry: ThreadExpiry,
    pub store: StoreSettings,
    pub webhooks: Arc<Webhooks>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadExpiry {
    /// For threads that are created without a time to live.
    pub default_ttl: Option<TtlRequest>,
    pub sweep_interval: Option<Duration>,
    /// The most threads that one sweep handles.
    pub sweep_limit: Option<usize>,
}

/// A handle through which one [`Owner`] reaches what is theirs, and nothing else. Cheap to clone.
#[derive(Clone)]
pub struct Runtime {
    shared: Arc<Shared>,
    pub(crate) storage: Storage,
}

pub struct Shared {
    pub(crate) settings: RuntimeSettings,
    pub(crate) histories: HistoryCache,
    pub(crate) event_logs: Arc<EventLogs>,
    pub(crate) thread_notifier: ThreadNotifier,
    pub(crate) remote_subscribers: RemoteSubscribers,
    /// The runs that this process is executing, by thread.
    pub(crate) executing: Mutex<HashMap<ThreadId, Arc<Recorder>>>,
    pub(crate) metrics: Arc<Mutex<RunMetrics>>,
    pub(crate) runs_waiting: Notify,
    pub(crate) jobs_waiting: Notify,
    pub(crate) crons_changed: Notify,
    /// Another node may have cancelled a run of ours, or ended one that is followed here.
    pub(crate) others_acted: Notify,
    /// Owns every task of the runtime.
    pub(crate) tasks: TaskTracker,
    /// For a task that a `drop` starts, on whichever thread that happens.
    pub(crate) executor: Handle,
    /// A shutdown has begun: nothing new is claimed.
    pub(crate) draining: CancellationToken,
    /// The drain is over: runs stop at the next safe moment, to resume after a restart.
    pub(crate) suspending: CancellationToken,
}

impl Deref for Runtime {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Runtime {
    /// Starts working, on what an earlier process left unfinished too.
    pub fn start(storage: Storage, settings: RuntimeSettings) -> Self {
        let runtime = Self::without_background_work(storage, settings);
        background::start(&runtime);
        runtime
    }

    /// Starts a runtime that leaves queued runs, crons and expiry to a server, and executes what is given to
    /// [`Self::start_local_run`]. It does only those background jobs that no server has come for.
    pub fn start_embedded(storage: Storage, settings: RuntimeSettings) -> Self {
        let runtime = Self::without_background_work(storage, settings);
        background::start_embedded(&runtime);
        runtime
    }

    /// A runtime that only reads and writes, and takes up no work.
    pub fn without_background_work(storage: Storage, mut settings: RuntimeSettings) -> Self {
        settings.job_handlers.insert(Webhooks::KIND, settings.webhooks.clone());
        let shared = Arc::new(Shared {
            settings,
            histories: HistoryCache::default(),
            event_logs: Arc::default(),
            thread_notifier: ThreadNotifier::default(),
            remote_subscribers: RemoteSubscribers::default(),
            executing: Mutex::default(),
            metrics: Arc::default(),
            runs_waiting: Notify::new(),
            jobs_waiting: Notify::new(),
            crons_changed: Notify::new(),
            others_acted: Notify::new(),
            tasks: TaskTracker::new(),
            executor: Handle::current(),
            draining: CancellationToken::new(),
            suspending: CancellationToken::new(),
        });
        Self { shared, storage }
    }

    /// The same runtime for another owner.
    #[must_use]
    pub fn for_owner(&self, owner: Owner) -> Self {
        Self { shared: self.shared.clone(), storage: self.storage.for_owner(owner) }
    }

    pub fn owner(&self) -> &Owner {
        self.storage.owner()
    }

    /// The current configuration, with the owner's folder as the personal one.
    pub fn config(&self) -> Arc<AppConfig> {
        let config = self.settings.config.current();
        if self.owner().is_operator() { config } else { Arc::new(config.for_user(self.owner().name())) }
    }

    /// Stops all work within 25 seconds, and closes the database. This is no cancel: unfinished runs and jobs go on at the
    /// next start.
    pub async fn shutdown(&self) {
        self.draining.cancel();
        self.tasks.close();
        if tokio::time::timeout(DRAIN_TIMEOUT, self.tasks.wait()).await.is_err() {
            tracing::info!("suspending unfinished runs");
        }
        self.suspending.cancel();
        self.event_logs.suspend_all_but_local();
        self.tasks.wait().await;
        self.storage.close().await;
    }

    /// Checks that the database answers.
    pub async fn ping(&self) -> Result<()> {
        Ok(self.storage.ping().await?)
    }

    pub(crate) fn graph(&self, graph_id: &str) -> Result<&Arc<dyn GraphFactory>> {
        self.settings.graphs.get(graph_id).ok_or_else(|| RuntimeError::NotFound(format!("Graph `{graph_id}`")))
    }

    /// The environment of a run or a job that starts now.
    pub(crate) fn run_env(&self) -> RunEnv {
        let config = self.config();
        let sandbox = self.settings.sandbox.within(&config.paths.personal);
        RunEnv { owner: self.owner().clone(), config, sandbox, models: self.settings.models.clone() }
    }

    /// Sees `work` through even if the caller is dropped, as a handler is when its client hangs up. For a commit that
    /// something must follow, such as starting the run that it admitted.
    pub(crate) async fn run_to_completion<T, F>(&self, work: impl FnOnce(Self) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.tasks
            .spawn(work(self.clone()).in_current_span())
            .await
            .map_err(|error| RuntimeError::Internal(error.to_string()))?
    }
}
