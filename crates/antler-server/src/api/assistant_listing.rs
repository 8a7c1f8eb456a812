//! How assistants are listed and described to other agents, over MCP and A2A.

use antler_protocol::{Assistant, AssistantFilter, AssistantSort, Limit, Page, SortOrder};
use antler_runtime::AssistantQuery;

/// A query for assistants, oldest first, which puts the built-in ones first.
pub(super) fn oldest_first(limit: Limit) -> AssistantQuery {
    AssistantQuery {
        filter: AssistantFilter::default(),
        sort: AssistantSort::CreatedAt,
        order: SortOrder::Asc,
        page: Page { limit, offset: 0 },
    }
}

/// The assistant's description, or a generic one if it has none.
pub(super) fn description_of(assistant: &Assistant) -> String {
    let generic = || {
        format!(
            "Give the agent `{}` a task in a message, and get its answer.",
            assistant.name
        )
    };
    assistant.description.clone().unwrap_or_else(generic)
}
