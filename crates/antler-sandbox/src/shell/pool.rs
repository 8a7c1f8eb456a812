//! The running sandboxes, at most one for each thread.
//!
//! A dedicated task owns each sandbox for its whole lifetime, so a cancelled command never leaves a sandbox half
//! started.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SetOnce};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::provider::{self, Instance, Started};
use super::spec::{Network, Spec};
use super::{Confinement, Exit, ShellError, ports};
use crate::proxy::{self, ApiPort, Policy, Refusals};

/// How often to check whether a sandbox is idle, or another process has deleted its thread.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);
const MAX_IDLE_LOCAL_SANDBOXES: usize = 64;

pub(super) struct Pool {
    confinement: Confinement,
    /// The sessions, keyed by the thread's folder. A session is removed as soon as it starts to shut down.
    entries: Mutex<HashMap<PathBuf, Entry>>,
    pub(super) api_port: ApiPort,
    pub(super) tasks: TaskTracker,
    shutdown: CancellationToken,
}

struct Entry {
    session: Arc<Session>,
    leases: usize,
    last_used: Instant,
    idle_timeout: Duration,
}

/// The state of one sandbox over its whole lifetime, including startup and shutdown.
pub(super) struct Session {
    folder: PathBuf,
    spec: Arc<Spec>,
    instance: SetOnce<Result<Arc<dyn Instance>, String>>,
    pub(super) refusals: Arc<Refusals>,
    /// Limits the connections from outside to the servers in the sandbox.
    pub(super) connections: Arc<Semaphore>,
    /// This token is cancelled when the sandbox must shut down, and `ended` when the shutdown is complete.
    ending: CancellationToken,
    end_reason: OnceLock<Exit>,
    ended: CancellationToken,
}

/// Keeps a sandbox from being shut down as idle.
pub(super) struct SessionLease {
    pool: Arc<Pool>,
    pub(super) session: Arc<Session>,
}

impl Pool {
    pub(super) fn new(confinement: Confinement) -> Self {
        Self {
            confinement,
            entries: Mutex::default(),
            api_port: ApiPort::default(),
            tasks: TaskTracker::new(),
            shutdown: CancellationToken::new(),
        }
    }

    /// Leases the sandbox of the thread in `folder`. Starts one if there is none, or if the running one has a different
    /// spec.
    pub(super) fn acquire(self: &Arc<Self>, folder: &Path, spec: Spec, idle_timeout: Duration) -> SessionLease {
        let mut entries = self.entries.lock();
        if entries.get(folder).is_some_and(|entry| *entry.session.spec != spec)
            && let Some(outdated) = entries.remove(folder)
        {
            outdated.session.end(Exit::SettingsChanged);
        }
        let entry = entries.entry(folder.to_owned()).or_insert_with(|| Entry {
            session: self.start_session(folder, spec),
            leases: 0,
            last_used: Instant::now(),
            idle_timeout,
        });
        entry.leases += 1;
        entry.idle_timeout = idle_timeout;
        SessionLease {
            pool: self.clone(),
            session: entry.session.clone(),
        }
    }

    /// The sandbox of the thread in `folder`, if it has one.
    pub(super) fn session(&self, folder: &Path) -> Option<Arc<Session>> {
        self.entries.lock().get(folder).map(|entry| entry.session.clone())
    }

    /// Ends the sandbox of the thread in `folder`, and waits until it is gone.
    pub(super) async fn end_sandbox(&self, folder: &Path) {
        let Some(entry) = self.entries.lock().remove(folder) else {
            return;
        };
        entry.session.end(Exit::SandboxEnded);
        entry.session.ended.cancelled().await;
    }

    /// Removes the sandbox from the pool, so that no further command uses it, and shuts it down.
    pub(super) fn discard(&self, session: &Arc<Session>) {
        self.remove_if(session, |_| true);
        session.end(Exit::SandboxEnded);
    }

