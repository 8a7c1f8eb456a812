//! What each user has spent on models.

use std::collections::{BTreeMap, HashMap};

use antler_protocol::{Timestamp, UsageSummary};
use antler_runtime::Runtime;
use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::App;
use crate::api::routes::{Routes, routes};
use crate::auth::{Identity, Scoped};
use crate::error::{ApiError, Result};
use crate::extract::Query;

pub(super) fn routes() -> Routes {
    routes![get_usage]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct UsageQuery {
    /// The start of the period: a time with an offset, or a date, which means 00:00 UTC on that day.
    since: Option<String>,
    /// The end of the period, exclusive.
    until: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct UsageReport {
    /// Keyed by user name, or by an account's e-mail address. Users with no usage are omitted.
    users: BTreeMap<String, UsageSummary>,
}

/// Get every user's usage as an admin, or else your own
#[utoipa::path(get, path = "/api/usage", tag = "Usage", params(UsageQuery), responses((status = OK, body = UsageReport)))]
async fn get_usage(
    State(app): State<App>,
    Scoped(runtime): Scoped<Runtime>,
    identity: Identity,
    Query(query): Query<UsageQuery>,
) -> Result<Json<UsageReport>> {
    let since = parse_time("since", query.since)?.unwrap_or(Timestamp::from_micros(i64::MIN));
    let until = parse_time("until", query.until)?.unwrap_or(Timestamp::from_micros(i64::MAX));
    let quotas = runtime.quotas();
    let mut totals = if identity.is_admin {
        quotas.spending_by_user(since..until).await?
    } else {
        let caller_total = quotas.spending(since..until).await?;
        HashMap::from([(identity.owner.user_name().to_owned(), caller_total)])
    };
    let accounts = if identity.is_admin {
        app.accounts().list().await?
    } else {
        Vec::from_iter(identity.account().cloned())
    };
    for account in accounts {
        // Accounts are listed by e-mail address. If an API key's user name is that same address, the account is listed
        // by its id instead.
        if !totals.contains_key(&account.email)
            && let Some(total) = totals.remove(account.owner().name())
        {
            totals.insert(account.email, total);
        }
    }
    let users = totals
        .into_iter()
        .filter(|(_, total)| !total.breakdown().is_empty())
        .collect();
    Ok(Json(UsageReport { users }))
}

fn parse_time(parameter: &str, text: Option<String>) -> Result<Option<Timestamp>> {
    let Some(text) = text.filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let parse = |text: String| serde_json::from_value::<Timestamp>(text.into());
    // The `+` of an offset arrives as a space unless the client encoded it.
    let time = parse(text.clone())
        .or_else(|_| parse(text.replace(' ', "+")))
        .or_else(|_| parse(format!("{text}T00:00Z")));
    time.map(Some).map_err(|_| {
        ApiError::invalid(format!(
            "{parameter}: expected a date or a time, such as 2026-01-31 or 2026-01-31T09:30:00Z"
        ))
    })
}
