//! `config.yaml` as a whole.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::document::Document;
use crate::error::{Result, read_text};
use crate::models::read_models;
use crate::paths::{find_file, user_folder_name};
use crate::section::Section;
use crate::tools::read_tools;
use crate::{
    ApprovalConfig, AuthConfig, BudgetConfig, DatabaseConfig, Environment, InputPolishConfig, LoopDetectionConfig,
    MemoryConfig, MiddlewareConfig, ModelConfig, Paths, Provider, SandboxConfig, SkillsConfig, SubagentsConfig,
    SuggestionsConfig, SummarizationConfig, SummaryMode, TitleConfig, ToolConfig, ToolOutputConfig, UploadsConfig,
};

const FILE_NAME: &str = "config.yaml";

/// One validated version of the configuration, with every default filled in.
#[derive(Debug, Clone, PartialEq)]
pub struct AppConfig {
    pub paths: Paths,
    pub env: Environment,
    /// The configured models, of which there is always at least one. The first is the default.
    pub models: Vec<ModelConfig>,
    pub tools: Vec<ToolConfig>,
    /// `extensions.middlewares`
    pub middlewares: Vec<MiddlewareConfig>,
    pub sandbox: SandboxConfig,
    pub skills: SkillsConfig,
    pub title: TitleConfig,
    pub summarization: SummarizationConfig,
    pub memory: MemoryConfig,
    pub suggestions: SuggestionsConfig,
    pub input_polish: InputPolishConfig,
    pub subagents: SubagentsConfig,
    pub loop_detection: LoopDetectionConfig,
    pub approval: ApprovalConfig,
    pub token_budget: BudgetConfig,
    pub tool_output: ToolOutputConfig,
    pub uploads: UploadsConfig,
    pub database: DatabaseConfig,
    /// If this is `None`, every client that can reach the server is an admin.
    pub auth: Option<AuthConfig>,
    /// The highest `recursion_limit` that a run may use.
    pub max_recursion_limit: u32,
    /// Problems that do not stop the server, for the caller to log.
    pub warnings: Vec<String>,
}

impl AppConfig {
    /// Finds and reads `config.yaml`, with blocking I/O. If there is no such file, the environment and the defaults
    /// apply.
    pub fn load(env: Environment) -> Result<Self> {
        Self::build(Source::find(&env)?.as_ref(), env)
    }

    /// Builds the configuration as if `text` were the `config.yaml` in the working folder.
    pub fn from_yaml(text: &str, env: Environment) -> Result<Self> {
        Self::build(
            Some(&Source {
                file: env.resolve(FILE_NAME),
                text: text.to_owned(),
            }),
            env,
        )
    }

    /// Returns a copy of the configuration for the user `name`, whose threads, agents and memory are in a folder under
    /// `users`.
    #[must_use]
    pub fn for_user(&self, name: &str) -> Self {
        let mut config = self.clone();
        config.paths.personal = self.paths.home.join("users").join(user_folder_name(name));
        config.paths.workspaces = config.paths.personal.clone();
        config.memory.storage_path = config.paths.personal.join("memory.json");
        config
    }

    pub fn model(&self, name: &str) -> Option<&ModelConfig> {
        self.models.iter().find(|model| model.name == name)
    }

    /// Returns the model called `name`, or the default model if there is no such model.
    pub fn model_or_default(&self, name: Option<&str>) -> Option<&ModelConfig> {
        name.and_then(|name| self.model(name)).or(self.models.first())
    }

    pub(crate) fn build(source: Option<&Source>, env: Environment) -> Result<Self> {
        let file = source.map(|source| source.file.as_path());
        let text = source.map_or("", |source| &source.text);
        let document = Document::yaml(text, file.unwrap_or(Path::new(FILE_NAME)), &env)?;
        let mut config = document.root()?.read(|root| Self::read(root, file, &env))?;
        config.warnings = document.take_warnings();
        config
            .warnings
            .extend(config.models.iter().filter_map(ModelConfig::shutdown_warning));
        if source.is_none() {
            config.summarization = SummarizationConfig::without_config_file();
        }
        // The demo model cannot write a real summary or memory update. Whatever it wrote would be stored, and would
        // still be used after a real model is configured.
        if config.models.iter().all(|model| model.provider == Provider::Demo) {
            config.summarization.mode = SummaryMode::Never;
            config.memory.enabled = false;
        }
        Ok(config)
    }

