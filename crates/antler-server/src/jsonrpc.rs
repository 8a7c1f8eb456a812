//! JSON-RPC 2.0, which MCP and A2A use. Errors are sent with HTTP status 200, like results.

use std::fmt::Display;

use antler_runtime::RuntimeError;
use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::error::ApiError;
use crate::extract::{RawBody, parse_object};

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;

pub(crate) type RpcResult<T = Value> = Result<T, RpcError>;

#[derive(Deserialize, ToSchema)]
pub(crate) struct RpcCall {
    /// A string or a number. A call without one is a notification, which is accepted and has no effect.
    #[serde(default)]
    pub(crate) id: Value,
    pub(crate) method: String,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub(crate) params: serde_json::Map<String, Value>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct RpcReply {
    jsonrpc: &'static str,
    id: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<RpcError>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct RpcError {
    pub(crate) code: i32,
    pub(crate) message: String,
}

/// Notifications get 202 here, and never reach the handler.
impl<S: Sync> FromRequest<S> for RpcCall {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        let reject =
            |id, code, error: ApiError| RpcReply::new(id, Err(RpcError::new(code, error.detail()))).into_response();
        let RawBody(json) = RawBody::from_request(request, state)
            .await
            .map_err(|error| reject(Value::Null, PARSE_ERROR, error))?;
        let id = json["id"].clone();
        let call: Self = parse_object(json).map_err(|error| reject(id, INVALID_REQUEST, error))?;
        if call.id.is_null() {
            Err(StatusCode::ACCEPTED.into_response())
        } else {
            Ok(call)
        }
    }
}

impl RpcCall {
    pub(crate) fn params<T: DeserializeOwned>(&self) -> RpcResult<T> {
        parse_object(json!(self.params)).map_err(|error| RpcError::invalid(error.detail()))
    }

    pub(crate) fn reply(&self, result: RpcResult) -> RpcReply {
        RpcReply::new(self.id.clone(), result)
    }

    pub(crate) fn unknown_method(&self) -> RpcError {
        RpcError::new(METHOD_NOT_FOUND, format!("There is no method `{}`", self.method))
    }
}

impl RpcReply {
    fn new(id: Value, result: RpcResult) -> Self {
        let (result, error) = match result {
            Ok(result) => (Some(result), None),
            Err(error) => (None, Some(error)),
        };
        Self {
            jsonrpc: "2.0",
            id,
            result,
            error,
        }
    }
}

impl IntoResponse for RpcReply {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}

impl RpcError {
    pub(crate) fn new(code: i32, message: impl Display) -> Self {
        Self {
            code,
            message: message.to_string(),
        }
    }

    /// `message` should start with the parameter's name.
    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(INVALID_PARAMS, message)
    }
}

impl From<RuntimeError> for RpcError {
    fn from(error: RuntimeError) -> Self {
        if error.is_client_error() {
            return Self::invalid(error);
        }
        let message = error.into_client_message();
        tracing::error!("a JSON-RPC call failed: {message}");
        Self::new(INTERNAL_ERROR, message)
    }
}
