//! The runtime's API, grouped by resource.

use antler_protocol::*;

use crate::*;

pub struct Assistants(Runtime);

impl Runtime {
    pub fn assistants(&self) -> Assistants {
        Assistants(self.clone())
    }
}

impl Assistants {
    pub async fn create(
        &self,
        assistant_id: Option<AssistantId>,
        fields: AssistantPatch,
        if_exists: IfExists,
    ) -> Result<Assistant> {
        self.0.create_assistant(assistant_id, fields, if_exists).await
    }

    pub async fn get(&self, assistant_id: AssistantId) -> Result<Assistant> {
        self.0.assistant(assistant_id).await
    }

    pub fn resolve_id(&self, reference: &str) -> Result<AssistantId> {
        self.0.assistant_id(reference)
    }

    pub async fn resolve(&self, reference: &str) -> Result<Assistant> {
        self.0.named_assistant(reference).await
    }

    pub async fn search(&self, query: &AssistantQuery) -> Result<Vec<Assistant>> {
        self.0.search_assistants(query).await
    }

    pub async fn count(&self, filter: &AssistantFilter) -> Result<u64> {
        self.0.count_assistants(filter).await
    }

    pub async fn update(&self, assistant_id: AssistantId, patch: AssistantPatch) -> Result<Assistant> {
        self.0.update_assistant(assistant_id, patch).await
    }

    pub async fn versions(
        &self,
        assistant_id: AssistantId,
        metadata: &JsonObject,
        page: Page,
    ) -> Result<Vec<Assistant>> {
        self.0.assistant_versions(assistant_id, metadata, page).await
    }

    pub async fn use_version(&self, assistant_id: AssistantId, version: u32) -> Result<Assistant> {
        self.0.use_assistant_version(assistant_id, version).await
    }

    pub async fn delete(&self, assistant_id: AssistantId, with_threads: bool) -> Result<()> {
        self.0.delete_assistant(assistant_id, with_threads).await
    }
}

pub struct Threads(Runtime);

impl Runtime {
    pub fn threads(&self) -> Threads {
        Threads(self.clone())
    }
}

impl Threads {
    pub async fn create(&self, seed: ThreadSpec) -> Result<Thread> {
        self.0.create_thread(seed).await
    }

    pub async fn get(&self, thread_id: ThreadId) -> Result<Thread> {
        self.0.thread(thread_id).await
    }

    pub async fn update(&self, thread_id: ThreadId, metadata: JsonObject, ttl: Option<TtlRequest>) -> Result<Thread> {
        self.0.update_thread(thread_id, metadata, ttl).await
    }

    pub async fn backdate(&self, thread_id: ThreadId, created: Timestamp, updated: Timestamp) -> Result<()> {
        self.0.backdate_thread(thread_id, created, updated).await
    }

    pub async fn search(&self, query: &ThreadQuery) -> Result<Vec<Thread>> {
        self.0.search_threads(query).await
    }

    pub async fn count(&self, filter: &ThreadFilter) -> Result<u64> {
        self.0.count_threads(filter).await
    }

    pub async fn copy(&self, thread_id: ThreadId) -> Result<Thread> {
        self.0.copy_thread(thread_id).await
    }

    pub async fn delete(&self, thread_id: ThreadId) -> Result<()> {
        self.0.delete_thread(thread_id).await
    }

    pub async fn prune(&self, thread_ids: &[ThreadId], strategy: TtlStrategy) -> Result<usize> {
        self.0.prune_threads(thread_ids, strategy).await
    }

    pub async fn state(&self, thread_id: ThreadId, checkpoint_id: Option<CheckpointId>) -> Result<Snapshot> {
        self.0.state(thread_id, checkpoint_id).await
    }

    pub async fn checkpoints(&self, thread_id: ThreadId) -> Result<History> {
        self.0.checkpoints(thread_id).await
    }

    pub async fn history(
        &self,
        thread_id: ThreadId,
        query: HistoryQuery,
    ) -> Result<impl Iterator<Item = Snapshot> + use<>> {
        self.0.history(thread_id, query).await
    }

    pub async fn update_state(&self, thread_id: ThreadId, update: StateUpdate) -> Result<CheckpointRef> {
        self.0.update_state(thread_id, update).await
    }

    pub async fn transcript(
        &self,
        thread_id: ThreadId,
        before: Option<usize>,
        limit: Limit,
    ) -> Result<Vec<TranscriptEntry>> {
        self.0.transcript(thread_id, before, limit).await
    }

