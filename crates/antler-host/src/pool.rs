//! The workers that run one loaded version of the project. A reload creates a new pool.
//!
//! Projects expect their globals to be shared, so all calls go to one worker. Another worker is added only when all
//! existing workers are stalled, which means that they do not answer a ping in time.

use std::sync::Arc;

use antler_config::PythonProject;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::task::TaskTracker;

use crate::connection::Connection;
use crate::host::Services;
use crate::template::Template;
use crate::{HostError, ProjectDescription, Result};

pub(crate) struct Pool {
    project: PythonProject,
    pub(crate) description: Arc<ProjectDescription>,
    /// The process that forks new workers. `None` if it has died, or if it could not fork and became a worker itself.
    template: tokio::sync::Mutex<Option<Arc<Template>>>,
    workers: Mutex<Vec<Arc<Connection>>>,
    /// Held while a shared worker is added, so that calls which arrive together add only one.
    pub(crate) add_worker_lock: tokio::sync::Mutex<()>,
    services: Services,
    tasks: TaskTracker,
}

impl Pool {
    pub(crate) async fn load(project: PythonProject, services: Services, tasks: TaskTracker) -> Result<Self> {
        let (template, description) = Template::start(&project, &tasks).await?;
        Ok(Self {
            project,
            description: Arc::new(description),
            template: Some(Arc::new(template)).into(),
            workers: Mutex::default(),
            add_worker_lock: tokio::sync::Mutex::default(),
            services,
            tasks,
        })
    }

    /// The oldest shared worker that is not stalled.
    pub(crate) async fn responsive_worker(&self) -> Option<Arc<Connection>> {
        for worker in self.live_workers() {
            if worker.is_responsive().await {
                return Some(worker);
            }
        }
        None
    }

    pub(crate) fn are_all_stalled(&self) -> bool {
        self.live_workers().iter().all(|worker| worker.is_stalled())
    }

    pub(crate) async fn add_shared_worker(&self, slot: OwnedSemaphorePermit) -> Result<Arc<Connection>> {
        let worker = self.start_worker(slot).await?;
        self.workers.lock().push(worker.clone());
        Ok(worker)
    }

    /// Starts a worker. `slot` counts it against the limit on workers until it exits. If no template process is
    /// running, one is started first.
    pub(crate) async fn start_worker(&self, slot: OwnedSemaphorePermit) -> Result<Arc<Connection>> {
        let mut current = self.template.lock().await;
        let forked = match current.take() {
            Some(template) => template.fork().await.ok().map(|socket| (socket, template)),
            None => None,
        };
        let (socket, template, can_fork) = match forked {
            Some((socket, template)) => (socket, template, self.description.can_fork),
            None => {
                let (template, description) = Template::start(&self.project, &self.tasks).await?;
                let socket = template.fork().await.map_err(|_| HostError::Died)?;
                (socket, Arc::new(template), description.can_fork)
            }
        };
        // A template that cannot fork has become the worker, so it is not kept. If the pool's first template, which
        // `self.description` describes, could not fork, then no later one is kept either.
        if can_fork && self.description.can_fork {
            *current = Some(template.clone());
        }
        drop(current);
        Connection::start(socket, self.services.clone(), &self.tasks, (template, slot)).await
    }

    fn live_workers(&self) -> Vec<Arc<Connection>> {
        let mut workers = self.workers.lock();
        workers.retain(|worker| worker.is_alive());
        workers.clone()
    }
}
