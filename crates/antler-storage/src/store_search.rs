//! Searching the store.
//!
//! Without a query, items are read newest first through an index, and reading stops when the page is full. With a query,
//! every item under the prefix is scored, and only the best are kept. Filters and scores are computed on the blocking
//! pool.

use std::collections::HashMap;
use std::sync::Arc;

use antler_protocol::{Item, ItemFilter, Namespace, Owner, ScoredItem, Timestamp};
use futures::{StreamExt, TryStreamExt};
use tokio::task::spawn_blocking;

use crate::database::ReadTransaction;
use crate::sql::{Row, Sql};
use crate::store::{push_conditions, read, select_by_prefix};
use crate::{Result, Storage, Vectors};

/// How many rows with their values or vectors are in memory at a time.
const ROWS_PER_BATCH: usize = 16;
/// If a prefix has at most this many items, reading and sorting them all is cheaper than scanning all of an owner's
/// items.
const MAX_SORTED_ITEMS: i64 = 256;

pub struct ItemSearch {
    pub prefix: Namespace,
    pub filter: ItemFilter,
    /// The query's embedding, to rank by similarity. Ties, and items without a comparable embedding, are ordered by
    /// recency.
    pub query_embedding: Option<Vectors>,
    pub skip: usize,
    pub take: usize,
    /// Whether to restart the time to live of the results.
    pub refresh_ttl: bool,
}

struct RankedItem {
    score: Option<f32>,
    updated_at: Timestamp,
    item_id: i64,
}

/// How to read the items under a prefix newest first. The plan is chosen here, because SQLite's query planner has no
/// statistics to choose by.
enum Plan {
    /// The items are all in this namespace, so the namespace index has them in order.
    OneNamespace(String),
    /// There are few items, so they are all read and then sorted.
    Sort,
    /// All of the owner's items are read in order, and those of other namespaces are skipped.
    ScanByUpdate,
}

impl Storage {
    pub async fn search_items(&self, search: ItemSearch) -> Result<Vec<ScoredItem>> {
        let search = Arc::new(search);
        let (page, rows) = self.abort_if_unavailable(self.best_items(&search)).await?;
        if search.refresh_ttl {
            self.refresh_ttl(&rows).await?;
        }
        let items = rows.iter().map(|row| Ok((row.get("item_id")?, read(row)?)));
        let mut items: HashMap<i64, Item> = items.collect::<Result<_>>()?;
        let scored = |candidate: &RankedItem| {
            Some(ScoredItem {
                item: items.remove(&candidate.item_id)?,
                score: candidate.score,
            })
        };
        Ok(page.iter().filter_map(scored).collect())
    }

    /// Returns the ids and scores of the page's items in result order, and their full rows in any order.
    async fn best_items(&self, search: &Arc<ItemSearch>) -> Result<(Vec<RankedItem>, Vec<Row>)> {
        // Rank and read in one transaction, so that an item cannot change in between.
        let mut transaction = self.begin_read().await?;
        let candidates = match search.query_embedding {
            Some(_) => nearest(&mut transaction, &self.owner, search).await?,
            None => newest(&mut transaction, &self.owner, search).await?,
        };
        let page: Vec<_> = candidates.into_iter().skip(search.skip).take(search.take).collect();
        let select = Sql::new(
            "SELECT item_id, ttl, namespace, key, created_at, updated_at, value FROM store_items WHERE item_id",
        );
        let select = select.push_in(page.iter().map(|candidate| candidate.item_id).collect::<Vec<_>>());
        let rows = select.all(&mut transaction, Ok).await?;
        transaction.close().await?;
        Ok((page, rows))
    }
}

impl ItemSearch {
    /// How many matches are needed: those that are skipped, plus those of the page.
    fn needed_matches(&self) -> usize {
        self.skip.saturating_add(self.take)
    }

    /// Returns the columns to select. Values and vectors are included only if the search needs them.
    fn columns(&self) -> String {
        let value = if self.filter.is_empty() { "" } else { ", value" };
        let vectors = if self.query_embedding.is_none() {
            ""
        } else {
            ", embedded_by, vectors"
        };
        format!("item_id, updated_at{value}{vectors}")
    }

    /// Filters and scores `rows`, keeping their order. This is CPU-bound.
    fn filter_and_score(&self, rows: &[Row]) -> Result<Vec<RankedItem>> {
        let mut candidates = Vec::new();
        for row in rows {
            if self.filter.is_empty() || self.filter.matches(&row.json("value")?) {
                let score = match &self.query_embedding {
                    Some(query_embedding)
                        if row.text_or_null("embedded_by")?.as_deref() == Some(query_embedding.model()) =>
                    {
                        query_embedding.max_similarity(row.bytes("vectors")?)
                    }
                    _ => None,
                };
                candidates.push(RankedItem {
                    score,
                    updated_at: row.time("updated_at")?,
                    item_id: row.get("item_id")?,
                });
            }
        }
        Ok(candidates)
    }
}

