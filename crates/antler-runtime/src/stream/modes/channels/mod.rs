//! The channels of LangGraph's command and event protocol.
//!
//! An event here holds only the `data` field of a protocol message, and its name is that message's `method`. When the
//! server sends the event, it builds the rest of the message from the event's name and id.

mod messages;
mod tools;

use antler_graph::Event;
use antler_protocol::{Checkpoint, Interrupt, RunKwargs};
use serde_json::{Value, json};

use super::{EventBuffer, ModeEncoder, RunEvent, steps};
use crate::outcome::RunOutcome;
use crate::stream::event::{Payload, placeholder};

/// Returns the channel encoders for a run. A run that was started through `/threads/{thread_id}/commands` reports on
/// every channel. Any other run reports only on the cheap [`BasicChannels`], and only if it is resumable, because its
/// events are then stored anyway.
pub(in crate::stream) fn encoders_for(kwargs: &RunKwargs) -> Vec<Box<dyn ModeEncoder>> {
    if kwargs.by_command {
        vec![
            Box::<tools::Tools>::default(),
            Box::<messages::Messages>::default(),
            Box::new(steps::Tasks),
            Box::new(DetailChannels),
            Box::new(BasicChannels),
        ]
    } else if kwargs.resumable {
        vec![Box::new(BasicChannels)]
    } else {
        Vec::new()
    }
}

/// Encodes the `lifecycle`, `input` and `values` channels.
struct BasicChannels;

impl ModeEncoder for BasicChannels {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        match *run_event {
            RunEvent::Claimed { .. } => {
                lifecycle("running", None, out);
                if let Some(interrupt) = &out.run.kwargs.interrupt {
                    out.send("input.answered", &json!({"interrupt_ids": [interrupt.id]}));
                }
            }
            RunEvent::State(state_at) => out.send_with_payload("values", &placeholder(), Payload::state(state_at)),
            RunEvent::RunEnded { outcome, .. } => match outcome {
                RunOutcome::Completed | RunOutcome::Paused(None) => lifecycle("completed", None, out),
                RunOutcome::Paused(Some(interrupt)) => {
                    out.send("input.requested", &input_request(interrupt));
                    lifecycle("interrupted", None, out);
                }
                RunOutcome::Cancelled => lifecycle("interrupted", None, out),
                RunOutcome::Failed(error) => lifecycle("failed", Some(&error.message), out),
            },
            _ => {}
        }
    }
}

pub(in crate::stream) fn input_request(interrupt: &Interrupt) -> Value {
    // The JavaScript SDK reads `payload`, the Python SDK `value`.
    json!({"interrupt_id": interrupt.id, "payload": interrupt.value, "value": interrupt.value})
}

fn lifecycle(event: &str, error: Option<&str>, out: &mut EventBuffer) {
    let mut data = json!({"event": event, "graph_name": out.run.kwargs.graph_id});
    if let Some(error) = error {
        data["error"] = error.into();
    }
    out.send("lifecycle", &data);
}

/// Encodes the `updates`, `checkpoints` and `custom` channels.
struct DetailChannels;

impl ModeEncoder for DetailChannels {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        match *run_event {
            RunEvent::Writes(writes)
            | RunEvent::Task {
                event: Event::NestedStep { writes, .. },
                ..
            } => {
                for write in writes.iter().filter(|write| write.update.is_visible()) {
                    let values = Payload::update(&write.update);
                    out.send_with_payload(
                        "updates",
                        &json!({"node": write.source, "values": placeholder()}),
                        values,
                    );
                }
            }
            RunEvent::Checkpoint {
                checkpoint:
                    Checkpoint {
                        id,
                        parent,
                        step,
                        source,
                        ..
                    },
                ..
            } => {
                out.send(
                    "checkpoints",
                    &json!({"id": id, "parent_id": parent, "step": step, "source": source}),
                );
            }
            RunEvent::Task {
                event: Event::Custom(payload),
                ..
            } => match payload["type"].as_str() {
                // In an event's name, `|` starts the namespace, so a type that contains it cannot be part of the name.
                Some(name) if !name.contains('|') => {
                    out.send(&format!("custom:{name}"), &json!({"name": name, "payload": payload}));
                }
                _ => out.send("custom", &json!({"payload": payload})),
            },
            _ => {}
        }
    }
}
