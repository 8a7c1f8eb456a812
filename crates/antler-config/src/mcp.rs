//! An MCP server of `extensions_config.json`, with its variables expanded.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use crate::address::web_url;
use crate::error::Result;
use crate::section::Section;
use crate::{Secret, ToolFilter};

const INIT_TIMEOUT: Duration = Duration::from_secs(60);
const CALL_TIMEOUT: Duration = Duration::from_secs(600);
const REFRESH_SKEW_SECONDS: u64 = 60;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct McpServer {
    pub enabled: bool,
    /// How to connect to the server, or the error in its entry. An invalid entry does not affect other servers.
    pub transport: Result<McpTransport>,
    /// Whether the error in `transport` is a value of the wrong type. The API refuses to save such an entry, even if it
    /// is disabled.
    pub(crate) is_malformed: bool,
    pub tool_filter: ToolFilter,
    pub tool_name_prefix: bool,
    pub tool_call_timeout: Duration,
    pub session_init_timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum McpTransport {
    Stdio(McpCommand),
    Http(McpEndpoint),
    Sse(McpEndpoint),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct McpCommand {
    pub program: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, Secret>,
    /// The folder that the program starts in. The path may still be relative, or begin with `~`.
    pub cwd: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct McpEndpoint {
    pub url: Url,
    pub headers: BTreeMap<String, Secret>,
    pub oauth: Option<Box<McpOauth>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct McpOauth {
    pub token_url: Url,
    /// The fields of the request for a token.
    pub form: BTreeMap<String, Secret>,
    /// Whether the client's id and secret go in a Basic `Authorization` header, rather than in the form.
    pub uses_basic_auth: bool,
    pub token_field: String,
    pub token_type_field: String,
    pub expires_in_field: String,
    pub default_token_type: String,
    pub refresh_skew: Duration,
}

impl McpServer {
    /// Reads the entry `name` of `servers`. An invalid entry gives a server that reports the error and never connects.
    pub(crate) fn read_entry<'a>(servers: &mut Section<'a>, name: &'a str) -> Option<Self> {
        let is_enabled = servers.value(name)?["enabled"] != false;
        Some(servers.section(name, Self::read).unwrap_or_else(|error| Self {
            enabled: is_enabled,
            transport: Err(error),
            is_malformed: true,
            tool_filter: ToolFilter::default(),
            tool_name_prefix: true,
            tool_call_timeout: CALL_TIMEOUT,
            session_init_timeout: INIT_TIMEOUT,
        }))
    }

    fn read(section: &mut Section) -> Result<Self> {
        let server = Self {
            enabled: section.flag("enabled")?.unwrap_or(true),
            transport: read_transport(section)?,
            is_malformed: false,
            tool_filter: ToolFilter::read(section)?,
            tool_name_prefix: section.flag("tool_name_prefix")?.unwrap_or(true),
            tool_call_timeout: section.seconds("tool_call_timeout")?.unwrap_or(CALL_TIMEOUT),
            session_init_timeout: section.seconds("session_init_timeout")?.unwrap_or(INIT_TIMEOUT),
        };
        section.ignore(&["description"]);
        section.warn_about_unread_keys();
        Ok(server)
    }
}

/// The outer error reports a value of the wrong type. The inner one reports a value that is missing or unusable, as
/// happens when a variable is unset.
fn read_transport(section: &mut Section) -> Result<Result<McpTransport>> {
    let kind = non_blank(section, "type")?;
    let program = non_blank(section, "command")?;
    let url = non_blank(section, "url")?;
    let args = section.texts("args")?.unwrap_or_default();
    let env = section.secrets("env")?;
    let cwd = non_blank(section, "cwd")?.map(PathBuf::from);
    let headers = section.secrets("headers")?;
    let oauth = section.optional("oauth", McpOauth::read)?.flatten();
    let kind = kind
        .as_deref()
        .unwrap_or(implied_type(program.is_some(), url.is_some()));
    let endpoint = || {
        Ok(McpEndpoint {
            url: required_url(section, "url", url)?,
            headers,
            oauth: oauth.transpose()?,
        })
    };
    Ok(match kind {
        "stdio" => {
            let program = program.ok_or_else(|| section.missing("command"));
            program.map(|program| {
                McpTransport::Stdio(McpCommand {
                    program,
                    args,
                    env,
                    cwd,
                })
            })
        }
        "http" => endpoint().map(McpTransport::Http),
        "sse" => endpoint().map(McpTransport::Sse),
        _ => Err(section.error("type", "expected stdio, http or sse")),
    })
}

/// Infers the `type` of an entry that omits it.
pub(crate) fn implied_type(has_command: bool, has_url: bool) -> &'static str {
    if has_url && !has_command { "http" } else { "stdio" }
}

impl McpOauth {
    /// Returns `None` if OAuth is disabled. The outer and inner errors mean the same as in [`read_transport`].
    fn read(section: &mut Section) -> Result<Option<Result<Box<Self>>>> {
        let mut form = section.secrets("extra_token_params")?;
        for name in [
            "grant_type",
            "client_id",
            "client_secret",
            "refresh_token",
            "scope",
            "audience",
        ] {
            form.extend(non_blank(section, name)?.map(|value| (name.to_owned(), Secret::new(value))));
        }
        form.entry("grant_type".to_owned())
            .or_insert_with(|| Secret::new("client_credentials"));
        let mut text_or = |name, default: &str| Result::Ok(non_blank(section, name)?.unwrap_or_else(|| default.into()));
        let token_field = text_or("token_field", "access_token")?;
        let token_type_field = text_or("token_type_field", "token_type")?;
        let expires_in_field = text_or("expires_in_field", "expires_in")?;
        let default_token_type = text_or("default_token_type", "Bearer")?;
        let uses_basic_auth = match non_blank(section, "token_endpoint_auth_method")?.as_deref() {
            None | Some("client_secret_post") => false,
            Some("client_secret_basic") => true,
            Some(_) => {
                return Err(section.error(
                    "token_endpoint_auth_method",
                    "expected client_secret_post or client_secret_basic",
                ));
            }
        };
        let skew = section
            .integer("refresh_skew_seconds", 0..)?
            .unwrap_or(REFRESH_SKEW_SECONDS);
        let enabled = section.flag("enabled")?.unwrap_or(true);
        let token_url = non_blank(section, "token_url")?;
        if !enabled {
            return Ok(None);
        }
        let token_url = check_grant(section, &form).and_then(|()| required_url(section, "token_url", token_url));
        Ok(Some(token_url.map(|token_url| {
            Box::new(Self {
                token_url,
                refresh_skew: Duration::from_secs(skew),
                form,
                uses_basic_auth,
                token_field,
                token_type_field,
                expires_in_field,
                default_token_type,
            })
        })))
    }
}

/// Checks that the grant type is supported, and that `form` has the field that this grant type needs.
fn check_grant(section: &Section, form: &BTreeMap<String, Secret>) -> Result<()> {
    let required_field = match form["grant_type"].expose() {
        "client_credentials" => "client_id",
        "refresh_token" => "refresh_token",
        _ => return Err(section.error("grant_type", "expected client_credentials or refresh_token")),
    };
    if !form.contains_key(required_field) {
        return Err(section.missing(required_field));
    }
    Ok(())
}

fn non_blank<'a>(section: &mut Section<'a>, name: &'a str) -> Result<Option<String>> {
    Ok(section.text(name)?.filter(|text| !text.trim().is_empty()))
}

fn required_url(section: &Section, name: &str, text: Option<String>) -> Result<Url> {
    web_url(&text.ok_or_else(|| section.missing(name))?).map_err(|message| section.error(name, message))
}
