//! Copies what a running LangGraph or DeerFlow server holds.

use std::io::{self, Write};

use anyhow::Result;
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;

use super::copy::{Copier, field};
use super::report::{CopyOutcome, Counts, Report};
use super::source::Source;

const CONCURRENT_COPIES: usize = 4;
const PROGRESS_TEMPLATE: &str = "{prefix:12} {bar:40} {pos}/{len}, {eta} left";

pub(super) async fn import(source: &Source, threads: Vec<Value>, copier: &Copier<'_>) -> Result<()> {
    let report = copier.report;
    let copy_thread = async |thread: &Value| {
        let state = source.state(&field::<String>(thread, "thread_id")?).await?;
        copier.thread(thread, &state).await
    };
    copy_all("Threads", "thread_id", threads, report, copy_thread).await?;
    match source.assistants().await? {
        Some(mut assistants) => {
            assistants.retain(|assistant| copier.is_saved_assistant(assistant));
            copy_all("Assistants", "assistant_id", assistants, report, async |assistant| {
                copier.assistant(assistant).await
            })
            .await?;
        }
        None => report.note("The server lists no assistants."),
    }
    match source.items().await? {
        Some(items) => {
            copy_all("Store items", "key", items, report, async |item| {
                copier.item(item).await
            })
            .await?;
        }
        None => report.note("The server has no store."),
    }
    Ok(())
}

/// Copies every object, even if some fail.
async fn copy_all(
    kind: &'static str,
    id_key: &str,
    objects: Vec<Value>,
    report: &Report,
    copy: impl AsyncFn(&Value) -> Result<CopyOutcome>,
) -> Result<()> {
    let bar = ProgressBar::new(objects.len() as u64)
        .with_prefix(kind)
        .with_style(ProgressStyle::with_template(PROGRESS_TEMPLATE)?);
    let copy = &copy;
    let copies = stream::iter(&objects).map(|object| async move { (object, copy(object).await) });
    let mut copies = copies.buffer_unordered(CONCURRENT_COPIES);
    let mut counts = Counts::default();
    while let Some((object, outcome)) = copies.next().await {
        bar.suspend(|| report.count(&mut counts, format_args!("{id_key} {}", object[id_key]), outcome))?;
        bar.inc(1);
    }
    bar.finish_and_clear();
    Ok(writeln!(io::stdout(), "{kind}: {counts}")?)
}
