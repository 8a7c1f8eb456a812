//! Tells clients where the thread's folders are, as the agent sees them.

use antler_graph::{Context, GraphError, Middleware};
use antler_protocol::{State, Update};
use antler_sandbox::{OUTPUTS, UPLOADS, WORKSPACE};
use async_trait::async_trait;

use crate::state::{THREAD_DATA, ThreadFolders};

pub(crate) struct ThreadData;

#[async_trait]
impl Middleware for ThreadData {
    fn name(&self) -> &'static str {
        "ThreadDataMiddleware"
    }

    async fn before_agent(&self, _: &State, _: &Context) -> Result<Update, GraphError> {
        Ok(THREAD_DATA.write(&ThreadFolders {
            workspace_path: Some(WORKSPACE.to_owned()),
            uploads_path: Some(UPLOADS.to_owned()),
            outputs_path: Some(OUTPUTS.to_owned()),
        }))
    }
}
