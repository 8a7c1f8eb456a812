//! The `tools` section.

use std::fmt;

use crate::error::Result;
use crate::section::Section;
use crate::{Environment, WebTool, WebToolConfig};

/// Each tool that works in a thread's folders, with its usual group.
const SANDBOX_TOOLS: &[(&str, &str)] = &[
    ("ls", "file:read"),
    ("read_file", "file:read"),
    ("glob", "file:read"),
    ("grep", "file:read"),
    ("write_file", "file:write"),
    ("str_replace", "file:write"),
    ("bash", "bash"),
];

/// The default web tools, each with its possible `use:` values. The first value whose API key is set, or that needs no
/// key, is chosen.
const DEFAULT_WEB_TOOLS: [(&str, &[&str]); 3] = [
    (
        "web_search",
        &[
            "deerflow.community.tavily.tools:web_search_tool",
            "deerflow.community.brave.tools:web_search_tool",
            "deerflow.community.ddg_search.tools:web_search_tool",
        ],
    ),
    ("web_fetch", &["antler.web:web_fetch_tool"]),
    (
        "image_search",
        &[
            "deerflow.community.brave.tools:image_search_tool",
            "deerflow.community.image_search.tools:image_search_tool",
        ],
    ),
];

pub fn is_sandbox_tool(name: &str) -> bool {
    SANDBOX_TOOLS.iter().any(|(known, _)| *known == name)
}

#[derive(Clone, PartialEq, Eq)]
pub struct ToolConfig {
    pub name: String,
    pub group: String,
    /// The `use:` string as written. It selects the tool's implementation.
    import_path: String,
    /// The web tool's settings, if `use:` names a web tool.
    pub web: Option<WebToolConfig>,
    /// The limit on results, for a search tool.
    pub max_results: Option<usize>,
}

impl ToolConfig {
    /// Returns the sandbox tool's name, such as `bash` for `sandbox.tools:bash_tool`, or `None` for a tool from another
    /// module.
    pub fn sandbox_tool(&self) -> Option<&str> {
        without_package(&self.import_path)
            .strip_prefix("sandbox.tools:")?
            .strip_suffix("_tool")
    }

    /// Returns the import path of a Python tool, or `None` if the tool is built into Antler.
    pub fn python_import_path(&self) -> Option<&str> {
        let is_built_in = self.web.is_some() || self.sandbox_tool().is_some_and(is_sandbox_tool);
        (!is_built_in).then_some(&self.import_path)
    }

    fn with_default_settings(name: &str, group: &str, import_path: &str, env: &Environment) -> Self {
        let web = WebTool::from_import_path(without_package(import_path)).map(|tool| WebToolConfig::new(tool, env));
        Self {
            name: name.to_owned(),
            group: group.to_owned(),
            import_path: import_path.to_owned(),
            web,
            max_results: None,
        }
    }

    fn read(section: &mut Section, env: &Environment) -> Result<Self> {
        let name = section.required_text("name")?;
        let group = section.required_text("group")?;
        let import_path = section.required_text("use")?;
        let max_results = section.integer("max_results", 1..)?;
        let web = WebTool::from_import_path(without_package(&import_path))
            .map(|tool| WebToolConfig::read(tool, section, env))
            .transpose()?;
        Ok(Self {
            name,
            group,
            import_path,
            web,
            max_results,
        })
    }
}

/// Omits a web tool's URL, which may contain an API key.
impl fmt::Debug for ToolConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolConfig")
            .field("name", &self.name)
            .field("group", &self.group)
            .field("import_path", &self.import_path)
            .finish_non_exhaustive()
    }
}

/// Without a `tools` key, the agent gets every sandbox tool and the default web tools. A `tools` key whose items are
/// all commented out gives it no tools.
pub(crate) fn read_tools(root: &mut Section, env: &Environment) -> Result<Vec<ToolConfig>> {
    let tools = root.list("tools", |tool| ToolConfig::read(tool, env))?;
    if root.has("tools") {
        return Ok(tools);
    }
    let sandbox = SANDBOX_TOOLS.iter().map(|(name, group)| {
        ToolConfig::with_default_settings(name, group, &format!("deerflow.sandbox.tools:{name}_tool"), env)
    });
    let web = DEFAULT_WEB_TOOLS.into_iter().filter_map(|(name, choices)| {
        let mut tools = choices
            .iter()
            .map(|import_path| ToolConfig::with_default_settings(name, "web", import_path, env));
        tools.find(|tool| tool.web.as_ref().is_some_and(|web| web.missing_key_advice().is_none()))
    });
    Ok(sandbox.chain(web).collect())
}

/// Strips DeerFlow's package name from an import path. The package is `deerflow`, and was `src` in older versions.
pub(crate) fn without_package(import_path: &str) -> &str {
    ["src.", "deerflow."]
        .iter()
        .find_map(|package| import_path.strip_prefix(package))
        .unwrap_or(import_path)
}
