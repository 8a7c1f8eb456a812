//! A Python function as a tool.
//!
//! The function runs on a Python daemon thread rather than a Rust thread, because a Rust thread that is running Python
//! code crashes if the interpreter exits.

use std::sync::Arc;

use antler::agent::{Context, State, Tool, ToolCall, ToolError, ToolOutput, ToolSpec, async_trait};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::pythonize;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

/// The attributes of an `antler._tools.Tool`.
#[derive(FromPyObject)]
pub(crate) struct ToolDefinition {
    name: String,
    description: String,
    /// The schema of the arguments, as JSON text.
    schema: String,
    /// The method that starts a call on a new Python thread. It takes the arguments and a [`Reply`].
    start: Py<PyAny>,
}

/// The channel through which Python returns the result of one call.
#[pyclass]
pub(crate) struct Reply(Option<oneshot::Sender<ToolOutput>>);

#[pymethods]
impl Reply {
    fn send(&mut self, text: String, failed: bool) {
        let output = if failed {
            ToolOutput::error(text)
        } else {
            ToolOutput::text(text)
        };
        if let Some(sender) = self.0.take() {
            // The receiver is gone if the run was cancelled.
            let _ = sender.send(output);
        }
    }
}

pub(crate) struct PythonTool {
    spec: Arc<ToolSpec>,
    start: Arc<Py<PyAny>>,
}

impl PythonTool {
    pub(crate) fn new(
        ToolDefinition {
            name,
            description,
            schema,
            start,
        }: ToolDefinition,
    ) -> PyResult<Self> {
        let parameters = RawValue::from_string(schema).map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok(Self {
            spec: Arc::new(ToolSpec {
                name,
                description,
                parameters,
            }),
            start: Arc::new(start),
        })
    }
}

#[async_trait]
impl Tool for PythonTool {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    async fn call(&self, call: &ToolCall, _: &State, _: &Context) -> Result<ToolOutput, ToolError> {
        let start = self.start.clone();
        let args = call.args.clone();
        let (sender, result) = oneshot::channel();
        let starting = tokio::task::spawn_blocking(move || {
            let call_start = |py: Python<'_>| start.call1(py, (pythonize(py, &args)?, Reply(Some(sender)))).map(drop);
            Python::try_attach(|py| call_start(py).map_err(|error| error.to_string()))
        });
        match starting.await.map_err(|error| ToolError::Crashed(error.to_string()))? {
            Some(Ok(())) => {}
            Some(Err(python_error)) => return Err(ToolError::Crashed(python_error)),
            None => return Err(ToolError::Crashed("Python is exiting".into())),
        }
        result
            .await
            .map_err(|_| ToolError::Crashed("it ended without a result".into()))
    }
}
