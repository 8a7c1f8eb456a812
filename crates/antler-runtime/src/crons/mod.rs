//! Crons: creating, finding, changing and firing them.

mod schedule;

use std::sync::Arc;

use antler_protocol::{
    Cron, CronFilter, CronId, CronPatch, CronSort, JsonObject, Limit, OnCompletion, OnDisconnect, Page, Run,
    RunRequest, SortOrder, ThreadId, Timestamp,
};
use antler_storage::{Admission, CronRuns, Storage};
use schedule::Schedule;
use serde_json::{Value, json};

use crate::wakeups::Wakeups;
use crate::{Assistants, Result, Runs, RuntimeError};

#[derive(Debug, Default)]
pub struct CronQuery {
    pub filter: CronFilter,
    pub sort: CronSort,
    pub order: SortOrder,
    pub page: Page,
}

/// One owner's crons.
#[derive(Clone)]
pub struct Crons {
    storage: Storage,
    assistants: Assistants,
    runs: Runs,
    wakeups: Arc<Wakeups>,
}

impl Crons {
    pub(crate) fn new(storage: Storage, assistants: Assistants, runs: Runs, wakeups: Arc<Wakeups>) -> Self {
        Self {
            storage,
            assistants,
            runs,
            wakeups,
        }
    }

    /// Creates a cron. Its runs use the thread `thread_id`, or a new thread each if that is `None`. `fields` must have
    /// a schedule, and an `assistant_id` in its payload.
    pub async fn create(&self, thread_id: Option<ThreadId>, mut fields: CronPatch) -> Result<Cron> {
        let schedule = fields
            .schedule
            .clone()
            .ok_or_else(|| RuntimeError::invalid("schedule", "it is required"))?;
        let now = Timestamp::now();
        let cron_id = CronId::generate();
        let value =
            || json!({"cron_id": cron_id, "thread_id": thread_id, "schedule": schedule, "payload": fields.payload});
        self.runs
            .policy()
            .authorize_metadata("crons", "create", value, &mut fields.metadata)
            .await?;
        let unpatched = Cron {
            cron_id,
            requester: None,
            assistant_id: self
                .assistants
                .resolve_id(&run_request(&fields.payload)?.assistant_id)?,
            thread_id,
            schedule,
            timezone: None,
            end_time: None,
            enabled: true,
            on_run_completed: thread_id.is_none().then_some(OnCompletion::Delete),
            next_run_date: None,
            payload: JsonObject::new(),
            metadata: JsonObject::new(),
            user_id: self.storage.owner().user_id(),
            created_at: now,
            updated_at: now,
        };
        let cron = self
            .storage
            .create_cron(self.apply_patch(unpatched, fields).await?)
            .await?;
        self.wakeups.crons.notify_one();
        Ok(cron)
    }

    pub async fn get(&self, cron_id: CronId) -> Result<Cron> {
        let storage = self.authorize("read", json!({"cron_id": cron_id})).await?;
        Ok(storage.cron(cron_id).await?)
    }

    pub async fn update(&self, cron_id: CronId, mut patch: CronPatch) -> Result<Cron> {
        let value = || json!({"cron_id": cron_id, "schedule": patch.schedule, "payload": patch.payload});
        let access = self
            .runs
            .policy()
            .authorize_metadata("crons", "update", value, &mut patch.metadata)
            .await?;
        let filtered_storage = self.storage.filtered(access);
        // The loop repeats only if the cron fires or changes meanwhile.
        loop {
            let old = filtered_storage.cron(cron_id).await?;
            let patched = self.apply_patch(old.clone(), patch.clone()).await?;
            if let Some(cron) = self.storage.replace_cron(&old, patched).await? {
                self.wakeups.crons.notify_one();
                return Ok(cron);
            }
        }
    }

    /// Deletes a cron. The runs that it has already started continue.
    pub async fn delete(&self, cron_id: CronId) -> Result<()> {
        let filtered_storage = self.authorize("delete", json!({"cron_id": cron_id})).await?;
        // This read fails if the auth filter hides the cron from the caller.
        filtered_storage.cron(cron_id).await?;
        Ok(self.storage.delete_cron(cron_id).await?)
    }

    /// Returns up to [`Page::fetch_count`] matching crons.
    pub async fn search(&self, query: &CronQuery) -> Result<Vec<Cron>> {
        Ok(self
            .authorize_search(&query.filter)
            .await?
            .search_crons(&query.filter, (query.sort, query.order), query.page)
            .await?)
    }

    pub async fn count(&self, filter: &CronFilter) -> Result<u64> {
        Ok(self.authorize_search(filter).await?.count_crons(filter).await?)
    }

    /// Returns a storage handle with the filter that the project's auth handlers return for `action`.
    async fn authorize(&self, action: &str, value: Value) -> Result<Storage> {
        Ok(self
            .storage
            .filtered(self.runs.policy().filter("crons", action, value).await?))
    }

    async fn authorize_search(&self, filter: &CronFilter) -> Result<Storage> {
        let value =
            json!({"assistant_id": filter.assistant_id, "thread_id": filter.thread_id, "metadata": filter.metadata});
        self.authorize("search", value).await
    }

    /// Starts the cron's run now, with `metadata` added to the run's metadata. The schedule does not change.
    pub async fn run_now(&self, cron_id: CronId, metadata: JsonObject) -> Result<Run> {
        // The run acts as the cron's user, so the right to read the cron is not enough.
        let filtered_storage = self.authorize("update", json!({"cron_id": cron_id})).await?;
        let mut admission = self.prepare_run(&filtered_storage.cron(cron_id).await?).await?;
        admission.run.metadata.extend(metadata);
        Ok(self.runs.admit(admission, OnDisconnect::Continue).await?.run().clone())
    }

