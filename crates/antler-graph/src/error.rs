//! Failures that end a run.

use antler_model::ModelError;
use antler_protocol::RunError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GraphError {
    /// A model call failed. This is a separate variant so that middleware can decide how to recover.
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("{}", .0.message)]
    Other(#[from] RunError),
}

impl GraphError {
    /// `kind` is what clients see as the run's `error`, such as `ValueError`.
    pub fn new(kind: &str, message: impl ToString) -> Self {
        Self::Other(RunError::new(kind, message))
    }
}

impl From<GraphError> for RunError {
    fn from(error: GraphError) -> Self {
        match error {
            GraphError::Model(error) => Self::new(error.kind(), error),
            GraphError::Other(error) => error,
        }
    }
}
