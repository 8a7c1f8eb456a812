//! Searching and counting threads.
//!
//! SQL narrows the candidates by substring, and orders them. Only [`json::contains`] decides whether the metadata
//! matches, so a user's key or value is never interpreted as a JSON path or a pattern.

use antler_protocol::{JsonObject, SortOrder, ThreadFilter, ThreadSort, json};
use futures::TryStreamExt;
use serde_json::Value;

use crate::sql::{Row, Sql, variant_name};
use crate::{Result, Storage, ThreadRecord, threads};

/// The maximum number of substrings to search for. More would barely narrow the search, and a statement has a limited
/// number of parameters.
const MAX_FRAGMENTS: usize = 8;
/// Below this magnitude a float represents every integer exactly, and is written without an exponent.
const MAX_EXACT_INTEGER: f64 = 1e15;

impl Storage {
    /// Returns up to `take` matching threads after the first `skip`. `filter.values` is applied only approximately, so
    /// the caller must drop the threads whose values do not match.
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
        let order = variant_name(&order);
        // The limit grows until enough candidates match. Nearly all of them do, so one query is usually enough.
        let mut limit = i64::try_from(skip.saturating_add(take)).unwrap_or(i64::MAX);
        loop {
            let order_by = format!(" ORDER BY {column} {order}, sequence {order} LIMIT ");
            let mut rows = candidates(self, "*", filter)
                .push(&order_by)
                .push_bind(limit)
                .rows(self);
            let mut seen = 0;
            let mut matched = 0;
            let mut found = Vec::new();
            while found.len() < take
                && let Some(row) = rows.try_next().await?
            {
                seen += 1;
                if matches(self, &row, filter)? {
                    matched += 1;
                    if matched > skip {
                        found.push(threads::read(&row)?);
                    }
                }
            }
            if found.len() == take || seen < limit {
                return Ok(found);
            }
            limit = limit.saturating_mul(4);
        }
    }

    /// Counts the matching threads. The count is exact only if `filter.values` is empty.
    pub async fn count_threads(&self, filter: &ThreadFilter) -> Result<u64> {
        if filter.metadata.is_empty() && self.access.allows_all() {
            return candidates(self, "count(*) AS count", filter)
                .one(self)
                .await?
                .unsigned("count");
        }
        let rows = candidates(self, "metadata", filter).rows(self);
        rows.try_fold(
            0,
            async |count, row| Ok(count + u64::from(matches(self, &row, filter)?)),
        )
        .await
    }
}

fn candidates(storage: &Storage, columns: &str, filter: &ThreadFilter) -> Sql {
    let mut query =
        Sql::new(format!("SELECT {columns} FROM threads_with_status WHERE owner = $1")).bind(&storage.owner);
    let required = [
        fragments(&storage.access.required_strings()),
        fragments(&filter.metadata),
    ];
    for alternatives in required.into_iter().flatten().take(MAX_FRAGMENTS) {
        for (index, substring) in alternatives.into_iter().enumerate() {
            query = query.push(if index == 0 { " AND (" } else { " OR " });
            query = query
                .push_per_backend("instr(metadata, ", "strpos(metadata, ")
                .push_bind(substring)
                .push(") > 0");
        }
        query = query.push(")");
    }
    // A thread can match `filter.values` only if each of its strings occurs in one of the thread's checkpoints or, for
    // a hosted graph, in its latest state. A busy thread is always a candidate, because it may have checkpoints that
    // are not saved yet. For messages, only the content is used, because their other fields may be defaults that
    // clients see but that are not stored.
    let channels = filter.values.iter().filter(|(channel, _)| *channel != "messages");
    let messages = filter
        .values
        .get("messages")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let contents = messages.filter_map(|message| message.get("content"));
    let stored_values = channels.map(|(_, value)| value).chain(contents);
    for string in stored_values.flat_map(strings_in).take(MAX_FRAGMENTS) {
        query = query.push(" AND (status = 'busy' OR EXISTS (SELECT 1 FROM checkpoints");
        query = query.push(" WHERE checkpoints.thread_id = threads_with_status.thread_id AND ");
        query = query
            .push_per_backend("instr(changes, ", "strpos(changes, ")
            .push_bind(string.as_str())
            .push(") > 0) OR EXISTS (SELECT 1 FROM hosted_heads");
        query = query
            .push(" WHERE hosted_heads.thread_id = threads_with_status.thread_id AND ")
            .push_per_backend("instr(state, ", "strpos(state, ")
            .push_bind(string)
            .push(") > 0))");
    }
    if let Some(ids) = &filter.ids {
        query = query
            .push(" AND thread_id")
            .push_in(ids.iter().map(|id| id.0).collect::<Vec<_>>());
    }
    if let Some(status) = filter.status {
        query = query.push(" AND status = ").push_bind(variant_name(&status));
    }
    query
}

fn matches(storage: &Storage, row: &Row, filter: &ThreadFilter) -> Result<bool> {
    if filter.metadata.is_empty() && storage.access.allows_all() {
        return Ok(true);
    }
    let metadata = row.json("metadata")?;
    Ok(json::contains(&metadata, &filter.metadata) && storage.access.allows(&metadata))
}

/// Returns substrings that the stored JSON of every matching object contains. Each inner list holds alternatives, of
/// which one must occur. This relies on the JSON having been written by [`json::to_text`].
fn fragments(filter: &JsonObject) -> Vec<Vec<String>> {
    let mut required = Vec::new();
    for (key, value) in filter {
        if let Value::Object(inner) = value {
            required.extend(fragments(inner));
        } else {
            let with_key = |prefix: &String| format!("{}:{prefix}", json::to_text(key));
            required.push(value_prefixes(value).iter().map(with_key).collect());
        }
    }
    required
}

/// Returns the JSON text of each string in `value`.
fn strings_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(_) => vec![json::to_text(value)],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(entries) => entries.values().flat_map(strings_in).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}

/// Returns the prefixes with which the JSON text of a value that matches `wanted` can begin.
fn value_prefixes(wanted: &Value) -> Vec<String> {
    match (wanted, wanted.as_f64()) {
        // A whole number may be stored as an integer, which a comma or a brace follows, or as a float.
        (_, Some(0.0)) => ["0,", "0}", "0.0", "-0.0"].map(String::from).into(),
        (_, Some(whole)) if whole.fract() == 0.0 && whole.abs() < MAX_EXACT_INTEGER => {
            [",", "}", ".0"].map(|end| format!("{whole}{end}")).into()
        }
        // Many different integers round to the same float at this magnitude, so a match's digits are unknown. The empty
        // prefix allows any value.
        (_, Some(huge)) if huge.fract() == 0.0 => vec![String::new()],
        // Objects in a list match in any key order, so only the bracket is certain.
        (Value::Array(_), _) => vec!["[".into()],
        _ => vec![wanted.to_string()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fragments_keep_every_match_and_distinguish_numbers() {
        let texts = "0 -0 0.0 -0.0 1 1.0 1e0 -1 10 1.5 1.55 1e-7 999999999999999 999999999999999.0 1e15 9007199254740993 \
                     9007199254740992.0 1e300 [1] true null";
        let objects = Vec::from_iter(texts.split(' ').flat_map(|value| {
            [format!(r#"{{"n": {value}}}"#), format!(r#"{{"n": {value}, "z": 1}}"#)]
                .map(|text| json::from_stored::<JsonObject>(&text).unwrap())
        }));
        let is_candidate = |object: &JsonObject, filter: &JsonObject| {
            fragments(filter)
                .iter()
                .all(|alternatives| alternatives.iter().any(|text| json::to_text(object).contains(text)))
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
