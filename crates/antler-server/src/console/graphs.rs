//! `GET /console/graphs`: lists the hosted (Python) graphs, which the console shows as graphs rather than as chats.

use antler_runtime::Runtime;
use axum::Json;
use serde::Serialize;

use crate::auth::Scoped;

#[derive(Serialize)]
pub(super) struct HostedGraphs {
    hosted: Vec<String>,
}

pub(super) async fn list_hosted(Scoped(runtime): Scoped<Runtime>) -> Json<HostedGraphs> {
    let hosted = runtime.hosted_graph_ids().map(str::to_owned).collect();
    Json(HostedGraphs { hosted })
}
