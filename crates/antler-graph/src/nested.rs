//! A graph that runs inside a tool call: a subagent.
//!
//! Its steps go to the run's journal rather than to the thread's history. After a crash, the graph replays the
//! journaled steps and continues after the last one. The journal entries are deleted once the parent graph's step,
//! which made the tool call, has completed.

use antler_protocol::{State, ToolCall, Update};

use crate::{Context, END, Event, Graph, GraphError, Next, START, Step, TaskInfo, Write};

pub struct NestedGraph<'a> {
    graph: &'a dyn Graph,
    context: Context,
    namespace: String,
    state: State,
    steps: usize,
    next: Option<String>,
}

/// One step of a nested graph.
#[derive(Debug)]
pub struct NestedStep {
    pub update: Update,
    /// Whether the step was read from the journal, because an earlier attempt already ran and reported it.
    pub replayed: bool,
}

impl TaskInfo {
    /// Returns the namespace for events from inside this task's tool call `call_id`.
    pub fn namespace_of_call(&self, call_id: &str) -> String {
        let separator = if self.namespace.is_empty() { "" } else { "|" };
        // The id is sanitised because it comes from the provider, and becomes part of an event's name.
        let call_id = call_id.replace(|c: char| c == '|' || c.is_control(), "_");
        format!("{}{separator}{}:{call_id}", self.namespace, self.node)
    }
}

impl<'a> NestedGraph<'a> {
    /// Prepares `graph` to run on `input`, on behalf of `call`. The tool's recovery must be
    /// [`Resume`](crate::Recovery::Resume).
    pub fn new(graph: &'a dyn Graph, input: &Update, call: &ToolCall, context: &Context) -> Self {
        let namespace = context.task().namespace_of_call(&call.id);
        let state = State::default().with(input);
        Self {
            graph,
            context: context.clone(),
            namespace,
            state,
            steps: 0,
            next: Some(START.to_owned()),
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// The node that [`Self::advance`] would run.
    pub fn next_node(&self) -> Option<&str> {
        self.next.as_deref()
    }

    /// Takes one step, or returns `None` if the graph has finished.
    pub async fn advance(&mut self) -> Result<Option<NestedStep>, GraphError> {
        let Some(node) = self.next.take() else { return Ok(None) };
        let context = self
            .context
            .for_nested_step(self.namespace.clone(), node.clone(), self.steps);
        let journaled = context.read_journal::<Step>()?;
        let replayed = journaled.is_some();
        let step = match journaled {
            Some(step) => step,
            None => self.run(&node, &context).await?,
        };
        self.next = match &step.next {
            Next::Node(next) => Some(next.clone()),
            Next::End if node == END => None,
            // `END` runs as one more step, which calls `Graph::finish`.
            Next::End => Some(END.to_owned()),
            Next::Interrupt(_) => {
                return Err(GraphError::new(
                    "GraphInterrupt",
                    "a subagent cannot pause for an answer",
                ));
            }
            // The step that made this call is cancelled too, and is about to drop this future.
            Next::Cancelled => std::future::pending().await,
        };
        let update = Write::merge(&step.writes);
        self.state = self.state.with(&update);
        self.steps += 1;
        if !replayed {
            context.write_journal(&step);
            context.emit(Event::NestedStep {
                writes: &step.writes,
                state: &self.state,
            });
        }
        Ok(Some(NestedStep { update, replayed }))
    }

    async fn run(&self, node: &str, context: &Context) -> Result<Step, GraphError> {
        match node {
            START => self.graph.begin(&self.state, context).await,
            END => Ok(Step {
                writes: self.graph.finish(&self.state, context).await?,
                next: Next::End,
            }),
            _ => self.graph.step(node, &self.state, context).await,
        }
    }
}
