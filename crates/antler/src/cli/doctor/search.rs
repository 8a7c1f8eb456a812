//! Tries one search with each configured `web_search` tool.

use antler_agent::Services;
use antler_config::{AppConfig, SearchVendor, WebTool, WebToolConfig};
use futures::future::join_all;

use super::{Finding, Health};

/// Every search engine has results for this query.
const QUERY: &str = "wikipedia";
const FIX_SEARCH_TOOL: &str = "Check the vendor's key and quota, the tool's `base_url` if it has one, and the network.";

pub(super) async fn check(services: &Services, config: &AppConfig) -> Vec<Finding> {
    let searches = config.tools.iter().filter_map(|tool| {
        let web = tool.web.as_ref()?;
        let WebTool::Search(vendor) = web.tool else { return None };
        Some(try_search(services, web, vendor))
    });
    join_all(searches).await
}

async fn try_search(services: &Services, config: &WebToolConfig, vendor: SearchVendor) -> Finding {
    let subject = format!("search with {}", vendor.name());
    let problem = match services.count_search_results(config, vendor, QUERY).await {
        Ok(0) => format!("it found nothing for \"{QUERY}\""),
        Ok(count) => return Finding::new(subject, format!("it gave {count} result(s)"), Health::Ok),
        Err(error) => error,
    };
    // Only DuckDuckGo, which needs no key, has advice on switching vendors. It is a default that the user may not need,
    // so its failure is only a warning.
    let health = match config.tool.vendor_switch_advice() {
        Some(advice) => Health::Warning(advice.into()),
        None => Health::Failed(FIX_SEARCH_TOOL.into()),
    };
    Finding::new(subject, problem, health)
}
