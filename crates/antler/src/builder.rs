//! The options that a program that embeds Antler sets before Antler starts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use antler_agent::Additions;
use antler_config::{AppConfig, Environment, Project};
use antler_convert::Converter;

use crate::agent::{Agent, AgentFunction, GraphError, Middleware, RunConfig, StateSchema, Tool};
use crate::error::Result;
use crate::{Client, Error, cli};

/// Adds your own tools, middleware and graphs to Antler, and then starts it as an embedded [client](Self::client), or
/// as the whole [command line](Self::main), including `serve`.
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    config_path: Option<PathBuf>,
    command: Option<(PathBuf, Vec<OsString>)>,
    pub(crate) additions: Additions,
    pub(crate) factories: BTreeMap<String, Arc<dyn AgentFunction>>,
}

impl Builder {
    /// Creates a builder with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads this `config.yaml`, rather than the one that a server would find.
    pub fn config_path(self, path: impl Into<PathBuf>) -> Self {
        Self {
            config_path: Some(path.into()),
            ..self
        }
    }

    /// Gives a tool to the lead agent and its subagents. It replaces any other tool with the same name. See
    /// [`tool`](crate::agent::tool).
    pub fn tool(mut self, tool: Arc<dyn Tool>) -> Self {
        self.additions.tools.push(tool);
        self
    }

    /// Adds a middleware to the lead agent and its subagents. It runs inside the built-in middlewares, and all runs
    /// share this one instance.
    pub fn middleware(mut self, middleware: Arc<dyn Middleware>) -> Self {
        self.additions.middleware.push(middleware);
        self
    }

    /// Adds channels to every thread's state, for a tool or a middleware to keep values that clients read and write.
    /// A [`Channel`](crate::agent::Channel) whose name starts with `_` is private, and need not be added.
    pub fn state(mut self, channels: StateSchema) -> Self {
        self.additions.state = self.additions.state.merged_with(&channels);
        self
    }

    /// Registers a function that builds an agent for each run. As with the lead agent, an invalid tool call is returned
    /// to the model as an error.
    ///
    /// By default, the graph's id is `name`. To serve it under other ids instead, list them in `langgraph.json` with a
    /// path that ends in a colon and `name`, such as `"graphs": {"haiku": "app:poet"}` for the name `poet`.
    pub fn graph<Build>(mut self, name: &str, factory: impl Fn(RunConfig) -> Build + Send + Sync + 'static) -> Self
    where
        Build: Future<Output = Result<Agent, GraphError>> + Send,
    {
        self.factories.insert(name.to_owned(), Arc::new(factory));
        self
    }

    /// Sets the program and arguments that run the `antler` command, so that documents and web pages are converted in a
    /// child process with limits on time and memory. Without this, and without [`Self::main`], they are converted in
    /// this process.
    pub fn command(self, program: impl Into<PathBuf>, arguments: impl IntoIterator<Item = OsString>) -> Self {
        Self {
            command: Some((program.into(), Vec::from_iter(arguments))),
            ..self
        }
    }

    /// Loads the configuration, opens the data folder, and returns a client. A server may be using the same data.
    pub async fn client(self) -> Result<Client> {
        let loading = tokio::task::spawn_blocking(move || self.load(None).map(|loaded| (self, loaded)));
        let (builder, (project, config)) = loading.await.map_err(Error::other)??;
        Client::start(&builder, &project, config).await
    }

    /// Runs the command line on this process's arguments. Call it first in `main`, which must not be async.
    pub fn main(self) -> ExitCode {
        // On Linux, `/proc/self/exe` still refers to the running program after an upgrade has replaced its file.
        let current_exe = if cfg!(target_os = "linux") {
            Ok("/proc/self/exe".into())
        } else {
            std::env::current_exe()
        };
        let default_command = current_exe.ok().map(|program| (program, Vec::new()));
        let command = self.command.clone().or(default_command);
        Self { command, ..self }.run(std::env::args_os().skip(1)).into()
    }

    /// Runs one command, such as `["serve", "--port", "8000"]`, and returns its exit code. It blocks, so do not call it
    /// from async code.
    pub fn run(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
        cli::run(&self, arguments.into_iter().map(Into::into).collect())
    }

    /// Reads the configuration files. This does blocking I/O.
    pub(crate) fn load(&self, project_file: Option<&Path>) -> Result<(Project, AppConfig)> {
        let mut env = Environment::from_process().map_err(|error| Error::from_io(Path::new("."), &error))?;
        if let Some(path) = &self.config_path {
            path.metadata().map_err(|error| Error::from_io(path, &error))?;
            let text = path
                .to_str()
                .ok_or_else(|| Error::invalid(format!("{}: not UTF-8", path.display())))?;
            env = env.with("DEER_FLOW_CONFIG_PATH", text);
        }
        let project = Project::load(project_file, env).map_err(Error::invalid)?;
        let config = AppConfig::load(project.env.clone()).map_err(Error::invalid)?;
        Ok((project, config))
    }

    pub(crate) fn converter(&self) -> Converter {
        let Some((program, arguments)) = self.command.clone() else {
            return Converter::in_process();
        };
        Converter::in_child(program, arguments.into_iter().chain(["convert".into()]))
    }
}
