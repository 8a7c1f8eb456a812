//! The LangGraph Agent Server API, with one file per resource.

mod a2a;
mod assistant_listing;
mod assistants;
mod commands;
mod crons;
mod docs;
mod extraction;
mod graphs;
mod mcp;
mod metrics;
pub(crate) mod routes;
mod run_starts;
mod runs;
mod state;
mod store;
mod system;
mod thread_search;
mod thread_stream;
mod threads;

pub(crate) use routes::Routes;

pub(crate) fn routes() -> Routes {
    Routes::default()
        .merge(system::routes())
        .merge(docs::routes())
        .merge(metrics::routes())
        .merge(mcp::routes())
        .merge(a2a::routes())
        .merge(assistants::routes())
        .merge(graphs::routes())
        .merge(threads::routes())
        .merge(thread_search::routes())
        .merge(state::routes())
        .merge(run_starts::routes())
        .merge(runs::routes())
        .merge(crons::routes())
        .merge(store::routes())
        .merge(thread_stream::routes())
        .merge(commands::routes())
}