    pub(super) async fn shut_down(&self) {
        self.shutdown.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn start_session(self: &Arc<Self>, folder: &Path, spec: Spec) -> Arc<Session> {
        let session = Arc::new(Session {
            folder: folder.to_owned(),
            spec: Arc::new(spec),
            instance: SetOnce::new(),
            refusals: Arc::default(),
            connections: Arc::new(Semaphore::new(ports::MAX_CONNECTIONS)),
            ending: self.shutdown.child_token(),
            end_reason: OnceLock::new(),
            ended: CancellationToken::new(),
        });
        self.tasks.spawn(self.clone().run_session(session.clone()));
        session
    }

    async fn run_session(self: Arc<Self>, session: Arc<Session>) {
        let _end_guard = session.ended.clone().drop_guard();
        let start = provider::start(&self.confinement, session.spec.clone());
        let started = session.ending.run_until_cancelled(start).await;
        let Started {
            instance,
            proxy_listener,
        } = match started.unwrap_or_else(|| Err(io::Error::other("it was stopped"))) {
            Ok(started) => started,
            Err(error) => {
                tracing::warn!(%error, "a thread's sandbox did not start");
                self.discard(&session);
                let _ = session.instance.set(Err(error.to_string()));
                return;
            }
        };
        let _ = session.instance.set(Ok(instance.clone()));
        tokio::select! {
            () = session.ending.cancelled() => {}
            () = instance.ended() => {}
            () = self.wait_until_unused(&session) => {}
            error = self.serve_proxy(&session, proxy_listener) => tracing::warn!(%error, "a sandbox's proxy failed"),
        }
        self.discard(&session);
        instance.stop().await;
    }

    /// Returns once the sandbox has been idle for its timeout, or its thread's folder is gone.
    async fn wait_until_unused(&self, session: &Arc<Session>) {
        let is_idle = |entry: &Entry| entry.leases == 0 && entry.last_used.elapsed() >= entry.idle_timeout;
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            if self.remove_if(session, is_idle) {
                return;
            }
            let is_thread_deleted = matches!(tokio::fs::try_exists(&session.folder).await, Ok(false));
            if is_thread_deleted {
                return;
            }
        }
    }

    /// Serves the sandbox's proxy, if it has one. Returns only if the proxy fails.
    async fn serve_proxy(&self, session: &Session, listener: Option<std::net::TcpListener>) -> io::Error {
        let (Network::Proxy(hosts), Some(listener)) = (&session.spec.network, listener) else {
            return std::future::pending().await;
        };
        let policy = Policy::new(hosts.clone(), self.api_port.clone());
        let Err(error) = proxy::serve(listener, policy, session.refusals.clone()).await;
        error
    }

    /// Removes the entry of `session` if it satisfies `condition`, and returns whether it did.
    fn remove_if(&self, session: &Arc<Session>, condition: impl FnOnce(&Entry) -> bool) -> bool {
        let mut entries = self.entries.lock();
        let entry = entries.get(&session.folder);
        let should_remove = entry.is_some_and(|entry| Arc::ptr_eq(&entry.session, session) && condition(entry));
        if should_remove {
            entries.remove(&session.folder);
        }
        should_remove
    }

    /// Ends a lease. If too many sandboxes are idle then, the least recently used one is shut down.
    fn end_lease(&self, session: &Arc<Session>) {
        let mut entries = self.entries.lock();
        if let Some(entry) = entries.get_mut(&session.folder)
            && Arc::ptr_eq(&entry.session, session)
        {
            entry.leases -= 1;
            entry.last_used = Instant::now();
        }
        let max_idle = match &self.confinement {
            Confinement::Container(containers) => containers.max_idle(),
            _ => MAX_IDLE_LOCAL_SANDBOXES,
        };
        let idle = || entries.values().filter(|entry| entry.leases == 0);
        if idle().count() > max_idle
            && let Some(oldest) = idle().min_by_key(|entry| entry.last_used)
        {
            let oldest = oldest.session.clone();
            entries.remove(&oldest.folder);
            oldest.end(Exit::SandboxEnded);
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}

impl Session {
    /// Waits until the sandbox has started.
    pub(super) async fn instance(&self) -> Result<Arc<dyn Instance>, ShellError> {
        self.instance.wait().await.clone().map_err(ShellError::NotStarted)
    }

    /// Waits until the sandbox starts to shut down, and returns the reason.
    pub(super) async fn wait_until_ending(&self) -> Exit {
        self.ending.cancelled().await;
        *self.end_reason.get_or_init(|| Exit::SandboxEnded)
    }

    fn end(&self, reason: Exit) {
        self.end_reason.get_or_init(|| reason);
        self.ending.cancel();
    }
}

impl Drop for SessionLease {
    fn drop(&mut self) {
        self.pool.end_lease(&self.session);
    }
}
