//! Imports and checks the project's own Python code for the CLI's commands, and reloads it after an edit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use antler_config::PythonProject;
use antler_host::{Host, HostError, ProjectDescription};
use anyhow::{Context, Result, bail};

use crate::{Builder, assembly};

const POLL_INTERVAL: Duration = Duration::from_millis(300);
const UNWATCHED_FOLDERS: [&str; 3] = ["__pycache__", "node_modules", "target"];

/// Imports the project if it names any Python code, and fails if it cannot be served safely.
pub(crate) async fn load(project: PythonProject) -> Result<Host> {
    let host = Host::new(project.clone());
    if !project.is_in_use() {
        return Ok(host);
    }
    let loading = async {
        let description = host.load().await?;
        tracing::info!("Python: {}", description.python);
        check_imports(&description)
    };
    let Err(error) = loading.await else { return Ok(host) };
    // Waiting for the shutdown also lets Python's remaining output reach the log.
    host.shutdown().await;
    let without_app = PythonProject { app: None, ..project };
    if without_app.is_in_use() {
        return Err(error);
    }
    // A project whose only Python code is its `http.app` still starts, for compatibility with earlier releases, which
    // ran no Python and accepted such a project.
    tracing::warn!("http.app is left out: {error:#}");
    Ok(Host::new(without_app))
}

/// Starts the first worker. Fails if the lifespan of `http.app` fails, unless the app is the project's only Python
/// code.
pub(crate) async fn start_first_worker(host: &Host) -> Result<()> {
    if !host.project().is_in_use() {
        return Ok(());
    }
    let started = host.warm_up().await.inspect_err(HostError::log_traceback);
    let without_app = PythonProject {
        app: None,
        ..host.project().clone()
    };
    if let Err(error) = &started
        && !without_app.is_in_use()
    {
        tracing::warn!("http.app did not start: {error}");
        return Ok(());
    }
    started.context("the project's first worker did not start")
}

/// Logs what failed to import. A graph that fails affects only its own runs. Any other failure is an error, because
/// serving without that entry could drop a protection such as authentication.
fn check_imports(description: &ProjectDescription) -> Result<()> {
    for (entry, failure) in &description.failures {
        if entry == "langgraph" {
            bail!(
                "langgraph.json names a Python graph, but {} cannot import LangGraph: {failure}",
                description.python
            );
        }
        failure.log_traceback();
        if entry.starts_with("graphs.") {
            tracing::error!("langgraph.json: {entry} cannot be imported, so its runs will fail: {failure}");
        } else {
            bail!(
                "langgraph.json: {entry} cannot be imported by {}: {failure}",
                description.python
            );
        }
    }
    Ok(())
}

/// Imports the project again whenever one of its files has changed.
pub(crate) async fn reload_on_edits(
    builder: Builder,
    project_file: Option<PathBuf>,
    host: Host,
    mut seen: WatchedFiles,
) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let files = WatchedFiles::of(host.project()).await;
        if files != seen {
            seen = files;
            match reload(&builder, project_file.clone(), &host).await {
                Ok(()) => tracing::info!("the project has been reloaded"),
                Err(error) => {
                    tracing::error!("the project was not reloaded, so the previous code is still in use: {error:#}")
                }
            }
        }
    }
}

async fn reload(builder: &Builder, project_file: Option<PathBuf>, host: &Host) -> Result<()> {
    let loader = builder.clone();
    let (project, _) = tokio::task::spawn_blocking(move || loader.load(project_file.as_deref())).await??;
    let new = assembly::python_project(builder, &project)?;
    let old = host.project();
    // A reload can change only `env`, `dependencies` and the graphs' paths, so the comparison ignores those.
    let comparable = PythonProject {
        env: old.env.clone(),
        dependencies: old.dependencies.clone(),
        graphs: old.graphs.clone(),
        ..new.clone()
    };
    if comparable != *old || !new.graphs.keys().eq(old.graphs.keys()) {
        bail!(
            "langgraph.json has changed its graphs, `auth`, `http` or `store`; restart the server to apply the change"
        );
    }
    if !new.is_in_use() && !host.is_loaded() {
        return Ok(());
    }
    host.reload(new, check_imports).await?;
    start_first_worker(host).await
}

/// When each Python file, `.env` file and `langgraph.json` of a project was last changed.
#[derive(Default, PartialEq)]
pub(crate) struct WatchedFiles(BTreeMap<PathBuf, SystemTime>);

impl WatchedFiles {
    pub(crate) async fn of(project: &PythonProject) -> Self {
        let outside_dependencies = project
            .dependencies
            .iter()
            .filter(|name| name.starts_with('/') || name.starts_with(".."));
        let mut folders = Vec::from_iter(outside_dependencies.map(|name| project.folder.join(name)));
        folders.push(project.folder.clone());
        let scan = move || {
            let mut files = Self::default();
            folders.iter().for_each(|folder| files.add_folder(folder));
            files
        };
        tokio::task::spawn_blocking(scan).await.unwrap_or_default()
    }

    /// Adds the watched files under `folder`. Unreadable files are skipped, because a file can briefly disappear while
    /// an editor saves it.
    fn add_folder(&mut self, folder: &Path) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_environment = path.join("pyvenv.cfg").exists() || path.join("conda-meta").exists();
                if !(name.starts_with('.') || UNWATCHED_FOLDERS.contains(&&*name) || is_environment) {
                    self.add_folder(&path);
                }
            } else if (name.ends_with(".py") || name.starts_with(".env") || name == "langgraph.json")
                && let Ok(modified) = path.metadata().and_then(|metadata| metadata.modified())
            {
                self.0.insert(path, modified);
            }
        }
    }
}
