//! Tests of the checkpoint writer's races, on a real database and a paused clock.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use antler_graph::{RunHandle, StateSchema};
use antler_protocol::{
    AssistantId, History, IfNotExists, JsonObject, MultitaskStrategy, Run, RunError, RunId, RunStatus, Source,
    ThreadId, Timestamp, Update,
};
use antler_storage::{Admission, Claim, Storage, StorageError};
use futures::poll;
use serde_json::{from_value, json};
use tempfile::TempDir;
use tokio::time::advance;
use uuid::Uuid;

use super::checkpoint_writer::CHECKPOINT_DELAY;
use super::{Recorder, SaveDeadline};
use crate::branch::{Author, Branch};
use crate::hub::EventHub;
use crate::metrics::{AttemptMetrics, RunMetrics};
use crate::outcome::RunOutcome;
use crate::stream::EventId;

struct Fixture {
    storage: Storage,
    claim: Claim,
    recorder: Recorder,
    _folder: TempDir,
    /// A paused clock jumps ahead whenever the test waits, unless a blocking task is running. This keeps one running.
    _clock_guard: mpsc::Sender<()>,
}

impl Fixture {
    async fn new() -> Self {
        let (clock_guard, dropped) = mpsc::channel();
        tokio::task::spawn_blocking(move || dropped.recv());
        let folder = TempDir::new().unwrap();
        let storage = Storage::open_sqlite(&folder.path().join("antler.db")).await.unwrap();
        let claim = storage.admit(admission()).await.unwrap().claim.unwrap();
        let hub = EventHub::new(storage.clone(), Arc::default());
        let live_run = hub.open_local_run(claim.attempt.thread_id, claim.attempt.run_id);
        let metrics = Arc::new(AttemptMetrics::start(Arc::new(RunMetrics::new()), &claim));
        let recorder = Recorder::new(storage.clone(), &claim, live_run, metrics, Default::default());
        Self {
            storage,
            claim,
            recorder,
            _folder: folder,
            _clock_guard: clock_guard,
        }
    }

    fn add_checkpoint(&self) {
        let author = Author {
            run_id: Some(self.claim.attempt.run_id),
            metadata: Arc::default(),
        };
        let mut branch = Branch::new(self.recorder.history(), None, &StateSchema::default(), author).unwrap();
        branch.add_checkpoint(Source::Loop, Update::default(), Some("tools".into()));
        self.recorder.extend_history(branch.history());
    }

    async fn is_all_saved(&self) -> bool {
        let stored = self
            .storage
            .history(self.claim.attempt.thread_id, &History::default())
            .await
            .unwrap();
        let ids = |history: &History| Vec::from_iter(history.checkpoints().iter().map(|checkpoint| checkpoint.id));
        ids(&stored) == ids(&self.recorder.history())
    }
}

fn admission() -> Admission {
    let kwargs = json!({
        "graph_id": "g", "config": {}, "context": {}, "stream_mode": ["values"],
        "subgraphs": false, "resumable": true, "durability": "async", "temporary": false,
    });
    let now = Timestamp::now();
    let run = Run {
        run_id: RunId::generate(),
        thread_id: ThreadId::generate(),
        assistant_id: AssistantId::for_graph("g"),
        status: RunStatus::Pending,
        created_at: now,
        updated_at: now,
        multitask_strategy: MultitaskStrategy::Enqueue,
        metadata: JsonObject::new(),
        kwargs: from_value(kwargs).unwrap(),
        error: None,
        stop_reason: None,
        usage: None,
        requester: None,
    };
    Admission {
        run,
        assistant_metadata: JsonObject::new(),
        start_at: now,
        if_not_exists: IfNotExists::Create,
        thread_ttl: None,
        idempotency_key: None,
        quota: Default::default(),
        steering: None,
        access: Default::default(),
    }
}

