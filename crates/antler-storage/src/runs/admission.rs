//! Admits a run. One transaction decides whether it starts, waits or is rejected, and whether it cancels earlier runs.

use std::sync::Arc;

use antler_protocol::{
    AccessFilter, CancelAction, IfNotExists, JsonObject, MultitaskStrategy, Owner, Run, RunStatus, ThreadStatus,
    Timestamp, TtlRequest, Update, json,
};
use futures::FutureExt;
use uuid::Uuid;

use super::{Attempt, CancelledRuns, Claim, RunQuota, RunSelection, cancel, quota, steering};
use crate::database::Connection;
use crate::sql::{Sql, statement, variant_name};
use crate::{Lease, Result, Storage, StorageError, ThreadRecord, spending, threads};

/// How many runs may wait on one thread.
const MAX_PENDING_RUNS: i64 = 1000;

pub struct Admission {
    /// The new run, with the status `pending` and only the metadata of its request.
    pub run: Run,
    /// The assistant's metadata, which the run inherits. The thread's metadata overrides it, and the run's own metadata
    /// overrides both.
    pub assistant_metadata: JsonObject,
    pub start_at: Timestamp,
    pub if_not_exists: IfNotExists,
    /// The time to live of the thread, if this admission creates it.
    pub thread_ttl: Option<TtlRequest>,
    /// If a run with this key exists, that run is returned and no new one is admitted.
    pub idempotency_key: Option<String>,
    pub quota: RunQuota,
    /// Steering input. If the thread has a run in progress, the input is added to that run, and no new run is admitted.
    pub steering: Option<Update>,
    /// If the thread exists, its metadata must match this auth filter.
    pub access: AccessFilter,
}

pub struct Admitted {
    pub run: Arc<Run>,
    /// Set if the run can start at once, in which case it is claimed in the same commit.
    pub claim: Option<Claim>,
    /// The runs that the new run's multitask strategy cancelled.
    pub cancelled: CancelledRuns,
}

impl Storage {
    pub fn admit(&self, admission: Admission) -> impl Future<Output = Result<Admitted>> {
        let lease = self.lease();
        self.write_locked(admission.run.thread_id.0, move |db, owner| {
            admit(db, owner, admission, lease).boxed()
        })
    }
}

