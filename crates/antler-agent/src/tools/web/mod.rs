//! `web_search`, `web_fetch` and `image_search`. Each looks the same to the model, whichever vendor is behind it.

mod api;
mod brave;
mod built_in;
mod duckduckgo;
mod error;
mod fetch;
mod firecrawl;
mod images;
mod jina;
mod reply;
mod search;
mod searxng;
mod tavily;

use std::sync::Arc;

use antler_config::{ToolConfig, WebTool};
use antler_graph::Tool;
use antler_net::Clients;
use antler_sandbox::Sandbox;

use self::api::Api;
pub(crate) use self::search::count_search_results;
use crate::user_converter::UserConverter;

/// The HTTP clients and the page cache, which the web tools of all runs share.
pub(crate) struct Web {
    /// The clients for the vendors' APIs.
    vendors: Clients,
    /// The clients for fetching pages, which connect only to public addresses.
    public_pages: Clients,
    /// The clients for fetching pages that may be at private addresses.
    unrestricted_pages: Clients,
    page_cache: fetch::PageCache,
}

impl Web {
    pub(crate) fn new() -> Self {
        Self {
            vendors: Clients::default(),
            public_pages: Clients::public_only(),
            unrestricted_pages: Clients::unrestricted(),
            page_cache: fetch::PageCache::new(),
        }
    }
}

/// Builds the web tool for an entry of `tools`. Returns `None` for any other tool.
pub(crate) fn configured_tool(
    tool: &ToolConfig,
    web: &Arc<Web>,
    sandbox: &Sandbox,
    converter: &UserConverter,
) -> Option<Arc<dyn Tool>> {
    let api = Api {
        config: tool.web.clone()?,
        web: web.clone(),
    };
    let max_results = tool.max_results;
    Some(match api.config.tool {
        WebTool::Search(vendor) => Arc::new(search::Search {
            vendor,
            api,
            max_results,
        }),
        WebTool::Fetch(vendor) => Arc::new(fetch::Fetch {
            vendor,
            api,
            sandbox: sandbox.clone(),
            converter: converter.clone(),
        }),
        WebTool::ImageSearch(vendor) => Arc::new(images::ImageSearch {
            vendor,
            api,
            max_results,
        }),
    })
}
