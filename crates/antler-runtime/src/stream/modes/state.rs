//! The modes that pass on the graph's output unchanged: `values`, `updates` and `custom`.

use antler_graph::Event;
use serde_json::json;

use super::{EventBuffer, ModeEncoder, RunEvent};
use crate::outcome::RunOutcome;
use crate::stream::event::{Payload, placeholder};

pub(super) struct Values;

impl ModeEncoder for Values {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        match run_event {
            RunEvent::State(at) => out.send_with_payload("values", &placeholder(), Payload::State((*at).clone())),
            RunEvent::Task { event: Event::NestedStep { writes, state }, .. } if !writes.is_empty() => {
                out.send("values", state)
            }
            RunEvent::RunEnded { outcome: RunOutcome::Paused(Some(interrupt)), state: Some(at) } => {
                out.send("values", &at.state.with_interrupt(interrupt));
            }
            _ => {}
        }
    }
}

pub(super) struct Updates;

impl ModeEncoder for Updates {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        match run_event {
            RunEvent::Writes(writes) | RunEvent::Task { event: Event::NestedStep { writes, .. }, .. } => {
                for write in writes.iter().filter(|write| write.update.is_visible()) {
                    out.send_with_payload(
                        "updates",
                        &json!({&write.source: placeholder()}),
                        Payload::update(&write.update),
                    );
                }
            }
            RunEvent::RunEnded { outcome: RunOutcome::Paused(interrupt), .. } => {
                out.send("updates", &json!({"__interrupt__": interrupt.as_slice()}));
            }
            _ => {}
        }
    }
}

pub(super) struct Custom;

impl ModeEncoder for Custom {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        if let RunEvent::Task { event: Event::Custom(data), .. } = run_event {
            out.send("custom", data);
        }
    }
}
