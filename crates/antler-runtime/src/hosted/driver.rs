//! Executes one attempt at a run in a Python worker, and records the events and checkpoints that the worker sends.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use antler_graph::RunHandle;
use antler_host::{Call, Failure, Host, HostError, Incoming, Message, Scope};
use antler_protocol::{JsonObject, RunError, RunId, RunKwargs, Span, SpanKind, State, ThreadId, json};
use antler_storage::{Claim, HostedProgress, Storage};
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::checkpoints::CheckpointSession;
use super::spans::HostedSpans;
use super::thread::json_body;
use crate::outage::retry_while_unavailable;
use crate::outcome::RunOutcome;
use crate::recorder::Recorder;
use crate::stream::{HostedEvent, RunEvent};
use crate::{Result, RuntimeError, Threads};

/// After a cancellation, the graph has this long to stop. Then its worker is killed.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
/// The time limit for asking another worker for the thread's latest state, if the run's worker did not report it.
const REPORT_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const CANCEL_TIMEOUT: Duration = KILL_TIMEOUT.saturating_add(REPORT_TIMEOUT);

pub(crate) struct HostedDriver<'a> {
    host: &'a Host,
    claim: &'a Claim,
    storage: &'a Storage,
    recorder: &'a Arc<Recorder>,
    session: CheckpointSession,
    spans: HostedSpans,
}

/// Which Python worker executes the run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WorkerChoice {
    Shared,
    IsolatedAfterCrash,
}

#[derive(Serialize)]
struct Request<'a> {
    run_id: RunId,
    thread_id: ThreadId,
    assistant_id: Value,
    metadata: &'a JsonObject,
    attempt: u32,
    progress: HostedProgress,
    scope: Scope,
    #[serde(flatten)]
    kwargs: &'a RunKwargs,
}

/// The JSON head of the worker's last message for a run. The head is null if the run was cancelled before the graph
/// began.
#[derive(Default, Deserialize)]
#[serde(default)]
struct FinalStatus {
    cancelled: bool,
    failure: Option<Failure>,
}

impl<'a> HostedDriver<'a> {
    pub(crate) fn new(
        host: &'a Host,
        claim: &'a Claim,
        storage: &'a Storage,
        threads: Threads,
        recorder: &'a Arc<Recorder>,
    ) -> Self {
        let session = CheckpointSession::new(threads, storage.clone(), claim.attempt.thread_id);
        Self {
            host,
            claim,
            storage,
            recorder,
            session: session.for_run(recorder.clone()),
            spans: HostedSpans::default(),
        }
    }