    /// Returns the cron, with the newest `limit` runs that it has started.
    pub async fn runs(&self, cron_id: CronId, limit: Limit) -> Result<CronRuns> {
        let storage = self.authorize("read", json!({"cron_id": cron_id})).await?;
        Ok(storage.cron_runs(cron_id, limit).await?)
    }

    /// Starts a due cron's run, and advances the cron to the first scheduled time after that run's creation. If several
    /// scheduled times were missed, only one run starts. If the run is refused, that is logged and the cron still
    /// advances.
    pub(crate) async fn fire(&self, cron: &Cron) -> Result<()> {
        let run = skip_if_refused(cron, self.prepare_run(cron).await)?;
        // Preparing the run takes a while. If the next time were computed from a moment before the preparation, it
        // could already have passed, and the cron would fire again at once.
        let fired_at = run
            .as_ref()
            .map_or_else(Timestamp::now, |admission| admission.run.created_at);
        let (next, run) = match next_run_time(cron, fired_at) {
            // The cron has already ended, so it neither runs now nor gets a next time.
            _ if cron.end_time.is_some_and(|end| end <= fired_at) => (None, None),
            Ok(next) => (next, run),
            // The schedule is unusable. That is logged like a refused run, and the cron gets no next time.
            Err(error) => (None, skip_if_refused(cron, Err(error))?),
        };
        let fired = self.storage.fire_cron(cron, next, run).await;
        if let Some(admitted) = skip_if_refused(cron, fired.map_err(RuntimeError::from))?.flatten() {
            self.runs.dispatch(admitted);
        }
        Ok(())
    }

    /// Applies `patch` to `cron`, and validates the result.
    async fn apply_patch(&self, mut cron: Cron, patch: CronPatch) -> Result<Cron> {
        let is_reenabled = patch.enabled == Some(true) && !cron.enabled;
        let needs_rescheduling =
            is_reenabled || patch.schedule.is_some() || patch.timezone.is_some() || patch.end_time.is_some();
        cron.schedule = patch.schedule.unwrap_or(cron.schedule);
        cron.timezone = patch.timezone.or(cron.timezone);
        cron.end_time = patch.end_time.unwrap_or(cron.end_time);
        cron.enabled = patch.enabled.unwrap_or(cron.enabled);
        // A cron with a fixed thread has no `on_run_completed`, and a patch cannot give it one.
        if cron.on_run_completed.is_some() && patch.on_run_completed.is_some() {
            cron.on_run_completed = patch.on_run_completed;
        }
        cron.metadata.extend(patch.metadata);
        cron.updated_at = Timestamp::now();
        if needs_rescheduling {
            cron.next_run_date = next_run_time(&cron, cron.updated_at)?;
        }
        // The run request is validated only if the patch re-enables the cron or changes its payload, so that a cron can
        // still be disabled after its request has become invalid.
        if is_reenabled || !patch.payload.is_empty() {
            cron.payload.extend(patch.payload);
            // The runs act as the user who last enabled the cron or changed its payload, and that user must be allowed
            // to start them now.
            cron.requester = self.runs.policy().requester().cloned();
            let Admission { run, access, .. } = self.prepare_run(&cron).await?;
            if let Some(thread_id) = cron.thread_id {
                // This read fails if the thread is missing, or if the auth filter hides it from the caller.
                self.storage.filtered(access).thread(thread_id).await?;
            }
            cron.assistant_id = run.assistant_id;
            cron.metadata = run.metadata;
            cron.payload
                .insert("assistant_id".to_owned(), cron.assistant_id.to_string().into());
        }
        Ok(cron)
    }

    async fn prepare_run(&self, cron: &Cron) -> Result<Admission> {
        let on_completion = cron.on_run_completed.unwrap_or_default();
        let request = RunRequest {
            metadata: cron.metadata.clone(),
            on_completion,
            ..run_request(&cron.payload)?
        };
        let mut admission = self.runs.prepare(cron.thread_id, request).await?;
        admission.run.requester.clone_from(&cron.requester);
        let options = admission.run.kwargs.config.configurable.get_or_insert_default();
        options.insert("cron_id".to_owned(), cron.cron_id.to_string().into());
        // This key is unique to the run, so it prevents no duplicates. `Self::runs` finds the cron's runs by it.
        admission.idempotency_key = Some(CronRuns::key(cron.cron_id, admission.run.run_id));
        Ok(admission)
    }
}

fn run_request(payload: &JsonObject) -> Result<RunRequest> {
    serde_path_to_error::deserialize(Value::Object(payload.clone()))
        .map_err(|error| RuntimeError::Invalid(error.to_string()))
}

/// Returns the first scheduled time after `now`, unless the cron ends before it.
fn next_run_time(cron: &Cron, now: Timestamp) -> Result<Option<Timestamp>> {
    let time = Schedule::parse(&cron.schedule, cron.timezone.as_deref())?.next_after(now);
    let time = time.ok_or_else(|| RuntimeError::invalid("schedule", "no date ever matches it"))?;
    if cron.end_time.is_some_and(|end| end <= time) {
        return Ok(None);
    }
    Ok(Some(time))
}

/// Logs a refused run and returns `None`, because a retry would be refused too. Other errors, such as a database
/// failure, are returned.
fn skip_if_refused<T>(cron: &Cron, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.is_client_error() => {
            tracing::warn!(cron = %cron.cron_id, %error, "a cron's scheduled run was refused, and is skipped");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
