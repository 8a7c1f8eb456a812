//! Paths into user-supplied JSON: `$` (the whole value), `a.b`, `a[0]`, `a[-1]`, `a[*].b` and `a.*`.

use serde_json::Value;

#[derive(Debug, PartialEq, Eq)]
pub struct JsonPath(Vec<Step>);

#[derive(Debug, PartialEq, Eq)]
enum Step {
    Key(String),
    /// An array index. A negative index counts from the end.
    Index(isize),
    Wildcard,
}

impl JsonPath {
    pub fn parse(path: &str) -> Option<Self> {
        let mut steps = Vec::new();
        for segment in path.split('.') {
            let mut parts = segment.split('[');
            match parts.next()? {
                "$" if steps.is_empty() => {}
                "*" => steps.push(Step::Wildcard),
                key if segment.is_empty() || key.contains(['{', '}', ']']) => return None,
                "" => {}
                key => steps.push(Step::Key(key.to_owned())),
            }
            for subscript in parts {
                steps.push(match subscript.strip_suffix(']')? {
                    "*" => Step::Wildcard,
                    index => Step::Index(index.parse().ok()?),
                });
            }
        }
        Some(Self(steps))
    }

    pub fn first_key(&self) -> Option<&str> {
        if let Step::Key(key) = self.0.first()? {
            Some(key)
        } else {
            None
        }
    }

    /// Whether the path contains `*`, and so can match several values.
    pub fn has_wildcard(&self) -> bool {
        self.0.contains(&Step::Wildcard)
    }

    pub fn find<'a>(&self, root: &'a Value) -> Vec<&'a Value> {
        self.0.iter().fold(vec![root], |values, step| {
            values.into_iter().flat_map(|value| step.select(value)).collect()
        })
    }
}

impl Step {
    fn select<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        match (self, value) {
            (Self::Key(key), _) => Vec::from_iter(value.get(key)),
            (Self::Index(index), Value::Array(items)) => {
                let origin = if *index < 0 { items.len() } else { 0 };
                Vec::from_iter(origin.checked_add_signed(*index).and_then(|index| items.get(index)))
            }
            (Self::Wildcard, Value::Array(items)) => items.iter().collect(),
            (Self::Wildcard, Value::Object(fields)) => fields.values().collect(),
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_select_by_key_index_and_wildcard() {
        let root = json!({"list": [[1, 2], {"a": 3, "b": 4}]});
        for (path, expected) in [
            ("$", json!([root])),
            ("$.list[0][1]", json!([2])),
            ("list[-1].a", json!([3])),
            ("list[*].*", json!([1, 2, 3, 4])),
            ("list[-3]", json!([])),
            ("absent.a", json!([])),
        ] {
            assert_eq!(json!(JsonPath::parse(path).unwrap().find(&root)), expected, "{path}");
        }
    }

    #[test]
    fn a_malformed_path_is_refused() {
        for path in ["", "a..b", "a[", "a[x]", "a[0", "a]"] {
            assert_eq!(JsonPath::parse(path), None, "{path}");
        }
    }
}
