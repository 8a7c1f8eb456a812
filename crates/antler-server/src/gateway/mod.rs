//! DeerFlow's gateway: the `/api/...` routes that its frontend uses beside the LangGraph API, a file per resource.

mod agents;
mod artifacts;
mod background_commands;
mod byte_range;
mod channels;
mod errors;
mod features;
mod health;
mod mcp;
mod memory;
mod messages;
mod models;
mod outline;
mod skills;
mod suggestions;
mod token_usage;
mod uploads;
pub(crate) mod usage;
mod user_profile;

use axum::Router;

use crate::App;

pub(crate) fn routes() -> Router<App> {
    Router::new()
        .merge(agents::routes())
        .merge(background_commands::routes())
        .merge(channels::routes())
        .merge(features::routes())
        .merge(health::routes())
        .merge(mcp::routes())
        .merge(memory::routes())
        .merge(messages::routes())
        .merge(models::routes())
        .merge(outline::routes())
        .merge(skills::routes())
        .merge(suggestions::routes())
        .merge(token_usage::routes())
        .merge(usage::routes().into_router())
        .merge(user_profile::routes())
        .merge(uploads::routes())
        .merge(artifacts::routes())
}
