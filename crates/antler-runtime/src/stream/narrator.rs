//! Turns what happens in a run into the events of its stream modes.

use std::sync::Arc;

use antler_graph::{Event, TaskInfo, Write};
use antler_protocol::{Checkpoint, JsonObject, Run, Update};
use serde::Serialize;
use serde_json::json;

use super::event::{Filling, Frame};
use super::modes::{self, Mode};
use super::{Audience, EventId, StateAt, StreamEvent};
use crate::execution::Outcome;

/// The run option that lets subagents' own events through. `stream_subgraphs` cannot be it: web apps always send that, and
/// would show those tokens as replies.
const STREAM_SUBAGENTS: &str = "stream_subagents";

/// Something that happened in a run, in the order of this list within a step.
pub(crate) enum Moment<'a> {
    /// Always the first.
    Claimed {
        attempt: u32,
    },
    /// The graph has been built.
    RunStarted,
    StepStarted {
        task: &'a TaskInfo,
        state: &'a StateAt,
    },
    Inside {
        task: &'a TaskInfo,
        event: Event<'a>,
    },
    Wrote(&'a [Write]),
    /// With `stop` if the run ends on this step.
    StepEnded {
        task: &'a TaskInfo,
        update: &'a Update,
        stop: Option<&'a Outcome>,
    },
    Checkpoint {
        checkpoint: &'a Checkpoint,
        state: &'a StateAt,
    },
    /// The state that the run starts from, or one that has visibly changed.
    State(&'a StateAt),
    /// Always the last. There is no state if the thread has none.
    RunEnded {
        outcome: &'a Outcome,
        state: Option<&'a StateAt>,
    },
}

pub(crate) struct Narrator {
    modes: Vec<Box<dyn Mode>>,
    channels: Vec<Box<dyn Mode>>,
    tells_subagents: bool,
    out: Outbox,
}

/// Where a mode puts its events, and learns about the run.
pub(super) struct Outbox {
    pub(super) run: Arc<Run>,
    pub(super) metadata: Arc<JsonObject>,
    /// That of the moment being told.
    namespace: String,
    /// That of the mode that is telling it.
    audience: Audience,
    events: Vec<StreamEvent>,
}

impl Narrator {
    pub(crate) fn new(run: Arc<Run>) -> Self {
        let options = [Some(&run.kwargs.context), run.kwargs.config.configurable.as_ref()];
        let option = options.into_iter().find_map(|options| options?.get(STREAM_SUBAGENTS)?.as_bool());
        let mut metadata = run.metadata.clone();
        metadata.insert("run_id".into(), run.run_id.to_string().into());
        metadata.insert("thread_id".into(), run.thread_id.to_string().into());
        Self {
            modes: modes::of(&run.kwargs.stream_mode),
            channels: modes::channels::of(&run.kwargs),
            tells_subagents: option.unwrap_or(false),
            out: Outbox {
                run,
                metadata: metadata.into(),
                namespace: String::new(),
                audience: Audience::Run,
                events: Vec::new(),
            },
        }
    }

    /// Adds the graph's own metadata to the run's, and gives the whole.
    pub(crate) fn describe(&mut self, for_graph: JsonObject) -> Arc<JsonObject> {
        Arc::make_mut(&mut self.out.metadata).extend(for_graph);
        self.out.metadata.clone()
    }

    pub(crate) fn narrate(&mut self, moment: &Moment<'_>) -> impl Iterator<Item = StreamEvent> {
        let out = &mut self.out;
        out.audience = Audience::Run;
        out.namespace.clear();
        if let Moment::Inside { task, .. } = moment {
            out.namespace.push_str(&task.namespace);
        }
        if let Moment::Claimed { attempt } = moment {
            out.send("metadata", &json!({"run_id": out.run.run_id, "attempt": attempt}));
        }
        if out.namespace.is_empty() || self.tells_subagents {
            for mode in &mut self.modes {
                mode.tell(moment, out);
            }
            out.audience = Audience::Subscribers(out.run.run_id);
            for channel in &mut self.channels {
                channel.tell(moment, out);
            }
        }
        if let Moment::RunEnded { outcome, .. } = moment {
            if let Outcome::Failed(error) = outcome {
                out.audience = Audience::Run;
                out.send("error", error);
            }
            out.audience = Audience::Thread;
            out.send("metadata", &json!({"status": "run_done", "run_id": out.run.run_id}));
        }
        out.events.drain(..)
    }
}

impl Outbox {
    pub(super) fn send(&mut self, name: &str, data: &impl Serialize) {
        self.fill(Frame::bare(self.name(name), self.audience), Filling::json(data));
    }

    /// Sends `data` with `filling` in its [hole](super::event::hole).
    pub(super) fn send_around(&mut self, name: &str, data: &impl Serialize, filling: Filling) {
        self.fill(self.frame(name, data), filling);
    }

    /// A frame to [fill](Self::fill) many times.
    pub(super) fn frame(&self, name: &str, data: &impl Serialize) -> Arc<Frame> {
        Frame::around(self.name(name), self.audience, data)
    }

    pub(super) fn fill(&mut self, frame: Arc<Frame>, filling: Filling) {
        self.events.push(StreamEvent { id: EventId::next(), frame, filling });
    }

    /// Has `tell` speak in another namespace than the moment's.
    pub(super) fn within(&mut self, namespace: String, tell: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.namespace, namespace);
        tell(self);
        self.namespace = outer;
    }

    /// The run's metadata, with where in the graph something happens.
    pub(super) fn metadata_at(&self, task: &TaskInfo) -> JsonObject {
        let separator = if task.namespace.is_empty() { "" } else { "|" };
        let namespace = format!("{}{separator}{}:{}", task.namespace, task.node, task.task_id);
        let mut metadata = JsonObject::clone(&self.metadata);
        metadata.insert("langgraph_step".into(), task.step.into());
        metadata.insert("langgraph_node".into(), task.node.clone().into());
        metadata.insert("langgraph_checkpoint_ns".into(), namespace.into());
        metadata
    }

    fn name(&self, name: &str) -> String {
        if self.namespace.is_empty() { name.to_owned() } else { format!("{name}|{}", self.namespace) }
    }
}
