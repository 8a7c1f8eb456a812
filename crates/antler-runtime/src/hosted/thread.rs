//! The state, history and updates of a thread whose graph is hosted, which means that it runs in a Python worker. They
//! are JSON in the API's format.

use std::sync::Arc;

use antler_host::{Host, HostError, Incoming, Message};
use antler_protocol::{CheckpointSelector, Interrupt, Limit, Page, Snapshot, State, Thread, ThreadId, json};
use antler_storage::Storage;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::checkpoints::CheckpointSession;
use crate::hub::EventHub;
use crate::policy::Policy;
use crate::{HistoryQuery, Result, RuntimeError, Threads};

pub struct HostedThread {
    threads: Threads,
    storage: Storage,
    hub: Arc<EventHub>,
    host: Host,
    thread_id: ThreadId,
    request: Value,
}

impl HostedThread {
    /// Requests to the worker carry the options of the thread's last run, so that a graph factory builds the same graph
    /// that wrote the state.
    pub(crate) async fn new(
        threads: Threads,
        storage: Storage,
        hub: Arc<EventHub>,
        policy: &Policy,
        (graph_id, host): (&str, &Host),
        thread: &Thread,
    ) -> Result<Self> {
        let newest = Page {
            limit: Limit::ONE,
            offset: 0,
        };
        let last_run = storage.runs(thread.thread_id, None, newest).await?.into_iter().next();
        let request = json!({
            "graph_id": graph_id,
            "thread_id": thread.thread_id,
            "assistant_id": last_run.as_ref().map(|run| run.assistant_id),
            "config": last_run.as_ref().map(|run| &run.kwargs.config),
            "context": last_run.as_ref().map(|run| &run.kwargs.context),
            "scope": policy.scope(storage.owner()),
        });
        Ok(Self {
            threads,
            storage,
            hub,
            host: host.clone(),
            thread_id: thread.thread_id,
            request,
        })
    }

    pub async fn state(mut self, checkpoint: &CheckpointSelector, subgraphs: bool) -> Result<Box<RawValue>> {
        self.request["checkpoint"] = json!(checkpoint);
        self.request["subgraphs"] = subgraphs.into();
        self.read("state.get").await
    }

    /// Returns the states in the namespace of `checkpoint`, newest first.
    pub async fn history(mut self, checkpoint: CheckpointSelector, query: HistoryQuery) -> Result<Box<RawValue>> {
        self.request["checkpoint"] = json!(CheckpointSelector {
            checkpoint_id: query.checkpoint_id,
            ..checkpoint
        });
        self.request["before"] = json!(query.before);
        self.request["filter"] = query.metadata.into();
        self.request["limit"] = query.limit.get().into();
        self.read("state.history").await
    }

    /// Applies `supersteps`, a list of lists of `{values, command, as_node}`, and returns a reference to the new
    /// checkpoint. Fails if the thread is busy.
    pub async fn update(mut self, checkpoint: &CheckpointSelector, supersteps: Value) -> Result<Value> {
        self.request["checkpoint"] = json!(checkpoint);
        self.request["supersteps"] = supersteps;
        let unchanged_since = self.storage.thread(self.thread_id).await?.thread.state_updated_at;
        let mut session = self.session().for_update(unchanged_since);
        let saved = self.call("state.update", &mut session).await?;
        session.flush().await?;
        self.hub.notify_state_updated(self.storage.owner(), self.thread_id);
        Ok(json::to_value(&saved))
    }

    /// Like [`Self::history`], but returns only the fields that native and hosted graphs have in common.
    pub(crate) async fn snapshots(self, query: HistoryQuery) -> Result<Vec<Snapshot>> {
        #[derive(Deserialize)]
        struct CommonFields {
            values: Box<RawValue>,
            next: Vec<String>,
            interrupts: Vec<Interrupt>,
        }
        let history = self.history(CheckpointSelector::default(), query).await?;
        let states: Vec<CommonFields> = json::from_stored(history.get()).map_err(protocol_error)?;
        let snapshot = |state: CommonFields| Snapshot {
            values: State::from_json(state.values),
            next: state.next,
            interrupts: state.interrupts,
            ..Snapshot::default()
        };
        Ok(states.into_iter().map(snapshot).collect())
    }

    async fn read(&self, method: &str) -> Result<Box<RawValue>> {
        // If this process is executing a run of the thread, save its buffered checkpoints first, so that the result is
        // not older than the run's stream.
        if let Some(recorder) = self.hub.recorder(self.storage.owner(), self.thread_id) {
            recorder.writer().save_unless_finishing().await?;
        }
        match self.call(method, &mut self.session()).await {
            Err(RuntimeError::Host(HostError::Died)) => self.call(method, &mut self.session()).await,
            result => result,
        }
    }

    async fn call(&self, method: &str, session: &mut CheckpointSession) -> Result<Box<RawValue>> {
        let mut call = self.host.open(method, &self.request).await?;
        loop {
            match call.next().await? {
                Incoming::Message(message) => session.store(message).await?,
                Incoming::Call(call, request) => session.answer(call, request).await,
                Incoming::End(result) => return json_body(&result),
            }
        }
    }

    fn session(&self) -> CheckpointSession {
        CheckpointSession::new(self.threads.clone(), self.storage.clone(), self.thread_id)
    }
}

pub(super) fn json_body(message: &Message) -> Result<Box<RawValue>> {
    json::from_stored(message.text()?).map_err(protocol_error)
}

fn protocol_error(error: serde_json::Error) -> RuntimeError {
    HostError::Protocol(error.to_string()).into()
}
