//! Encodes what happens in a run as the stream events of the requested stream modes.

use std::sync::Arc;

use antler_graph::{Event, TaskInfo, Write};
use antler_protocol::{Checkpoint, JsonObject, Run, Update};
use serde::Serialize;
use serde_json::json;

use super::event::{Payload, Template};
use super::hosted::{HostedEncoder, HostedEvent};
use super::modes::{self, ModeEncoder};
use super::{EventId, EventScope, StateAt, StreamEvent};
use crate::outcome::RunOutcome;

/// The run option that includes subagents' own events in the stream. `stream_subgraphs` cannot be used for this: web
/// apps always send it, and would show a subagent's tokens as the agent's reply.
const STREAM_SUBAGENTS: &str = "stream_subagents";

/// Something that happened in a run. Within one step, the variants occur in the order in which they are listed.
pub(crate) enum RunEvent<'a> {
    /// A worker has claimed the run. This is always the first event of an attempt.
    Claimed {
        attempt: u32,
    },
    /// The graph has been built.
    RunStarted,
    StepStarted {
        task: &'a TaskInfo,
        state: &'a StateAt,
    },
    /// A running task reported something, such as a token or a tool call.
    Task {
        task: &'a TaskInfo,
        event: Event<'a>,
    },
    /// A step and its middleware hooks wrote to the state.
    Writes(&'a [Write]),
    /// A step has ended. `stop` is set if the run ends with this step.
    StepEnded {
        task: &'a TaskInfo,
        update: &'a Update,
        stop: Option<&'a RunOutcome>,
    },
    Checkpoint {
        checkpoint: &'a Checkpoint,
        state: &'a StateAt,
    },
    /// The state that the run starts from, or the new state after a change that clients can see.
    State(&'a StateAt),
    /// A hosted graph's worker reported something. A hosted run has only this variant between `Claimed` and `RunEnded`.
    Hosted(HostedEvent<'a>),
    /// The run has ended. This is always the last event. `state` is `None` if the thread has no checkpoint.
    RunEnded {
        outcome: &'a RunOutcome,
        state: Option<&'a StateAt>,
    },
}

pub(crate) struct StreamEncoder {
    modes: Vec<Box<dyn ModeEncoder>>,
    /// The encoders for LangGraph's command and event protocol, which groups its events into "channels", such as
    /// `messages` and `tools`. These channels are unrelated to the channels of a graph's state.
    channels: Vec<Box<dyn ModeEncoder>>,
    hosted: HostedEncoder,
    includes_subagents: bool,
    out: EventBuffer,
}

/// Collects the stream events that the mode encoders produce, and gives the encoders access to the run and its
/// metadata.
pub(super) struct EventBuffer {
    pub(super) run: Arc<Run>,
    pub(super) metadata: Arc<JsonObject>,
    /// The namespace of the [`RunEvent`] that is being encoded. It is empty except inside a subagent.
    namespace: String,
    /// The scope that new events get, which depends on the encoder that is running.
    scope: EventScope,
    events: Vec<StreamEvent>,
}

impl StreamEncoder {
    pub(crate) fn new(run: Arc<Run>) -> Self {
        let flag_in = |options: &JsonObject| options.get(STREAM_SUBAGENTS)?.as_bool();
        let includes_subagents = flag_in(&run.kwargs.context)
            .or_else(|| flag_in(run.kwargs.config.configurable.as_ref()?))
            .unwrap_or(false);
        let mut metadata = run.metadata.clone();
        metadata.insert("run_id".into(), run.run_id.to_string().into());
        metadata.insert("thread_id".into(), run.thread_id.to_string().into());
        Self {
            modes: modes::encoders_for(&run.kwargs.stream_mode),
            channels: modes::channels::encoders_for(&run.kwargs),
            hosted: HostedEncoder::default(),
            includes_subagents,
            out: EventBuffer {
                run,
                metadata: metadata.into(),
                namespace: String::new(),
                scope: EventScope::Run,
                events: Vec::new(),
            },
        }
    }

    /// Adds the graph's metadata to the run's, and returns the result.
    pub(crate) fn extend_metadata(&mut self, graph_metadata: JsonObject) -> Arc<JsonObject> {
        Arc::make_mut(&mut self.out.metadata).extend(graph_metadata);
        self.out.metadata.clone()
    }

    pub(crate) fn encode(&mut self, run_event: &RunEvent<'_>) -> impl Iterator<Item = StreamEvent> {
        let out = &mut self.out;
        out.scope = EventScope::Run;
        out.namespace.clear();
        if let RunEvent::Task { task, .. } = run_event {
            out.namespace.push_str(&task.namespace);
        }
        if let RunEvent::Claimed { attempt } = run_event {
            out.send("metadata", &json!({"run_id": out.run.run_id, "attempt": attempt}));
        }
        if let RunEvent::Hosted(event) = run_event {
            if let HostedEvent::Started = event {
                // From now on, the hosted graph's worker encodes the stream modes.
                self.modes.clear();
            }
            self.hosted.encode(event, out);
        } else if out.namespace.is_empty() || self.includes_subagents {
            for mode in &mut self.modes {
                mode.encode(run_event, out);
            }
            out.scope = EventScope::Channels(out.run.run_id);
            for channel in &mut self.channels {
                channel.encode(run_event, out);
            }
        }
        if let RunEvent::RunEnded { outcome, .. } = run_event {
            if let RunOutcome::Failed(error) = outcome {
                out.scope = EventScope::Run;
                out.send("error", &error.without_traceback());
            }
            out.scope = EventScope::Thread;
            out.send("metadata", &json!({"status": "run_done", "run_id": out.run.run_id}));
        }
        out.events.drain(..)
    }
}

impl EventBuffer {
    pub(super) fn send(&mut self, name: &str, data: &impl Serialize) {
        self.push(
            Template::payload_only(self.namespaced(name), self.scope),
            Payload::json(data),
        );
    }

    /// Adds an event whose data is `data`, with `payload` in place of its [placeholder](super::event::placeholder).
    pub(super) fn send_with_payload(&mut self, name: &str, data: &impl Serialize, payload: Payload) {
        self.push(self.template(name, data), payload);
    }

    /// Makes a template that many events can share, through [`Self::push`].
    pub(super) fn template(&self, name: &str, data: &impl Serialize) -> Arc<Template> {
        Template::with_placeholder(self.namespaced(name), self.scope, data)
    }

    pub(super) fn push(&mut self, template: Arc<Template>, payload: Payload) {
        self.events.push(StreamEvent {
            id: EventId::next(),
            template,
            payload,
        });
    }

    /// Calls `encode`, and puts the events that it adds in `namespace` instead of the current one.
    pub(super) fn in_namespace(&mut self, namespace: String, encode: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.namespace, namespace);
        encode(self);
        self.namespace = outer;
    }

    /// Returns the run's metadata, with the task's step, node and checkpoint namespace added.
    pub(super) fn task_metadata(&self, task: &TaskInfo) -> JsonObject {
        let separator = if task.namespace.is_empty() { "" } else { "|" };
        let namespace = format!("{}{separator}{}:{}", task.namespace, task.node, task.task_id);
        let mut metadata = JsonObject::clone(&self.metadata);
        metadata.insert("langgraph_step".into(), task.step.into());
        metadata.insert("langgraph_node".into(), task.node.clone().into());
        metadata.insert("langgraph_checkpoint_ns".into(), namespace.into());
        metadata
    }

    fn namespaced(&self, name: &str) -> String {
        if self.namespace.is_empty() {
            name.to_owned()
        } else {
            format!("{name}|{}", self.namespace)
        }
    }
}