    pub(crate) async fn drive(mut self) -> Result<RunOutcome, RunError> {
        self.recorder.publish(&RunEvent::Hosted(HostedEvent::Started));
        let mut outcome = self.execute(WorkerChoice::Shared).await;
        // A worker executes several runs, and any of them may have crashed it. So each of those runs is retried in an
        // isolated worker, where it cannot crash the other runs again.
        if matches!(outcome, Err(RuntimeError::Host(HostError::Died))) {
            tracing::warn!("the run's worker has died, so it continues in a new one");
            self.spans = HostedSpans::default();
            outcome = self.execute(WorkerChoice::IsolatedAfterCrash).await;
        }
        let has_reported_state = self.recorder.writer().hosted_head().is_some();
        if !has_reported_state {
            match timeout(REPORT_TIMEOUT, self.fetch_latest_state()).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::debug!(%error, "the thread keeps its earlier values"),
                Err(_) => tracing::debug!("the thread keeps its earlier values, because no worker is free"),
            }
        }
        Ok(outcome?)
    }

    async fn execute(&mut self, worker: WorkerChoice) -> Result<RunOutcome> {
        let follows_worker_crash = worker == WorkerChoice::IsolatedAfterCrash;
        let may_have_begun = follows_worker_crash || self.claim.attempt.number > 1;
        let progress = if may_have_begun {
            self.prepare_to_continue().await?
        } else {
            HostedProgress::default()
        };
        let request = self.request(progress);
        let opening = if follows_worker_crash {
            self.host.open_isolated("runs.run", &request).left_future()
        } else {
            self.host.open("runs.run", &request).right_future()
        };
        let recorder = self.recorder;
        let setup = recorder.spans().start(Span::new(SpanKind::Setup, ""));
        let opened = recorder.cancellation().run_until_cancelled(opening).await;
        let Some(mut call) = opened.transpose().inspect_err(|error| setup.fail(error))? else {
            return Ok(RunOutcome::Cancelled);
        };
        setup.end_or_discard();
        let mut cancelled = pin!(recorder.cancellation().cancelled().fuse());
        let mut kill_deadline = pin!(recorder.cancellation().cancelled().then(|()| sleep(KILL_TIMEOUT)));
        loop {
            tokio::select! {
                biased;
                () = &mut cancelled => call.send("cancel", &(), &[]),
                () = &mut kill_deadline => {
                    tracing::warn!("the run has not stopped, so its worker is killed");
                    call.kill_worker();
                    return Ok(RunOutcome::Cancelled);
                }
                incoming = call.next() => if let Some(last) = self.handle(incoming?).await? {
                    return self.outcome(&last);
                },
            }
        }
    }

    /// Prepares to continue a run that may have begun in another worker, and returns what it has stored so far.
    async fn prepare_to_continue(&mut self) -> Result<HostedProgress> {
        let run = &*self.claim.run;
        self.session.flush().await?;
        retry_while_unavailable(|| self.storage.reset_hosted_resume_values(self.claim.attempt)).await?;
        Ok(retry_while_unavailable(|| self.storage.hosted_progress(run.thread_id, run.run_id)).await?)
    }

    fn request(&self, progress: HostedProgress) -> Request<'a> {
        let run = &*self.claim.run;
        Request {
            run_id: run.run_id,
            thread_id: run.thread_id,
            assistant_id: json::to_value(&run.assistant_id),
            metadata: &run.metadata,
            attempt: self.claim.attempt.number,
            progress,
            scope: Scope::new(&self.claim.owner, run.requester.clone()),
            kwargs: &run.kwargs,
        }
    }

    /// Handles one message from the worker, and returns it if it ends the call.
    async fn handle(&mut self, incoming: Incoming) -> Result<Option<Message>> {
        let publish = |event| self.recorder.publish(&RunEvent::Hosted(event));
        match incoming {
            Incoming::End(last) => return Ok(Some(last)),
            Incoming::Call(call, request) => self.session.answer(call, request).await,
            Incoming::Message(message) => match message.name.as_str() {
                "token" => publish(HostedEvent::Token(message.text()?)),
                "template" => {
                    let (name, before) = message.json()?;
                    publish(HostedEvent::Template {
                        name,
                        before,
                        after: message.text()?,
                    });
                }
                kind @ ("event" | "channel_event") => publish(HostedEvent::Complete {
                    name: message.json()?,
                    is_on_channel: kind == "channel_event",
                    data: message.text()?,
                }),
                "span_start" => self.spans.start(self.recorder.spans(), message.json()?),
                "span_end" => self.spans.end(message.json()?),
                "usage" => self.recorder.record_usage(message.json()?),
                _ => self.session.store(message).await?,
            },
        }
        Ok(None)
    }

    fn outcome(&self, last: &Message) -> Result<RunOutcome> {
        if !last.body.is_empty() {
            self.recorder.writer().set_result(State::from_json(json_body(last)?));
        }
        let thread_head = self.recorder.writer().hosted_head();
        let final_status = last.json::<Option<FinalStatus>>()?;
        match final_status {
            Some(FinalStatus {
                failure: Some(failure), ..
            }) => Err(HostError::Raised(failure).into()),
            Some(FinalStatus { cancelled: false, .. }) => {
                let Some(thread_head) = thread_head.filter(|head| head.has_next || !head.interrupts.is_empty()) else {
                    return Ok(RunOutcome::Completed);
                };
                // [`RunOutcome::Paused`] holds only one interrupt, so the events for the others are published here.
                let mut interrupts = Vec::from_iter(thread_head.interrupts.into_values().flatten());
                let last_interrupt = interrupts.pop();
                for interrupt in &interrupts {
                    self.recorder
                        .publish(&RunEvent::Hosted(HostedEvent::Interrupt(interrupt)));
                }
                Ok(RunOutcome::Paused(last_interrupt))
            }
            _ => Ok(RunOutcome::Cancelled),
        }
    }

    async fn fetch_latest_state(&mut self) -> Result<()> {
        let request = self.request(HostedProgress::default());
        let mut call: Call = self.host.open("state.report", &request).await?;
        while self.handle(call.next().await?).await?.is_none() {}
        Ok(())
    }
}
