//! `extensions_config.json`: the MCP servers, and which skills are switched off.

mod entries;
mod file;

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

/// One checked version of the file.
#[derive(Default)]
pub struct ExtensionsConfig {
    pub mcp_servers: BTreeMap<String, McpServer>,
    skills: BTreeMap<String, bool>,
    /// The file as it was written, with variables not expanded. Edits start from this, so no variable's value is ever
    /// stored.
    written: Object,
    warnings: Vec<String>,
}

impl ExtensionsConfig {
    pub fn skill_is_enabled(&self, name: &str) -> bool {
        self.skills.get(name).copied().unwrap_or(true)
    }

    /// The servers for a client to see: as written, with defaults filled in and secrets masked.
    pub fn shown_servers(&self) -> Object {
        let servers = self.written.get(SERVERS).and_then(Value::as_object).into_iter().flatten();
        servers.map(|(name, entry)| (name.clone(), entries::for_client(entry))).collect()
    }

    fn parse(text: &str, file: &Path, env: &Environment) -> Result<Self> {
        let mut document = Document::json(text, file)?;
        let written = document.json_mut().as_object().cloned().unwrap_or_default();
        expand(document.json_mut(), env);
        let (mcp_servers, skills) = document.root()?.read(|root| {
            let servers = root.map(SERVERS, |servers, name| servers.optional(name, McpServer::read))?;
            Ok((servers, root.map(SKILLS, |skills, name| skills.section(name, |skill| skill.flag("enabled")))?))
        })?;
        Ok(Self { mcp_servers, skills, written, warnings: document.take_warnings() })
    }
}

/// An unset variable becomes empty. Lists are left alone, so a `$` in `args` reaches the program.
fn expand(value: &mut Value, env: &Environment) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| expand(field, env)),
        Value::String(text) => {
            if let Some(name) = text.strip_prefix('$') {
                *text = env.get_even_blank(name).unwrap_or_default().to_owned();
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::McpTransport;

    fn parse(text: &str) -> Result<ExtensionsConfig> {
        ExtensionsConfig::parse(text, Path::new("x.json"), &Environment::from_pairs([("KEY", "k")], "/"))
    }

    #[test]
    fn the_example_is_valid_and_starts_nothing() {
        let config = parse(include_str!("../../../../config/extensions_config.example.json")).unwrap();
        assert_eq!((config.mcp_servers.len(), &*config.warnings), (3, &[][..]));
        assert!(config.mcp_servers.values().all(|server| !server.enabled && server.transport.is_ok()));
    }

    #[test]
    fn variables_are_expanded_except_in_lists() {
        let text = r#"{"mcpServers": {"a": {"command": "c", "args": ["$KEY"], "env": {"A": "$KEY", "B": "$NONE"}}}}"#;
        let config = parse(text).unwrap();
        let Ok(McpTransport::Stdio(command)) = &config.mcp_servers["a"].transport else { panic!("not stdio") };
        assert_eq!([&*command.args[0], command.env["A"].expose(), command.env["B"].expose()], ["$KEY", "k", ""]);
    }

    #[test]
    fn an_entry_that_leads_nowhere_is_no_mistake_of_the_file() {
        for (entry, key) in [
            ("{}", "command"),
            (r#"{"type": "http", "url": "$NONE"}"#, "url"),
            (r#"{"url": "localhost:80"}"#, "url"),
            (r#"{"transport": "pigeon"}"#, "transport"),
            (r#"{"url": "http://a", "oauth": {"client_id": "me"}}"#, "oauth.token_url"),
        ] {
            let config = parse(&format!(r#"{{"mcpServers": {{"a": {entry}}}}}"#)).unwrap();
            assert_eq!(config.mcp_servers["a"].transport.clone().unwrap_err().key, Some(format!("mcpServers.a.{key}")));
        }
    }
}
