//! The entries of `langgraph.json` and `config.yaml` that name the project's own Python code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::Result;
use crate::section::Section;
use crate::{ConfigError, Environment, Secret};

const WORKERS_VARIABLE: &str = "ANTLER_PYTHON_WORKERS";
const DEFAULT_MAX_WORKERS: usize = 8;
const JAVASCRIPT_EXTENSIONS: [&str; 7] = ["ts", "mts", "cts", "tsx", "js", "mjs", "cjs"];

/// One entry of `graphs`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GraphEntry {
    /// `module:name` or `./file.py:name`.
    pub path: String,
    pub description: Option<String>,
}

impl GraphEntry {
    /// A graph is `module:name`, or an object with that as its `path`.
    pub(crate) fn read<'a>(graphs: &mut Section<'a>, id: &'a str) -> Result<Option<Self>> {
        let (path, description) = match graphs.value(id) {
            Some(Value::Object(_)) => graphs.section(id, |graph| {
                Ok((graph.required_text("path")?, graph.text("description")?))
            })?,
            _ => (graphs.required_text(id)?, None),
        };
        match path.rsplit_once(':') {
            Some((_, name)) if !name.is_empty() => Ok(Some(Self { path, description })),
            _ => Err(graphs.error(id, "expected module:function, such as deerflow.agents:make_lead_agent")),
        }
    }

    /// The part of the path after the colon. If a Rust factory has this name, it builds the graph, and the module is
    /// ignored.
    pub fn name(&self) -> &str {
        self.path.rsplit_once(':').map_or("", |(_, name)| name)
    }

    pub fn is_javascript(&self) -> bool {
        let file = self.path.rsplit_once(':').map_or("", |(file, _)| file);
        file.rsplit_once('.')
            .is_some_and(|(_, extension)| JAVASCRIPT_EXTENSIONS.contains(&extension))
    }
}

/// The project's Python code, and the environment in which workers import it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PythonProject {
    /// The folder of `langgraph.json`.
    pub folder: PathBuf,
    pub env: Environment,
    pub dependencies: Vec<String>,
    /// The paths of the graphs that Python runs, by graph id. The map is empty after loading and is filled in later,
    /// because this crate does not know which names belong to Rust factories.
    pub graphs: BTreeMap<String, String>,
    /// `auth.path`
    pub auth: Option<String>,
    /// `http.app`
    pub app: Option<String>,
    /// `http.enable_custom_route_auth`
    pub app_needs_login: bool,
    /// `http.configurable_headers`
    pub headers: HeaderFilter,
    /// `store.index.embed`, if it names Python code. `None` for `openai:MODEL`, which Antler calls without Python.
    pub embed: Option<String>,
    pub max_workers: usize,
}

impl PythonProject {
    pub(crate) fn read(root: &mut Section, folder: &Path, env: &Environment) -> Result<Self> {
        let max_workers = env.get(WORKERS_VARIABLE).map(|text| match text.parse() {
            Ok(count @ 1..=1000) => Ok(count),
            _ => Err(ConfigError::at_key(
                WORKERS_VARIABLE,
                "expected a whole number from 1 to 1000",
            )),
        });
        Ok(Self {
            folder: folder.to_owned(),
            env: env.clone(),
            // An invalid `dependencies` is ignored, so that a project with no Python code still starts. If Python code
            // needs those dependencies, the import of that code fails later.
            dependencies: root.texts("dependencies").ok().flatten().unwrap_or_default(),
            graphs: BTreeMap::new(),
            auth: root.section("auth", |auth| auth.text("path"))?,
            app: None,
            app_needs_login: false,
            headers: HeaderFilter::default(),
            embed: None,
            max_workers: max_workers.transpose()?.unwrap_or(DEFAULT_MAX_WORKERS),
        })
    }

    pub(crate) fn read_http(&mut self, http: &mut Section) -> Result<()> {
        self.app = http.text("app")?;
        self.app_needs_login = http.flag("enable_custom_route_auth")?.unwrap_or(false);
        self.headers = http.section("configurable_headers", HeaderFilter::read)?;
        Ok(())
    }