    fn read(root: &mut Section, file: Option<&Path>, env: &Environment) -> Result<Self> {
        refuse_unsupported_protections(root)?;
        let (skills, skills_path) = root.section("skills", |section| {
            Ok((SkillsConfig::read(section)?, section.text("path")?))
        })?;
        let paths = Paths::find(env, file.map(Path::to_owned), skills_path.as_deref())?;
        let models = read_models(root, env)?;
        Ok(Self {
            tools: read_tools(root, env)?,
            middlewares: MiddlewareConfig::read_all(root),
            sandbox: root.section("sandbox", |section| SandboxConfig::read(section, env))?,
            title: root.section("title", |section| TitleConfig::read(section, &models))?,
            summarization: root.section("summarization", |section| SummarizationConfig::read(section, &models))?,
            memory: root.section("memory", |section| MemoryConfig::read(section, &paths.home, &models))?,
            suggestions: root.section("suggestions", SuggestionsConfig::read)?,
            input_polish: root.section("input_polish", |section| InputPolishConfig::read(section, &models))?,
            subagents: root.section("subagents", SubagentsConfig::read)?,
            loop_detection: root.section("loop_detection", LoopDetectionConfig::read)?,
            approval: root.section("approval", ApprovalConfig::read)?,
            token_budget: root.section("token_budget", BudgetConfig::read)?,
            tool_output: root.section("tool_output", ToolOutputConfig::read)?,
            uploads: root.section("uploads", UploadsConfig::read)?,
            database: DatabaseConfig::read(root, &paths.home, env)?,
            auth: AuthConfig::read(root)?,
            max_recursion_limit: root.integer("max_recursion_limit", 1..)?.unwrap_or(10_000),
            env: env.clone(),
            warnings: Vec::new(),
            paths,
            models,
            skills,
        })
    }
}

/// Refuses to start with these sections enabled, because running without them would silently drop a protection.
fn refuse_unsupported_protections(root: &mut Section) -> Result<()> {
    for name in ["guardrails", "authorization"] {
        root.section(name, |section| match section.flag("enabled")? {
            Some(true) => Err(section.error(
                "enabled",
                format!("Antler cannot enforce {name}; set this to false to run without it"),
            )),
            _ => Ok(()),
        })?;
    }
    Ok(())
}

/// The text of a `config.yaml`.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Source {
    pub(crate) file: PathBuf,
    pub(crate) text: String,
}

impl Source {
    pub(crate) fn find(env: &Environment) -> Result<Option<Self>> {
        find_file(env, "DEER_FLOW_CONFIG_PATH", &[FILE_NAME])?
            .map(Self::read)
            .transpose()
    }

    pub(crate) fn read(file: PathBuf) -> Result<Self> {
        Ok(Self {
            text: read_text(&file)?,
            file,
        })
    }
}

/// Omits the file's text, which may contain API keys.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("file", &self.file)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const EXAMPLE: &str = include_str!("../../../config/config.example.yaml");

    /// A key counts as shown if the example contains it, even commented out, or mentions the key or one of its parent
    /// sections in backticks.
    #[test]
    fn the_example_shows_every_key() {
        let env = Environment::from_pairs(
            [("OPENAI_API_KEY", "k"), ("ALICE_KEY", "a"), ("OPS_KEY", "o")],
            "/no/app",
        );
        // Uncomment the example's optional settings, so that they are read too.
        let text = EXAMPLE
            .replace("\n# auth:", "\nauth:")
            .replace("\n#  ", "\n  ")
            .replace("\n  # - ", "\n  - ");
        let document = Document::yaml(&text, Path::new(FILE_NAME), &env).unwrap();
        AppConfig::read(&mut document.root().unwrap(), None, &env).unwrap();

        let mut written = BTreeSet::new();
        let mut absent = BTreeSet::new();
        for (key, is_written) in document.looked_up.take() {
            let without_indices: String = key.split(['[', ']']).step_by(2).collect();
            if is_written {
                written.insert(without_indices);
            } else {
                absent.insert(without_indices);
            }
        }
        let is_mentioned = |key: &str| {
            let parents = key.match_indices('.').map(|(dot, _)| &key[..dot]);
            parents.chain([key]).any(|name| EXAMPLE.contains(&format!("`{name}`")))
        };
        let missing: Vec<_> = absent.difference(&written).filter(|key| !is_mentioned(key)).collect();
        assert!(missing.is_empty(), "config.example.yaml does not show {missing:?}");
    }
}
