//! The content of a message: text, or a list of blocks.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a string or a list of content blocks")]
pub enum Content {
    Text(String),
    /// Content blocks as the client sent them: strings, or objects such as `{"type": "text", "text": …}`.
    Blocks(Vec<Value>),
}

impl Content {
    /// The text, without images and other blocks.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Blocks(blocks) => blocks.iter().filter_map(text_of).collect::<Vec<_>>().join("\n").into(),
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Text(text) => text.is_empty(),
            Self::Blocks(blocks) => blocks.is_empty(),
        }
    }
}

fn text_of(block: &Value) -> Option<&str> {
    match block {
        Value::String(text) => Some(text),
        _ if block["type"] == "text" => block["text"].as_str(),
        _ => None,
    }
}

impl Default for Content {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<Vec<Value>> for Content {
    fn from(blocks: Vec<Value>) -> Self {
        Self::Blocks(blocks)
    }
}
