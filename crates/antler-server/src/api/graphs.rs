//! The structure and schemas of an assistant's graph. These routes also accept a graph's name as the assistant's id.

use antler_protocol::JsonObject;
use antler_runtime::Runtime;
use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::{Flag, Path, Query};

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

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DrawingQuery {
    /// `true` draws subgraphs too, and a number draws them down to that depth.
    #[serde(default)]
    xray: String,
}

/// Get the nodes and edges of an assistant's graph
#[utoipa::path(get, path = "/assistants/{assistant_id}/graph", tag = "Assistants", params(DrawingQuery), responses((status = OK, body = GraphDrawing)))]
async fn get_graph(
    Scoped(runtime): Scoped<Runtime>,
    Path(assistant): Path<String>,
    Query(DrawingQuery { xray }): Query<DrawingQuery>,
) -> Result<Response> {
    let assistant = runtime.assistants().resolve(&assistant).await?;
    if let Some(hosted) = runtime.assistants().hosted(&assistant) {
        let xray = match xray.parse::<u32>() {
            Ok(depth) => Value::from(depth),
            Err(_) => Value::Bool(xray.eq_ignore_ascii_case("true")),
        };
        return Ok(Json(hosted.drawing(xray).await?).into_response());
    }
    let graph_schema = runtime.graph_schema(&assistant.graph_id)?;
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
    Ok(Json(drawing).into_response())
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
async fn get_schemas(Scoped(runtime): Scoped<Runtime>, Path(assistant): Path<String>) -> Result<Response> {
    let assistant = runtime.assistants().resolve(&assistant).await?;
    if let Some(hosted) = runtime.assistants().hosted(&assistant) {
        return Ok(Json(hosted.schemas().await?).into_response());
    }
    let graph_id = assistant.graph_id;
    let graph_schema = runtime.graph_schema(&graph_id)?;
    let state = graph_schema.state.json_schema();
    let options = &graph_schema.options_schema;
    let schemas = GraphSchemas {
        graph_id,
        input_schema: state.clone(),
        output_schema: state.clone(),
        state_schema: state,
        config_schema: options.clone(),
        context_schema: options.clone(),
    };
    Ok(Json(schemas).into_response())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SubgraphQuery {
    /// Also lists the subgraphs of subgraphs.
    #[serde(default)]
    #[param(value_type = Option<bool>)]
    recurse: Flag,
}

/// List an assistant's subgraphs
///
/// The built-in agent has none: a subagent is a tool, not a node.
#[utoipa::path(get, path = "/assistants/{assistant_id}/subgraphs", tag = "Assistants", params(SubgraphQuery), responses((status = OK, body = Object)))]
async fn get_subgraphs(
    Scoped(runtime): Scoped<Runtime>,
    Path(assistant): Path<String>,
    Query(query): Query<SubgraphQuery>,
) -> Result<Response> {
    subgraphs(&runtime, &assistant, None, query).await
}

/// List an assistant's subgraphs within a namespace
#[utoipa::path(
    get, path = "/assistants/{assistant_id}/subgraphs/{namespace}", tag = "Assistants", params(SubgraphQuery),
    responses((status = OK, body = Object)),
)]
async fn get_subgraphs_within(
    Scoped(runtime): Scoped<Runtime>,
    Path((assistant, namespace)): Path<(String, String)>,
    Query(query): Query<SubgraphQuery>,
) -> Result<Response> {
    subgraphs(&runtime, &assistant, Some(namespace), query).await
}

async fn subgraphs(
    runtime: &Runtime,
    assistant: &str,
    namespace: Option<String>,
    query: SubgraphQuery,
) -> Result<Response> {
    let assistant = runtime.assistants().resolve(assistant).await?;
    Ok(match runtime.assistants().hosted(&assistant) {
        Some(hosted) => Json(hosted.subgraphs(namespace, query.recurse.0).await?).into_response(),
        None => Json(JsonObject::new()).into_response(),
    })
}
