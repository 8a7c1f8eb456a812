//! Turns a request into a stored run, and starts the run if possible. The request is validated before anything is
//! written.

use std::sync::Arc;
use std::time::Duration;

use antler_protocol::{
    CheckpointId, IfNotExists, MultitaskStrategy, OnCompletion, OnDisconnect, Run, RunId, RunKwargs, RunRequest,
    RunStatus, StreamMode, ThreadId, Timestamp,
};
use antler_storage::{Admission, Admitted, CheckpointQuery};
use futures::FutureExt;
use serde_json::json;

use super::steering::steering_update;
use super::{RunInput, Runs, options};
use crate::{EventId, Executor, Result, RunSubscription, RuntimeError};

impl Runs {
    /// Starts a run on a thread, or on a temporary one, and subscribes to it from its first event.
    ///
    /// A repeated request with the same `idempotency_key` starts nothing, and subscribes to the first run.
    pub async fn start(
        &self,
        thread_id: Option<ThreadId>,
        request: RunRequest,
        idempotency_key: Option<&str>,
    ) -> Result<RunSubscription> {
        let request = RunRequest {
            on_disconnect: OnDisconnect::Continue,
            ..request
        };
        self.start_attached(thread_id, request, idempotency_key).await
    }

    /// Like [`Self::start`], for a client that stays connected. If the request's `on_disconnect` says so, dropping the
    /// future or the subscription cancels the run.
    pub async fn start_attached(
        &self,
        thread_id: Option<ThreadId>,
        request: RunRequest,
        idempotency_key: Option<&str>,
    ) -> Result<RunSubscription> {
        let on_disconnect = request.on_disconnect;
        let mut key_prefix = thread_id.map(|id| id.to_string()).unwrap_or_default();
        // Idempotency keys are unique per owner, but all users that a project's `auth.path` authenticates have the
        // same owner. The prefix identifies the user, so that repeating another user's key does not return their run.
        if let Some(user) = self
            .policy()
            .requester()
            .and_then(|requester| requester.personal_owner())
        {
            key_prefix.push_str(&user.digest().to_string());
        }
        // The future is boxed so that its memory is freed before the wait for the commit.
        let mut admission = self.prepare(thread_id, request).boxed().await?;
        admission.idempotency_key = idempotency_key.map(|key| format!("{key_prefix}/{key}"));
        self.admit(admission, on_disconnect).await
    }

    /// Starts a run without a thread for each request. If one request is refused, no run starts.
    pub async fn start_batch(&self, requests: Vec<RunRequest>) -> Result<Vec<RunSubscription>> {
        self.quotas.check_live_run_quota(requests.len()).await?;
        let mut admissions = Vec::new();
        for request in requests {
            admissions.push(self.prepare(None, request).await?);
        }
        futures::future::try_join_all(
            admissions
                .into_iter()
                .map(|admission| self.admit(admission, OnDisconnect::Continue)),
        )
        .await
    }

    /// Authorizes and validates `request`, and builds the run to admit. Nothing is written yet.
    pub(crate) async fn prepare(&self, thread_id: Option<ThreadId>, mut request: RunRequest) -> Result<Admission> {
        let checkpoint_map = request
            .checkpoint
            .as_mut()
            .and_then(|checkpoint| checkpoint.checkpoint_map.take());
        request.checkpoint_id = take_checkpoint_id(&mut request)?;
        let assistant = self.assistants.resolve_for_run(&request.assistant_id).await?;
        let run_id = RunId::generate();
        let policy = self.policy();
        let value = || {
            json!({
                "thread_id": thread_id, "assistant_id": assistant.assistant_id, "run_id": run_id, "status": RunStatus::Pending,
                "multitask_strategy": request.multitask_strategy, "if_not_exists": request.if_not_exists,
                "after_seconds": request.after_seconds.unwrap_or_default(),
                "kwargs": {"input": request.input, "command": request.command, "config": request.config, "context": request.context},
            })
        };
        let access = policy
            .authorize_metadata("threads", "create_run", value, &mut request.metadata)
            .await?;
        if let Some(url) = &request.webhook {
            self.webhooks.check(url)?;
        }
        let (interrupt, interrupted_run) = self.pending_interrupt(thread_id, &request).await?;
        let checkpoint_id = request.checkpoint_id;
        let delay = Duration::try_from_secs_f64(request.after_seconds.unwrap_or(0.0))
            .map_err(|error| RuntimeError::invalid("after_seconds", error))?;
        // A run that resumes an interrupt inherits the interrupted run's options, because chat clients do not send them
        // again.
        let inherited = interrupted_run
            .filter(|run| run.assistant_id == assistant.assistant_id)
            .map(|run| run.kwargs);
        let defaults = match inherited {
            Some(kwargs) => (kwargs.config, kwargs.context),
            None => (assistant.config, assistant.context),
        };
        let (config, context) = options::merge_options(defaults, (request.config, request.context));
        let kwargs = RunKwargs {
            graph_id: assistant.graph_id,
            input: request.input,
            command: request.command,
            interrupt,
            checkpoint_id,
            checkpoint_map,
            config,
            context,
            stream_mode: match request.stream_mode.as_ref().map(|modes| modes.as_slice()) {
                None | Some([]) => vec![StreamMode::Values],
                Some(modes) => modes.to_vec(),
            },
            interrupt_before: request.interrupt_before,
            interrupt_after: request.interrupt_after,
            webhook: request.webhook,
            subgraphs: request.stream_subgraphs,
            resumable: request.stream_resumable,
            // `by_command` refers to `POST /threads/{thread_id}/commands`, and is unrelated to `command` above.
            by_command: request.by_command,
            durability: request.durability,
            temporary: thread_id.is_none() && request.on_completion == OnCompletion::Delete,
        };
        let steers =
            request.multitask_strategy == MultitaskStrategy::Steer && checkpoint_id.is_none() && delay.is_zero();
        let steering = match self.assistants.executor(&kwargs.graph_id)? {
            Executor::Native(factory) => {
                let input = RunInput::parse(&kwargs, factory.graph_schema())?;
                if steers { steering_update(input) } else { None }
            }
            // Only a hosted graph itself can tell whether its input is valid, and it does not support steering.
            Executor::Hosted(_) => None,
        };
        if let Some(checkpoint_id) = checkpoint_id {
            self.check_checkpoint(thread_id, checkpoint_id).await?;
        }
        let now = Timestamp::now();
        Ok(Admission {
            run: Run {
                run_id,
                thread_id: thread_id.unwrap_or_else(ThreadId::generate),
                assistant_id: assistant.assistant_id,
                status: RunStatus::Pending,
                created_at: now,
                updated_at: now,
                multitask_strategy: request.multitask_strategy,
                metadata: request.metadata,
                kwargs,
                error: None,
                stop_reason: None,
                usage: None,
                requester: policy.requester().cloned(),
            },
            assistant_metadata: assistant.metadata,
            start_at: now.plus(delay),
            if_not_exists: if thread_id.is_some() {
                request.if_not_exists
            } else {
                IfNotExists::Create
            },
            thread_ttl: self.threads.default_ttl(),
            idempotency_key: None,
            quota: self.quotas.for_new_run().await?,
            steering,
            access,
        })
    }

