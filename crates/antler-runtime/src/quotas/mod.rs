//! Tracks each user's model spending and disk usage, and enforces their quotas.
//!
//! Quotas are checked before work begins. Work in progress is never stopped, so it can take a user past a limit.

mod folder_sizes;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use antler_config::Quota;
use antler_protocol::{Timestamp, UsageEntry, UsageSummary};
use antler_storage::{RunQuota, Storage};
pub(crate) use folder_sizes::FolderSizes;

use crate::environments::Environments;
use crate::{Result, RuntimeError};

const DAY: Duration = Duration::from_secs(24 * 3600);

/// One owner's spending and quota.
#[derive(Clone)]
pub struct Quotas {
    storage: Storage,
    environments: Arc<Environments>,
    folder_sizes: Arc<FolderSizes>,
}

/// The size of an owner's folder and its limit, in bytes.
pub struct DiskQuota {
    used: u64,
    max: Option<u64>,
}

impl DiskQuota {
    /// The folder's size. It is `None` without a limit, because the folder is then not measured.
    pub fn used(&self) -> Option<u64> {
        if self.max.is_some() { Some(self.used) } else { None }
    }

    /// Counts `bytes` that are about to be written, and fails if they do not fit.
    pub fn reserve(&mut self, bytes: u64) -> Result<()> {
        self.used = self.used.saturating_add(bytes);
        match self.max {
            Some(max) if self.used > max => Err(RuntimeError::OverQuota(format!(
                "Your files are limited to {max} bytes (auth.quotas.max_disk_bytes); delete some threads or uploads"
            ))),
            _ => Ok(()),
        }
    }
}

impl Quotas {
    pub(crate) fn new(storage: Storage, environments: Arc<Environments>, folder_sizes: Arc<FolderSizes>) -> Self {
        Self {
            storage,
            environments,
            folder_sizes,
        }
    }

    pub async fn spending(&self, period: Range<Timestamp>) -> Result<UsageSummary> {
        Ok(self.storage.spending(period).await?)
    }

    pub async fn spending_today(&self) -> Result<UsageSummary> {
        self.spending(today()).await
    }

    /// Returns the spending of all owners, by user name. The caller must have checked that the client is an admin.
    pub async fn spending_by_user(&self, period: Range<Timestamp>) -> Result<HashMap<String, UsageSummary>> {
        Ok(self.storage.spending_by_user(period).await?)
    }

    /// Records a model call that was made outside any run or job.
    pub async fn add_spending(&self, entry: UsageEntry) -> Result<()> {
        Ok(self.storage.add_spending(entry).await?)
    }

    /// Fails if the owner has reached the daily token or cost limit.
    pub async fn check_spending(&self) -> Result<()> {
        self.check_spending_against(self.quota().await?).await
    }

    pub async fn disk(&self) -> Result<DiskQuota> {
        self.measure_disk(self.quota().await?).await
    }

    pub(crate) async fn for_new_run(&self) -> Result<RunQuota> {
        let quota = self.quota().await?;
        let checks = async {
            self.check_spending_against(quota).await?;
            // Reserving no bytes fails only if the folder is already over its limit.
            self.measure_disk(quota).await?.reserve(0)
        };
        let refusal = match checks.await {
            Ok(()) => None,
            Err(RuntimeError::OverQuota(reason)) => Some(reason),
            Err(error) => return Err(error),
        };
        Ok(RunQuota {
            max_live_runs: quota.max_live_runs,
            refusal,
        })
    }

    /// Fails if `count` more runs would exceed `max_live_runs`, so that a batch is refused before any run starts.
    pub(crate) async fn check_live_run_quota(&self, count: usize) -> Result<()> {
        match self.quota().await?.max_live_runs {
            Some(max) => Ok(self.storage.check_live_run_quota(count, max).await?),
            None => Ok(()),
        }
    }

    /// Returns the owner's quota. The server's operators have no limits: they share one owner with each other and with
    /// the server's own work, and that owner's folder contains all users' folders.
    pub async fn quota(&self) -> Result<Quota> {
        let owner = self.storage.owner();
        let config = self.environments.shared_config();
        let quotas = match &config.auth {
            Some(auth) if !owner.is_operator() => &auth.quotas,
            _ => return Ok(Quota::default()),
        };
        if let Some(user_quota) = quotas.users.get(owner.name()) {
            return Ok(*user_quota);
        }
        // An account's owner name is its id, but `quotas.users` may list the account by its email address.
        if !quotas.users.is_empty()
            && let Ok(id) = owner.name().parse()
            && let Some(account) = self.storage.account(id).await?
            && let Some(user_quota) = quotas.for_email(&account.email)
        {
            return Ok(*user_quota);
        }
        Ok(quotas.default)
    }

    async fn check_spending_against(&self, quota: Quota) -> Result<()> {
        if quota.max_tokens_per_day.is_none() && quota.max_cost_per_day.is_none() {
            return Ok(());
        }
        let spending = self.spending_today().await?;
        let spent = spending.total();
        let refuse = |amount: String, max: String, setting| {
            Err(RuntimeError::OverQuota(format!(
                "You have spent {amount} today, and the limit is {max} (auth.quotas.{setting}); \
                 a new day begins at 00:00 UTC"
            )))
        };
        if let Some(max) = quota.max_tokens_per_day
            && spent.total_tokens >= max
        {
            return refuse(
                format!("{} tokens", spent.total_tokens),
                max.to_string(),
                "max_tokens_per_day",
            );
        }
        // Costs are summed per currency, and the limit applies to each of those sums.
        let highest_cost = spent.cost.iter().max_by(|a, b| a.1.total_cmp(b.1));
        let (currency, cost) = highest_cost.map_or(("", 0.0), |(currency, &cost)| (currency.as_str(), cost));
        if let Some(max) = quota.max_cost_per_day
            && cost >= max
        {
            return refuse(
                format!("{cost:.4} {currency}").trim_end().to_owned(),
                max.to_string(),
                "max_cost_per_day",
            );
        }
        Ok(())
    }

    async fn measure_disk(&self, quota: Quota) -> Result<DiskQuota> {
        let max = quota.max_disk_bytes;
        if max.is_none() {
            return Ok(DiskQuota { used: 0, max });
        }
        let folder = self.environments.config(self.storage.owner()).paths.personal.clone();
        Ok(DiskQuota {
            used: self.folder_sizes.get(folder).await?,
            max,
        })
    }
}

/// Returns the current day in UTC.
fn today() -> Range<Timestamp> {
    let now = Timestamp::now().as_micros();
    let midnight = Timestamp::from_micros(now - now.rem_euclid(DAY.as_micros() as i64));
    midnight..midnight.plus(DAY)
}
