//! One encoder for each stream mode. An encoder handles the [`RunEvent`]s that its mode reports, and ignores the rest.

pub(super) mod channels;
mod chunks;
mod events;
mod messages;
mod messages_tuple;
pub(super) mod partial_json;
mod state;
mod steps;
mod tools;

use antler_protocol::StreamMode;

use super::RunEvent;
use super::encoder::EventBuffer;

pub(super) trait ModeEncoder: Send {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer);
}

/// Returns one encoder for each mode, even if a mode is listed more than once.
pub(super) fn encoders_for(modes: &[StreamMode]) -> Vec<Box<dyn ModeEncoder>> {
    let mut distinct = Vec::new();
    for &mode in modes {
        if !distinct.contains(&mode) {
            distinct.push(mode);
        }
    }
    distinct.into_iter().map(encoder_for).collect()
}

fn encoder_for(mode: StreamMode) -> Box<dyn ModeEncoder> {
    match mode {
        StreamMode::Values => Box::<state::Values>::default(),
        StreamMode::Updates => Box::new(state::Updates),
        StreamMode::Custom => Box::new(state::Custom),
        StreamMode::MessagesTuple => Box::<messages_tuple::MessagesTuple>::default(),
        StreamMode::Messages => Box::<messages::Messages>::default(),
        StreamMode::Tasks => Box::new(steps::Tasks),
        StreamMode::Checkpoints => Box::new(steps::Checkpoints),
        StreamMode::Debug => Box::new(steps::Debug),
        StreamMode::Events => Box::<events::Events>::default(),
        StreamMode::Tools => Box::new(tools::Tools),
        StreamMode::Lifecycle => Box::new(NoEvents),
    }
}

struct NoEvents;

impl ModeEncoder for NoEvents {
    fn encode(&mut self, _: &RunEvent<'_>, _: &mut EventBuffer) {}
}
