//! Filters on the values of store items.

use std::cmp::Ordering;

use serde::Deserialize;
use serde_json::Value;

use crate::{JsonObject, json};

/// Maps each field to a value that it must equal, to a nested filter, or to operators such as `{"$gte": 1}`. A missing
/// field counts as null.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "JsonObject")]
pub struct ItemFilter(Vec<(String, Condition)>);

#[derive(Clone, Debug)]
enum Condition {
    AnyOf(Vec<Value>),
    NoneOf(Vec<Value>),
    Compares(Value, fn(Ordering) -> bool),
    Nested(ItemFilter),
}

impl TryFrom<JsonObject> for ItemFilter {
    type Error = String;

    fn try_from(filter: JsonObject) -> Result<Self, String> {
        let mut conditions = Vec::new();
        for (field, wanted) in filter {
            match wanted {
                Value::Object(operators) if operators.keys().any(|key| key.starts_with('$')) => {
                    for (operator, operand) in operators {
                        conditions.push((field.clone(), Condition::new(&operator, operand)?));
                    }
                }
                Value::Object(nested) => conditions.push((field, Condition::Nested(nested.try_into()?))),
                value => conditions.push((field, Condition::AnyOf(vec![value]))),
            }
        }
        Ok(Self(conditions))
    }
}

impl ItemFilter {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, object: &JsonObject) -> bool {
        self.0
            .iter()
            .all(|(field, condition)| condition.is_met_by(object.get(field).unwrap_or(&Value::Null)))
    }
}

impl Condition {
    fn new(operator: &str, operand: Value) -> Result<Self, String> {
        Ok(match (operator, operand) {
            ("$eq", value) => Self::AnyOf(vec![value]),
            ("$ne", value) => Self::NoneOf(vec![value]),
            ("$in", Value::Array(values)) => Self::AnyOf(values),
            ("$nin", Value::Array(values)) => Self::NoneOf(values),
            ("$in" | "$nin", _) => return Err(format!("`{operator}` takes a list")),
            ("$gt", bound) => Self::Compares(bound, Ordering::is_gt),
            ("$gte", bound) => Self::Compares(bound, Ordering::is_ge),
            ("$lt", bound) => Self::Compares(bound, Ordering::is_lt),
            ("$lte", bound) => Self::Compares(bound, Ordering::is_le),
            _ => {
                return Err(format!(
                    "`{operator}` is not one of $eq, $ne, $in, $nin, $gt, $gte, $lt, $lte"
                ));
            }
        })
    }

    fn is_met_by(&self, found: &Value) -> bool {
        // `json::matches` accepts an object with extra keys, so equality needs a match in both directions.
        let equals = |value| json::matches(found, value) && json::matches(value, found);
        match self {
            Self::AnyOf(values) => values.iter().any(equals),
            Self::NoneOf(values) => !values.iter().any(equals),
            Self::Compares(bound, accepts) => compare(found, bound).is_some_and(accepts),
            Self::Nested(filter) => found.as_object().is_some_and(|object| filter.matches(object)),
        }
    }
}

/// Compares two numbers or two strings. Comparing strings also orders ISO dates correctly.
fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        (Value::Number(a), Value::Number(b)) => match a.as_i128().zip(b.as_i128()) {
            Some((a, b)) => Some(a.cmp(&b)),
            None => a.as_f64()?.partial_cmp(&b.as_f64()?),
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn conditions_match_only_values_of_the_same_type() {
        let object = from_value(json!({"n": 2, "day": "2026-03-01", "box": {"a": 1, "b": 2}})).unwrap();
        for (filter, expected) in [
            (json!({"n": 2.0, "absent": null}), true),
            (json!({"n": "2"}), false),
            (json!({"n": {"$gt": 1.5, "$lte": 2}}), true),
            (json!({"n": {"$gt": "1"}}), false),
            (json!({"n": {"$in": [1, 2], "$nin": [3]}}), true),
            (json!({"absent": {"$ne": 1}}), true),
            (json!({"absent": {"$lt": 1}}), false),
            (json!({"day": {"$gte": "2026-02"}}), true),
            (json!({"box": {"a": {"$lt": 2}}}), true),
            (json!({"box": {"$eq": {"a": 1}}}), false),
            (json!({"box.a": 1}), false),
        ] {
            assert_eq!(
                from_value::<ItemFilter>(filter.clone()).unwrap().matches(&object),
                expected,
                "{filter}"
            );
        }
    }
}
