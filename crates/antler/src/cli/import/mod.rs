//! `antler import`: copies what a running LangGraph or DeerFlow server holds.

mod copy;
mod source;

use std::io::{self, Write};

use antler_runtime::Runtime;
use anyhow::{Context, Result};
use copy::{Copier, Outcome};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value;
use source::Source;
use url::Url;

use super::{Exit, ProjectFile, printable};
use crate::{Builder, assembly};

const SIDE_BY_SIDE: usize = 4;
const BAR: &str = "{prefix:12} {bar:40} {pos}/{len}, {eta} left";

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
    assembly::warn_of_mistakes(&project, &config);
    tokio::runtime::Runtime::new()?.block_on(async {
        let source = Source::new(options.from, options.headers.into_iter().collect()).await?;
        // Before the data folder is made, so that a wrong address leaves nothing behind.
        let threads = source.threads().await.context("nothing was imported")?;
        let assembly = assembly::start(builder, &project, config, Runtime::without_background_work).await?;
        let (runtime, default_graph) = (&assembly.runtime, &*assembly.default_graph);
        let outcome =
            import(&Copier { source: &source, runtime, default_graph, notes: Default::default() }, threads).await;
        assembly.shut_down().await;
        outcome
    })
}

async fn import(copier: &Copier<'_>, threads: Vec<Value>) -> Result<Exit> {
    let mut failures = copy_all("Threads", "thread_id", threads, async |it| copier.thread(it).await).await?;
    match copier.source.assistants().await? {
        Some(mut assistants) => {
            assistants.retain(|assistant| copier.is_saved_assistant(assistant));
            failures +=
                copy_all("Assistants", "assistant_id", assistants, async |it| copier.assistant(it).await).await?;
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

/// One failure does not stop the rest. Tells how many there were.
async fn copy_all(
    kind: &'static str,
    id_key: &str,
    objects: Vec<Value>,
    copy: impl AsyncFn(&Value) -> Result<Outcome>,
) -> Result<usize> {
    let bar = ProgressBar::new(objects.len() as u64).with_prefix(kind).with_style(ProgressStyle::with_template(BAR)?);
    let copy = &copy;
    let copies = stream::iter(&objects).map(|object| async move { (object, copy(object).await) });
    let (mut copies, mut outcomes) = (copies.buffer_unordered(SIDE_BY_SIDE), Vec::new());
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
    let others =
        [(count(Outcome::Extended), "extended"), (count(Outcome::Present), "here already"), (failed, "failed")];
    let others = others.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!(", {count} {what}"));
    writeln!(io::stdout(), "{kind}: {} copied{}", count(Outcome::Copied), String::from_iter(others))?;
    Ok(failed)
}
