//! Crons. Writes use optimistic locking: they apply only if the cron is unchanged since it was read. So each scheduled
//! time fires once, even if several processes try to fire it.

use antler_protocol::{
    AssistantId, Cron, CronFilter, CronId, CronSort, Owner, Page, SortOrder, ThreadId, Timestamp, json,
};
use futures::{FutureExt, StreamExt, TryStreamExt};
use uuid::Uuid;

use crate::database::Connection;
use crate::scan::page_of_matches;
use crate::sql::{Row, Sql, Target, variant_name};
use crate::{Admission, Admitted, Result, Storage, StorageError, runs, threads};

impl Storage {
    pub async fn create_cron(&self, cron: Cron) -> Result<Cron> {
        self.write_locked(lock_id(&cron), move |db, owner| {
            async move {
                if let Some(thread_id) = cron.thread_id {
                    threads::get(&mut *db, owner, thread_id).await?;
                }
                put(db, owner, &cron).await.map(|()| cron)
            }
            .boxed()
        })
        .await
    }

    pub async fn cron(&self, cron_id: CronId) -> Result<Cron> {
        get(self, self, cron_id).await
    }

    /// Replaces `old` with `new`. Returns `None` if the cron has changed, fired or been deleted since `old` was read.
    pub async fn replace_cron(&self, old: &Cron, new: Cron) -> Result<Option<Cron>> {
        let version = CronVersion::of(old);
        self.write_locked(lock_id(old), move |db, owner| {
            async move {
                if !version.is_current(db).await? {
                    return Ok(None);
                }
                put(db, owner, &new).await?;
                Ok(Some(new))
            }
            .boxed()
        })
        .await
    }

    pub async fn delete_cron(&self, cron_id: CronId) -> Result<()> {
        let delete = Sql::new("DELETE FROM crons WHERE cron_id = $1 AND owner = $2");
        let delete = delete.bind(cron_id.0).bind(&self.owner);
        let deleted = self.write_one(delete).await?;
        if deleted == 1 {
            Ok(())
        } else {
            Err(StorageError::not_found("Cron", cron_id))
        }
    }

    /// Returns up to [`Page::fetch_count`] matching crons.
    pub async fn search_crons(
        &self,
        filter: &CronFilter,
        (sort, order): (CronSort, SortOrder),
        page: Page,
    ) -> Result<Vec<Cron>> {
        let column = variant_name(&sort);
        let order = variant_name(&order);
        let order_by = format!(" ORDER BY {column} {order} NULLS LAST, cron_id {order}");
        let crons = candidates(&self.owner, "*", filter)
            .push(&order_by)
            .rows(self)
            .map(|row| read(row?));
        let matches =
            |cron: &Cron| json::contains(&cron.metadata, &filter.metadata) && self.access.allows(&cron.metadata);
        page_of_matches(crons, matches, page.offset as usize, page.fetch_count()).await
    }

    pub async fn count_crons(&self, filter: &CronFilter) -> Result<u64> {
        let mut rows = candidates(&self.owner, "metadata", filter).rows(self);
        let mut count = 0;
        while let Some(row) = rows.try_next().await? {
            let metadata = row.json("metadata")?;
            count += u64::from(json::contains(&metadata, &filter.metadata) && self.access.allows(&metadata));
        }
        Ok(count)
    }

    /// Returns the earliest `next_run_date` of any enabled cron.
    pub async fn next_cron_due(&self) -> Result<Option<Timestamp>> {
        let select = Sql::new("SELECT min(next_run_date) AS due FROM crons WHERE enabled");
        select.one(self).await?.time_or_null("due")
    }

    /// Returns up to `limit` crons that are due, of any owner.
    pub async fn due_crons(&self, limit: u32) -> Result<Vec<(Owner, Cron)>> {
        let select =
            Sql::new("SELECT * FROM crons WHERE enabled AND next_run_date <= $1 ORDER BY next_run_date LIMIT $2");
        let select = select.bind(Timestamp::now()).bind(limit);
        select.all(self, |row| Ok((row.owner()?, read(row)?))).await
    }

    /// Advances a cron to its `next` scheduled time and admits `run`, in one commit. Does nothing if the cron has
    /// changed, fired or been deleted since it was read. If the run is rejected, that error is returned, but the cron
    /// still advances.
    pub async fn fire_cron(
        &self,
        cron: &Cron,
        next: Option<Timestamp>,
        run: Option<Admission>,
    ) -> Result<Option<Admitted>> {
        let version = CronVersion::of(cron);
        let lease = self.lease();
        self.write_locked(lock_id(cron), move |db, owner| {
            async move {
                if !version.is_current(db).await? {
                    return Ok(None);
                }
                let advance = Sql::new("UPDATE crons SET next_run_date = $2 WHERE cron_id = $1");
                advance.bind(version.cron_id.0).bind(next).execute(&mut *db).await?;
                match run {
                    Some(run) => runs::admit(db, owner, run, lease).await.map(Some),
                    None => Ok(None),
                }
            }
            .boxed()
        })
        .await
    }
}

