//! The long-lived parts of the agent, which all runs share.

use std::sync::Arc;

use antler_config::{AppConfig, ExtensionsFile, SearchVendor, WebToolConfig};
use antler_convert::Converter;
use antler_host::Host;
use antler_model::Models;
use antler_sandbox::{Confinement, Containers, Sandbox, SandboxOptions};

use crate::documents::{DocumentCache, Documents};
use crate::python::{Python, PythonModel};
use crate::tools::web::{Web, count_search_results};
use crate::user_converter::{SharedConverter, UserConverter};
use crate::{Mcp, Memories, Skills, workspace};

/// Connections to providers, the sandbox, caches and locks. One per process, and cheap to clone.
#[derive(Clone)]
pub struct Services {
    shared: Arc<Shared>,
    sandbox: Sandbox,
}

struct Shared {
    models: Models,
    python: Option<Python>,
    skills: Skills,
    extensions: Arc<ExtensionsFile>,
    mcp: Mcp,
    memories: Arc<Memories>,
    web: Arc<Web>,
    document_cache: Arc<DocumentCache>,
    converter: SharedConverter,
}

impl Services {
    /// Creates the services. This blocks while one test command detects how the shell can be confined.
    pub fn new(config: &AppConfig) -> Self {
        Self::with_processes(config, Converter::in_process(), None)
    }

    /// Like [`Self::new`], for a program that can convert documents and pages in a child process, and run Python.
    pub fn with_processes(config: &AppConfig, converter: Converter, host: Option<Host>) -> Self {
        let models = match host.clone() {
            Some(host) => Models::new().with_python(Arc::new(move |class, config, options| {
                PythonModel::make(&host, class, config, options)
            })),
            None => Models::new(),
        };
        let options = SandboxOptions {
            home: config.paths.home.clone(),
            toolbox_dir: config.paths.toolbox.clone(),
            skills_dir: config.paths.skills.clone(),
            skills_container_path: config.skills.container_path.clone(),
        };
        let sandbox = match config.sandbox.container.clone() {
            Some(container) => Sandbox::with_confinement(options, Confinement::Container(Containers::new(container))),
            None => Sandbox::new(options),
        };
        let skills = Skills::new(config, sandbox.clone());
        let memories = Arc::default();
        let extensions = Arc::new(ExtensionsFile::new(config));
        let mcp = Mcp::new(config, extensions.clone());
        Self {
            shared: Arc::new(Shared {
                models,
                python: host.map(Python::new),
                skills,
                extensions,
                mcp,
                memories,
                web: Arc::new(Web::new()),
                document_cache: Arc::new(DocumentCache::new()),
                converter: SharedConverter::new(converter),
            }),
            sandbox,
        }
    }

    /// Returns the same services, with the sandbox limited to the threads of `config`'s user, and with the mounts in
    /// `config`.
    #[must_use]
    pub fn for_user(&self, config: &AppConfig) -> Self {
        let sandbox = workspace::with_mounts(self.sandbox.with_base_folder(&config.paths.workspaces), config);
        Self {
            shared: self.shared.clone(),
            sandbox,
        }
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    pub fn skills(&self) -> &Skills {
        &self.shared.skills
    }

    pub fn extensions(&self) -> &ExtensionsFile {
        &self.shared.extensions
    }

    pub fn mcp(&self) -> &Mcp {
        &self.shared.mcp
    }

    pub fn memories(&self) -> &Arc<Memories> {
        &self.shared.memories
    }

    /// Runs one search as the `web_search` tool would, for `antler doctor`. The error holds no secret.
    pub async fn count_search_results(
        &self,
        config: &WebToolConfig,
        vendor: SearchVendor,
        query: &str,
    ) -> Result<usize, String> {
        count_search_results(self.web(), config, vendor, query).await
    }

    /// Imports the Python code that `config` names, and returns a warning for each entry that cannot be used.
    pub async fn check_python(&self, config: &AppConfig) -> Vec<String> {
        match self.python() {
            Some(python) => python.check(config).await,
            None => Vec::new(),
        }
    }

    pub(crate) fn python(&self) -> Option<&Python> {
        self.shared.python.as_ref()
    }

    pub fn documents(&self, config: &AppConfig) -> Arc<Documents> {
        Arc::new(Documents::new(
            self.converter(config),
            self.shared.document_cache.clone(),
        ))
    }

    pub(crate) fn web(&self) -> &Arc<Web> {
        &self.shared.web
    }

    pub(crate) fn converter(&self, config: &AppConfig) -> UserConverter {
        self.shared.converter.for_user(config)
    }

    pub fn models(&self) -> &Models {
        &self.shared.models
    }
}
