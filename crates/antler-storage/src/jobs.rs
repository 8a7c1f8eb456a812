//! The durable queue of background jobs.

use antler_protocol::{Owner, Timestamp, json};
use futures::FutureExt;
use serde_json::Value;

use crate::sql::{Row, Sql, Statement, statement};
use crate::{Lease, Result, Storage};

/// A job to schedule. It replaces a job with the same kind and key; if that job is running, this one runs after it.
#[derive(Clone, Debug)]
pub struct NewJob {
    pub kind: &'static str,
    pub key: String,
    pub payload: Value,
    pub due_at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct ClaimedJob {
    pub owner: Owner,
    pub kind: String,
    pub key: String,
    pub payload: Value,
    /// The number of this attempt, starting at 1.
    pub attempt: u32,
    pub lease: Lease,
    revision: i64,
}

impl Storage {
    /// Returns, for each kind of job and each owner, when the next unclaimed one is due. The earliest comes first.
    pub async fn next_jobs_due(&self) -> Result<Vec<(String, Owner, Timestamp)>> {
        let select = Sql::new(
            "SELECT kind, owner, min(due_at) AS due FROM jobs WHERE worker_id IS NULL GROUP BY kind, owner ORDER BY due",
        );
        select
            .all(self, |row| {
                Ok((row.text("kind")?.into(), row.owner()?, row.time("due")?))
            })
            .await
    }

    pub async fn claim_due_jobs(&self, kind: &str, owner: &Owner, limit: u32) -> Result<Vec<ClaimedJob>> {
        let lease = self.lease();
        let now = Timestamp::now();
        // PostgreSQL may re-evaluate a subquery after `IN` for each row, and would then claim more than `limit` jobs.
        let claim = Sql::new("UPDATE jobs SET worker_id = $1, due_at = $2, attempts = attempts + 1 WHERE kind = $4")
            .push_per_backend(" AND key IN (", " AND key = ANY(ARRAY(")
            .push(
                "SELECT key FROM jobs WHERE worker_id IS NULL AND due_at <= $2 AND kind = $4 AND owner = $5
                 ORDER BY due_at LIMIT $3",
            )
            .push_per_backend(")", " FOR UPDATE SKIP LOCKED))")
            .push(" RETURNING *");
        let claim = claim.bind(lease.worker_id).bind(now).bind(limit).bind(kind).bind(owner);
        self.write(move |db| {
            // The claim sets `due_at` to `now`, which tells these jobs apart from the worker's other claimed jobs.
            db.undo_if_in_doubt(|| {
                let release = Sql::new("UPDATE jobs SET worker_id = NULL WHERE worker_id = $1 AND due_at = $2");
                release.bind(lease.worker_id).bind(now)
            });
            claim.all(db, move |row| read(&row, &lease)).boxed()
        })
        .await
    }

    /// Releases a claimed job: deletes it, or schedules a retry at `retry_at`. Does nothing if another worker has taken
    /// it over.
    pub async fn release_job(&self, job: &ClaimedJob, retry_at: Option<Timestamp>) -> Result<()> {
        let for_job = |text| {
            Sql::new(text)
                .bind(job.kind.as_str())
                .bind(job.key.as_str())
                .bind(job.lease.worker_id)
        };
        let delete_or_reschedule = for_job(match retry_at {
            None => "DELETE FROM jobs WHERE kind = $1 AND key = $2 AND worker_id = $3 AND revision = $4",
            Some(_) => "UPDATE jobs SET due_at = $5 WHERE kind = $1 AND key = $2 AND worker_id = $3 AND revision = $4",
        });
        let delete_or_reschedule = delete_or_reschedule.bind(job.revision).bind(retry_at);
        // If the job was replaced while it ran, its revision has changed, so only this second statement applies.
        let release = for_job("UPDATE jobs SET worker_id = NULL WHERE kind = $1 AND key = $2 AND worker_id = $3");
        self.write(move |db| {
            async move {
                delete_or_reschedule.execute(&mut *db).await?;
                release.execute(db).await.map(drop)
            }
            .boxed()
        })
        .await
    }
}

pub(crate) fn put(owner: &Owner, job: &NewJob) -> Statement {
    statement!(
        "INSERT INTO jobs (kind, key, due_at, payload, owner) VALUES ({kind}, {key}, {due_at}, {payload}, {owner})
         ON CONFLICT (kind, key) DO UPDATE SET due_at = {due_at}, payload = {payload}, owner = {owner}, attempts = 0,
             revision = jobs.revision + 1",
        kind = job.kind,
        key = job.key.as_str(),
        due_at = job.due_at,
        payload = json::to_text(&job.payload),
        owner = owner
    )
}

fn read(row: &Row, lease: &Lease) -> Result<ClaimedJob> {
    Ok(ClaimedJob {
        owner: row.owner()?,
        kind: row.text("kind")?.into(),
        key: row.text("key")?.into(),
        payload: row.json("payload")?,
        attempt: row.unsigned("attempts")?,
        lease: lease.clone(),
        revision: row.get("revision")?,
    })
}
