//! Assistants as they are offered to other agents, over MCP and A2A.

use antler_protocol::{Assistant, AssistantFilter, AssistantSort, Limit, Page, SortOrder};
use antler_runtime::AssistantQuery;

/// The built-in assistants come first.
pub(super) fn oldest_first() -> AssistantQuery {
    AssistantQuery {
        filter: AssistantFilter::default(),
        sort: AssistantSort::CreatedAt,
        order: SortOrder::Asc,
        page: Page { limit: Limit::MAX, offset: 0 },
    }
}

/// What other agents are told of an assistant.
pub(super) fn description_of(assistant: &Assistant) -> String {
    let plain = || format!("Give the agent `{}` a task in a message, and get its answer.", assistant.name);
    assistant.description.clone().unwrap_or_else(plain)
}
