//! `antler import`: copies what a running LangGraph or DeerFlow server holds.

mod copy;
mod source;

use std::io::{self, Write};

use antler_runtime::Runtime;
use anyhow::{Context, Result};
use copy::{Copier, CopyOutcome};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value;
use source::Source;
use url::Url;

use super::{Exit, ProjectFile, printable};
use crate::{Builder, assembly};

const CONCURRENT_COPIES: usize = 4;
const PROGRESS_TEMPLATE: &str = "{prefix:12} {bar:40} {pos}/{len}, {eta} left";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The server's LangGraph API, such as http://localhost:2024 or http://localhost:2026/api/langgraph
    #[arg(long, value_name = "URL", value_parser = antler_config::web_url)]
    from: Url,
    /// A header to send, such as 'X-Api-Key: KEY'; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", value_parser = header)]
    headers: Vec<(HeaderName, HeaderValue)>,
    #[command(flatten)]
    project: ProjectFile,
}

fn header(text: &str) -> Result<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':').context("expected NAME: VALUE")?;
    Ok((name.trim().parse()?, value.trim().parse()?))
}

pub(crate) fn run(builder: &Builder, options: Options) -> Result<Exit> {
    let (project, config) = builder.load(options.project.path())?;
    assembly::log_config_warnings(&project, &config);
    tokio::runtime::Runtime::new()?.block_on(async {
        let source = Source::new(options.from, options.headers.into_iter().collect()).await?;
        // The source is read before the data folder is created, so that a wrong URL leaves nothing behind.
        let threads = source.threads().await.context("nothing was imported")?;
        let assembly = assembly::start(builder, &project, config, Runtime::without_background_work).await?;
        let copier = Copier {
            source: &source,
            runtime: &assembly.runtime,
            default_graph: &assembly.default_graph,
            notes: Default::default(),
        };
        let outcome = import(&copier, threads).await;
        assembly.shut_down().await;
        outcome
    })
}

async fn import(copier: &Copier<'_>, threads: Vec<Value>) -> Result<Exit> {
    let mut failures = copy_all("Threads", "thread_id", threads, async |it| copier.thread(it).await).await?;
    match copier.source.assistants().await? {
        Some(mut assistants) => {
            assistants.retain(|assistant| copier.is_saved_assistant(assistant));
            failures += copy_all("Assistants", "assistant_id", assistants, async |it| {
                copier.assistant(it).await
            })
            .await?;
        }
        None => copier.note("The server lists no assistants.".into()),
    }
    match copier.source.items().await? {
        Some(items) => failures += copy_all("Store items", "key", items, async |it| copier.item(it).await).await?,
        None => copier.note("The server has no store.".into()),
    }
    for note in copier.notes.lock().iter() {
        writeln!(io::stdout(), "{}", printable(note))?;
    }
    Ok(if failures == 0 { Exit::Success } else { Exit::Failure })
}

/// Copies every object, even if some fail. Returns the number of failures.
async fn copy_all(
    kind: &'static str,
    id_key: &str,
    objects: Vec<Value>,
    copy: impl AsyncFn(&Value) -> Result<CopyOutcome>,
) -> Result<usize> {
    let bar = ProgressBar::new(objects.len() as u64)
        .with_prefix(kind)
        .with_style(ProgressStyle::with_template(PROGRESS_TEMPLATE)?);
    let copy = &copy;
    let copies = stream::iter(&objects).map(|object| async move { (object, copy(object).await) });
    let mut copies = copies.buffer_unordered(CONCURRENT_COPIES);
    let mut outcomes = Vec::new();
    while let Some((object, outcome)) = copies.next().await {
        match outcome {
            Ok(outcome) => outcomes.push(outcome),
            Err(error) => {
                let failure = format!("antler: {id_key} {} was not copied: {error:#}", object[id_key]);
                bar.suspend(|| writeln!(io::stderr(), "{}", printable(&failure)))?;
            }
        }
        bar.inc(1);
    }
    bar.finish_and_clear();
    let count = |wanted| outcomes.iter().filter(|&&outcome| outcome == wanted).count();
    let failed = objects.len() - outcomes.len();
    let others = [
        (count(CopyOutcome::Extended), "extended"),
        (count(CopyOutcome::AlreadyPresent), "here already"),
        (failed, "failed"),
    ];
    let others = others
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, what)| format!(", {count} {what}"));
    writeln!(
        io::stdout(),
        "{kind}: {} copied{}",
        count(CopyOutcome::Copied),
        String::from_iter(others)
    )?;
    Ok(failed)
}
