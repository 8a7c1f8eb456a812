//! Serves a Python worker's requests to the store. A graph's node can access all of its owner's items, because the
//! project's auth handlers apply only to clients.

use std::time::Duration;

use antler_host::{Call, Message, Scope};
use antler_protocol::{ItemFilter, JsonObject, Namespace, NamespacePattern};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{ItemPut, ItemQuery, Result, Runtime, RuntimeError, Store};

#[derive(Deserialize)]
struct Batch {
    /// This is `None` for code that runs outside any call from the server, such as the lifespan of `http.app`.
    scope: Option<Scope>,
    operations: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Get {
        namespace: Namespace,
        key: String,
        refresh_ttl: Option<bool>,
    },
    Put {
        namespace: Namespace,
        key: String,
        value: JsonObject,
        index: Option<Vec<String>>,
        ttl_minutes: Option<f64>,
    },
    Delete {
        namespace: Namespace,
        key: String,
    },
    Search {
        prefix: Namespace,
        filter: ItemFilter,
        query: Option<String>,
        limit: usize,
        offset: usize,
        refresh_ttl: Option<bool>,
    },
    Namespaces {
        prefix: Namespace,
        suffix: Namespace,
        max_depth: Option<usize>,
        limit: usize,
        offset: usize,
    },
}

pub(crate) async fn serve_store(runtime: Runtime, mut call: Call, request: Message) {
    let results = async {
        let Batch { scope, operations } = request.json()?;
        let store = runtime.for_owner(runtime.owner_of(scope.as_ref())).store();
        let mut results = Vec::new();
        for operation in operations {
            let operation = serde_json::from_value(operation).map_err(|error| RuntimeError::invalid("store", error))?;
            results.push(apply(&store, operation).await?);
        }
        Ok::<_, RuntimeError>(results)
    };
    tokio::select! {
        results = results => match results {
            Ok(results) => call.reply(&results, &[]),
            Err(error) => call.fail(error.into_client_message()),
        },
        // The worker has cancelled the request, or has exited.
        _ = call.next() => {}
    }
}

async fn apply(store: &Store, operation: Operation) -> Result<Value> {
    Ok(match operation {
        Operation::Get {
            namespace,
            key,
            refresh_ttl,
        } => json!(store.get(&namespace, &key, refresh_ttl).await?),
        Operation::Put {
            namespace,
            key,
            value,
            index,
            ttl_minutes,
        } => {
            let ttl = ttl_minutes.map(|minutes| Duration::try_from_secs_f64(minutes * 60.0));
            let item = ItemPut {
                namespace,
                key,
                value,
                index,
                ttl: ttl.transpose().map_err(|error| RuntimeError::invalid("ttl", error))?,
            };
            json!(store.put(item).await?)
        }
        Operation::Delete { namespace, key } => json!(store.delete(&namespace, key).await?),
        Operation::Search {
            prefix,
            filter,
            query,
            limit,
            offset,
            refresh_ttl,
        } => {
            let query = ItemQuery {
                prefix,
                filter,
                query,
                limit,
                offset,
                refresh_ttl,
            };
            json!(store.search(query).await?)
        }
        Operation::Namespaces {
            prefix,
            suffix,
            max_depth,
            limit,
            offset,
        } => {
            let pattern = NamespacePattern {
                prefix,
                suffix,
                max_depth,
            };
            json!(store.namespaces(&pattern, limit, offset).await?)
        }
    })
}