pub(crate) async fn admit(db: &mut Connection, owner: &Owner, admission: Admission, lease: Lease) -> Result<Admitted> {
    let mut existing = None;
    if let Some(key) = &admission.idempotency_key {
        existing = run_with_key(db, owner, key).await?;
    }
    if existing.is_none() {
        existing = steering::add(db, owner, &admission).await?;
    }
    if let Some(existing) = existing {
        return Ok(Admitted {
            run: Arc::new(existing),
            claim: None,
            cancelled: CancelledRuns::default(),
        });
    }
    let Admission {
        mut run,
        assistant_metadata,
        start_at,
        if_not_exists,
        thread_ttl,
        idempotency_key,
        quota,
        steering: _,
        mut access,
    } = admission;
    quota::check(db, owner, &run, quota).await?;
    if if_not_exists == IfNotExists::Create {
        // The project's auth handlers record a run's owner in its metadata. A thread that the run creates gets the same
        // metadata, so that it belongs to the same user.
        let has_authenticated_user = run.requester.as_ref().is_some_and(|requester| requester.user.is_some());
        let metadata = if has_authenticated_user {
            &run.metadata
        } else {
            &JsonObject::new()
        };
        let insert = threads::insert(owner, run.thread_id, metadata, thread_ttl);
        if insert.execute(&mut *db).await? == 1 {
            // The auth filter applies only to a thread that existed before.
            access = AccessFilter::default();
        }
    }
    let ThreadRecord { mut thread, tip } = threads::get_allowed(&mut *db, owner, &access, run.thread_id).await?;
    let busy = thread.status == ThreadStatus::Busy;
    let cancelled = if busy {
        apply_multitask_strategy(db, owner, &run).await?
    } else {
        CancelledRuns::default()
    };

    let assistant_keys = [
        ("graph_id", run.kwargs.graph_id.clone()),
        ("assistant_id", run.assistant_id.to_string()),
    ];
    let assistant_keys = assistant_keys.map(|(key, value)| (key.to_owned(), value.into()));
    thread.metadata.extend(assistant_keys.clone());
    let update_thread = threads::set_metadata(run.thread_id, &thread.metadata);
    run.metadata = assistant_metadata
        .into_iter()
        .chain(thread.metadata)
        .chain(run.metadata)
        .chain(assistant_keys)
        .collect();

    let starts_now = !busy && start_at <= Timestamp::now();
    // In a cluster, a pending run is reserved for this node, because its client is streaming from here.
    let worker_id = if starts_now || db.is_clustered() {
        Some(lease.worker_id)
    } else {
        None
    };
    let status = if starts_now {
        RunStatus::Running
    } else {
        RunStatus::Pending
    };
    // A run that starts now is in its first attempt, and a pending run has had none.
    let attempt_number = u32::from(starts_now);
    // If the commit succeeds but its reply is lost, this node does not execute the run that it has claimed. The run is
    // then released, so that a worker can claim it again.
    db.undo_if_in_doubt(|| {
        let release =
            Sql::new("UPDATE runs SET worker_id = NULL WHERE run_id = $1 AND status = 'running' AND attempt = $2");
        release.bind(run.run_id.0).bind(attempt_number)
    });
    let insert = statement!(
        "INSERT INTO runs (run_id, thread_id, assistant_id, status, multitask_strategy, created_at, updated_at, start_at,
                           worker_id, attempt, idempotency_key, metadata, kwargs, owner, requester)
         VALUES ({run_id}, {thread_id}, {assistant_id}, {status}, {strategy}, {created_at}, {created_at}, {start_at},
                 {worker_id}, {attempt}, {idempotency_key}, {metadata}, {kwargs}, {owner}, {requester})",
        run_id = run.run_id.0,
        thread_id = run.thread_id.0,
        assistant_id = run.assistant_id.0,
        status = variant_name(&status),
        strategy = variant_name(&run.multitask_strategy),
        created_at = run.created_at,
        start_at = start_at,
        worker_id = worker_id,
        attempt = attempt_number,
        idempotency_key = idempotency_key,
        metadata = json::to_text(&run.metadata),
        kwargs = json::to_text(&run.kwargs),
        owner = owner,
        requester = run.requester.as_ref().map(json::to_text),
    );
    // Admins share one owner, so if an admin started the run, record which one. The run's usage is charged to them.
    let record_admin = spending::record_admin(owner, run.run_id);
    db.execute_all([update_thread, insert].into_iter().chain(record_admin))
        .await?;

    let run = Arc::new(run);
    let claim = if starts_now {
        Some(Claim {
            owner: owner.clone(),
            attempt: Attempt::new(&run, attempt_number),
            run: run.clone(),
            tip,
            cancel: None,
            crashes: 0,
            due_at: start_at,
            lease,
        })
    } else {
        None
    };
    Ok(Admitted { run, claim, cancelled })
}

async fn run_with_key(db: &mut Connection, owner: &Owner, key: &str) -> Result<Option<Run>> {
    // Each retry of a request for a stateless run creates a new thread, so the thread's lock does not serialise the
    // retries. The idempotency key is locked instead.
    db.advisory_lock(Uuid::new_v5(&Uuid::NAMESPACE_OID, key.as_bytes()))
        .await?;
    let select = Sql::new("SELECT * FROM runs WHERE idempotency_key = $1 AND owner = $2");
    let row = select.bind(key).bind(owner).optional(db).await?;
    row.as_ref().map(super::read).transpose()
}

/// Applies the run's strategy to its busy thread.
async fn apply_multitask_strategy(db: &mut Connection, owner: &Owner, run: &Run) -> Result<CancelledRuns> {
    let thread_id = run.thread_id;
    let action = match run.multitask_strategy {
        MultitaskStrategy::Interrupt => CancelAction::Interrupt,
        MultitaskStrategy::Rollback => CancelAction::Rollback,
        MultitaskStrategy::Reject => {
            let message = format!("Thread {thread_id} is busy: wait for its run, or choose another multitask_strategy");
            return Err(StorageError::Conflict(message));
        }
        MultitaskStrategy::Enqueue | MultitaskStrategy::Steer => {
            let count = Sql::new("SELECT count(*) AS pending FROM runs WHERE thread_id = $1 AND status = 'pending'");
            let pending: i64 = count.bind(thread_id.0).one(db).await?.get("pending")?;
            if pending >= MAX_PENDING_RUNS {
                return Err(StorageError::Conflict(format!(
                    "Thread {thread_id} already has {MAX_PENDING_RUNS} runs waiting"
                )));
            }
            return Ok(CancelledRuns::default());
        }
    };
    cancel::cancel(db, owner, &RunSelection::Thread(thread_id), action).await
}
