//! The store's items. An expired item is hidden immediately, and deleted by a later sweep.

use std::collections::BTreeSet;
use std::time::Duration;

use antler_protocol::{Item, JsonObject, Namespace, NamespacePattern, Owner, Timestamp, json};
use futures::TryStreamExt;

use crate::sql::{Row, Sql};
use crate::{Result, Storage, Vectors};

/// How many expired items one commit deletes.
const MAX_ITEMS_PER_SWEEP: u32 = 500;

pub struct NewItem {
    pub namespace: Namespace,
    pub key: String,
    pub value: JsonObject,
    pub ttl: Option<Duration>,
    pub vectors: Option<Vectors>,
}

impl Storage {
    /// Adds or replaces an item. A replaced item keeps its `created_at`, unless it had expired.
    pub async fn put_item(&self, item: NewItem) -> Result<()> {
        let now = Timestamp::now();
        let expires_at = item.ttl.map(|ttl| now.plus(ttl).as_micros());
        let put = Sql::new(
            "INSERT INTO store_items
             (namespace, key, created_at, updated_at, ttl, expires_at, embedded_by, vectors, value, owner)
             VALUES ($1, $2, $3, $3, $4 - $3, $4, $5, $6, $7, $8)
             ON CONFLICT (owner, namespace, key) DO UPDATE SET
               created_at = CASE WHEN store_items.expires_at <= $3 THEN $3 ELSE store_items.created_at END,
               updated_at = $3, ttl = $4 - $3, expires_at = $4, embedded_by = $5, vectors = $6, value = $7",
        )
        .bind(path(&item.namespace))
        .bind(item.key)
        .bind(now)
        .bind(expires_at)
        .bind(item.vectors.as_ref().map(Vectors::model))
        .bind(item.vectors.as_ref().map(Vectors::to_bytes))
        .bind(json::to_text(&item.value))
        .bind(&self.owner);
        self.write_one(put).await.map(drop)
    }

    pub async fn item(&self, namespace: &Namespace, key: &str, refresh_ttl: bool) -> Result<Option<Item>> {
        let select = Sql::new(
            "SELECT item_id, ttl, namespace, key, created_at, updated_at, value FROM store_items
             WHERE owner = $4 AND namespace = $1 AND key = $2 AND (expires_at IS NULL OR expires_at > $3)",
        );
        let select = select.bind(path(namespace)).bind(key).bind(Timestamp::now());
        let row = select.bind(&self.owner).optional(self).await?;
        if refresh_ttl {
            self.refresh_ttl(row.as_slice()).await?;
        }
        row.as_ref().map(read).transpose()
    }

    pub async fn delete_item(&self, namespace: &Namespace, key: String) -> Result<()> {
        let delete = Sql::new("DELETE FROM store_items WHERE namespace = $1 AND key = $2 AND owner = $3");
        let delete = delete.bind(path(namespace)).bind(key).bind(&self.owner);
        self.write_one(delete).await.map(drop)
    }

    pub async fn namespaces(&self, pattern: &NamespacePattern) -> Result<BTreeSet<Namespace>> {
        let mut rows = select_by_prefix(&self.owner, "DISTINCT namespace", &pattern.literal_prefix()).rows(self);
        let mut namespaces = BTreeSet::new();
        while let Some(row) = rows.try_next().await? {
            namespaces.extend(pattern.apply(read_namespace(&row)?));
        }
        Ok(namespaces)
    }

    /// Deletes a batch of expired items, and returns whether there were any.
    pub async fn delete_expired_items(&self) -> Result<bool> {
        let now = Timestamp::now().as_micros();
        let select = Sql::new("SELECT 1 FROM store_items WHERE expires_at <= $1 LIMIT 1");
        let has_expired_items = select.bind(now).optional(self).await?.is_some();
        if has_expired_items {
            let delete = Sql::new(
                "DELETE FROM store_items
                 WHERE expires_at <= $1 AND item_id IN (SELECT item_id FROM store_items WHERE expires_at <= $1 LIMIT $2)",
            );
            let delete = delete.bind(now).bind(MAX_ITEMS_PER_SWEEP);
            self.write_one(delete).await?;
        }
        Ok(has_expired_items)
    }

    /// Restarts the time to live of the items in `rows`. Writes nothing if none of them has one.
    pub(crate) async fn refresh_ttl(&self, rows: &[Row]) -> Result<()> {
        let mut item_ids = Vec::<i64>::new();
        for row in rows {
            if row.get::<Option<i64>>("ttl")?.is_some() {
                item_ids.push(row.get("item_id")?);
            }
        }
        if item_ids.is_empty() {
            return Ok(());
        }
        let refresh = Sql::new("UPDATE store_items SET expires_at = $1 + ttl WHERE item_id");
        let refresh = refresh.bind(Timestamp::now()).push_in(item_ids);
        // A failure is only logged, so that reads keep working when the disk is full.
        if let Err(error) = self.write_one(refresh).await {
            tracing::warn!(%error, "items were read, but their time to live was not renewed");
        }
        Ok(())
    }
}

/// Builds a query for the unexpired items under `prefix`.
pub(crate) fn select_by_prefix(owner: &Owner, columns: &str, prefix: &Namespace) -> Sql {
    push_conditions(Sql::new(format!("SELECT {columns} FROM store_items")), owner, prefix)
}

/// Appends the `WHERE` clause that selects the unexpired items under `prefix`.
pub(crate) fn push_conditions(select: Sql, owner: &Owner, prefix: &Namespace) -> Sql {
    let select = select
        .push(" WHERE (expires_at IS NULL OR expires_at > ")
        .push_bind(Timestamp::now());
    let select = select.push(") AND owner = ").push_bind(owner);
    let path = path(prefix);
    let Some(dotted) = path.strip_suffix('.') else {
        // The prefix is empty, so every namespace matches.
        return select;
    };
    // `/` follows `.` in ASCII, so this range holds exactly the namespaces with the prefix.
    let select = select.push(" AND namespace >= ").push_bind(path.as_str());
    select.push(" AND namespace < ").push_bind(format!("{dotted}/"))
}

/// Returns the stored form of a namespace, in which a dot follows each label. The empty namespace gives an empty path.
fn path(namespace: &Namespace) -> String {
    namespace.labels().iter().flat_map(|label| [label, "."]).collect()
}

fn read_namespace(row: &Row) -> Result<Namespace> {
    Namespace::from_dotted(&row.text("namespace")?).map_err(|error| sqlx::Error::Decode(error.into()).into())
}

pub(crate) fn read(row: &Row) -> Result<Item> {
    Ok(Item {
        namespace: read_namespace(row)?,
        key: row.text("key")?.into(),
        value: row.json("value")?,
        created_at: row.time("created_at")?,
        updated_at: row.time("updated_at")?,
    })
}