    pub async fn usage_records(&self, thread_id: ThreadId) -> Result<Vec<UsageRecord>> {
        self.0.usage_records(thread_id).await
    }

    pub fn subscribe(&self, thread_id: ThreadId, after: Option<EventId>) -> ThreadSubscription {
        self.0.subscribe_to_thread(thread_id, after)
    }
}

pub struct Runs(Runtime);

impl Runtime {
    pub fn runs(&self) -> Runs {
        Runs(self.clone())
    }
}

impl Runs {
    pub async fn get(&self, thread_id: ThreadId, run_id: RunId) -> Result<Run> {
        self.0.run(thread_id, run_id).await
    }

    pub async fn list(&self, thread_id: ThreadId, status: Option<RunStatus>, page: Page) -> Result<Vec<Run>> {
        self.0.list_runs(thread_id, status, page).await
    }

    pub async fn subscribe(
        &self,
        thread_id: ThreadId,
        run_id: RunId,
        after: Option<EventId>,
    ) -> Result<RunSubscription> {
        self.0.follow(thread_id, run_id, after).await
    }

    pub async fn delete(&self, thread_id: ThreadId, run_id: RunId) -> Result<()> {
        self.0.delete_run(thread_id, run_id).await
    }

    pub async fn start(
        &self,
        thread_id: Option<ThreadId>,
        request: RunRequest,
        idempotency_key: Option<&str>,
    ) -> Result<RunSubscription> {
        self.0.start_run(thread_id, request, idempotency_key).await
    }

    pub async fn start_attached(
        &self,
        thread_id: Option<ThreadId>,
        request: RunRequest,
        idempotency_key: Option<&str>,
    ) -> Result<RunSubscription> {
        self.0.start_attached_run(thread_id, request, idempotency_key).await
    }

    pub async fn start_batch(&self, requests: Vec<RunRequest>) -> Result<Vec<RunSubscription>> {
        self.0.start_batch(requests).await
    }

    pub async fn start_local(&self, thread_id: ThreadId, request: RunRequest) -> Result<RunSubscription> {
        self.0.start_local_run(thread_id, request).await
    }

    pub async fn cancel(&self, thread_id: ThreadId, run_id: RunId, action: CancelAction, wait: bool) -> Result<()> {
        self.0.cancel_run(thread_id, run_id, action, wait).await
    }

    pub async fn cancel_many(&self, selection: RunSelection, action: CancelAction) -> Result<usize> {
        self.0.cancel_runs(selection, action).await
    }
}

pub struct Crons(Runtime);

impl Runtime {
    pub fn crons(&self) -> Crons {
        Crons(self.clone())
    }
}

impl Crons {
    pub async fn create(&self, thread_id: Option<ThreadId>, fields: CronPatch) -> Result<Cron> {
        self.0.create_cron(thread_id, fields).await
    }

    pub async fn get(&self, cron_id: CronId) -> Result<Cron> {
        self.0.cron(cron_id).await
    }

    pub async fn update(&self, cron_id: CronId, patch: CronPatch) -> Result<Cron> {
        self.0.update_cron(cron_id, patch).await
    }

    pub async fn delete(&self, cron_id: CronId) -> Result<()> {
        self.0.delete_cron(cron_id).await
    }

    pub async fn search(&self, query: &CronQuery) -> Result<Vec<Cron>> {
        self.0.search_crons(query).await
    }

    pub async fn count(&self, filter: &CronFilter) -> Result<u64> {
        self.0.count_crons(filter).await
    }
}

pub struct Store(Runtime);

impl Runtime {
    pub fn store(&self) -> Store {
        Store(self.clone())
    }
}

impl Store {
    pub async fn put(&self, item: ItemPut) -> Result<()> {
        self.0.put_item(item).await
    }

    pub async fn get(&self, namespace: &Namespace, key: &str, refresh_ttl: Option<bool>) -> Result<Option<Item>> {
        self.0.item(namespace, key, refresh_ttl).await
    }

    pub async fn delete(&self, namespace: &Namespace, key: String) -> Result<()> {
        self.0.delete_item(namespace, key).await
    }

    pub async fn search(&self, query: ItemQuery) -> Result<Vec<ScoredItem>> {
        self.0.search_items(query).await
    }

    pub async fn namespaces(&self, pattern: &NamespacePattern, limit: usize, offset: usize) -> Result<Vec<Namespace>> {
        self.0.namespaces(pattern, limit, offset).await
    }
}
