//! The client and its turns.

use std::path::PathBuf;
use std::sync::Arc;

use antler::{Error, Request};
use antler_telemetry::{EscapedFields, QUIET_LOG, log_filter};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};
use serde_json::{Map, Value};

use crate::executor::Executor;
use crate::tool::{PythonTool, ToolDefinition};
use crate::{Command, builder};

type JsonResult<'py> = PyResult<Bound<'py, PyAny>>;

#[pyclass(frozen)]
pub(crate) struct Client {
    client: antler::Client,
    executor: Arc<Executor>,
}

#[pymethods]
impl Client {
    #[new]
    fn new(
        py: Python<'_>,
        config: Option<PathBuf>,
        tools: Vec<ToolDefinition>,
        command: Option<Command>,
    ) -> PyResult<Self> {
        let filter = log_filter(QUIET_LOG);
        // The subscriber is global, so this fails harmlessly for every client after the first.
        let _ = tracing_subscriber::fmt()
            .fmt_fields(EscapedFields)
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            .with_ansi(false)
            .try_init();
        let mut builder = builder(command);
        if let Some(path) = config {
            builder = builder.config_path(path);
        }
        for definition in tools {
            builder = builder.tool(Arc::new(PythonTool::new(definition)?));
        }
        let executor = Arc::new(Executor::new()?);
        Ok(Self {
            client: executor.wait(py, builder.client())?,
            executor,
        })
    }

    fn send(&self, message: String, thread: Option<String>, options: &Bound<'_, PyAny>) -> PyResult<Turn> {
        let mut request = Request::new(message);
        if let Some(thread) = thread {
            request = request.thread(thread);
        }
        self.start(request, options)
    }

    fn resume(&self, thread: String, answer: &Bound<'_, PyAny>, options: &Bound<'_, PyAny>) -> PyResult<Turn> {
        self.start(Request::resume(thread, depythonize(answer)?), options)
    }

    fn steer(&self, py: Python<'_>, thread: String, message: String) -> PyResult<bool> {
        let request = Request::new(message).thread(thread);
        self.executor.wait(py, self.client.steer(request))
    }

    fn list_models<'py>(&self, py: Python<'py>) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.list_models())
    }

    fn get_model<'py>(&self, py: Python<'py>, name: String) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.get_model(&name))
    }

    fn list_skills<'py>(&self, py: Python<'py>, enabled_only: bool) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.list_skills(enabled_only))
    }

    fn get_skill<'py>(&self, py: Python<'py>, name: String) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.get_skill(&name))
    }

    fn update_skill<'py>(&self, py: Python<'py>, name: String, enabled: bool) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.update_skill(&name, enabled))
    }

    fn install_skill<'py>(&self, py: Python<'py>, path: PathBuf) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.install_skill(path))
    }

    fn get_mcp_config<'py>(&self, py: Python<'py>) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.get_mcp_config())
    }

    fn update_mcp_config<'py>(&self, mcp_servers: &Bound<'py, PyAny>) -> JsonResult<'py> {
        self.wait_for_json(
            mcp_servers.py(),
            self.client.update_mcp_config(depythonize(mcp_servers)?),
        )
    }

    fn get_memory<'py>(&self, py: Python<'py>) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.get_memory())
    }

    fn get_memory_config<'py>(&self, py: Python<'py>) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.get_memory_config())
    }

    fn get_memory_status<'py>(&self, py: Python<'py>) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.get_memory_status())
    }

    fn upload_files<'py>(&self, py: Python<'py>, thread: String, paths: Vec<PathBuf>) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.upload_files(&thread, &paths))
    }

    fn list_uploads<'py>(&self, py: Python<'py>, thread: String) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.list_uploads(&thread))
    }

    fn delete_upload<'py>(&self, py: Python<'py>, thread: String, filename: String) -> JsonResult<'py> {
        self.wait_for_json(py, self.client.delete_upload(&thread, &filename))
    }

    fn get_artifact(&self, py: Python<'_>, thread: String, path: String) -> PyResult<(Vec<u8>, String)> {
        self.executor.wait(py, self.client.get_artifact(&thread, &path))
    }

    /// Closes the client. Does nothing in a forked child, because the parent process owns the client.
    fn close(&self, py: Python<'_>) {
        if let Some(runtime) = self.executor.runtime() {
            py.detach(|| runtime.block_on(self.client.close()));
        }
    }
}

impl Client {
    fn start(&self, mut request: Request, options: &Bound<'_, PyAny>) -> PyResult<Turn> {
        for (name, value) in depythonize::<Map<String, Value>>(options)? {
            request = match name.as_str() {
                "recursion_limit" => {
                    let Some(limit) = value.as_u64() else {
                        let message = format!("recursion_limit: {value} is not a positive integer");
                        return Err(PyValueError::new_err(message));
                    };
                    request.recursion_limit(limit)
                }
                _ => request.option(name, value),
            };
        }
        let turn = self.executor.wait(options.py(), self.client.stream(request))?;
        Ok(Turn {
            turn,
            executor: self.executor.clone(),
        })
    }

    fn wait_for_json<'py, T: Into<Value> + Send>(
        &self,
        py: Python<'py>,
        work: impl Future<Output = Result<T, Error>> + Send,
    ) -> JsonResult<'py> {
        Ok(pythonize(py, &self.executor.wait(py, work)?.into())?)
    }
}

#[pyclass]
pub(crate) struct Turn {
    turn: antler::Turn,
    executor: Arc<Executor>,
}

#[pymethods]
impl Turn {
    fn next<'py>(&mut self, py: Python<'py>) -> JsonResult<'py> {
        Ok(pythonize(py, &self.executor.wait(py, self.turn.next())?)?)
    }

    fn answer(&mut self, py: Python<'_>) -> PyResult<String> {
        self.executor.wait(py, self.turn.answer())
    }

    fn cancel(&mut self, py: Python<'_>) -> PyResult<()> {
        self.executor.wait(py, self.turn.cancel())
    }
}
