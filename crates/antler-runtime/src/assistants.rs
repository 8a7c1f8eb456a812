//! Assistants: those that users save, and the one that each graph comes with.
//!
//! A built-in one is never stored and cannot change, so a run that names it reads nothing, and processes that start
//! together have nothing to agree on.

use antler_graph::GraphSchema;
use antler_protocol::{
    Assistant, AssistantFilter, AssistantId, AssistantPatch, AssistantSort, IfExists, JsonObject, Page, SortOrder,
    ThreadFilter, Timestamp, TtlStrategy, json,
};

use crate::{Result, Runtime, RuntimeError};

#[derive(Debug, Default)]
pub struct AssistantQuery {
    pub filter: AssistantFilter,
    pub sort: AssistantSort,
    pub order: SortOrder,
    pub page: Page,
}

impl Runtime {
    /// Saves an assistant. Of `fields`, only `graph_id` is required.
    pub(crate) async fn create_assistant(
        &self,
        assistant_id: Option<AssistantId>,
        mut fields: AssistantPatch,
        if_exists: IfExists,
    ) -> Result<Assistant> {
        let graph_id = fields.graph_id.take().ok_or_else(|| RuntimeError::invalid("graph_id", "it is required"))?;
        self.graph(&graph_id)?;
        let assistant_id = assistant_id.unwrap_or_else(AssistantId::generate);
        if let (Some(built_in), IfExists::DoNothing) = (self.built_in(assistant_id), if_exists) {
            return Ok(built_in);
        }
        self.refuse_built_in(assistant_id)?;
        let mut assistant = Assistant::new(assistant_id, graph_id, Timestamp::now());
        assistant.apply(fields);
        Ok(self.storage.create_assistant(assistant, if_exists).await?)
    }

    pub(crate) async fn assistant(&self, assistant_id: AssistantId) -> Result<Assistant> {
        match self.built_in(assistant_id) {
            Some(built_in) => Ok(built_in),
            None => Ok(self.storage.assistant(assistant_id).await?),
        }
    }

    /// The id that `reference` stands for: it is a graph's name, or an id itself.
    pub(crate) fn assistant_id(&self, reference: &str) -> Result<AssistantId> {
        if self.settings.graphs.contains_key(reference) {
            return Ok(AssistantId::for_graph(reference));
        }
        reference.parse().map_err(|_| {
            let known = self.settings.graphs.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let reason = format!("`{reference}` is neither a UUID nor a graph; the graphs are {known}");
            RuntimeError::invalid("assistant_id", reason)
        })
    }

    /// The assistant that a run names, by a graph's name or by its id.
    pub(crate) async fn named_assistant(&self, reference: &str) -> Result<Assistant> {
        self.assistant(self.assistant_id(reference)?).await
    }

    /// What can be known of a graph without running it.
    pub fn graph_schema(&self, graph_id: &str) -> Result<&GraphSchema> {
        Ok(self.graph(graph_id)?.graph_schema())
    }

    /// [`Page::fetch_count`] matching assistants.
    pub(crate) async fn search_assistants(&self, query: &AssistantQuery) -> Result<Vec<Assistant>> {
        let mut matching = self.matching_assistants(&query.filter).await?;
        matching.sort_unstable_by(|a, b| query.sort.compare(a, b));
        if query.order == SortOrder::Desc {
            matching.reverse();
        }
        Ok(matching.into_iter().skip(query.page.offset as usize).take(query.page.fetch_count()).collect())
    }

    pub(crate) async fn count_assistants(&self, filter: &AssistantFilter) -> Result<u64> {
        Ok(self.matching_assistants(filter).await?.len() as u64)
    }

    /// Makes a new version from the one in use, and puts it in use.
    pub(crate) async fn update_assistant(&self, assistant_id: AssistantId, patch: AssistantPatch) -> Result<Assistant> {
        self.refuse_built_in(assistant_id)?;
        if let Some(graph_id) = &patch.graph_id {
            self.graph(graph_id)?;
        }
        Ok(self.storage.update_assistant(assistant_id, patch).await?)
    }

    /// [`Page::fetch_count`] versions whose metadata matches, newest first.
    pub(crate) async fn assistant_versions(
        &self,
        assistant_id: AssistantId,
        metadata: &JsonObject,
        page: Page,
    ) -> Result<Vec<Assistant>> {
        match self.built_in(assistant_id) {
            Some(only) if page.offset == 0 && json::contains(&only.metadata, metadata) => Ok(vec![only]),
            Some(_) => Ok(Vec::new()),
            None => Ok(self.storage.assistant_versions(assistant_id, metadata, page).await?),
        }
    }

    pub(crate) async fn use_assistant_version(&self, assistant_id: AssistantId, version: u32) -> Result<Assistant> {
        match self.built_in(assistant_id) {
            Some(only) if only.version == version => Ok(only),
            _ => Ok(self.storage.use_assistant_version(assistant_id, version).await?),
        }
    }

    /// Deletes an assistant with its crons and, if asked, the threads whose metadata names it.
    pub(crate) async fn delete_assistant(&self, assistant_id: AssistantId, with_threads: bool) -> Result<()> {
        self.refuse_built_in(assistant_id)?;
        // The threads go first, so that a request which is cut off can be repeated.
        if with_threads {
            self.storage.assistant(assistant_id).await?;
            let metadata = JsonObject::from_iter([("assistant_id".to_owned(), assistant_id.to_string().into())]);
            let filter = ThreadFilter { metadata, ..ThreadFilter::default() };
            let threads = self.storage.search_threads(&filter, Default::default(), 0, usize::MAX).await?;
            let thread_ids: Vec<_> = threads.into_iter().map(|record| record.thread.thread_id).collect();
            self.prune_threads(&thread_ids, TtlStrategy::Delete).await?;
        }
        Ok(self.storage.delete_assistant(assistant_id).await?)
    }

    async fn matching_assistants(&self, filter: &AssistantFilter) -> Result<Vec<Assistant>> {
        let mut matching = self.storage.assistants(filter).await?;
        let built_in = self.settings.graphs.keys().map(|graph_id| Assistant::built_in(graph_id));
        matching.extend(built_in.filter(|assistant| filter.matches(assistant)));
        Ok(matching)
    }

    fn built_in(&self, assistant_id: AssistantId) -> Option<Assistant> {
        let graph_id = self.settings.graphs.keys().find(|graph_id| AssistantId::for_graph(graph_id) == assistant_id)?;
        Some(Assistant::built_in(graph_id))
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
