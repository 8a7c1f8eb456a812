//! The store: JSON objects by namespace and key, with times to live and semantic search.

mod access;
mod fields;
mod index;

use std::sync::Arc;
use std::time::Duration;

use antler_config::StoreTtl;
use antler_protocol::{Item, ItemFilter, JsonObject, Namespace, NamespacePattern, ScoredItem};
use antler_storage::{ItemSearch, NewItem, Storage};
pub use index::SemanticIndex;

use crate::policy::Policy;
use crate::{Result, RuntimeError};

#[derive(Default)]
pub struct StoreSettings {
    pub ttl: Option<StoreTtl>,
    /// Without an index, nothing is embedded and queries are ignored.
    pub index: Option<SemanticIndex>,
}

#[derive(Debug, Default)]
pub struct ItemPut {
    pub namespace: Namespace,
    pub key: String,
    pub value: JsonObject,
    /// The paths of the fields to embed, in place of the configured ones.
    pub index: Option<Vec<String>>,
    /// The item's time to live, in place of the configured default.
    pub ttl: Option<Duration>,
}

#[derive(Debug)]
pub struct ItemQuery {
    pub prefix: Namespace,
    pub filter: ItemFilter,
    /// Ranks the items by their semantic similarity to this text.
    pub query: Option<String>,
    pub limit: usize,
    pub offset: usize,
    pub refresh_ttl: Option<bool>,
}

/// One owner's store items.
#[derive(Clone)]
pub struct Store {
    storage: Storage,
    settings: Arc<StoreSettings>,
    policy: Policy,
}

impl Store {
    pub(crate) fn new(storage: Storage, settings: Arc<StoreSettings>, policy: Policy) -> Self {
        Self {
            storage,
            settings,
            policy,
        }
    }

    /// Adds or replaces an item. If it cannot be embedded, nothing changes.
    pub async fn put(&self, item: ItemPut) -> Result<()> {
        let ItemPut {
            namespace,
            key,
            value,
            index,
            ttl,
        } = self.authorize_put(item).await?;
        if namespace.labels().is_empty() {
            return Err(RuntimeError::invalid("namespace", "it needs at least one label"));
        }
        let settings = &self.settings;
        let vectors = match &settings.index {
            Some(semantic) => semantic.embed_item(&value, index.as_deref()).await?,
            None => None,
        };
        let ttl = ttl.or(settings.ttl.as_ref().and_then(|ttl| ttl.default_ttl));
        Ok(self
            .storage
            .put_item(NewItem {
                namespace,
                key,
                value,
                ttl,
                vectors,
            })
            .await?)
    }

    pub async fn get(&self, namespace: &Namespace, key: &str, refresh_ttl: Option<bool>) -> Result<Option<Item>> {
        let (namespace, key) = self.authorize_item("get", namespace.clone(), key.to_owned()).await?;
        Ok(self
            .storage
            .item(&namespace, &key, self.should_refresh_ttl(refresh_ttl))
            .await?)
    }

    /// Deletes an item. It is not an error if the item does not exist.
    pub async fn delete(&self, namespace: &Namespace, key: String) -> Result<()> {
        let (namespace, key) = self.authorize_item("delete", namespace.clone(), key).await?;
        Ok(self.storage.delete_item(&namespace, key).await?)
    }

    /// Returns the matching items, most similar to the query first. Without a query, the most recently written come
    /// first.
    pub async fn search(&self, query: ItemQuery) -> Result<Vec<ScoredItem>> {
        let query = self.authorize_search(query).await?;
        let query_embedding = match (&self.settings.index, query.query) {
            (Some(semantic), Some(text)) if !text.trim().is_empty() => Some(semantic.embed(&[text]).await?),
            _ => None,
        };
        let search = ItemSearch {
            prefix: query.prefix,
            filter: query.filter,
            query_embedding,
            skip: query.offset,
            take: query.limit,
            refresh_ttl: self.should_refresh_ttl(query.refresh_ttl),
        };
        Ok(self.storage.search_items(search).await?)
    }

    /// Returns the matching namespaces that contain items, in sorted order.
    pub async fn namespaces(&self, pattern: &NamespacePattern, limit: usize, offset: usize) -> Result<Vec<Namespace>> {
        let pattern = self.authorize_listing(pattern.clone(), limit, offset).await?;
        Ok(self
            .storage
            .namespaces(&pattern)
            .await?
            .into_iter()
            .skip(offset)
            .take(limit)
            .collect())
    }

    fn should_refresh_ttl(&self, requested: Option<bool>) -> bool {
        requested.unwrap_or_else(|| self.settings.ttl.as_ref().is_none_or(|ttl| ttl.refresh_on_read))
    }
}
