//! Imports one thread: its conversation, and then its files.

use std::path::PathBuf;

use antler_protocol::JsonObject;
use antler_storage::{DeerFlowDatabase, DeerFlowThread};
use anyhow::Result;
use serde_json::{Value, json};

use super::folder::SourceFolder;
use super::transcript::Transcript;
use super::tree::{self, Links};
use crate::cli::import::copy::Copier;
use crate::cli::import::report::CopyOutcome;
use crate::client::parse_thread_id;

/// State keys that are internal to DeerFlow's agent. Antler's agent recomputes them or does not need them.
const DERIVED_STATE: [&str; 9] = [
    "sandbox",
    "thread_data",
    "uploaded_files",
    "viewed_images",
    "promoted",
    "delegations",
    "skill_context",
    "summary_text",
    "jump_to",
];

pub(super) async fn import(
    database: &mut DeerFlowDatabase,
    folder: &SourceFolder,
    copier: &Copier<'_>,
    thread: &DeerFlowThread,
) -> Result<CopyOutcome> {
    let record = json!({
        "thread_id": thread.id,
        "metadata": thread.metadata,
        "created_at": thread.created_at,
        "updated_at": thread.updated_at,
    });
    let outcome = copier.thread(&record, &state(database, thread).await?).await?;

    let thread_id = parse_thread_id(&thread.id)?;
    let target = copier
        .runtime
        .config()
        .paths
        .personal
        .join(format!("threads/{thread_id}/user-data"));
    let merge = |source: &PathBuf| tree::merge(&source.join("user-data"), &target, Links::Copy, copier.report);
    let added: usize =
        tokio::task::block_in_place(|| folder.thread_folders(thread).iter().map(merge).sum::<Result<_>>())?;
    Ok(match outcome {
        CopyOutcome::AlreadyPresent if added > 0 => CopyOutcome::Extended,
        outcome => outcome,
    })
}

/// Builds the thread's state in the format of LangGraph's API.
async fn state(database: &mut DeerFlowDatabase, thread: &DeerFlowThread) -> Result<Value> {
    let mut transcript = Transcript::default();
    let mut values = JsonObject::new();
    for checkpoint in database.lineage(&thread.id).await? {
        values = database.channel_values(&checkpoint).await?;
        match values.remove("messages") {
            Some(Value::Array(messages)) => transcript.replace(messages, &checkpoint.id),
            _ => transcript.apply(database.message_writes(&checkpoint).await?, &checkpoint.id),
        }
    }
    // LangGraph schedules a node by writing to its `branch:to:` channel.
    let next = Vec::from_iter(
        values
            .keys()
            .filter_map(|key| Some(key.strip_prefix("branch:to:")?.to_owned())),
    );
    values.retain(|key, value| {
        let is_internal = key.starts_with('_') || key.starts_with("branch:") || DERIVED_STATE.contains(&key.as_str());
        let is_empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        !is_internal && !is_empty
    });
    if let Some(title) = &thread.title {
        values.insert("title".to_owned(), title.as_str().into());
    }
    let messages = transcript.into_messages();
    if !messages.is_empty() {
        values.insert("messages".to_owned(), messages.into());
    }
    Ok(json!({"values": values, "next": next}))
}