/// Returns the best matches by score, best first.
async fn nearest(
    transaction: &mut ReadTransaction,
    owner: &Owner,
    search: &Arc<ItemSearch>,
) -> Result<Vec<RankedItem>> {
    let rows = select_by_prefix(owner, &search.columns(), &search.prefix).rows(transaction);
    let mut batches = rows
        .chunks(ROWS_PER_BATCH)
        .map(|rows| rows.into_iter().collect::<Result<Vec<_>>>());
    let mut best = Vec::new();
    while let Some(rows) = batches.try_next().await? {
        let search = search.clone();
        let merge = move || -> Result<Vec<RankedItem>> {
            best.extend(search.filter_and_score(&rows)?);
            let score = |candidate: &RankedItem| candidate.score.unwrap_or(f32::NEG_INFINITY);
            // The stable sort takes linear time for the part that is already in order.
            best.sort_by(|a, b| {
                let highest_score_first = score(b).total_cmp(&score(a));
                let newest_first = (b.updated_at, b.item_id).cmp(&(a.updated_at, a.item_id));
                highest_score_first.then(newest_first)
            });
            best.truncate(search.needed_matches());
            Ok(best)
        };
        best = spawn_blocking(merge).await??;
    }
    Ok(best)
}

/// Returns the most recently written matches, newest first.
async fn newest(transaction: &mut ReadTransaction, owner: &Owner, search: &Arc<ItemSearch>) -> Result<Vec<RankedItem>> {
    let plan = plan(transaction, owner, &search.prefix).await?;
    let limit = if search.filter.is_empty() {
        search.needed_matches()
    } else {
        ROWS_PER_BATCH
    };
    let mut candidates = Vec::new();
    let mut last_read: Option<(Timestamp, i64)> = None;
    while candidates.len() < search.needed_matches() {
        let mut select = plan.select(owner, search);
        if let Some((updated_at, item_id)) = last_read {
            select = select
                .push(" AND (updated_at, item_id) < (")
                .push_bind(updated_at)
                .push(", ")
                .push_bind(item_id)
                .push(")");
        }
        let select = select.push(" ORDER BY updated_at DESC, item_id DESC LIMIT ");
        let rows = select
            .push_bind(i64::try_from(limit).unwrap_or(i64::MAX))
            .all(&mut *transaction, Ok)
            .await?;
        let Some(last) = rows.last() else { break };
        last_read = Some((last.time("updated_at")?, last.get("item_id")?));
        let is_last_batch = rows.len() < limit;
        let search = search.clone();
        candidates.extend(spawn_blocking(move || search.filter_and_score(&rows)).await??);
        if is_last_batch {
            break;
        }
    }
    Ok(candidates)
}

async fn plan(transaction: &mut ReadTransaction, owner: &Owner, prefix: &Namespace) -> Result<Plan> {
    if prefix.labels().is_empty() {
        return Ok(Plan::ScanByUpdate);
    }
    let mut first_namespace = async |order: &str| -> Result<Option<String>> {
        let select = select_by_prefix(owner, "namespace", prefix).push(&format!(" ORDER BY namespace {order} LIMIT 1"));
        let row = select.optional(&mut *transaction).await?;
        row.map(|row| Ok(row.text("namespace")?.into_owned())).transpose()
    };
    // If the lowest and the highest namespace under the prefix are the same, there is no other.
    if let Some(first) = first_namespace("ASC").await?
        && first_namespace("DESC").await?.as_ref() == Some(&first)
    {
        return Ok(Plan::OneNamespace(first));
    }
    let beyond_limit = select_by_prefix(owner, "1", prefix)
        .push(" LIMIT 1 OFFSET ")
        .push_bind(MAX_SORTED_ITEMS);
    Ok(if beyond_limit.optional(transaction).await?.is_some() {
        Plan::ScanByUpdate
    } else {
        Plan::Sort
    })
}

impl Plan {
    fn select(&self, owner: &Owner, search: &ItemSearch) -> Sql {
        let index = match self {
            Self::OneNamespace(_) | Self::Sort => " INDEXED BY store_items_by_namespace",
            Self::ScanByUpdate => " INDEXED BY store_items_by_update",
        };
        let select = Sql::new(format!("SELECT {} FROM store_items", search.columns())).push_per_backend(index, "");
        match self {
            Self::OneNamespace(namespace) => push_conditions(select, owner, &Namespace::default())
                .push(" AND namespace = ")
                .push_bind(namespace.as_str()),
            Self::Sort | Self::ScanByUpdate => push_conditions(select, owner, &search.prefix),
        }
    }
}
