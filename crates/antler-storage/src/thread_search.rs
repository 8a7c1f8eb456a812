//! Searching and counting threads.
//!
//! SQL narrows the candidates and orders them. Whether metadata really matches is decided by [`json::contains`] alone, so
//! that no user's key or value is ever read as a path or a pattern.

use antler_protocol::{JsonObject, Owner, SortOrder, ThreadFilter, ThreadSort, json};
use futures::TryStreamExt;
use serde_json::Value;

use crate::sql::{Row, Sql, word};
use crate::{Result, Storage, ThreadRecord, threads};

/// More would narrow nothing further, and a statement has only so many parameters.
const MOST_FRAGMENTS: usize = 8;
/// Below this a float holds every integer, and is written without an exponent.
const EXACT_INTEGERS: f64 = 1e15;

impl Storage {
    /// Up to `take` matching threads after the first `skip`. The filter's `values` are the caller's to check.
    pub async fn search_threads(
        &self,
        filter: &ThreadFilter,
        (sort, order): (ThreadSort, SortOrder),
        skip: usize,
        take: usize,
    ) -> Result<Vec<ThreadRecord>> {
        let column = match sort {
            ThreadSort::ThreadId => "thread_id",
            ThreadSort::Status => "status",
            ThreadSort::CreatedAt => "created_at",
            ThreadSort::UpdatedAt => "updated_at",
            ThreadSort::StateUpdatedAt => "state_updated_at",
        };
        let order = word(&order);
        // Nearly every candidate matches, so the first round is nearly always the only one.
        let mut most = i64::try_from(skip.saturating_add(take)).unwrap_or(i64::MAX);
        loop {
            let order_by = format!(" ORDER BY {column} {order}, sequence {order} LIMIT ");
            let mut rows = candidates(&self.owner, "*", filter).push(&order_by).push_bind(most).rows(self);
            let (mut seen, mut matched, mut found) = (0, 0, Vec::new());
            while found.len() < take
                && let Some(row) = rows.try_next().await?
            {
                seen += 1;
                if matches(&row, filter)? {
                    matched += 1;
                    if matched > skip {
                        found.push(threads::read(&row)?);
                    }
                }
            }
            if found.len() == take || seen < most {
                return Ok(found);
            }
            most = most.saturating_mul(4);
        }
    }

    /// How many threads match. The filter's `values` are the caller's to check.
    pub async fn count_threads(&self, filter: &ThreadFilter) -> Result<u64> {
        if filter.metadata.is_empty() {
            return candidates(&self.owner, "count(*) AS count", filter).one(self).await?.unsigned("count");
        }
        let rows = candidates(&self.owner, "metadata", filter).rows(self);
        rows.try_fold(0, async |count, row| Ok(count + u64::from(matches(&row, filter)?))).await
    }
}

fn candidates(owner: &Owner, columns: &str, filter: &ThreadFilter) -> Sql {
    let mut query = Sql::new(format!("SELECT {columns} FROM threads_with_status WHERE owner = $1")).bind(owner);
    for spellings in fragments(&filter.metadata).into_iter().take(MOST_FRAGMENTS) {
        for (index, spelling) in spellings.into_iter().enumerate() {
            query = query.push(if index == 0 { " AND (" } else { " OR " });
            query = query.push_either("instr(metadata, ", "strpos(metadata, ").push_bind(spelling).push(") > 0");
        }
        query = query.push(")");
    }
    if let Some(ids) = &filter.ids {
        query = query.push(" AND thread_id").push_among(ids.iter().map(|id| id.0).collect::<Vec<_>>());
    }
    if let Some(status) = filter.status {
        query = query.push(" AND status = ").push_bind(word(&status));
    }
    query
}

fn matches(row: &Row, filter: &ThreadFilter) -> Result<bool> {
    Ok(filter.metadata.is_empty() || json::contains(&row.json("metadata")?, &filter.metadata))
}

/// Stretches of text that the JSON of any matching object holds, given that we wrote it: one spelling or another of each.
fn fragments(filter: &JsonObject) -> Vec<Vec<String>> {
    let of_entry = |(key, value): (&String, &Value)| match value {
        Value::Object(inner) => fragments(inner),
        _ => vec![beginnings(value).iter().map(|text| format!("{}:{text}", json::to_text(key))).collect()],
    };
    filter.iter().flat_map(of_entry).collect()
}

/// How the text of a value that matches `wanted` can begin.
fn beginnings(wanted: &Value) -> Vec<String> {
    match (wanted, wanted.as_f64()) {
        (_, Some(0.0)) => ["0,", "0}", "0.0", "-0.0"].map(String::from).into(),
        (_, Some(whole)) if whole.fract() == 0.0 && whole.abs() < EXACT_INTEGERS => {
            [",", "}", ".0"].map(|end| format!("{whole}{end}")).into()
        }
        // Many integers equal one float of this size.
        (_, Some(huge)) if huge.fract() == 0.0 => vec![String::new()],
        // Objects in a list match whatever the order of their keys.
        (Value::Array(_), _) => vec!["[".into()],
        _ => vec![wanted.to_string()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fragments_keep_all_that_matches_and_tell_numbers_apart() {
        let texts = "0 -0 0.0 -0.0 1 1.0 1e0 -1 10 1.5 1.55 1e-7 999999999999999 999999999999999.0 1e15 9007199254740993 \
                     9007199254740992.0 1e300 [1] true null";
        let objects = Vec::from_iter(texts.split(' ').flat_map(|value| {
            [format!(r#"{{"n": {value}}}"#), format!(r#"{{"n": {value}, "z": 1}}"#)]
                .map(|text| json::from_stored::<JsonObject>(&text).unwrap())
        }));
        let is_candidate = |object: &JsonObject, filter: &JsonObject| {
            fragments(filter).iter().all(|spellings| spellings.iter().any(|it| json::to_text(object).contains(it)))
        };
        for filter in &objects {
            for object in objects.iter().filter(|object| json::contains(object, filter)) {
                assert!(is_candidate(object, filter), "{object:?} matches {filter:?}");
            }
        }
        let [one, ten] = [1, 10].map(|number| JsonObject::from_iter([("n".into(), number.into())]));
        assert!(!is_candidate(&ten, &one));
    }
}
