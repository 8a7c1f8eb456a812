//! Blocks on a future for Python: it releases the GIL, responds to Ctrl-C, and turns errors into exceptions.

use std::pin::pin;
use std::time::Duration;

use antler::{Error, ErrorKind};
use pyo3::exceptions::{PyFileNotFoundError, PyPermissionError, PyValueError};
use pyo3::import_exception;
use pyo3::prelude::*;
use tokio::runtime::Runtime;

/// How often to check for signals. While native code runs, Python calls signal handlers only from `check_signals`.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
const WORKER_THREADS: usize = 2;

import_exception!(antler._errors, AntlerError);
import_exception!(antler._errors, ApprovalRequired);
import_exception!(antler._errors, RunCancelled);
import_exception!(antler._errors, RunError);

pub(crate) struct Executor {
    /// This is `None` only during `drop`.
    runtime: Option<Runtime>,
    process_id: u32,
}

impl Executor {
    pub(crate) fn new() -> PyResult<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(WORKER_THREADS)
            .enable_all()
            .build()?;
        Ok(Self {
            runtime: Some(runtime),
            process_id: std::process::id(),
        })
    }

    /// Returns `None` in a forked child, which does not inherit the runtime's threads.
    pub(crate) fn runtime(&self) -> Option<&Runtime> {
        if self.process_id == std::process::id() {
            self.runtime.as_ref()
        } else {
            None
        }
    }

    /// Blocks until `work` completes. If a signal handler raises an exception, `work` is dropped.
    pub(crate) fn wait<T: Send>(
        &self,
        py: Python<'_>,
        work: impl Future<Output = Result<T, Error>> + Send,
    ) -> PyResult<T> {
        let forked = || AntlerError::new_err("a client does not survive fork(); make a new one in this process");
        let runtime = self.runtime().ok_or_else(forked)?;
        let mut work = pin!(work);
        loop {
            let polled =
                py.detach(|| runtime.block_on(async { tokio::time::timeout(SIGNAL_INTERVAL, &mut work).await }));
            if let Ok(outcome) = polled {
                return outcome.map_err(to_exception);
            }
            py.check_signals()?;
        }
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        let is_same_process = self.runtime().is_some();
        match self.runtime.take() {
            // Waiting for the workers could deadlock: this thread holds the GIL, which a tool's thread may need.
            Some(runtime) if is_same_process => runtime.shutdown_background(),
            // In a forked child, the runtime's threads do not exist and cannot be shut down.
            inherited => std::mem::forget(inherited),
        }
    }
}

fn to_exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Invalid => PyValueError::new_err(message),
        ErrorKind::NotFound => PyFileNotFoundError::new_err(message),
        ErrorKind::PermissionDenied => PyPermissionError::new_err(message),
        ErrorKind::Run => RunError::new_err(message),
        ErrorKind::Cancelled => RunCancelled::new_err(message),
        ErrorKind::ApprovalRequired => ApprovalRequired::new_err(message),
        _ => AntlerError::new_err(message),
    }
}
