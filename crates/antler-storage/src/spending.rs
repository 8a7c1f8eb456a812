//! The model usage of each user over time. It is kept when a thread is deleted, because the tokens were still used.

use std::collections::HashMap;
use std::ops::Range;

use antler_protocol::{Owner, RunId, Timestamp, UsageEntry, UsageSummary, json};
use futures::{FutureExt, TryStreamExt};
use uuid::Uuid;

use crate::sql::{Sql, Statement, statement};
use crate::{Result, Storage};

impl Storage {
    /// Returns this owner's total in `period`.
    pub async fn spending(&self, period: Range<Timestamp>) -> Result<UsageSummary> {
        let select = select_in_period(period).push(" AND owner = ").push_bind(&self.owner);
        let mut rows = select.rows(self);
        let mut total = UsageSummary::default();
        while let Some(row) = rows.try_next().await? {
            for entry in row.json::<Vec<UsageEntry>>("charges")? {
                total.add(entry);
            }
        }
        Ok(total)
    }

    /// Returns every owner's total in `period`, by [`Owner::user_name`].
    pub async fn spending_by_user(&self, period: Range<Timestamp>) -> Result<HashMap<String, UsageSummary>> {
        let mut rows = select_in_period(period).rows(self);
        let mut totals = HashMap::<String, UsageSummary>::new();
        while let Some(row) = rows.try_next().await? {
            let owner = match row.text_or_null("admin")? {
                Some(admin) => Owner::admin(&admin),
                None => row.owner()?,
            };
            for entry in row.json::<Vec<UsageEntry>>("charges")? {
                totals.entry(owner.user_name().to_owned()).or_default().add(entry);
            }
        }
        Ok(totals)
    }

    /// Records a model call that belongs to no run or job.
    pub async fn add_spending(&self, entry: UsageEntry) -> Result<()> {
        let insert = put(&self.owner, Uuid::new_v4(), &[entry]);
        self.write(move |db| insert.execute(db).boxed()).await.map(drop)
    }
}

fn select_in_period(period: Range<Timestamp>) -> Sql {
    Sql::new("SELECT * FROM spending WHERE spent_at >= $1 AND spent_at < $2")
        .bind(period.start)
        .bind(period.end)
}

/// Builds the statement that saves `entries`, replacing any saved earlier under `spender_id`. That id is a run's id, or
/// a new UUID for usage outside a run.
pub(crate) fn put(owner: &Owner, spender_id: Uuid, entries: &[UsageEntry]) -> Statement {
    statement!(
        "INSERT INTO spending VALUES ({spender_id}, {owner}, {admin}, {now}, {entries})
         ON CONFLICT (spender_id) DO UPDATE SET spent_at = {now}, charges = {entries}",
        spender_id = spender_id,
        owner = owner,
        admin = owner.admin_name(),
        now = Timestamp::now(),
        entries = json::to_text(entries),
    )
}

/// Builds the statement that records which admin started a run, if one did. Admins share one owner, so a worker that
/// claims the run later could not tell whose usage it is. The row starts with no usage, and a later [`put`] fills in
/// the usage without changing the admin.
pub(crate) fn record_admin(owner: &Owner, run_id: RunId) -> Option<Statement> {
    if owner.admin_name().is_some() {
        Some(put(owner, run_id.0, &[]))
    } else {
        None
    }
}