    async fn check_checkpoint(&self, thread_id: Option<ThreadId>, checkpoint_id: CheckpointId) -> Result<()> {
        let unknown = || RuntimeError::not_found("Checkpoint", checkpoint_id);
        let thread_id = thread_id.ok_or_else(unknown)?;
        if self.threads.checkpoints(thread_id).await?.get(checkpoint_id).is_some() {
            return Ok(());
        }
        let query = CheckpointQuery {
            id: Some(checkpoint_id.to_string()),
            ..CheckpointQuery::default()
        };
        let hosted = self.storage.hosted_checkpoints(thread_id, &query).await?;
        if hosted.is_empty() { Err(unknown()) } else { Ok(()) }
    }

    pub(crate) fn admit(
        &self,
        admission: Admission,
        on_disconnect: OnDisconnect,
    ) -> impl Future<Output = Result<RunSubscription>> {
        self.tasks
            .run_to_completion(self.clone().admit_and_subscribe(admission, on_disconnect))
    }

    async fn admit_and_subscribe(self, admission: Admission, on_disconnect: OnDisconnect) -> Result<RunSubscription> {
        let run_id = admission.run.run_id;
        // Open the live run before the commit, because the worker that claims the run may publish events at once.
        let live_run = self.hub.open_run(admission.run.thread_id, run_id);
        let may_steer = admission.steering.is_some();
        let admitted = self.storage.admit(admission).await?;
        // Admission returns an existing run if the request repeats an idempotency key, or steers the run in progress.
        let is_new_run = admitted.run.run_id == run_id;
        // A client that steers another client's run must not cancel it by disconnecting.
        let owns_run = is_new_run || !may_steer;
        let mut subscription = if is_new_run {
            let run = self.dispatch(admitted);
            RunSubscription::new(self, run, live_run, EventId::START)
        } else {
            self.subscribe(admitted.run.thread_id, admitted.run.run_id, Some(EventId::START))
                .await?
        };
        if owns_run && on_disconnect == OnDisconnect::Cancel {
            subscription.cancel_on_drop();
        }
        Ok(subscription)
    }

    /// Follows up on the commit that admitted a run: stops the runs that it cancelled, and executes the new run or
    /// wakes the dispatcher for it.
    pub(crate) fn dispatch(&self, admitted: Admitted) -> Arc<Run> {
        self.hub.broadcast_cancellation(&admitted.cancelled);
        match admitted.claim {
            Some(claim) => self.worker.execute(claim),
            None => self.worker.wake_dispatcher(),
        }
        admitted.run
    }
}

/// Takes the checkpoint to fork from, which a request can name in three places. The id is removed from
/// `config.configurable`. Otherwise a later run that resumes this run's interrupt would inherit the id with the other
/// options.
fn take_checkpoint_id(request: &mut RunRequest) -> Result<Option<CheckpointId>> {
    let option = request
        .config
        .configurable
        .as_mut()
        .and_then(|options| options.shift_remove("checkpoint_id"));
    let configured = serde_json::from_value(option.unwrap_or_default())
        .map_err(|error| RuntimeError::invalid("config.configurable.checkpoint_id", error))?;
    let selected = request
        .checkpoint
        .take()
        .and_then(|checkpoint| checkpoint.checkpoint_id);
    Ok(selected.or(request.checkpoint_id).or(configured))
}
