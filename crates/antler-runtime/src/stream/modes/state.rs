//! The modes that pass on the graph's output unchanged: `values`, `updates` and `custom`.

use std::collections::HashMap;
use std::sync::Arc;

use antler_graph::{Event, Write};
use antler_protocol::{State, Update};
use serde_json::json;

use super::{EventBuffer, ModeEncoder, RunEvent};
use crate::outcome::RunOutcome;
use crate::stream::event::{EventId, NestedState, Payload, placeholder};

#[derive(Default)]
pub(super) struct Values {
    /// The last state of each subagent of the current step, by namespace.
    subagents: HashMap<String, Arc<NestedState>>,
}

impl Values {
    /// Expresses a subagent's new state as `update` to its previous state, or starts a series if there is none.
    fn next_state(&mut self, namespace: &str, update: Update, state: &State) -> Arc<NestedState> {
        let next = Arc::new(match self.subagents.get(namespace) {
            // The comparison fails only if two subagents share a namespace, because a model gave their tool calls the
            // same id.
            Some(last) if last.state.with(&update) == *state => NestedState {
                series: last.series,
                update,
                state: state.clone(),
            },
            _ => NestedState {
                series: EventId::next(),
                update: state.to_update(),
                state: state.clone(),
            },
        });
        self.subagents.insert(namespace.to_owned(), next.clone());
        next
    }
}

impl ModeEncoder for Values {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        match run_event {
            RunEvent::State(state_at) => out.send_with_payload("values", &placeholder(), Payload::state(state_at)),
            RunEvent::Task {
                task,
                event: Event::NestedStep { writes, state },
            } if !writes.is_empty() => {
                let state = self.next_state(&task.namespace, Write::merge(writes), state);
                out.send_with_payload("values", &placeholder(), Payload::NestedState(state));
            }
            RunEvent::StepEnded { .. } => self.subagents.clear(),
            RunEvent::RunEnded {
                outcome: RunOutcome::Paused(Some(interrupt)),
                state: Some(state_at),
            } => {
                out.send("values", &state_at.state.with_interrupt(interrupt));
            }
            _ => {}
        }
    }
}

pub(super) struct Updates;

impl ModeEncoder for Updates {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        match run_event {
            RunEvent::Writes(writes)
            | RunEvent::Task {
                event: Event::NestedStep { writes, .. },
                ..
            } => {
                for write in writes.iter().filter(|write| write.update.is_visible()) {
                    out.send_with_payload(
                        "updates",
                        &json!({&write.source: placeholder()}),
                        Payload::update(&write.update),
                    );
                }
            }
            RunEvent::RunEnded {
                outcome: RunOutcome::Paused(interrupt),
                ..
            } => {
                out.send("updates", &json!({"__interrupt__": interrupt.as_slice()}));
            }
            _ => {}
        }
    }
}

pub(super) struct Custom;

impl ModeEncoder for Custom {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        if let RunEvent::Task {
            event: Event::Custom(data),
            ..
        } = run_event
        {
            out.send("custom", data);
        }
    }
}
