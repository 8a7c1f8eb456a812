//! Assigns each call to a worker, and starts Python on first use.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use antler_config::PythonProject;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::connection::Connection;
use crate::pool::Pool;
use crate::{Call, HostError, Message, ProjectDescription, Result};

/// How often a call checks for an available worker, while every worker is stalled and no more may be added.
const WORKER_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long the shutdown waits for the workers. This is longer than the two seconds that a worker gives the shutdown
/// code in its app's lifespan.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

/// The project's Python processes. Cheap to clone.
#[derive(Clone)]
pub struct Host(Arc<Inner>);

struct Inner {
    project: PythonProject,
    /// `None` until Python is needed, and after the shutdown.
    pool: Mutex<Option<Arc<Pool>>>,
    load_lock: tokio::sync::Mutex<()>,
    generation: AtomicU64,
    shared_slots: Arc<Semaphore>,
    /// The limit on workers that serve a single run. It is separate from `shared_slots` to avoid a deadlock, in which a
    /// run waits for another run while holding the slot that the other run needs.
    isolated_slots: Arc<Semaphore>,
    services: Services,
    tasks: TaskTracker,
}

type Service = Arc<dyn Fn(Call, Message) -> BoxFuture<'static, ()> + Send + Sync>;

/// The handlers of the calls that workers open without a parent call, by method name.
#[derive(Clone)]
pub(crate) struct Services {
    by_method: Arc<Mutex<HashMap<&'static str, Service>>>,
    tasks: TaskTracker,
}

impl Services {
    pub(crate) fn dispatch(&self, call: Call, request: Message) {
        let service = self.by_method.lock().get(request.name.as_str()).cloned();
        match service {
            Some(service) => drop(self.tasks.spawn(service(call, request))),
            None => call.fail(format!("`{}` is available only under `antler serve`", request.name)),
        }
    }
}

impl Host {
    /// Creates the host. Python starts only when it is first needed.
    pub fn new(project: PythonProject) -> Self {
        let tasks = TaskTracker::new();
        Self(Arc::new(Inner {
            pool: Mutex::default(),
            load_lock: tokio::sync::Mutex::default(),
            generation: AtomicU64::new(0),
            shared_slots: Arc::new(Semaphore::new(project.max_workers)),
            isolated_slots: Arc::new(Semaphore::new(project.max_workers)),
            services: Services {
                by_method: Arc::default(),
                tasks: tasks.clone(),
            },
            project,
            tasks,
        }))
    }

    /// The project's configuration at startup. A reload does not update it.
    pub fn project(&self) -> &PythonProject {
        &self.0.project
    }

    /// Registers `service` as the handler of the workers' calls to `method`, until the shutdown.
    pub fn serve<F>(&self, method: &'static str, service: impl Fn(Call, Message) -> F + Send + Sync + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let service: Service = Arc::new(move |call, request| service(call, request).boxed());
        self.0.services.by_method.lock().insert(method, service);
    }

    /// Imports the project, unless that has been done.
    pub async fn load(&self) -> Result<Arc<ProjectDescription>> {
        Ok(self.pool().await?.description.clone())
    }

    /// Starts the first worker and its app's lifespan in advance, so that the first call does not wait for them.
    pub async fn warm_up(&self) -> Result<()> {
        self.shared_worker().await.map(drop)
    }

    /// Imports the project again, and sends new calls to workers with the new code, unless `accept` returns an error.
    /// The old workers finish their calls.
    pub async fn reload<E: From<HostError>>(
        &self,
        project: PythonProject,
        accept: impl FnOnce(&ProjectDescription) -> Result<(), E>,
    ) -> Result<(), E> {
        let pool = Pool::load(project, self.0.services.clone(), self.0.tasks.clone()).await?;
        accept(&pool.description)?;
        *self.0.pool.lock() = Some(Arc::new(pool));
        self.0.generation.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    /// Whether Python is running.
    pub fn is_loaded(&self) -> bool {
        self.0.pool.lock().is_some()
    }

    /// How many times the project has been reloaded.
    pub fn generation(&self) -> u64 {
        self.0.generation.load(Ordering::Relaxed)
    }

    /// Stops Python once its calls have ended. A later call starts it again.
    pub fn unload(&self) {
        let pool = self.0.pool.lock().take();
        drop(pool);
    }

    /// Opens a call on a worker that other calls share. Waits while all workers are stalled and no more may be added.
    /// `head` holds the call's arguments, which are sent as JSON.
    pub async fn open(&self, method: &str, head: &impl Serialize) -> Result<Call> {
        Ok(self.shared_worker().await?.open(method, head))
    }

    /// Opens a call on a new worker, which exits when the call ends. Waits while the number of such workers is at its
    /// limit.
    pub async fn open_isolated(&self, method: &str, head: &impl Serialize) -> Result<Call> {
        let slot = self.0.isolated_slots.clone().acquire_owned().await;
        let slot = slot.map_err(|_| shutting_down())?;
        Ok(self.pool().await?.start_worker(slot).await?.open(method, head))
    }

    /// Makes a call without side effects, and returns its result. The call is retried once if its worker dies, for
    /// example because another call killed it.
    pub async fn request(&self, method: &str, head: &impl Serialize) -> Result<Message> {
        match self.open(method, head).await?.result().await {
            Err(HostError::Died) => self.open(method, head).await?.result().await,
            result => result,
        }
    }

    /// Lets the workers exit, and starts no more.
    pub async fn shutdown(&self) {
        self.0.shared_slots.close();
        self.0.isolated_slots.close();
        self.unload();
        self.0.tasks.close();
        tokio::time::timeout(EXIT_TIMEOUT, self.0.tasks.wait()).await.ok();
        // Dropping the services breaks a reference cycle: they hold the runtime, which holds this host.
        let services = std::mem::take(&mut *self.0.services.by_method.lock());
        drop(services);
    }

    /// Returns the current pool, and starts Python if there is none.
    ///
    /// This method and [`Self::shared_worker`] return boxed futures, because starting Python takes many nested futures,
    /// which would otherwise be compiled again in every crate that makes a call.
    fn pool(&self) -> BoxFuture<'_, Result<Arc<Pool>>> {
        Box::pin(async {
            let current = || self.0.pool.lock().clone();
            if let Some(pool) = current() {
                return Ok(pool);
            }
            let _load_guard = self.0.load_lock.lock().await;
            if let Some(pool) = current() {
                return Ok(pool);
            }
            if self.0.shared_slots.is_closed() {
                return Err(shutting_down());
            }
            let pool = Pool::load(self.0.project.clone(), self.0.services.clone(), self.0.tasks.clone()).await?;
            Ok(self.0.pool.lock().insert(Arc::new(pool)).clone())
        })
    }

    fn shared_worker(&self) -> BoxFuture<'_, Result<Arc<Connection>>> {
        Box::pin(async {
            loop {
                let pool = self.pool().await?;
                if let Some(worker) = pool.responsive_worker().await {
                    return Ok(worker);
                }
                let guard = pool.add_worker_lock.lock().await;
                if !pool.are_all_stalled() {
                    continue;
                }
                if let Ok(slot) = self.0.shared_slots.clone().try_acquire_owned() {
                    return pool.add_shared_worker(slot).await;
                }
                drop(guard);
                tokio::time::sleep(WORKER_POLL_INTERVAL).await;
            }
        })
    }
}

fn shutting_down() -> HostError {
    HostError::CannotStart("the server is shutting down".to_owned())
}