/// Reads a cron from `db`, if the handle `storage` may see it.
pub(crate) async fn get(db: impl Into<Target<'_>>, storage: &Storage, cron_id: CronId) -> Result<Cron> {
    let select = Sql::new("SELECT * FROM crons WHERE cron_id = $1 AND owner = $2");
    let select = select.bind(cron_id.0).bind(&storage.owner);
    let cron = select.optional(db).await?.map(read).transpose()?;
    cron.filter(|cron| storage.access.allows(&cron.metadata))
        .ok_or_else(|| StorageError::not_found("Cron", cron_id))
}

/// Returns the lock that guards a cron. A cron with a thread uses that thread's lock, because firing admits a run on
/// the thread.
fn lock_id(cron: &Cron) -> Uuid {
    cron.thread_id.map_or(cron.cron_id.0, |thread_id| thread_id.0)
}

/// The fields that change whenever a cron is updated or fires.
#[derive(Clone, Copy)]
struct CronVersion {
    cron_id: CronId,
    updated_at: Timestamp,
    next_run_date: Option<Timestamp>,
}

impl CronVersion {
    fn of(cron: &Cron) -> Self {
        Self {
            cron_id: cron.cron_id,
            updated_at: cron.updated_at,
            next_run_date: cron.next_run_date,
        }
    }

    async fn is_current(self, db: &mut Connection) -> Result<bool> {
        let select = Sql::new(
            "SELECT 1 FROM crons WHERE cron_id = $1 AND updated_at = $2 AND next_run_date IS NOT DISTINCT FROM $3",
        );
        let select = select.for_update().bind(self.cron_id.0).bind(self.updated_at);
        Ok(select.bind(self.next_run_date).optional(db).await?.is_some())
    }
}

async fn put(db: &mut Connection, owner: &Owner, cron: &Cron) -> Result<()> {
    Sql::new(
        "INSERT INTO crons (cron_id, thread_id, created_at, updated_at, assistant_id, schedule, timezone, end_time, enabled,
                            on_run_completed, next_run_date, metadata, payload, owner, requester)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
         ON CONFLICT (cron_id) DO UPDATE SET updated_at = $4, assistant_id = $5, schedule = $6, timezone = $7, end_time = $8,
           enabled = $9, on_run_completed = $10, next_run_date = $11, metadata = $12, payload = $13,
           requester = $15",
    )
    .bind(cron.cron_id.0)
    .bind(cron.thread_id.map(|thread_id| thread_id.0))
    .bind(cron.created_at)
    .bind(cron.updated_at)
    .bind(cron.assistant_id.0)
    .bind(cron.schedule.as_str())
    .bind(cron.timezone.as_deref())
    .bind(cron.end_time)
    .bind(cron.enabled)
    .bind(cron.on_run_completed.as_ref().map(variant_name))
    .bind(cron.next_run_date)
    .bind(json::to_text(&cron.metadata))
    .bind(json::to_text(&cron.payload))
    .bind(owner)
    .bind(cron.requester.as_ref().map(json::to_text))
    .execute(db)
    .await?;
    Ok(())
}

/// Builds a query for every condition of `filter` except the metadata, which the caller checks.
fn candidates(owner: &Owner, columns: &str, filter: &CronFilter) -> Sql {
    let mut query = Sql::new(format!("SELECT {columns} FROM crons WHERE owner = $1")).bind(owner);
    if let Some(assistant_id) = filter.assistant_id {
        query = query.push(" AND assistant_id = ").push_bind(assistant_id.0);
    }
    if let Some(thread_id) = filter.thread_id {
        query = query.push(" AND thread_id = ").push_bind(thread_id.0);
    }
    if let Some(enabled) = filter.enabled {
        query = query.push(" AND enabled = ").push_bind(enabled);
    }
    query
}

fn read(row: Row) -> Result<Cron> {
    Ok(Cron {
        cron_id: row.id("cron_id", CronId)?,
        assistant_id: row.id("assistant_id", AssistantId)?,
        thread_id: row.id_or_null("thread_id", ThreadId)?,
        schedule: row.text("schedule")?.into(),
        timezone: row.text_or_null("timezone")?.map(String::from),
        end_time: row.time_or_null("end_time")?,
        enabled: row.get("enabled")?,
        on_run_completed: row.variant_or_null("on_run_completed")?,
        next_run_date: row.time_or_null("next_run_date")?,
        payload: row.json("payload")?,
        metadata: row.json("metadata")?,
        requester: row.json_or_null("requester")?,
        user_id: row.owner()?.user_id(),
        created_at: row.time("created_at")?,
        updated_at: row.time("updated_at")?,
    })
}
