//! DeerFlow's gateway: the `/api/...` routes that its frontend uses in addition to the LangGraph API, with one file per
//! resource.

mod agents;
mod artifacts;
mod background_commands;
mod browsing;
mod byte_range;
mod channels;
mod chat;
mod composer;
mod errors;
mod export;
mod features;
mod health;
mod integrations;
mod mcp;
mod memory;
mod models;
mod outline;
mod previews;
mod quotas;
mod scheduled_tasks;
mod skills;
mod spans;
mod token_usage;
mod uploads;
mod usage;
mod user_profile;

pub(crate) use self::artifacts::{VERSION_HEADER, content_type, stream as stream_file};
use crate::api::Routes;

pub(crate) fn routes() -> Routes {
    Routes::default()
        .merge(agents::routes())
        .merge(artifacts::routes())
        .merge(background_commands::routes())
        .merge(browsing::routes())
        .merge(channels::routes())
        .merge(chat::routes())
        .merge(composer::routes())
        .merge(export::routes())
        .merge(features::routes())
        .merge(health::routes())
        .merge(integrations::routes())
        .merge(mcp::routes())
        .merge(memory::routes())
        .merge(models::routes())
        .merge(outline::routes())
        .merge(previews::routes())
        .merge(quotas::routes())
        .merge(scheduled_tasks::routes())
        .merge(skills::routes())
        .merge(spans::routes())
        .merge(token_usage::routes())
        .merge(usage::routes())
        .merge(uploads::routes())
        .merge(user_profile::routes())
}
