//! Selects the fields of an item to embed, by [`JsonPath`]s and by groups of them such as `a.{b,c.d}`.

use antler_protocol::JsonPath;
use serde_json::Value;

/// The number of paths is limited because each one traverses the whole item.
const MAX_PATHS: usize = 100;

pub(super) struct Fields(Vec<JsonPath>);

impl Fields {
    pub(super) fn parse(paths: &[String]) -> Result<Self, String> {
        let parse =
            |path: String| JsonPath::parse(&path).ok_or_else(|| format!("`{path}` is not a path such as `a.b[*].c`"));
        let paths: Vec<_> = paths
            .iter()
            .flat_map(|path| expand_braces(path))
            .take(MAX_PATHS + 1)
            .collect();
        if paths.len() > MAX_PATHS {
            return Err(format!("there are more than {MAX_PATHS} paths"));
        }
        paths.into_iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// Returns up to `limit` of the values at the paths: strings as they are, and other values as JSON. Blank strings
    /// and nulls are skipped.
    pub(super) fn texts(&self, item: &Value, limit: usize) -> Vec<String> {
        let found = self.0.iter().flat_map(|path| path.find(item));
        let texts = found.filter(|value| !value.is_null()).map(|value| match value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        });
        texts.filter(|text| !text.trim().is_empty()).take(limit).collect()
    }
}

/// Expands `a.{b,c}` to `a.b` and `a.c`.
fn expand_braces(path: &str) -> impl Iterator<Item = String> {
    let group = path.strip_suffix('}').and_then(|path| path.split_once('{'));
    let (prefix, suffixes) = group.unwrap_or((path, ""));
    suffixes
        .split(',')
        .map(move |suffix| format!("{prefix}{}", suffix.trim()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_select_texts() {
        let item = json!({"a": {"b": "B", "n": 1, "blank": " ", "none": null}, "list": [{"t": "x"}, {"t": "y"}]});
        let whole = item.to_string();
        for (path, expected) in [
            ("$", vec![whole.as_str()]),
            ("a.b", vec!["B"]),
            ("$.a.b", vec!["B"]),
            ("a.*", vec!["B", "1"]),
            ("list[*].t", vec!["x", "y"]),
            ("list[-1].t", vec!["y"]),
            ("list[0]", vec![r#"{"t":"x"}"#]),
            ("{a.b, list[0].t}", vec!["B", "x"]),
            ("a.{n,absent}", vec!["1"]),
            ("list[-3]", vec![]),
        ] {
            assert_eq!(
                Fields::parse(&[path.to_owned()]).unwrap().texts(&item, 9),
                expected,
                "{path}"
            );
        }
    }

    #[test]
    fn a_malformed_path_is_refused() {
        for path in ["a..b", "{a", "{a,{b}}"] {
            assert!(Fields::parse(&[path.to_owned()]).is_err(), "{path}");
        }
    }
}
