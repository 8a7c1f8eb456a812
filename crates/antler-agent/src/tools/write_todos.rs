//! `write_todos`: replaces the to-do list.

use std::sync::{Arc, LazyLock};

use antler_graph::{Context, Recovery, Tool, ToolError, ToolOutput, parse_args, tool_spec};
use antler_model::ToolSpec;
use antler_protocol::{State, ToolCall};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::lenient;
use crate::state::{TODOS, Todo};
use crate::tool_names::WRITE_TODOS;

const DESCRIPTION: &str = "Replace your to-do list. Send all of it, finished items included, at most once in a reply.";

pub(crate) struct WriteTodos;

#[derive(Deserialize, JsonSchema)]
struct Args {
    #[serde(deserialize_with = "lenient::list")]
    todos: Vec<Todo>,
}

#[async_trait]
impl Tool for WriteTodos {
    fn spec(&self) -> &Arc<ToolSpec> {
        static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| tool_spec::<Args>(WRITE_TODOS, DESCRIPTION));
        &SPEC
    }

    fn recovery(&self) -> Recovery {
        Recovery::Repeat
    }

    async fn call(&self, call: &ToolCall, _: &State, _: &Context) -> Result<ToolOutput, ToolError> {
        let Args { todos } = parse_args(call)?;
        Ok(ToolOutput::text("The list is updated.").writing(TODOS.write(&todos)))
    }
}