    /// Whether `langgraph.json` names any Python code.
    pub fn is_in_use(&self) -> bool {
        !self.graphs.is_empty() || self.auth.is_some() || self.app.is_some() || self.embed.is_some()
    }
}

/// One entry of `extensions.middlewares` in `config.yaml`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MiddlewareConfig {
    pub class: String,
    /// The arguments of the class, as JSON.
    pub arguments: Secret,
}

impl MiddlewareConfig {
    /// An entry is `module:Class`, or `{class, kwargs}`. Any other entry is skipped with a warning, like a class that
    /// cannot be imported.
    pub(crate) fn read_all(root: &mut Section) -> Vec<Self> {
        let extensions = root.json("extensions").ok().flatten().unwrap_or_default();
        let read = |entry: &Value| {
            let Some(class) = entry.as_str().or(entry["class"].as_str()) else {
                root.warn(
                    "extensions",
                    "each of `middlewares` must be `module:Class`, or have that as its `class`",
                );
                return None;
            };
            let arguments = entry["kwargs"].as_object().cloned().unwrap_or_default();
            Some(Self {
                class: class.to_owned(),
                arguments: Secret::new(Value::Object(arguments).to_string()),
            })
        };
        let entries = extensions.get("middlewares").and_then(Value::as_array);
        entries.into_iter().flatten().filter_map(read).collect()
    }
}

/// Selects the request headers that are copied into a run's `configurable`. In a pattern, `*` matches any text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HeaderFilter {
    includes: Option<Vec<String>>,
    excludes: Vec<String>,
}

impl HeaderFilter {
    /// These headers hold credentials, so wildcard patterns never include them.
    const CREDENTIALS: [&str; 5] = ["authorization", "cookie", "x-api-key", "x-service-key", "x-csrf-token"];

    fn read(section: &mut Section) -> Result<Self> {
        let includes = section.alias(&["includes", "include"]);
        let excludes = section.alias(&["excludes", "exclude"]);
        Ok(Self {
            includes: section.texts(includes)?,
            excludes: section.texts(excludes)?.unwrap_or_default(),
        })
    }

    /// Whether the header `name`, given in lower case, passes the filter. Without `includes`, the headers that start
    /// with `x-` are included.
    pub fn allows(&self, name: &str) -> bool {
        let is_credential = Self::CREDENTIALS.contains(&name);
        let matches = |pattern: &String| matches_pattern(&pattern.to_ascii_lowercase(), name);
        let is_included = match &self.includes {
            Some(patterns) if is_credential => patterns.iter().any(|pattern| pattern.eq_ignore_ascii_case(name)),
            Some(patterns) => patterns.iter().any(matches),
            None => name.starts_with("x-") && !is_credential,
        };
        is_included && !self.excludes.iter().any(matches)
    }
}

fn matches_pattern(pattern: &str, text: &str) -> bool {
    let Some((prefix, pattern_after_star)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let Some(after_prefix) = text.strip_prefix(prefix) else {
        return false;
    };
    // The `*` can match any number of characters, so every suffix is tried.
    (0..=after_prefix.len())
        .filter_map(|start| after_prefix.get(start..))
        .any(|suffix| matches_pattern(pattern_after_star, suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_header_is_allowed_only_by_its_exact_name() {
        let allowed = |includes: Option<&[&str]>| {
            let filter = HeaderFilter {
                includes: includes.map(|patterns| patterns.iter().map(|&pattern| pattern.into()).collect()),
                excludes: vec!["*-Secret".into()],
            };
            let names = ["x-team", "x-team-secret", "x-api-key", "authorization", "accept"];
            Vec::from_iter(names.into_iter().filter(|name| filter.allows(name)))
        };
        assert_eq!(allowed(None), ["x-team"]);
        assert_eq!(allowed(Some(&["*"])), ["x-team", "accept"]);
        assert_eq!(allowed(Some(&["Authorization", "x-t*m"])), ["x-team", "authorization"]);
    }
}
