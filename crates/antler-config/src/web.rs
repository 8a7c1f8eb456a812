//! The entries of `tools` that search and read the web.

use std::time::Duration;

use url::{Host, Url};

use crate::address::web_url;
use crate::error::Result;
use crate::section::Section;
use crate::{Environment, Secret};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WebTool {
    Search(SearchVendor),
    Fetch(FetchVendor),
    ImageSearch(ImageVendor),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SearchVendor {
    Brave,
    DuckDuckGo,
    Firecrawl,
    SearXng,
    Tavily,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FetchVendor {
    BuiltIn,
    Firecrawl,
    Jina,
    Tavily,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ImageVendor {
    Brave,
    DuckDuckGo,
}

#[derive(Clone, PartialEq, Eq)]
pub struct WebToolConfig {
    pub tool: WebTool,
    /// Overrides the vendor's default URL.
    pub base_url: Option<Url>,
    pub api_key: Option<Secret>,
    /// The time limit of a whole call. With Jina, it is the time that the page has to load.
    pub timeout: Duration,
    /// Whether the built-in fetcher may reach any address.
    pub allow_private_addresses: bool,
    /// The hosts that the built-in fetcher may reach, whatever their address.
    pub allow_hosts: Vec<Host>,
    /// The HTTP proxy through which the built-in fetcher sends every request.
    pub proxy: Option<Url>,
}

impl SearchVendor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Brave => "Brave",
            Self::DuckDuckGo => "DuckDuckGo",
            Self::Firecrawl => "Firecrawl",
            Self::SearXng => "SearXNG",
            Self::Tavily => "Tavily",
        }
    }
}

impl WebTool {
    /// Returns the web tool that a `use:` string names. The string's package prefix must already be removed.
    pub(crate) fn from_import_path(import_path: &str) -> Option<Self> {
        let (module, function) = import_path.split_once(':')?;
        if module == "antler.web" {
            return (function == "web_fetch_tool").then_some(Self::Fetch(FetchVendor::BuiltIn));
        }
        Some(
            match (function, module.strip_prefix("community.")?.strip_suffix(".tools")?) {
                ("web_search_tool", "brave") => Self::Search(SearchVendor::Brave),
                ("web_search_tool", "ddg_search") => Self::Search(SearchVendor::DuckDuckGo),
                ("web_search_tool", "firecrawl") => Self::Search(SearchVendor::Firecrawl),
                ("web_search_tool", "searxng") => Self::Search(SearchVendor::SearXng),
                ("web_search_tool", "tavily") => Self::Search(SearchVendor::Tavily),
                ("web_fetch_tool", "firecrawl") => Self::Fetch(FetchVendor::Firecrawl),
                ("web_fetch_tool", "jina_ai") => Self::Fetch(FetchVendor::Jina),
                ("web_fetch_tool", "tavily") => Self::Fetch(FetchVendor::Tavily),
                ("image_search_tool", "brave") => Self::ImageSearch(ImageVendor::Brave),
                ("image_search_tool", "image_search") => Self::ImageSearch(ImageVendor::DuckDuckGo),
                _ => return None,
            },
        )
    }

    /// The tool name that the model sees, regardless of the entry's `name`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Search(_) => "web_search",
            Self::Fetch(_) => "web_fetch",
            Self::ImageSearch(_) => "image_search",
        }
    }

    /// For a tool that uses DuckDuckGo, advice on how to switch to a vendor with a key.
    pub fn vendor_switch_advice(self) -> Option<&'static str> {
        match self {
            Self::Search(SearchVendor::DuckDuckGo) => Some(
                "For reliable search, set TAVILY_API_KEY or BRAVE_SEARCH_API_KEY in the environment or .env, and \
                 restart. If config.yaml lists `tools`, also change `ddg_search` there to `tavily` or `brave`.",
            ),
            Self::ImageSearch(ImageVendor::DuckDuckGo) => Some(
                "For reliable image search, set BRAVE_SEARCH_API_KEY in the environment or .env, and restart. If \
                 config.yaml lists `tools`, also change `community.image_search` there to `community.brave`.",
            ),
            _ => None,
        }
    }

    /// The environment variable that supplies the API key when the entry has no `api_key`.
    fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::Search(SearchVendor::Brave) | Self::ImageSearch(ImageVendor::Brave) => Some("BRAVE_SEARCH_API_KEY"),
            Self::Search(SearchVendor::Firecrawl) | Self::Fetch(FetchVendor::Firecrawl) => Some("FIRECRAWL_API_KEY"),
            Self::Search(SearchVendor::Tavily) | Self::Fetch(FetchVendor::Tavily) => Some("TAVILY_API_KEY"),
            Self::Fetch(FetchVendor::Jina) => Some("JINA_API_KEY"),
            _ => None,
        }
    }
}

impl WebToolConfig {
    pub(crate) fn new(tool: WebTool, env: &Environment) -> Self {
        Self {
            tool,
            base_url: None,
            api_key: tool.key_variable().and_then(|name| env.get(name)).map(Secret::new),
            timeout: Duration::from_secs(if tool == WebTool::Fetch(FetchVendor::Jina) {
                10
            } else {
                30
            }),
            allow_private_addresses: false,
            allow_hosts: Vec::new(),
            proxy: None,
        }
    }

    /// Advice for the user if the tool needs an API key and has none. A tool with a `base_url` gets no advice, because
    /// a self-hosted server may need no key.
    pub fn missing_key_advice(&self) -> Option<String> {
        let needs_key = self.base_url.is_none() && self.tool != WebTool::Fetch(FetchVendor::Jina);
        if !needs_key || self.api_key.is_some() {
            return None;
        }
        let variable = self.tool.key_variable()?;
        Some(format!(
            "this tool has no key: set its `api_key` in config.yaml, or {variable}"
        ))
    }

    pub(crate) fn read(tool: WebTool, section: &mut Section, env: &Environment) -> Result<Self> {
        let mut config = Self::new(tool, env);
        config.timeout = section.seconds("timeout")?.unwrap_or(config.timeout);
        if tool == WebTool::Fetch(FetchVendor::BuiltIn) {
            config.allow_private_addresses = section.flag("allow_private_addresses")?.unwrap_or(false);
            config.allow_hosts = read_hosts(section)?;
            config.proxy = read_proxy(section)?;
            return Ok(config);
        }
        let written = section.text("api_key")?;
        let key = written.as_deref().map(str::trim).filter(|key| !key.is_empty());
        config.api_key = key.map(Secret::new).or(config.api_key);
        let base_url = section.text("base_url")?.as_deref().map(web_url).transpose();
        config.base_url = base_url.map_err(|message| section.error("base_url", message))?;
        if let Some(advice) = config.missing_key_advice() {
            section.warn("use", advice);
        }
        Ok(config)
    }
}

fn read_proxy(section: &mut Section) -> Result<Option<Url>> {
    let Some(text) = section.text("proxy")?.filter(|text| !text.trim().is_empty()) else {
        return Ok(None);
    };
    match Url::parse(&text) {
        Ok(url) if url.scheme() == "http" => Ok(Some(url)),
        _ => Err(section.error(
            "proxy",
            "expected an address that starts with http://, such as http://proxy:3128",
        )),
    }
}

fn read_hosts(section: &mut Section) -> Result<Vec<Host>> {
    let hosts = section.texts("allow_hosts")?.unwrap_or_default();
    let invalid = |_| {
        section.error(
            "allow_hosts",
            "expected names or addresses, without a scheme, port or path",
        )
    };
    hosts
        .iter()
        .map(|host| Host::parse(host.trim()).map_err(invalid))
        .collect()
}
