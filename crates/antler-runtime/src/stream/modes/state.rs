//! The modes that pass on what the graph produced, as it is: `values`, `updates` and `custom`.

use antler_graph::Event;
use serde_json::json;

use super::{Mode, Moment, Outbox};
use crate::execution::Outcome;
use crate::stream::event::{Filling, hole};

pub(super) struct Values;

impl Mode for Values {
    fn tell(&mut self, moment: &Moment<'_>, out: &mut Outbox) {
        match moment {
            Moment::State(at) => out.send_around("values", &hole(), Filling::State((*at).clone())),
            Moment::Inside { event: Event::NestedStep { writes, state }, .. } if !writes.is_empty() => {
                out.send("values", state)
            }
            Moment::RunEnded { outcome: Outcome::Paused(Some(question)), state: Some(at) } => {
                out.send("values", &at.state.with_interrupt(question));
            }
            _ => {}
        }
    }
}

pub(super) struct Updates;

impl Mode for Updates {
    fn tell(&mut self, moment: &Moment<'_>, out: &mut Outbox) {
        match moment {
            Moment::Wrote(writes) | Moment::Inside { event: Event::NestedStep { writes, .. }, .. } => {
                for write in writes.iter().filter(|write| write.update.is_visible()) {
                    out.send_around("updates", &json!({&write.source: hole()}), Filling::update(&write.update));
                }
            }
            Moment::RunEnded { outcome: Outcome::Paused(question), .. } => {
                out.send("updates", &json!({"__interrupt__": question.as_slice()}));
            }
            _ => {}
        }
    }
}

pub(super) struct Custom;

impl Mode for Custom {
    fn tell(&mut self, moment: &Moment<'_>, out: &mut Outbox) {
        if let Moment::Inside { event: Event::Custom(data), .. } = moment {
            out.send("custom", data);
        }
    }
}
