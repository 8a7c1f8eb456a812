//! Applies the project's auth handlers to store requests. A handler can refuse a request or rewrite its namespace.

use antler_protocol::{Namespace, NamespacePattern};
use serde_json::{Value, json};

use super::{ItemPut, ItemQuery, Store};
use crate::Result;
use crate::policy::Decision;

impl Store {
    pub(super) async fn authorize_put(&self, item: ItemPut) -> Result<ItemPut> {
        let value = || json!({"namespace": item.namespace, "key": item.key, "value": item.value, "index": item.index});
        let Some(mut decision) = self.decide("put", value).await? else {
            return Ok(item);
        };
        Ok(ItemPut {
            namespace: decision.take("namespace")?,
            key: decision.take("key")?,
            value: decision.take("value")?,
            ..item
        })
    }

    pub(super) async fn authorize_item(
        &self,
        action: &str,
        namespace: Namespace,
        key: String,
    ) -> Result<(Namespace, String)> {
        match self
            .decide(action, || json!({"namespace": namespace, "key": key}))
            .await?
        {
            Some(mut decision) => Ok((decision.take("namespace")?, decision.take("key")?)),
            None => Ok((namespace, key)),
        }
    }

    pub(super) async fn authorize_search(&self, mut query: ItemQuery) -> Result<ItemQuery> {
        let value = || json!({"namespace": query.prefix, "filter": null, "query": query.query, "limit": query.limit, "offset": query.offset});
        if let Some(mut decision) = self.decide("search", value).await? {
            query.prefix = decision.take("namespace")?;
            // A filter that the handler sets replaces the client's, so that the client cannot widen it.
            if let Some(filter) = decision.take("filter")? {
                query.filter = filter;
            }
        }
        Ok(query)
    }

    pub(super) async fn authorize_listing(
        &self,
        mut pattern: NamespacePattern,
        limit: usize,
        offset: usize,
    ) -> Result<NamespacePattern> {
        let value = || json!({"namespace": pattern.prefix, "suffix": pattern.suffix, "max_depth": pattern.max_depth, "limit": limit, "offset": offset});
        if let Some(mut decision) = self.decide("list_namespaces", value).await? {
            pattern.prefix = decision.take("namespace")?;
            pattern.suffix = decision.take("suffix")?;
        }
        Ok(pattern)
    }

    /// Calls the auth handler for a store action. Callers ignore [`Decision::filter`], because it matches on metadata
    /// and store items have none. To restrict a search, a handler sets the request's `filter` field instead.
    async fn decide(&self, action: &str, value: impl FnOnce() -> Value) -> Result<Option<Decision>> {
        self.policy.decide("store", action, value).await
    }
}
