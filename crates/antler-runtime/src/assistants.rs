//! Manages the assistants that users create, and each graph's built-in assistant.
//!
//! A built-in assistant is never stored and cannot change. A run that uses it therefore needs no database read, and
//! processes that start together need not coordinate to create it.

use std::sync::Arc;

use antler_protocol::{
    AccessFilter, Assistant, AssistantFilter, AssistantId, AssistantPatch, AssistantSort, IfExists, JsonObject, Page,
    SortOrder, ThreadFilter, Timestamp, TtlStrategy, json,
};
use antler_storage::Storage;
use serde_json::{Value, json};

use crate::graphs::Graphs;
use crate::policy::Policy;
use crate::{Executor, HostedAssistant, Result, RuntimeError, Threads};

#[derive(Debug, Default)]
pub struct AssistantQuery {
    pub filter: AssistantFilter,
    pub sort: AssistantSort,
    pub order: SortOrder,
    pub page: Page,
}

/// One owner's assistants.
#[derive(Clone)]
pub struct Assistants {
    storage: Storage,
    graphs: Arc<Graphs>,
    threads: Threads,
    policy: Policy,
}

impl Assistants {
    pub(crate) fn new(storage: Storage, graphs: Arc<Graphs>, threads: Threads, policy: Policy) -> Self {
        Self {
            storage,
            graphs,
            threads,
            policy,
        }
    }

    /// Saves an assistant. `graph_id` is the only required field.
    pub async fn create(
        &self,
        assistant_id: Option<AssistantId>,
        mut fields: AssistantPatch,
        if_exists: IfExists,
    ) -> Result<Assistant> {
        let graph_id = fields
            .graph_id
            .take()
            .ok_or_else(|| RuntimeError::invalid("graph_id", "it is required"))?;
        self.graphs.executor(&graph_id)?;
        let assistant_id = assistant_id.unwrap_or_else(AssistantId::generate);
        let value = || {
            json!({
                "assistant_id": assistant_id, "graph_id": graph_id, "name": fields.name, "if_exists": if_exists,
                "config": fields.config.clone().unwrap_or_default(), "context": fields.context.clone().unwrap_or_default(),
            })
        };
        let access = self
            .policy
            .authorize_metadata("assistants", "create", value, &mut fields.metadata)
            .await?;
        if let Some(built_in) = self.built_in(assistant_id)
            && matches!(if_exists, IfExists::DoNothing)
        {
            return Ok(built_in);
        }
        self.refuse_built_in(assistant_id)?;
        let mut assistant = Assistant::new(assistant_id, graph_id, Timestamp::now());
        assistant.apply(fields);
        let created_at = assistant.created_at;
        let stored = self.storage.create_assistant(assistant, if_exists).await?;
        // With `IfExists::DoNothing`, `stored` may be an existing assistant that the auth filter hides from the caller.
        let is_new = stored.created_at == created_at;
        if !is_new && !access.allows(&stored.metadata) {
            let message = format!("Assistant with ID {assistant_id} already exists");
            return Err(RuntimeError::Conflict(message));
        }
        Ok(stored)
    }

    pub async fn get(&self, assistant_id: AssistantId) -> Result<Assistant> {
        let value = json!({"assistant_id": assistant_id, "metadata": {}});
        let access = self.policy.filter("assistants", "read", value).await?;
        self.get_if_allowed(assistant_id, &access).await
    }

    /// Resolves `reference`, which is a graph's name or an assistant id, to an assistant id.
    pub fn resolve_id(&self, reference: &str) -> Result<AssistantId> {
        if self.graphs.ids().any(|graph_id| graph_id == reference) {
            return Ok(AssistantId::for_graph(reference));
        }
        reference.parse().map_err(|_| {
            let known = self.graphs.ids().collect::<Vec<_>>().join(", ");
            let reason = format!("`{reference}` is neither a UUID nor a graph; the graphs are {known}");
            RuntimeError::invalid("assistant_id", reason)
        })
    }

    /// Looks up an assistant by a graph's name or by its id.
    pub async fn resolve(&self, reference: &str) -> Result<Assistant> {
        self.get(self.resolve_id(reference)?).await
    }

    /// Like [`Self::resolve`], but does not check the permission to read a built-in assistant, because any client that
    /// may create a run may use one.
    pub(crate) async fn resolve_for_run(&self, reference: &str) -> Result<Assistant> {
        let assistant_id = self.resolve_id(reference)?;
        match self.built_in(assistant_id) {
            Some(built_in) => Ok(built_in),
            None => self.get(assistant_id).await,
        }
    }

    pub(crate) fn executor(&self, graph_id: &str) -> Result<&Executor> {
        self.graphs.executor(graph_id)
    }

    /// Returns a handle for inspecting the assistant's graph, or `None` if the graph is not hosted.
    pub fn hosted(&self, assistant: &Assistant) -> Option<HostedAssistant> {
        let host = self.graphs.host(&assistant.graph_id)?.clone();
        Some(HostedAssistant::new(
            host,
            assistant,
            self.policy.scope(self.storage.owner()),
        ))
    }

    /// Returns up to [`Page::fetch_count`] matching assistants.
    pub async fn search(&self, query: &AssistantQuery) -> Result<Vec<Assistant>> {
        let mut matching = self.matching_assistants(&query.filter).await?;
        matching.sort_unstable_by(|a, b| query.sort.compare(a, b));
        if query.order == SortOrder::Desc {
            matching.reverse();
        }
        Ok(matching
            .into_iter()
            .skip(query.page.offset as usize)
            .take(query.page.fetch_count())
            .collect())
    }

