//! The structure and schemas of an assistant's graph. These routes also accept a graph's name as the assistant's id.

use antler_protocol::JsonObject;
use antler_runtime::Runtime;
use axum::Json;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::Path;

pub(super) fn routes() -> Routes {
    routes![get_graph, get_schemas, get_subgraphs, get_subgraphs_within]
}

#[derive(Serialize, ToSchema)]
struct GraphDrawing {
    nodes: Vec<GraphNode>,
    edges: Vec<GraphEdge>,
}

#[derive(Serialize, ToSchema)]
struct GraphNode {
    id: &'static str,
    #[serde(rename = "type")]
    kind: &'static str,
    #[schema(value_type = Object)]
    data: Value,
}

#[derive(Serialize, ToSchema)]
struct GraphEdge {
    source: &'static str,
    target: &'static str,
    conditional: bool,
}

/// Get the nodes and edges of an assistant's graph
#[utoipa::path(get, path = "/assistants/{assistant_id}/graph", tag = "Assistants", responses((status = OK, body = GraphDrawing)))]
async fn get_graph(Scoped(runtime): Scoped<Runtime>, Path(assistant): Path<String>) -> Result<Json<GraphDrawing>> {
    let graph_schema = runtime.graph_schema(&runtime.assistants().resolve(&assistant).await?.graph_id)?;
    let mut drawing = GraphDrawing {
        nodes: Vec::new(),
        edges: Vec::new(),
    };
    for edge in &graph_schema.edges {
        for id in [edge.source, edge.target] {
            if drawing.nodes.iter().all(|node| node.id != id) {
                drawing.nodes.push(GraphNode {
                    id,
                    kind: "runnable",
                    data: json!({"name": id}),
                });
            }
        }
        drawing.edges.push(GraphEdge {
            source: edge.source,
            target: edge.target,
            conditional: edge.conditional,
        });
    }
    Ok(Json(drawing))
}

#[derive(Serialize, ToSchema)]
struct GraphSchemas {
    graph_id: String,
    input_schema: Value,
    output_schema: Value,
    state_schema: Value,
    config_schema: Value,
    context_schema: Value,
}

/// Get the JSON Schemas of an assistant's state and options
#[utoipa::path(get, path = "/assistants/{assistant_id}/schemas", tag = "Assistants", responses((status = OK, body = GraphSchemas)))]
async fn get_schemas(Scoped(runtime): Scoped<Runtime>, Path(assistant): Path<String>) -> Result<Json<GraphSchemas>> {
    let graph_id = runtime.assistants().resolve(&assistant).await?.graph_id;
    let graph_schema = runtime.graph_schema(&graph_id)?;
    let (state, options) = (graph_schema.state.json_schema(), &graph_schema.options_schema);
    Ok(Json(GraphSchemas {
        graph_id,
        input_schema: state.clone(),
        output_schema: state.clone(),
        state_schema: state,
        config_schema: options.clone(),
        context_schema: options.clone(),
    }))
}

/// List an assistant's subgraphs
///
/// There are none: a subagent is a tool, not a node.
#[utoipa::path(get, path = "/assistants/{assistant_id}/subgraphs", tag = "Assistants", responses((status = OK, body = Object)))]
async fn get_subgraphs(Scoped(runtime): Scoped<Runtime>, Path(assistant): Path<String>) -> Result<Json<JsonObject>> {
    runtime.assistants().resolve(&assistant).await?;
    Ok(Json(JsonObject::new()))
}

/// List an assistant's subgraphs within a namespace
#[utoipa::path(
    get, path = "/assistants/{assistant_id}/subgraphs/{namespace}", tag = "Assistants",
    responses((status = OK, body = Object)),
)]
async fn get_subgraphs_within(
    runtime: Scoped<Runtime>,
    Path((assistant, _)): Path<(String, String)>,
) -> Result<Json<JsonObject>> {
    get_subgraphs(runtime, Path(assistant)).await
}
