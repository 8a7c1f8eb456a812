//! Converts DeerFlow's memory format to Antler's. DeerFlow has one file of summaries per user and one Markdown file per
//! fact, whereas Antler has one `memory.json` per agent. This module does blocking I/O.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use antler_config::{Replacement, parse_yaml};
use antler_protocol::JsonObject;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::tree::entries;
use crate::cli::import::report::CopyOutcome;

/// A parsed memory file. Imported summaries and facts are not written to disk until `save` is called.
pub(super) struct MemoryFile {
    path: PathBuf,
    document: JsonObject,
    is_changed: bool,
}

impl MemoryFile {
    /// A missing or empty file is an empty memory.
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.with_context(|| path.display().to_string())?,
        };
        let document = match text.trim_start_matches('\u{feff}').trim() {
            "" => JsonObject::new(),
            text => serde_json::from_str(text).with_context(|| path.display().to_string())?,
        };
        Ok(Self {
            path: path.to_owned(),
            document,
            is_changed: false,
        })
    }

    /// The facts that are in the file itself, as in DeerFlow's older format.
    pub(super) fn facts(&self) -> &[Value] {
        self.document
            .get("facts")
            .and_then(Value::as_array)
            .map_or(&[], Vec::as_slice)
    }

    /// Copies each summary of `source` that this memory does not have yet.
    pub(super) fn add_summaries(&mut self, source: &Self) {
        let has_text = |section: &Value| section["summary"].as_str().is_some_and(|text| !text.is_empty());
        for group in ["user", "history"] {
            let sections = source
                .document
                .get(group)
                .and_then(Value::as_object)
                .into_iter()
                .flatten();
            for (name, section) in sections.filter(|(_, section)| has_text(section)) {
                if let Value::Object(existing) = self.document.entry(group).or_insert(json!({}))
                    && !existing.get(name).is_some_and(has_text)
                {
                    existing.insert(name.clone(), section.clone());
                    self.is_changed = true;
                }
            }
        }
    }

    pub(super) fn add_fact(&mut self, fact: Value) -> Result<CopyOutcome> {
        if self.facts().iter().any(|existing| existing["id"] == fact["id"]) {
            return Ok(CopyOutcome::AlreadyPresent);
        }
        let facts = self.document.entry("facts").or_insert(json!([])).as_array_mut();
        facts
            .with_context(|| format!("{}: `facts` is not a list", self.path.display()))?
            .push(fact);
        self.is_changed = true;
        Ok(CopyOutcome::Copied)
    }

    pub(super) fn save(self) -> Result<()> {
        if self.is_changed {
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            Replacement::stage(&self.path, &serde_json::to_string_pretty(&self.document)?)?.commit()?;
        }
        Ok(())
    }
}

/// Lists the files of an agent's facts, which are spread over subfolders.
pub(super) fn fact_files(agent_folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for subfolder in entries(&agent_folder.join("facts"))? {
        files.extend(
            entries(&subfolder)?
                .into_iter()
                .filter(|file| file.extension().is_some_and(|extension| extension == "md")),
        );
    }
    Ok(files)
}

/// Reads a fact: YAML front matter, a heading that repeats the start of the text, and the text.
pub(super) fn read_fact(file: &Path) -> Result<Value> {
    ensure!(!file.is_symlink(), "it is a link");
    let text = fs::read_to_string(file)?.replace("\r\n", "\n");
    let parts = text
        .trim_start_matches('\u{feff}')
        .strip_prefix("---\n")
        .and_then(|rest| rest.split_once("\n---\n"));
    let (front_matter, body) = parts.context("it has no front matter")?;
    let mut fact: JsonObject = parse_yaml(front_matter, file)?;
    ensure!(fact.get("id").is_some_and(Value::is_string), "it has no id");
    let body = body.trim();
    let content = match body.split_once('\n') {
        Some((heading, after_heading)) if heading.starts_with("# ") => after_heading.trim(),
        _ => body,
    };
    fact.insert("content".to_owned(), content.into());
    // Antler's `source` is text: the thread where the fact was learned, or else the kind of its source.
    if let Some(source) = fact.get_mut("source").filter(|source| source.is_object()) {
        *source = source["threadId"]
            .as_str()
            .or(source["type"].as_str())
            .unwrap_or_default()
            .into();
    }
    fact.retain(|key, value| !value.is_null() && !matches!(key.as_str(), "user_id" | "agent_name"));
    Ok(fact.into())
}
