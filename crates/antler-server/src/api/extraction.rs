//! The `extract` of a thread search: parts of each thread, picked by paths such as `values.messages[-1].content`.

use std::collections::BTreeMap;

use antler_protocol::{JsonPath, Thread, json};
use serde_json::value::RawValue;

use crate::error::{ApiError, Result};

const ROOTS: [&str; 4] = ["values", "metadata", "config", "interrupts"];
/// The number of paths is limited because each one may copy a whole conversation.
const MAX_PATHS: usize = 32;

pub(super) struct Extraction(Vec<(String, JsonPath)>);

impl Extraction {
    pub(super) fn new(paths: BTreeMap<String, String>) -> Result<Self> {
        if paths.len() > MAX_PATHS {
            return Err(ApiError::invalid(format!(
                "extract: there are more than {MAX_PATHS} paths"
            )));
        }
        let is_usable =
            |path: &JsonPath| path.first_key().is_some_and(|key| ROOTS.contains(&key)) && !path.has_wildcard();
        let parse_entry = |(name, path): (String, String)| match JsonPath::parse(&path).filter(is_usable) {
            Some(path) => Ok((name, path)),
            None => Err(ApiError::invalid(format!(
                "extract.{name}: `{path}` must select a single value and start with {}",
                ROOTS.join(", ")
            ))),
        };
        paths.into_iter().map(parse_entry).collect::<Result<_>>().map(Self)
    }

    pub(super) fn needs_values(&self) -> bool {
        self.0.iter().any(|(_, path)| path.first_key() == Some("values"))
    }

    /// Maps each name to the value at its path, or to null. Returns `None` if the request has no `extract`.
    pub(super) fn apply(&self, thread: &Thread) -> Option<Box<RawValue>> {
        if self.0.is_empty() {
            return None;
        }
        let thread = json::to_value(thread);
        let found: BTreeMap<_, _> = self
            .0
            .iter()
            .map(|(name, path)| (name, path.find(&thread).pop()))
            .collect();
        Some(json::to_raw(&found))
    }
}
