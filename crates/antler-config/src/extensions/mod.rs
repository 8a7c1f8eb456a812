//! `extensions_config.json`: the MCP servers, and which skills are switched off.

mod entries;
mod file;
mod spellings;
mod variables;

use std::collections::BTreeMap;
use std::path::Path;

pub use file::{ExtensionsError, ExtensionsFile};
use serde_json::{Map, Value};

use crate::document::Document;
use crate::error::Result;
use crate::{Environment, McpServer};

const SERVERS: &str = "mcpServers";
const SKILLS: &str = "skills";

type Object = Map<String, Value>;

/// One validated version of the file.
#[derive(Default)]
pub struct ExtensionsConfig {
    pub mcp_servers: BTreeMap<String, McpServer>,
    skills: BTreeMap<String, bool>,
    /// The file as it was written, with variables not expanded. Edits start from this, so no variable's value is ever
    /// stored.
    raw: Object,
    warnings: Vec<String>,
}

impl ExtensionsConfig {
    pub fn skill_is_enabled(&self, name: &str) -> bool {
        self.skills.get(name).copied().unwrap_or(true)
    }

    /// Returns the servers as API clients see them: with variables unexpanded, defaults filled in and secrets masked.
    pub fn masked_servers(&self) -> Object {
        let servers = self
            .raw
            .get(spellings::servers_key(&self.raw))
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        servers
            .map(|(name, entry)| (name.clone(), entries::for_client(&spellings::canonical(entry))))
            .collect()
    }

    fn parse(text: &str, file: &Path, env: &Environment) -> Result<Self> {
        let mut document = Document::json(text, file)?;
        let raw = document.json_mut().as_object().cloned().unwrap_or_default();
        let servers_key = spellings::servers_key(&raw);
        let mut unset_variables = Vec::new();
        let servers = document.json_mut().get_mut(servers_key).and_then(Value::as_object_mut);
        for (name, entry) in servers.into_iter().flatten() {
            *entry = spellings::canonical(entry);
            let unset = variables::expand_entry(entry, env);
            if entry["enabled"] != false {
                unset_variables.extend(unset.into_iter().map(|variable| (name.clone(), variable)));
            }
        }
        for (server, variable) in unset_variables {
            document.warn(
                &format!("{servers_key}.{server}"),
                format!("the variable {variable} is not set"),
            );
        }
        let (mcp_servers, skills) = document.root()?.read(|root| {
            let servers = root.map(servers_key, |servers, name| Ok(McpServer::read_entry(servers, name)))?;
            let skills = root.map(SKILLS, |skills, name| {
                skills.section(name, |skill| skill.flag("enabled"))
            })?;
            Ok((servers, skills))
        })?;
        Ok(Self {
            mcp_servers,
            skills,
            raw,
            warnings: document.take_warnings(),
        })
    }
}
