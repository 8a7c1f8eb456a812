//! The embedded client, which runs the agent in this process, and uses the same configuration and data as `antler
//! serve`.

mod event;
mod files;
mod request;
mod settings;
mod turn;

use std::collections::HashMap;
use std::sync::Arc;

use antler_config::{AppConfig, Project};
use antler_gateway::{Gateway, GatewayError};
use antler_protocol::{CancelAction, IfExists, JsonObject, RunId, Thread, ThreadId, json};
use antler_runtime::{RunSelection, Runtime, RuntimeError, ThreadSpec};
pub use event::Event;
use parking_lot::Mutex;
pub use request::Request;
pub(crate) use request::parse_thread_id;
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};
pub use turn::Turn;

use crate::assembly::{self, Assembly};
use crate::error::Result;
use crate::{Builder, Error};

/// Runs the agent in this process, without HTTP. The client needs a Tokio runtime, and is cheap to clone.
///
/// It finds the same configuration and data as `antler serve` would, and may share them with a running server. A thread
/// is identified by a UUID, or by a name made of letters, digits, `-` and `_`. The methods that return JSON use the
/// same format as the gateway's routes.
#[derive(Clone)]
pub struct Client {
    assembly: Assembly,
    /// The runs of the [`Turn`]s that have not been dropped.
    active_turns: Arc<Mutex<HashMap<RunId, ThreadId>>>,
    /// Cancelling this guard's token starts the shutdown. `close` cancels it, and so does dropping the last clone.
    closing: Arc<DropGuard>,
    /// Cancelled once the shutdown has finished.
    closed: CancellationToken,
}

impl Client {
    /// Loads the configuration and opens the data folder. Use [`Builder`] to set options.
    pub async fn new() -> Result<Self> {
        Builder::new().client().await
    }

    pub(crate) async fn start(builder: &Builder, project: &Project, config: AppConfig) -> Result<Self> {
        assembly::log_config_warnings(project, &config);
        assembly::check(builder, project).map_err(Error::invalid)?;
        let assembly = assembly::start(builder, project, config, Runtime::start_embedded)
            .await
            .map_err(Error::other)?;
        let closing = CancellationToken::new();
        let closed = CancellationToken::new();
        let close_requested = closing.clone().cancelled_owned();
        let closed_guard = closed.clone().drop_guard();
        let running = assembly.clone();
        tokio::spawn(async move {
            close_requested.await;
            running.shut_down().await;
            drop(closed_guard);
        });
        Ok(Self {
            assembly,
            active_turns: Arc::default(),
            closing: Arc::new(closing.drop_guard()),
            closed,
        })
    }

    /// Starts a turn, as soon as no other turn is running on its thread.
    pub async fn stream(&self, request: impl Into<Request>) -> Result<Turn> {
        let request = request.into();
        let thread_id = match &request.thread {
            Some(thread) => parse_thread_id(thread)?,
            None => ThreadId::generate(),
        };
        let recursion_limit = request.checked_recursion_limit()?;
        let attached = files::upload(&self.gateway().await?, thread_id, &request.files)
            .await?
            .files;
        if let Some(name) = request.new_thread_name() {
            let metadata = JsonObject::from_iter([("thread_name".to_owned(), name.into())]);
            let if_exists = IfExists::DoNothing;
            let spec = ThreadSpec {
                thread_id: Some(thread_id),
                metadata,
                if_exists,
                ..ThreadSpec::default()
            };
            self.runtime()
                .threads()
                .create(spec)
                .await
                .map_err(Error::from_runtime)?;
        }
        let run = request.into_run(&self.assembly.default_graph, &attached, recursion_limit);
        let subscription = self
            .runtime()
            .runs()
            .start_local(thread_id, run)
            .await
            .map_err(Error::from_runtime)?;
        Ok(Turn::new(self.clone(), subscription))
    }

    /// Runs a turn to its end. See [`Turn::answer`].
    pub async fn chat(&self, request: impl Into<Request>) -> Result<String> {
        self.stream(request).await?.answer().await
    }

    /// Adds a message to the turn that is running on the request's thread, in any process. The model gets it before its
    /// next call, and that turn answers it. Returns false, and sends no message, if no turn is running.
    pub async fn steer(&self, request: Request) -> Result<bool> {
        let Some(thread) = &request.thread else {
            return Ok(false);
        };
        let thread_id = parse_thread_id(thread)?;
        let attached = files::upload(&self.gateway().await?, thread_id, &request.files).await?;
        let run = request.into_run(&self.assembly.default_graph, &attached.files, None);
        let steered = self.runtime().runs().steer(thread_id, run).await;
        steered.map_err(Error::from_runtime)
    }

    /// Cancels running turns, stops the MCP servers and closes the database, for all clones. Dropping the last clone
    /// does the same, but does not wait for it to finish.
    pub async fn close(&self) {
        let active_turns = std::mem::take(&mut *self.active_turns.lock());
        for (run_id, thread_id) in active_turns {
            let run = RunSelection::Runs(thread_id, vec![run_id]);
            if let Err(error) = self.runtime().runs().cancel_many(run, CancelAction::Interrupt).await {
                tracing::warn!(%error, "a turn could not be cancelled, and will be resumed");
            }
        }
        self.closing.token().cancel();
        self.closed.cancelled().await;
    }

    pub(crate) async fn find_thread(&self, name: &str) -> Result<Option<Thread>> {
        match self.runtime().threads().get(parse_thread_id(name)?).await {
            Err(RuntimeError::NotFound(_)) => Ok(None),
            found => found.map(Some).map_err(Error::from_runtime),
        }
    }

    fn is_closed(&self) -> bool {
        self.closing.token().is_cancelled()
    }

    fn runtime(&self) -> &Runtime {
        &self.assembly.runtime
    }

    /// Reloads the configuration if its file has changed, and returns a gateway that uses it.
    async fn gateway(&self) -> Result<Gateway> {
        if self.is_closed() {
            return Err(Error::from_runtime(RuntimeError::ShuttingDown));
        }
        let config = self.assembly.config.clone();
        tokio::task::spawn_blocking(move || config.reload())
            .await
            .map_err(Error::other)?;
        Ok(self.gateway_without_reload())
    }

    /// A gateway for reading and deleting a thread's files, which also works after the client is closed.
    fn gateway_without_reload(&self) -> Gateway {
        Gateway::new(self.runtime().clone(), &self.assembly.services)
    }
}

/// Converts a gateway's result to the JSON that the client's public methods return.
fn to_json(result: Result<impl Serialize, GatewayError>) -> Result<Value> {
    result.map(|value| json::to_value(&value)).map_err(Error::from_gateway)
}
