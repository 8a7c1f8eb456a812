//! The store: JSON objects by namespace and key, shared by all threads.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{JsonObject, Timestamp};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Item {
    pub namespace: Namespace,
    pub key: String,
    #[schema(value_type = Object)]
    pub value: JsonObject,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ScoredItem {
    #[serde(flatten)]
    pub item: Item,
    /// The cosine similarity to the query. It is null if there was no query or the item is not indexed.
    pub score: Option<f32>,
}

/// A path of labels. No label may be empty or contain a dot, and an item's namespace has at least one label.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "Vec<String>")]
pub struct Namespace(Vec<String>);

impl TryFrom<Vec<String>> for Namespace {
    type Error = &'static str;

    fn try_from(labels: Vec<String>) -> Result<Self, Self::Error> {
        if labels.iter().any(|label| label.is_empty() || label.contains('.')) {
            return Err("a label cannot be empty or contain a dot");
        }
        Ok(Self(labels))
    }
}

impl Namespace {
    /// Parses a namespace from labels that are joined with dots.
    pub fn from_dotted(text: &str) -> Result<Self, &'static str> {
        text.split_terminator('.')
            .map(str::to_owned)
            .collect::<Vec<_>>()
            .try_into()
    }

    pub fn labels(&self) -> &[String] {
        &self.0
    }
}

/// Selects namespaces. In `prefix` and `suffix`, the label `*` matches any label.
#[derive(Clone, Debug, Default)]
pub struct NamespacePattern {
    pub prefix: Namespace,
    pub suffix: Namespace,
    /// Longer namespaces are cut to this many labels.
    pub max_depth: Option<usize>,
}

impl NamespacePattern {
    const ANY: &str = "*";

    /// The labels of `prefix` before the first wildcard, with which every match begins.
    pub fn literal_prefix(&self) -> Namespace {
        Namespace(
            self.prefix
                .0
                .iter()
                .take_while(|label| *label != Self::ANY)
                .cloned()
                .collect(),
        )
    }

    /// Returns `namespace` truncated to `max_depth` if it matches, and otherwise `None`.
    pub fn apply(&self, Namespace(mut labels): Namespace) -> Option<Namespace> {
        let fits = |(wanted, label): (&String, &String)| wanted == Self::ANY || wanted == label;
        let matches = labels.len() >= self.prefix.0.len().max(self.suffix.0.len())
            && self.prefix.0.iter().zip(&labels).all(fits)
            && self.suffix.0.iter().rev().zip(labels.iter().rev()).all(fits);
        if !matches {
            return None;
        }
        labels.truncate(self.max_depth.unwrap_or(usize::MAX));
        Some(Namespace(labels))
    }
}
