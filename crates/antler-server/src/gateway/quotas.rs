//! The limits that `auth.quotas` sets. They are changed only in `config.yaml`.

use std::collections::BTreeMap;

use antler_config::Quota;
use antler_protocol::UsageSummary;
use antler_runtime::Runtime;
use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use crate::App;
use crate::api::routes::{Routes, routes};
use crate::auth::{Identity, Scoped};
use crate::error::Result;

pub(super) fn routes() -> Routes {
    routes![get_own_quota, list_quotas]
}

/// A null field means that there is no limit.
#[derive(Serialize, ToSchema)]
struct QuotaLimits {
    max_live_runs: Option<u32>,
    max_tokens_per_day: Option<u64>,
    max_cost_per_day: Option<f64>,
    max_disk_bytes: Option<u64>,
}

impl From<Quota> for QuotaLimits {
    fn from(quota: Quota) -> Self {
        Self {
            max_live_runs: quota.max_live_runs,
            max_tokens_per_day: quota.max_tokens_per_day,
            max_cost_per_day: quota.max_cost_per_day,
            max_disk_bytes: quota.max_disk_bytes,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct OwnQuota {
    limits: QuotaLimits,
    /// The usage since 00:00 UTC.
    today: UsageSummary,
    /// The size of the user's folder. It is measured only if it has a limit.
    disk_bytes: Option<u64>,
}

/// Get your own quota
#[utoipa::path(get, path = "/api/quota", tag = "Usage", responses((status = OK, body = OwnQuota)))]
async fn get_own_quota(Scoped(runtime): Scoped<Runtime>) -> Result<Json<OwnQuota>> {
    let quotas = runtime.quotas();
    Ok(Json(OwnQuota {
        limits: quotas.quota().await?.into(),
        today: quotas.spending_today().await?,
        disk_bytes: quotas.disk().await?.used(),
    }))
}

#[derive(Serialize, ToSchema)]
struct QuotaList {
    /// The quota of each user who is not in `users`.
    default: QuotaLimits,
    /// The quotas of individual users, keyed by user name, or by an account's e-mail address or id.
    users: BTreeMap<String, QuotaLimits>,
}

/// List all quotas, as an admin
#[utoipa::path(get, path = "/api/quotas", tag = "Usage", responses((status = OK, body = QuotaList)))]
async fn list_quotas(State(app): State<App>, identity: Identity) -> Result<Json<QuotaList>> {
    identity.require_admin("see other users' quotas")?;
    let config = app.config();
    let quotas = config.auth.as_ref().map(|auth| auth.quotas.clone()).unwrap_or_default();
    let users = quotas.users.into_iter().map(|(name, quota)| (name, quota.into()));
    Ok(Json(QuotaList {
        default: quotas.default.into(),
        users: users.collect(),
    }))
}