    pub async fn count(&self, filter: &AssistantFilter) -> Result<u64> {
        Ok(self.matching_assistants(filter).await?.len() as u64)
    }

    /// Creates a new version from the active one, and makes it active.
    pub async fn update(&self, assistant_id: AssistantId, mut patch: AssistantPatch) -> Result<Assistant> {
        let value = || {
            json!({
                "assistant_id": assistant_id, "graph_id": patch.graph_id, "name": patch.name,
                "config": patch.config.clone().unwrap_or_default(), "context": patch.context.clone().unwrap_or_default(),
            })
        };
        let access = self
            .policy
            .authorize_metadata("assistants", "update", value, &mut patch.metadata)
            .await?;
        self.get_if_allowed(assistant_id, &access).await?;
        self.refuse_built_in(assistant_id)?;
        if let Some(graph_id) = &patch.graph_id {
            self.graphs.executor(graph_id)?;
        }
        Ok(self.storage.update_assistant(assistant_id, patch).await?)
    }

    /// Returns up to [`Page::fetch_count`] versions whose metadata matches, newest first.
    pub async fn versions(
        &self,
        assistant_id: AssistantId,
        metadata: &JsonObject,
        page: Page,
    ) -> Result<Vec<Assistant>> {
        self.authorize(assistant_id, "read", json!({"metadata": metadata}))
            .await?;
        match self.built_in(assistant_id) {
            Some(built_in) if page.offset == 0 && json::contains(&built_in.metadata, metadata) => Ok(vec![built_in]),
            Some(_) => Ok(Vec::new()),
            None => Ok(self.storage.assistant_versions(assistant_id, metadata, page).await?),
        }
    }

    pub async fn use_version(&self, assistant_id: AssistantId, version: u32) -> Result<Assistant> {
        self.authorize(assistant_id, "update", json!({"version": version, "metadata": {}}))
            .await?;
        match self.built_in(assistant_id) {
            Some(built_in) if built_in.version == version => Ok(built_in),
            _ => Ok(self.storage.use_assistant_version(assistant_id, version).await?),
        }
    }

    /// Deletes an assistant and its crons. If `with_threads` is set, also deletes the threads whose metadata has its
    /// id.
    pub async fn delete(&self, assistant_id: AssistantId, with_threads: bool) -> Result<()> {
        self.authorize(assistant_id, "delete", json!({})).await?;
        self.refuse_built_in(assistant_id)?;
        // The threads are deleted first. If the request is interrupted, the assistant still exists, so the client can
        // repeat the request.
        if with_threads {
            // This read fails if the assistant does not exist, before any thread is deleted.
            self.storage.assistant(assistant_id).await?;
            let metadata = JsonObject::from_iter([("assistant_id".to_owned(), assistant_id.to_string().into())]);
            let filter = ThreadFilter {
                metadata,
                ..ThreadFilter::default()
            };
            let threads = self
                .storage
                .search_threads(&filter, Default::default(), 0, usize::MAX)
                .await?;
            let thread_ids: Vec<_> = threads.into_iter().map(|record| record.thread.thread_id).collect();
            self.threads.prune(&thread_ids, TtlStrategy::Delete).await?;
        }
        Ok(self.storage.delete_assistant(assistant_id).await?)
    }

    /// Fails unless the project's auth handlers, if there are any, allow the action on this assistant.
    async fn authorize(&self, assistant_id: AssistantId, action: &str, mut value: Value) -> Result<()> {
        if self.policy.has_handlers() {
            value["assistant_id"] = json!(assistant_id);
            let access = self.policy.filter("assistants", action, value).await?;
            self.get_if_allowed(assistant_id, &access).await?;
        }
        Ok(())
    }

    /// No auth filter hides a built-in assistant, because it has no owner and holds no user's data.
    async fn get_if_allowed(&self, assistant_id: AssistantId, access: &AccessFilter) -> Result<Assistant> {
        if let Some(built_in) = self.built_in(assistant_id) {
            return Ok(built_in);
        }
        match self.storage.assistant(assistant_id).await? {
            assistant if access.allows(&assistant.metadata) => Ok(assistant),
            _ => Err(RuntimeError::not_found("Assistant", assistant_id)),
        }
    }

    async fn matching_assistants(&self, filter: &AssistantFilter) -> Result<Vec<Assistant>> {
        let mut authorized_filter = filter.clone();
        let value = || json!({"graph_id": filter.graph_id});
        let access = self
            .policy
            .authorize_metadata("assistants", "search", value, &mut authorized_filter.metadata)
            .await?;
        let mut matching = self.storage.assistants(&authorized_filter).await?;
        matching.retain(|assistant| access.allows(&assistant.metadata));
        let built_in = self
            .graphs
            .ids()
            .map(|graph_id| self.graphs.built_in_assistant(graph_id));
        matching.extend(built_in.filter(|assistant| filter.matches(assistant)));
        Ok(matching)
    }

    fn built_in(&self, assistant_id: AssistantId) -> Option<Assistant> {
        let graph_id = self
            .graphs
            .ids()
            .find(|graph_id| AssistantId::for_graph(graph_id) == assistant_id)?;
        Some(self.graphs.built_in_assistant(graph_id))
    }

    fn refuse_built_in(&self, assistant_id: AssistantId) -> Result<()> {
        match self.built_in(assistant_id) {
            Some(Assistant { graph_id, .. }) => Err(RuntimeError::Conflict(format!(
                "Assistant {assistant_id} comes with the graph `{graph_id}` and cannot be changed: create one of your own"
            ))),
            None => Ok(()),
        }
    }
}
