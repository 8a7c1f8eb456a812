//! Builds the OpenAPI document from what each route declares, and adds what all routes have in common.

use antler_protocol::json;
use axum::http::StatusCode;
use serde_json::{Value, json};
use utoipa::PartialSchema;

use crate::api::Routes;
use crate::error::ApiError;

const ERRORS: [(&str, &str); 2] = [
    (
        "4XX",
        "Refused: 401 without a valid key, 404 for an unknown object, 409 for a conflict, 422 for a malformed request",
    ),
    (
        "5XX",
        "Failed: 503 if the database does not answer or the server is shutting down",
    ),
];

pub(super) fn build(routes: Routes) -> Value {
    let mut document = json::to_value(&routes.into_openapi());
    document["info"] = json!({
        "title": "Antler",
        "description": "The LangGraph Agent Server API, each route of which is also served under `/api/langgraph`, \
            and DeerFlow's gateway, whose routes start with `/api/`.",
        "version": env!("CARGO_PKG_VERSION"),
    });
    document["components"]["schemas"]["ApiError"] = json::to_value(&ApiError::schema());
    document["components"]["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer"}});
    // The empty object makes the key optional, because a server may have authentication off.
    document["security"] = json!([{}, {"key": []}]);
    // OpenAPI has no syntax for axum's wildcard path parameter, `{*name}`, so it is written as `{name}`.
    let paths = entries(&mut document["paths"]).map(|(template, item)| (template.replace("{*", "{"), item.take()));
    document["paths"] = paths.collect();
    for (template, operations) in entries(&mut document["paths"]) {
        for (_, operation) in entries(operations) {
            add_path_parameters(operation, template);
            complete_responses(&mut operation["responses"]);
        }
    }
    document
}

fn entries(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

/// A parameter that ends in `_id` is a UUID, unless its route describes it otherwise.
fn add_path_parameters(operation: &mut Value, template: &str) {
    let declared = operation["parameters"].as_array().cloned().unwrap_or_default();
    let (in_path, others): (Vec<_>, _) = declared.into_iter().partition(|parameter| parameter["in"] == "path");
    let names = template
        .split('/')
        .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let parameters = names.map(|name| {
        let described = in_path
            .iter()
            .find(|parameter| parameter["name"] == name && parameter["description"].is_string());
        described.cloned().unwrap_or_else(|| {
            let schema = if name.ends_with("_id") {
                json!({"type": "string", "format": "uuid"})
            } else {
                json!({"type": "string"})
            };
            json!({"name": name, "in": "path", "required": true, "schema": schema})
        })
    });
    operation["parameters"] = parameters.chain(others).collect();
}

fn complete_responses(responses: &mut Value) {
    for (status, response) in entries(responses) {
        if response["description"].as_str().is_none_or(str::is_empty) {
            let reason = status
                .parse::<StatusCode>()
                .ok()
                .and_then(|status| status.canonical_reason());
            response["description"] = reason.unwrap_or_default().into();
        }
    }
    for (statuses, description) in ERRORS {
        let content = json!({"application/json": {"schema": {"$ref": "#/components/schemas/ApiError"}}});
        responses[statuses] = json!({"description": description, "content": content});
    }
}
