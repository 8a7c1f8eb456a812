//! The stream modes. Each words the moments that concern it, and ignores the rest.

pub(super) mod channels;
mod chunks;
mod events;
mod messages;
mod messages_tuple;
mod partial_json;
mod state;
mod steps;
mod tools;

use antler_protocol::StreamMode;

use super::Moment;
use super::narrator::Outbox;

pub(super) trait Mode: Send {
    fn tell(&mut self, moment: &Moment<'_>, out: &mut Outbox);
}

/// One teller for each mode, however often it is named.
pub(super) fn of(modes: &[StreamMode]) -> Vec<Box<dyn Mode>> {
    let mut distinct = Vec::new();
    for &mode in modes {
        if !distinct.contains(&mode) {
            distinct.push(mode);
        }
    }
    distinct.into_iter().map(teller).collect()
}

fn teller(mode: StreamMode) -> Box<dyn Mode> {
    match mode {
        StreamMode::Values => Box::new(state::Values),
        StreamMode::Updates => Box::new(state::Updates),
        StreamMode::Custom => Box::new(state::Custom),
        StreamMode::MessagesTuple => Box::<messages_tuple::MessagesTuple>::default(),
        StreamMode::Messages => Box::<messages::Messages>::default(),
        StreamMode::Tasks => Box::new(steps::Tasks),
        StreamMode::Checkpoints => Box::new(steps::Checkpoints),
        StreamMode::Debug => Box::new(steps::Debug),
        StreamMode::Events => Box::<events::Events>::default(),
        StreamMode::Tools => Box::new(tools::Tools),
        StreamMode::Lifecycle => Box::new(Silent),
    }
}

struct Silent;

impl Mode for Silent {
    fn tell(&mut self, _: &Moment<'_>, _: &mut Outbox) {}
}