#[tokio::test(start_paused = true)]
async fn later_writes_bring_the_deadline_forward_but_never_postpone_it() {
    let deadline = SaveDeadline::default();
    let mut reached = pin!(deadline.reached());
    deadline.save_within(Duration::from_secs(1));
    assert!(poll!(&mut reached).is_pending());

    deadline.save_within(CHECKPOINT_DELAY);
    advance(CHECKPOINT_DELAY * 4 / 5).await;
    deadline.save_within(CHECKPOINT_DELAY);
    assert!(poll!(&mut reached).is_pending());

    advance(CHECKPOINT_DELAY * 2 / 5).await;
    assert!(poll!(&mut reached).is_ready());
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_is_saved_once_its_delay_has_passed() {
    let run = Fixture::new().await;
    let mut saving = pin!(run.recorder.writer().run_save_loop());
    run.add_checkpoint();
    assert!(poll!(&mut saving).is_pending());
    assert!(!run.is_all_saved().await);

    advance(CHECKPOINT_DELAY * 2).await;

    tokio::select! {
        error = saving => panic!("{error}"),
        () = async { while !run.is_all_saved().await {} } => {}
    }
}

#[tokio::test(start_paused = true)]
async fn the_final_commit_repeats_a_save_that_was_dropped() {
    let run = Fixture::new().await;
    run.add_checkpoint();
    // One poll hands the save to the database, which commits it although nobody waits for that.
    let _ = poll!(Box::pin(run.recorder.writer().save()));
    run.add_checkpoint();

    run.recorder
        .writer()
        .finish(&RunOutcome::Completed, None)
        .await
        .unwrap();

    assert!(run.is_all_saved().await);
}

#[tokio::test(start_paused = true)]
async fn an_effect_that_begins_during_a_save_waits_for_the_next_commit() {
    let run = Fixture::new().await;
    run.add_checkpoint();
    let earlier = run.recorder.writer().save();
    let step = run.recorder.history().head().unwrap().id;
    run.recorder.journal().begin_step(step, Default::default());
    let key = Uuid::new_v4();
    let later = async {
        run.recorder.begin_effect(key, "started".into()).await.unwrap();
        run.storage.journal(run.claim.attempt, step).await.unwrap()
    };

    let (earlier, journal) = futures::join!(earlier, later);

    earlier.unwrap();
    assert_eq!(journal[&key], "started");
    assert!(run.is_all_saved().await);
}

#[tokio::test(start_paused = true)]
async fn a_fenced_attempt_saves_nothing_and_does_not_report_an_end() {
    let run = Fixture::new().await;
    run.add_checkpoint();
    run.storage
        .suspend_run(run.claim.attempt, Arc::default())
        .await
        .unwrap();
    assert_eq!(run.storage.claim_due_runs(1).await.unwrap().len(), 1);

    let finished = run.recorder.writer().finish(&RunOutcome::Completed, None).await;

    assert!(matches!(finished, Err(StorageError::Fenced)));
    assert!(!run.is_all_saved().await);
    assert_eq!(run.recorder.live_run().events().last_id(), EventId::START);
}

#[tokio::test(start_paused = true)]
async fn the_next_run_sees_the_finished_calls_of_a_failed_step() {
    let run = Fixture::new().await;
    run.add_checkpoint();
    let step = run.recorder.history().head().unwrap().id;
    run.recorder.journal().begin_step(step, Default::default());
    let key = Uuid::new_v4();
    run.recorder.begin_effect(key, "started".into()).await.unwrap();
    run.recorder.write_journal(key, "finished".into());

    run.recorder
        .writer()
        .finish(
            &RunOutcome::Failed(RunError::new("ToolError", "another call failed")),
            None,
        )
        .await
        .unwrap();

    let mut retry = admission();
    retry.run.thread_id = run.claim.attempt.thread_id;
    let retry = run.storage.admit(retry).await.unwrap().claim.unwrap();
    assert_eq!(
        run.storage.journal(retry.attempt, step).await.unwrap()[&key],
        "finished"
    );
}
