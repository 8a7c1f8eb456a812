//! `langgraph.json`: the graphs to serve and the server's own settings.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::document::Document;
use crate::error::{Result, read_text};
use crate::paths::project_root;
use crate::section::Section;
use crate::{Environment, GraphEntry, ModelConfig, Provider, PythonProject, WebhooksConfig, dotenv};

const FILE_NAME: &str = "langgraph.json";
const ROUTE_SWITCHES: [&str; 5] = [
    "disable_assistants",
    "disable_threads",
    "disable_runs",
    "disable_store",
    "disable_meta",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Project {
    /// The graphs to serve, by graph id.
    pub graphs: BTreeMap<String, GraphEntry>,
    pub python: PythonProject,
    /// The process's variables, merged with those from the `env` key or `.env` file. The process's values take
    /// precedence.
    pub env: Environment,
    /// `http.cors`
    pub cors: Option<CorsConfig>,
    /// `store.index`
    pub store_index: Option<StoreIndex>,
    /// `store.ttl`
    pub store_ttl: Option<StoreTtl>,
    /// `checkpointer.ttl`
    pub thread_ttl: Option<ThreadTtl>,
    pub webhooks: WebhooksConfig,
    /// Problems that do not stop the server, for the caller to log.
    pub warnings: Vec<String>,
}

impl Project {
    /// Reads `file`, which must exist, or by default the working folder's `langgraph.json` if there is one. Then reads
    /// `.env`. The I/O is blocking.
    pub fn load(file: Option<&Path>, process_env: Environment) -> Result<Self> {
        let path = process_env.resolve(file.unwrap_or(Path::new(FILE_NAME)));
        let text = if file.is_some() || path.exists() {
            read_text(&path)?
        } else {
            String::new()
        };
        let document = Document::json(&text, &path)?;
        let folder = path.parent().unwrap_or(&path);
        let project = document.root()?.read(|root| Self::read(root, folder, process_env))?;
        Ok(Self {
            warnings: document.take_warnings(),
            ..project
        })
    }

    fn read(root: &mut Section, folder: &Path, process_env: Environment) -> Result<Self> {
        refuse_encryption(root)?;
        let env = read_env(root, folder, process_env)?;
        let (store_index, store_ttl) = root.section("store", |store| {
            Ok((
                store.optional("index", |index| StoreIndex::read(index, &env))?,
                store.optional("ttl", StoreTtl::read)?,
            ))
        })?;
        let mut graphs = root.map("graphs", GraphEntry::read)?;
        if graphs.is_empty() {
            let lead_agent = GraphEntry {
                path: "deerflow.agents:make_lead_agent".to_owned(),
                description: None,
            };
            graphs.insert("lead_agent".to_owned(), lead_agent);
        }
        let mut python = PythonProject::read(root, folder, &env)?;
        if let Some(Provider::Python(embed)) = store_index.as_ref().map(|index| &index.model.provider) {
            python.embed = Some(embed.clone());
        }
        let cors = root.section("http", |http| {
            python.read_http(http)?;
            warn_about_route_switches(http)?;
            http.optional("cors", CorsConfig::read)
        })?;
        Ok(Self {
            graphs,
            webhooks: WebhooksConfig::read(root, &env)?,
            env,
            python,
            cors,
            store_index,
            store_ttl,
            thread_ttl: root.section("checkpointer", |checkpointer| {
                checkpointer.optional("ttl", ThreadTtl::read)
            })?,
            warnings: Vec::new(),
        })
    }
}

/// Refuses to start with `encryption`, because running without it would silently drop a protection.
fn refuse_encryption(root: &mut Section) -> Result<()> {
    root.section("encryption", |section| match section.value("path") {
        Some(_) => Err(section.error(
            "path",
            "Antler cannot run this Python code; remove `encryption` to run without it",
        )),
        None => Ok(()),
    })
}

fn read_env(root: &mut Section, folder: &Path, process_env: Environment) -> Result<Environment> {
    if let Some(Value::Object(_)) = root.value("env") {
        return Ok(process_env.with_defaults(root.map("env", Section::text)?));
    }
    let name = root.text("env")?;
    let file = folder.join(name.as_deref().unwrap_or(".env"));
    // A missing `.env` gets no warning: `langgraph.json` usually names it, but a fresh checkout does not have it.
    if !file.is_file() && !file.ends_with(".env") {
        root.warn("env", format!("there is no file {}", file.display()));
    }
    let mut files = vec![file];
    // DeerFlow keeps `langgraph.json` in `backend/`, and its `.env` in the project root above. The working folder and
    // the folder of `langgraph.json` can each lead to that root, so both are tried.
    let project_root = project_root(&process_env);
    if project_root != process_env.working_dir() {
        files.push(project_root.join(".env"));
    }
    if folder.ends_with("backend") {
        files.push(folder.with_file_name(".env"));
    }
    let mut files: Vec<_> = files
        .iter()
        .filter_map(|file| file.canonicalize().ok())
        .filter(|file| file.is_file())
        .collect();
    files.dedup();
    let mut env = process_env;
    for file in files {
        let (variables, warnings) = dotenv::parse(&read_text(&file)?, &file, &env);
        warnings.into_iter().for_each(|warning| root.add_warning(&warning));
        env = env.with_defaults(variables);
    }
    Ok(env)
}

fn warn_about_route_switches(http: &mut Section) -> Result<()> {
    for switch in ROUTE_SWITCHES {
        if http.flag(switch)? == Some(true) {
            http.warn(switch, "ignored: these routes are still served");
        }
    }
    Ok(())
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CorsConfig {
    pub allow_origins: Vec<String>,
    pub allow_origin_regex: Option<String>,
    pub allow_methods: Vec<String>,
    pub allow_headers: Vec<String>,
    pub allow_credentials: bool,
    pub expose_headers: Vec<String>,
    pub max_age: Option<Duration>,
}

impl CorsConfig {
    fn read(section: &mut Section) -> Result<Self> {
        Ok(Self {
            allow_origins: section.texts("allow_origins")?.unwrap_or_default(),
            allow_origin_regex: section.text("allow_origin_regex")?,
            allow_methods: section.texts("allow_methods")?.unwrap_or_default(),
            allow_headers: section.texts("allow_headers")?.unwrap_or_default(),
            allow_credentials: section.flag("allow_credentials")?.unwrap_or(false),
            expose_headers: section.texts("expose_headers")?.unwrap_or_default(),
            max_age: section.integer("max_age", 0..)?.map(Duration::from_secs),
        })
    }
}

/// How store items are embedded for semantic search.
#[derive(Debug, Clone, PartialEq)]
pub struct StoreIndex {
    /// The model that `embed` names. `openai:MODEL` takes its key and base URL from environment variables, and any
    /// other value names Python code.
    pub model: ModelConfig,
    pub dims: usize,
    /// The JSON paths to embed; `$` is the whole item.
    pub fields: Vec<String>,
}

impl StoreIndex {
    fn read(section: &mut Section, env: &Environment) -> Result<Self> {
        let embed = section.required_text("embed")?;
        let model = match embed.strip_prefix("openai:") {
            Some(model) => ModelConfig {
                api_key: Provider::OpenAi.key_from(env),
                base_url: Provider::OpenAi.base_url_from(env)?,
                ..ModelConfig::new(&embed, Provider::OpenAi, model)
            },
            None => ModelConfig::new(&embed, Provider::Python(embed.clone()), &embed),
        };
        Ok(Self {
            model,
            dims: section.integer("dims", 1..)?.ok_or_else(|| section.missing("dims"))?,
            fields: section.texts("fields")?.unwrap_or_else(|| vec!["$".to_owned()]),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoreTtl {
    pub refresh_on_read: bool,
    pub default_ttl: Option<Duration>,
    pub sweep_interval: Option<Duration>,
}

impl StoreTtl {
    fn read(section: &mut Section) -> Result<Self> {
        Ok(Self {
            refresh_on_read: section.flag("refresh_on_read")?.unwrap_or(true),
            default_ttl: section.minutes("default_ttl")?,
            sweep_interval: section.minutes("sweep_interval_minutes")?,
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ThreadTtl {
    pub strategy: TtlStrategy,
    pub default_ttl: Option<Duration>,
    pub sweep_interval: Option<Duration>,
    /// The maximum number of threads that one sweep handles.
    pub sweep_limit: Option<usize>,
}

impl ThreadTtl {
    fn read(section: &mut Section) -> Result<Self> {
        Ok(Self {
            strategy: match section.text("strategy")?.as_deref() {
                None | Some("delete") => TtlStrategy::Delete,
                Some("keep_latest") => TtlStrategy::KeepLatest,
                Some(_) => return Err(section.error("strategy", "expected delete or keep_latest")),
            },
            default_ttl: section.minutes("default_ttl")?,
            sweep_interval: section.minutes("sweep_interval_minutes")?,
            sweep_limit: section.integer("sweep_limit", 1..)?,
        })
    }
}

/// What happens to a thread that expires.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TtlStrategy {
    #[default]
    Delete,
    KeepLatest,
}
